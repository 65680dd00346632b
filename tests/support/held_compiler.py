"""Holding Numba in the middle of a real compilation."""

import importlib.util
import sys
import threading
import uuid

from numba.core import event

from echolume import compiling

SOURCE = """
from echolume.cpu.compile import kernel

@kernel()
def doubled(number):
    return 2 * number
"""


class HeldCompiler(event.Listener):
    """In a `with` block, the compilation of `kernel` stops until `release`. It holds Numba's lock."""

    def __init__(self, folder):
        self.reached = threading.Event()
        self._released = threading.Event()
        self._file = folder / f"kernel_{uuid.uuid4().hex}.py"
        self._file.write_text(SOURCE)
        self.kernel = self.import_kernel()

    def import_kernel(self):
        """Return the kernel as a new process would have it: not loaded, but perhaps in the cache."""
        specification = importlib.util.spec_from_file_location(self._file.stem, self._file)
        module = importlib.util.module_from_spec(specification)
        sys.modules[module.__name__] = module
        specification.loader.exec_module(module)
        return module.doubled

    def before(self, function):
        """Return a function that needs the kernel first."""

        def held(*arguments, **options):
            self.kernel(1)
            return function(*arguments, **options)

        return held

    def release(self):
        self._released.set()

    def on_start(self, started):
        if started.data["dispatcher"].py_func.__name__ == "doubled":
            self.reached.set()
            self._released.wait()

    def on_end(self, _):
        pass

    def __enter__(self):
        event.register("numba:compile", self)
        return self

    def __exit__(self, *_):
        self.release()
        for thread in threading.enumerate():
            if thread.name == compiling.THREAD_NAME:
                thread.join()
        event.unregister("numba:compile", self)


class _HoldForEver(event.Listener):
    def on_start(self, _):
        threading.Event().wait()

    def on_end(self, _):
        pass


def hold_for_ever():
    """Stop this process's first compilation, so that a process which waits for it never ends."""
    compiling.watch_numba()
    event.register("numba:compile", _HoldForEver())
