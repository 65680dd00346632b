"""Cases that the confined process must not let pass."""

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

    def hoard():
        return b"x" * (250 << 20)

    def trip():
        return {}["field"]

    def mumble():
        raise InputError(f"{folder}: it is damaged ('NoneType' object has no attribute 'get')")

    for deed in (crash, hang, hoard, trip, mumble):
        yield deed.__name__, lambda deed=deed: deed
