"""Reading files in a process with capped memory and time, so that a crash or a hang is only a finding."""

import importlib
import json
import logging
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import pytest

from echolume import InputError
from echolume.formats.file_errors import printable

ADDRESS_SPACE = 1 << 30  # Beyond what the process has at the start.
RESIDENT = 200 << 20
PROCESSOR_SECONDS = 5
_LONGEST_MESSAGE = 400
# Python's own words for a missing entry or a wrong type, which are of no use to a user.
_JARGON = re.compile(
    r"object (is|has|of)|not supported between|convert (string|float)|NoneType|"
    r"index out of range|values to unpack|zip\(\)|literal for|\('\w+'\)$"
)


def run_confined(module, *arguments):
    """Return the (name, verdict, message) of each of the module's `cases(folder, *arguments)`.

    A case is a name, and a function that saves its file and returns the call that reads it.
    A verdict is "read", "refused", or what went wrong.
    """
    if sys.platform != "linux":
        pytest.skip("needs Linux's limits on a process")
    command = [sys.executable, "-m", __name__, module, *map(str, arguments)]
    paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    variables = {"PYTHONPATH": os.pathsep.join(paths), "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode(errors="replace")[-2000:]
    return [tuple(json.loads(line)) for line in done.stdout.splitlines()]


def _status(name):
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10


def _verdict_of(read, folder):
    try:
        read()
    except InputError as error:
        message = str(error)
        subject = message.partition(": ")[0]
        names_a_file = message.startswith(str(folder)) or any(it.name in subject for it in folder.rglob("*"))
        clear = names_a_file and printable(message) == message and not _JARGON.search(message)
        message = message.replace(f"{folder}{os.sep}", "")
        return "refused" if clear and len(message) <= _LONGEST_MESSAGE else "unclear", message[:500]
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return type(error).__name__, f"{Path(place.filename).name}:{place.lineno} {error}"[:500]
    return "read", ""


def _run_cases(cases, folder, results):
    """Run cases. Each line is begun before its case, so the parent knows which one ended the process."""
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_AS, (_status("VmSize") + ADDRESS_SPACE,) * 2)
    for name, prepare in cases:
        read = prepare()
        before = _status("VmHWM")
        results.write(f"[{json.dumps(name)}")
        results.flush()
        signal.setitimer(signal.ITIMER_PROF, PROCESSOR_SECONDS)
        signal.alarm(24 * PROCESSOR_SECONDS)
        verdict, message = _verdict_of(read, folder)
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.alarm(0)
        if took_too_much := (taken := _status("VmHWM") - before) > RESIDENT:
            verdict = f"took {taken >> 20} MiB"
        results.write(f", {json.dumps(verdict)}, {json.dumps(message)}]\n")
        results.flush()
        if took_too_much:  # Only a new process has a new high-water mark.
            return


def _main(module, *arguments):
    warnings.simplefilter("ignore")
    logging.disable()
    folder = Path(tempfile.mkdtemp())
    cases = list(importlib.import_module(module).cases(folder, *arguments))
    lines = []
    while len(lines) < len(cases):
        with tempfile.TemporaryFile("w+") as results:
            if not (child := os.fork()):
                os.dup2(2, 1)  # Some libraries print.
                try:
                    _run_cases(cases[len(lines) :], folder, results)
                except BaseException:
                    traceback.print_exc()
                    os._exit(99)
                os._exit(0)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            results.seek(0)
            lines += results.read().splitlines()
        if status == 99:
            sys.exit("a case could not be prepared")
        if status:
            verdict = "hung" if -status in (signal.SIGPROF, signal.SIGALRM) else "crashed"
            lines[-1] += f', "{verdict}", "{status}"]'
    shutil.rmtree(folder)
    sys.stdout.writelines(f"{line}\n" for line in lines)


if __name__ == "__main__":
    _main(*sys.argv[1:])
