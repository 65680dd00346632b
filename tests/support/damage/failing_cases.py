"""Cases that the confined process must report."""

import os
import signal

from echolume import InputError


def cases(folder):
    def crash():
        os.kill(os.getpid(), signal.SIGSEGV)

    def hang():
        signal.setitimer(signal.ITIMER_PROF, signal.getitimer(signal.ITIMER_PROF)[0] / 100)
        while True:
            pass

    def use_much_memory():
        return b"x" * (250 << 20)

    def raise_key_error():
        return {}["field"]

    def refuse_unclearly():
        raise InputError(f"{folder}: it is damaged ('NoneType' object has no attribute 'get')")

    for case in (crash, hang, use_much_memory, raise_key_error, refuse_unclearly):
        yield case.__name__, lambda case=case: case
