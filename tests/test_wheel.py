"""The built wheel, installed apart from the checkout with nothing but what it declares."""

import contextlib
import importlib.metadata
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from PIL import Image

import echolume
from support.frames import speckled
from support.pacs import Peer
from support.solids import read_stl, solid_of
from support.spectrum_files import peaked, spe
from support.studies import save_study

ROOT = Path(__file__).parents[1]
LINKED = ["app", "gl_interop", "gpu", "resources"]
UNTRACKED = shutil.ignore_patterns("__pycache__", ".*")
KERNEL_CACHE = "cpu/__pycache__"
posix_only = pytest.mark.skipif(os.name != "posix", reason="the dependencies are lent through symbolic links")


def copy_checkout(folder, links=True):
    """Without `links`, each is a text file, as Git writes them on Windows."""
    for name in ("echolume", *LINKED):
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=UNTRACKED)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    for name in [] if links else LINKED:
        (folder / "echolume" / name).unlink()
        (folder / "echolume" / name).write_text(f"../{name}")


def build_wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=folder, check=True)
    return next(folder.glob("dist/*.whl"))


def needed_by(distribution, found, extras=()):
    """Add to `found` the installed distributions that it needs, directly or not."""
    for need in map(Requirement, distribution.requires or ()):
        applies = not need.marker or any(need.marker.evaluate({"extra": it}) for it in ("", *extras))
        if applies and (name := canonicalize_name(need.name)) not in found:
            found[name] = importlib.metadata.distribution(name)
            needed_by(found[name], found, need.extras)
    return found


class Installed:
    """A new environment. The dependencies are linked in from this one, so that no network is needed."""

    def __init__(self, folder, work):
        self.prefix = folder / "an environment"
        self.work = work
        self._site = Path(sysconfig.get_path("purelib", "venv", {"base": self.prefix}))
        (folder / "file").touch()  # Nobody can make a folder below a file, not even root.
        kept = {name: os.environ[name] for name in ("DISPLAY", "XAUTHORITY", "PATH") if name in os.environ}
        self._environment = kept | {"HOME": str(folder / "file" / "home"), "CUDA_VISIBLE_DEVICES": ""}
        self._environment |= {"OMP_WAIT_POLICY": "passive", "OPENBLAS_NUM_THREADS": "1"}

    def install(self, wheel):
        venv.create(self.prefix, symlinks=True, clear=True)
        pip = [sys.executable, "-m", "pip", "--python", self.prefix / "bin" / "python"]
        subprocess.run([*pip, "install", "--quiet", "--no-deps", "--no-index", wheel], check=True)
        (own,) = importlib.metadata.distributions(name="echolume", path=[str(self._site)])
        needed = needed_by(own, {}).values()
        tops = {
            file.parts[0]: it
            for it in needed
            for file in it.files
            if file.parts[0] not in ("..", "__pycache__")
        }
        for name, owner in tops.items():
            (self._site / name).symlink_to(owner.locate_file(name))

    def borrow_kernels(self):
        """Copy the checkout's machine code, which is used only where the source is the same."""
        for path in (ROOT / "echolume" / KERNEL_CACHE).glob("*.nbc"):
            shutil.copy(path, self._site / "echolume" / KERNEL_CACHE)

    def run(self, program, *arguments, **variables):
        command = [self.prefix / "bin" / program, *arguments]
        environment = self._environment | variables
        done = subprocess.run(
            command, cwd=self.work, env=environment, capture_output=True, text=True, timeout=900
        )
        assert done.returncode == 0 and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done


@pytest.fixture
def installed(tmp_path_factory, tmp_path):
    """One installation for all of a run's processes, and a folder of inputs for each test."""
    fcntl = pytest.importorskip("fcntl")
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "installed"
    folder.mkdir(exist_ok=True)
    installed = Installed(folder, tmp_path)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            checkout = tmp_path_factory.mktemp("checkout")
            copy_checkout(checkout)
            installed.install(build_wheel(checkout))
            installed.borrow_kernels()
            (folder / "done").touch()
    work, dictionary = installed.work, np.random.default_rng(0).standard_normal((16, 32))
    Image.fromarray(speckled((48, 64))).save(work / "frame.png")
    echolume.write_volume(
        work / "noisy.nii", echolume.Volume.from_array(speckled((144, 12)).reshape(12, 12, 12))
    )
    (work / "source.spe").write_bytes(spe(peaked({330.3: 8e4}), (0, 2)))
    np.savez(work / "problem.npz", A=dictionary, y=2 * dictionary[:, 7] - dictionary[:, 20])
    return installed


@pytest.mark.parametrize("links", [True, False], ids=["links", "links as text"])
def test_the_wheel_holds_the_whole_tree_and_a_new_subpackage(tmp_path, links):
    copy_checkout(tmp_path, links)
    for parent in ("echolume", "app"):
        (tmp_path / parent / "new").mkdir()
        (tmp_path / parent / "new" / "__init__.py").touch()
    sources = {
        Path(
            "echolume", path.relative_to(tmp_path / "echolume" if name == "echolume" else tmp_path)
        ).as_posix()
        for name in ("echolume", *LINKED)
        for path in (tmp_path / name).rglob("*")
        if path.is_file()
    } - {f"echolume/{name}" for name in LINKED}
    with zipfile.ZipFile(build_wheel(tmp_path)) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("echolume/")} == sources


@posix_only
def test_every_module_imports_from_the_wheel_and_not_from_the_checkout(installed):
    program = """
import importlib.util, pkgutil, echolume
assert not any(map(importlib.util.find_spec, ["pytest", "app"]))
for module in pkgutil.walk_packages(echolume.__path__, "echolume."):
    try:
        if module.name != "echolume.__main__":
            print(importlib.import_module(module.name).__file__)
    except ModuleNotFoundError as error:
        assert error.name in ("cuda", "cupy", "mpi4py"), error
"""
    files = installed.run("python", "-c", program).stdout.splitlines()
    assert len(files) > 300 and all(Path(file).is_relative_to(installed.prefix) for file in files)


@posix_only
def test_every_command_runs(installed):
    """The first has an empty cache, to show that the wheel has all that compiling needs."""
    commands = [
        "despeckle frame.png -o frame.dcm",
        "despeckle frame.png -o clean.npy --preset clean",
        "reconstruct problem.npz -o x.npy",
        "unfold source.spe -o peaks.csv",
        "smooth noisy.nii -o smooth.nrrd",
        "--version",
        "--help",
    ]
    installed.run("echolume", *commands[0].split(), NUMBA_CACHE_DIR=str(installed.work / "cache"))
    assert any((installed.work / "cache").rglob("*.nbc"))
    *_, version, usage = (installed.run("echolume", *line.split()).stdout for line in commands[1:])
    assert echolume.__version__ in version and all(line.split()[0] in usage for line in commands)
    work = installed.work
    with echolume.read_clip(work / "frame.png") as frame, echolume.read_clip(work / "frame.dcm") as result:
        np.testing.assert_array_equal(result[0], echolume.despeckle(frame[0], backend="cpu"))
        clean = echolume.despeckle(frame[0], preset="clean", backend="cpu")
    np.testing.assert_array_equal(np.load(work / "clean.npy").squeeze(), clean)
    assert np.flatnonzero(np.load(work / "x.npy")).tolist() == [7, 20]
    assert "Cs-137" in (work / "peaks.csv").read_text(encoding="utf-8")
    assert (
        echolume.read_volume(work / "smooth.nrrd").data.std()
        < echolume.read_volume(work / "noisy.nii").data.std()
    )
    assert "ok      Video" in installed.run("echolume", "doctor").stdout


def test_raw_lines_become_a_solid(installed):
    rf = np.random.default_rng(0).normal(size=(9, 32, 400)) * np.cos(np.arange(400))
    rf[3:6, 10:22, 180:300] *= 30
    np.save(installed.work / "rf.npy", rf)
    for line in (
        "bmode rf.npy --depth 20 --width 16 --pixel-size 0.2 -o cine.mha",
        "sweep cine.mha --length 16 --no-scan-only -o swept.mha",
        "segment swept.mha --seed 16,24,16 --threshold 150, -o block.stl",
    ):
        installed.run("echolume", *line.split())
    # The block is 6 mm on every side.
    assert solid_of(*read_stl(installed.work / "block.stl")).volume() == pytest.approx(6**3, rel=0.2)


@posix_only
def test_a_study_is_listed_deidentified_and_sent(installed):
    save_study(installed.work / "study", "P-1001", clips=(1,))
    installed.run("echolume", "index", "study", "-o", "list.csv")
    assert "P-1001" in (installed.work / "list.csv").read_text(encoding="utf-8")
    installed.run("echolume", "deidentify", "study", "-o", "shared")
    with contextlib.closing(Peer()) as archive:
        installed.run("echolume", "pacs", "send", f"PEER@127.0.0.1:{archive.server.port}", "shared")
    assert [data.PatientIdentityRemoved for data in archive.stored] == ["YES"]


@posix_only
def test_the_window_opens_and_every_tab_draws(installed):
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        pytest.skip("needs a screen or Xvfb")
    program = shutil.copy(ROOT / "tests" / "support" / "installed_window.py", installed.work)
    done = installed.run("python", program, "frame.png", "noisy.nii", "source.spe", "problem.npz")
    for tab in ("ultrasound", "volume", "spectrum", "omp"):
        assert (installed.work / f"{tab}.png").exists(), done.stderr
        greys = np.array(Image.open(installed.work / f"{tab}.png").convert("L"))
        assert len(np.unique(greys)) > 50 and (greys > 60).mean() > 0.002, tab
