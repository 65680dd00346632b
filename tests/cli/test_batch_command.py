"""`echolume despeckle` on many files: settings, interruptions, and MPI."""

import os
import signal
import subprocess
import sys

import numpy as np
import pydicom
import pytest

from echolume import SpeckleSettings, load_settings, save_settings
from echolume.ranks import take_one_gpu
from support import dicom
from support.frames import stack
from support.outputs import filtered, frames_of, tree

COMMAND = [sys.executable, "-m", "echolume", "despeckle"]
# The same, but the clip named `slow` stops half-way until the run is cancelled.
HELD = """
import sys
from echolume.batch import runner
from echolume.cli.main import main

def held(clip, target, recipe, control, export=runner.export, **options):
    def progress(done, total):
        if clip.name == "slow.npy" and done == 2:
            print("held\\n", end="", flush=True)  # In one piece, since another thread prints too.
            control.cancel.wait(300)
    return export(clip, target, recipe, runner.JobControl(progress, control.cancel), **options)

runner.export = held
main(["despeckle", *sys.argv[1:]])
"""


@pytest.fixture
def inputs(tmp_path):
    (tmp_path / "in" / "sub").mkdir(parents=True)
    names = ["a.npy", "b.npy", "slow.npy", "sub/a.npy"]
    for seed, name in enumerate(names):
        np.save(tmp_path / "in" / name, stack(4) + seed)
    return names


def test_a_settings_file_is_changed_by_flags_and_can_be_saved(run, inputs):
    save_settings(SpeckleSettings.from_preset(blend=0.4, iterations=2), "mine.json")
    assert (
        run("despeckle in/a.npy -o a.dcm --settings mine.json --blend 0.1 --save-settings used.json")[0] == 0
    )
    settings = SpeckleSettings.from_preset(blend=0.1, iterations=2)
    assert load_settings("used.json") == settings
    np.testing.assert_array_equal(frames_of("a.dcm"), filtered("in/a.npy", settings))
    assert run("despeckle in/b.npy -o b.npy --settings a.dcm")[0] == 0
    np.testing.assert_array_equal(np.load("b.npy"), filtered("in/b.npy", settings))


def test_an_output_names_its_weights_and_can_be_made_again_after_newer_ones(run, inputs, monkeypatch):
    weights = SpeckleSettings.from_preset("clean").weights
    assert run("despeckle in/a.npy -o a.dcm --preset clean")[0] == 0
    assert f"weights={weights}" in pydicom.dcmread("a.dcm").DerivationDescription
    monkeypatch.setattr("echolume.speckle.settings.newest_weights", lambda: "0badc0de")
    assert run("despeckle in/a.npy -o again.npy --settings a.dcm")[0] == 0
    np.testing.assert_array_equal(np.load("again.npy"), frames_of("a.dcm"))


def test_notices_are_printed_and_are_not_failures(run, tmp_path):
    (tmp_path / "in").mkdir()
    dicom.save_with_raw(dicom.dataset(stack(1)), tmp_path / "in" / "scan", PatientSex=("CS", b"Male"))
    (tmp_path / "in" / "read\u2028me.txt").write_text("notes")
    status, told = run("despeckle in -o out --format dicom")
    assert (status, told.splitlines()) == (
        0,
        [
            f"echolume: ignored files that are not pictures: in{os.sep}read\\u2028me.txt",
            f"echolume: in{os.sep}scan: Left out as malformed: Patient's Sex (0010,0040).",
        ],
    )


def test_the_help_warns(run):
    words = " ".join(run("despeckle --help")[1].split())
    assert "does not de-identify" in words and "MP4 is lossy" in words
    assert (
        words.startswith("Usage: echolume despeckle INPUT... [OPTIONS]") and "By default balanced." in words
    )


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGKILL", -9)])
def test_an_interrupted_run_leaves_no_half_file_and_resumes(run, tmp_path, inputs, name, status):
    line = "in -o out --format npy --preset classic"
    with subprocess.Popen(
        [sys.executable, "-c", HELD, *line.split()], stdout=subprocess.PIPE, text=True
    ) as first:
        awaited = {"held\n", "out/a.npy\n", "out/b.npy\n"}
        while awaited and (printed := first.stdout.readline()):
            awaited.discard(printed)
        first.send_signal(getattr(signal, name))
    assert first.returncode == status
    whole = [name for name in tree(tmp_path / "out") if ".echolume-" not in name]
    assert "slow.npy" not in whole and len(list(tmp_path.glob("out/**/*.npy"))) == len(whole)
    assert bool(list(tmp_path.glob("out/.*"))) == (name == "SIGKILL")
    status, printed = run(f"despeckle {line} --resume")
    assert (status, f"{len(whole)} skipped." in printed) == (0, True)
    assert tree(tmp_path / "out") == inputs
    for name in inputs:
        np.testing.assert_array_equal(np.load(f"out/{name}"), filtered(f"in/{name}", "classic"))


@pytest.mark.parametrize(("ranks", "status", "preset"), [(2, 0, "natural"), (3, 2, "balanced")])
def test_ranks_share_the_files(mpiexec, tmp_path, inputs, backend, ranks, status, preset):
    dicom.save(dicom.dataset(stack(2)), tmp_path / "in" / "a")  # Its name clashes with a.npy's.
    if status:
        (tmp_path / "in" / "bad.dcm").touch()
    done = mpiexec(
        ranks, *COMMAND, "in", "-o", "out", "--format", "npy", "--backend", backend, "--preset", preset
    )
    assert done.returncode == status, done.stderr
    sources = {"a.npy": "a", "a_npy.npy": "a.npy"} | {name: name for name in inputs[1:]}
    assert sorted(line for line in done.stdout.splitlines() if line.startswith("out/")) == [
        f"out/{name}" for name in sources
    ]
    assert tree(tmp_path / "out") == list(sources)
    assert done.stderr.count("bad.dcm: the file is empty") == bool(status)
    for name, source in sources.items():
        np.testing.assert_array_equal(
            np.load(tmp_path / "out" / name), filtered(tmp_path / "in" / source, preset, backend)
        )


def test_ranks_that_have_nothing_to_do_succeed_and_a_refusal_is_printed_once(mpiexec, tmp_path, inputs):
    assert mpiexec(2, *COMMAND, "in/a.npy", "-o", "a.tif", "--preset", "classic").returncode == 0
    np.testing.assert_array_equal(frames_of(tmp_path / "a.tif"), filtered(tmp_path / "in/a.npy", "classic"))
    refused = mpiexec(2, *COMMAND, "in", "-o", "out.jpg")
    assert (refused.returncode, refused.stderr.count("must end in")) == (2, 1)


def test_ranks_with_different_arguments_are_refused(mpiexec, tmp_path, inputs):
    done = mpiexec(1, *COMMAND, "in/a.npy", "-o", "out", ":", "-n", "1", *COMMAND, "in/b.npy", "-o", "out")
    assert (done.returncode, "same arguments" in done.stderr, (tmp_path / "out").exists()) == (2, True, False)


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file sizes")
@pytest.mark.parametrize("file_format", ["dicom", "tiff", "npy"])
def test_a_full_disk_is_reported_and_leaves_nothing(run, tmp_path, file_format):
    import resource

    np.save("big.npy", stack(20, (100, 100)))
    filtered("big.npy", "classic")  # The compiler may need to write its cache.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        status, message = run(f"despeckle big.npy -o out --preset classic --format {file_format}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, "cannot be written" in message, list((tmp_path / "out").iterdir())) == (2, True, [])


def test_ranks_share_the_gpus_and_the_cores(mpiexec):
    code = (
        "import os; from echolume.ranks import Ranks; ranks = Ranks(); import numba;"
        "mine = os.environ['CUDA_VISIBLE_DEVICES'], numba.config.NUMBA_NUM_THREADS;"
        "gpus, threads = zip(*ranks.gather(mine)); ranks.rank or print(*gpus, sum(threads))"
    )
    *gpus, threads = mpiexec(3, sys.executable, "-c", code, CUDA_VISIBLE_DEVICES="4,7").stdout.split()[-4:]
    assert gpus == ["4", "7", "4"]
    assert 3 <= int(threads) <= max(3, os.cpu_count())


@pytest.mark.skipif(os.name != "posix", reason="the stand-in is a shell script")
def test_the_driver_is_asked_for_the_gpus_unless_some_are_named(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-aa\necho GPU-bb\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    take_one_gpu(1)
    assert os.environ.pop("CUDA_VISIBLE_DEVICES") == ""
    take_one_gpu(1)
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "GPU-bb"


def test_without_mpi4py_the_ranks_report_it_and_write_nothing(run, tmp_path, inputs, monkeypatch):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    monkeypatch.setenv("PMI_SIZE", "2")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    status, message = run("despeckle in -o out")
    assert (status, "install Echolume's mpi extra" in message, (tmp_path / "out").exists()) == (
        2,
        True,
        False,
    )
