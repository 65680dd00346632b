"""Numba's thread pool under the conditions in which it is known to kill a process."""

import contextlib
import os
import pickle
import subprocess
import sys

import numba
import numpy as np
import pytest

from echolume import despeckle
from echolume.cpu import mask, second_process, speckle
from echolume.tissue import first_use
from support.frames import speckled

PRELUDE = """
import numpy as np
from echolume import despeckle
frame = np.random.default_rng(0).integers(0, 256, (256, 256), np.uint8)
run = lambda _=0: despeckle(frame, backend="cpu").tobytes()
expected = run()
"""


def run_python(code, **environment):
    subprocess.run([sys.executable, "-c", PRELUDE + code], env=os.environ | environment, check=True)


@pytest.mark.parametrize("parts", [1, 3, 7])
def test_the_result_does_not_depend_on_the_number_of_threads(monkeypatch, parts):
    frame = speckled((451, 333), np.float32)
    expected = despeckle(frame, backend="cpu")
    monkeypatch.setattr(speckle, "thread_count", lambda: parts)
    np.testing.assert_array_equal(despeckle(frame, backend="cpu"), expected)


def test_several_callers_on_the_portable_pool():
    code = """
from concurrent.futures import ThreadPoolExecutor
assert set(ThreadPoolExecutor(4).map(run, range(200))) == {expected}
"""
    run_python(code, NUMBA_THREADING_LAYER="workqueue")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")
def test_a_forked_child_can_filter():
    code = """
import contextlib
import os
import pickle
if os.fork() == 0:
    os._exit(run() != expected)
assert os.wait()[1] == 0
"""
    run_python(code)


@pytest.mark.parametrize("preset", ["balanced", "natural"])
def test_the_job_for_a_second_process_can_be_sent_and_run(monkeypatch, preset):
    sent = []

    def send(job):
        sent.append(pickle.dumps(job))
        return contextlib.nullcontext()

    monkeypatch.setattr(speckle, "helped_to_compile", send)
    monkeypatch.setattr(speckle, "thread_count", lambda: 2)
    monkeypatch.setattr(mask, "was_never_compiled", lambda _: True)
    despeckle(speckled((96, 80), np.uint8), preset=preset, backend="cpu")
    (job,) = sent
    pickle.loads(job)()


@pytest.mark.parametrize(
    ("preset", "pixel", "channels"),
    [("balanced", np.uint16, 1), ("balanced", np.uint8, 3), ("natural", np.uint8, 1)],
)
def test_what_is_compiled_ahead_is_what_the_frame_needs(monkeypatch, preset, pixel, channels):
    sent, calls = [], []

    def watch(module, name):
        kernel = getattr(module, name)

        def call(*arguments):
            calls.append((name, numba.typeof(arguments)))
            kernel(*arguments)

        monkeypatch.setattr(module, name, call)

    watch(mask, "_classify")
    watch(speckle, "store_result")
    monkeypatch.setattr(second_process, "start_helper", lambda job: sent.append(pickle.dumps(job)))
    monkeypatch.setattr(first_use, "needs_help", lambda: not sent)
    monkeypatch.setattr(first_use, "later_kernels", dict)  # They cannot really be run without data.
    despeckle(
        np.dstack([speckled((96, 80), pixel)] * channels), preset=preset, channel_axis=-1, backend="cpu"
    )
    needed = set(calls)
    calls.clear()
    pickle.loads(sent[0])()
    assert set(calls) == needed
