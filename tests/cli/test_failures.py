"""A full disk, a closed folder, too little memory and an internal error each end a command with one line."""

import contextlib
import ctypes
import errno
import os
import sys

import numpy as np
import pytest

from echolume import InputError, SpeckleSettings
from echolume.batch import export
from echolume.cli import reconstruct, unfold
from echolume.cluster.checkpoint import Checkpoint
from echolume.cluster.split import Split
from echolume.error_log import log_path
from echolume.ranks import Ranks
from echolume.speckle.settings_file import save_settings
from echolume.volume.flow import Flow
from support.commands import LIBRARIES, RUNS, arguments, save_inputs
from support.scanner import room_for

every_run = pytest.mark.parametrize(("output", "line"), RUNS, ids=[output for output, _ in RUNS])


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    save_inputs(tmp_path)


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def places_to_fail(size):
    """The last bytes matter most: they are written as the file is closed."""
    return 0, size // 2, size - 9, size - 1


@every_run
def test_a_disk_that_fills_loses_no_earlier_output(run, tmp_path, output, line):
    pytest.importorskip(LIBRARIES.get(output, "numpy"))
    command = arguments(line, f"out/{output}")
    assert run(command)[0] == 0
    earlier = contents(tmp_path / "out")
    # A DICOM file's identifiers differ in length from run to run.
    for size in places_to_fail(max(map(len, earlier.values())) - 24 * output.endswith(".dcm")):
        with room_for(size):
            status, message = run(command)
        assert status == 2, size
        last = message.splitlines()[-1]
        assert f"out{os.sep}{output.partition('.')[0]}" in last and os.strerror(errno.EFBIG) in last, last
        assert contents(tmp_path / "out") == earlier


def test_settings_and_checkpoints_survive_a_full_disk_too(tmp_path):
    checkpoint = Checkpoint(tmp_path / "out" / "a.nii", Ranks(), Split((8, 8, 8), (1, 1, 1)))
    for name, save in {
        "settings.json": lambda: save_settings(SpeckleSettings(), tmp_path / "out" / "settings.json"),
        "step-1-block-0.npy": lambda: checkpoint.save({}, 1, np.ones((8, 8, 8))),
    }.items():
        save()
        earlier = contents(tmp_path / "out")
        for size in places_to_fail(len(earlier[name])):
            with room_for(size), pytest.raises(InputError, match=f"{name}: it cannot be written"):
                save()
            assert contents(tmp_path / "out") == earlier


@contextlib.contextmanager
def bound_by_permissions():
    """Root is not, so it gives up that right for a while. Another user might not reach the checkout."""
    if os.geteuid() != 0:
        yield
        return
    if sys.platform != "linux":
        pytest.skip("root can write anywhere")
    version_3, override_permissions = 0x20080522, 1 << 1  # See capget(2).
    libc, header, rights = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(version_3), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, rights) == 0
    fewer = type(rights)(rights[0] & ~override_permissions, *rights[1:])
    assert libc.capset(header, fewer) == 0
    try:
        yield
    finally:
        libc.capset(header, rights)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX's permissions")
@every_run
def test_a_folder_that_cannot_be_written_is_named_and_keeps_what_it_has(run, tmp_path, output, line):
    pytest.importorskip(LIBRARIES.get(output, "numpy"))
    assert run(arguments(line, f"out/{output}"))[0] == 0
    earlier = contents(folder := tmp_path / "out")
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o555)
    for place, cause in (("out", os.strerror(errno.EACCES)), ("counts.csv", "a part of its path is a file")):
        with bound_by_permissions():
            status, message = run(arguments(line, f"{place}/{output}"))
        assert (status, message.count("\n")) == (2, 1)
        assert f"{place}/{output.partition('.')[0]}" in message and f"cannot be written: {cause}" in message
    assert contents(folder) == earlier


WORK = {
    "despeckle": (export, "Despeckler"),
    "smooth": (Flow, "step"),
    "unfold": (unfold, "analyse"),
    "reconstruct": (reconstruct, "recover"),
}
# As CuPy's own classes are named, for a machine without it.
GpuFull = type("OutOfMemoryError", (MemoryError,), {"__module__": "cupy.cuda.memory"})
CudaError = type("CUDARuntimeError", (RuntimeError,), {"__module__": "cupy_backends.cuda.api.runtime"})


def run_failing(run, monkeypatch, command, error):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(*WORK[command], fail)
    output, line = next(each for each in RUNS if each[1].startswith(command))
    return run(arguments(line, output))


@pytest.mark.parametrize("command", WORK)
@pytest.mark.parametrize(
    ("error", "words"),
    [
        (MemoryError("Unable to allocate 9 GiB"), "the memory ran out (Unable to allocate 9 GiB)"),
        (RuntimeError("can't start new thread"), "the memory ran out"),
        (GpuFull("Out of memory allocating 9 bytes"), "the GPU's memory ran out"),
        (CudaError("cudaErrorMemoryAllocation: out of memory"), "the GPU's memory ran out"),
    ],
)
def test_running_out_of_memory_is_one_line(run, monkeypatch, command, error, words):
    status, message = run_failing(run, monkeypatch, command, error)
    assert (status, message.count("\n"), words in message, log_path().exists()) == (2, 1, True, False)


@pytest.mark.parametrize("command", WORK)
def test_an_internal_error_is_one_line_and_is_logged_without_its_message(run, monkeypatch, command):
    status, message = run_failing(run, monkeypatch, command, KeyError("DOE^JANE"))
    assert status and message.count("\n") == 1 and "KeyError" in message and str(log_path()) in message
    logged = log_path().read_text()
    assert "KeyError" in logged and "DOE" not in logged and "frames.npy" not in logged
