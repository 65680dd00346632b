"""`echolume doctor`."""

import importlib
import platform
import subprocess
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import typer

from echolume import __version__
from echolume.backends import get_backend
from echolume.cli.window import screen_problem
from echolume.gpu.device import probe_gpu
from echolume.gpu.driver import installation_advice
from echolume.speckle.despeckler import despeckle

_OK = "ok"
_ABSENT = "absent"
_FAILED = "FAILED"
_INTEROP = "CUDA–OpenGL interop"
_REINSTALL = "Install Echolume again, so that pip adds what is missing."
_LIBRARIES = {
    "DICOM": ("pydicom", "PIL.Image"),
    "JPEG lossless, JPEG-LS, JPEG 2000": ("imagecodecs",),
    "Video": ("av",),
    "PNG, JPEG, BMP, TIFF": ("PIL.Image", "tifffile"),
    "NRRD": ("nrrd",),
    "NIfTI, MRC": ("nibabel", "mrcfile"),
}


class Finding(NamedTuple):
    subject: str
    verdict: str
    detail: str
    remedy: str = ""


def _check_filter(backend: str) -> Finding:
    """Run the filter: one bright pixel must spread out, and keep its total."""
    subject = f"Filter ({backend})"
    frame = np.zeros((9, 9), np.float32)
    frame[4, 4] = 81
    try:
        result = despeckle(frame, preset="classic", threshold=1000, backend=backend)
    except Exception as error:
        return Finding(subject, _FAILED, f"{type(error).__name__}: {error}", _REINSTALL)
    if not (np.isclose(result.sum(), 81) and result.max() < 20):
        return Finding(subject, _FAILED, "it gave a wrong result", _REINSTALL)
    return Finding(subject, _OK, get_backend(backend).device_name())


def _check_display(with_gpu: bool) -> Iterator[Finding]:
    if problem := screen_problem():
        yield Finding("OpenGL", _ABSENT, problem, "The window needs a desktop. The other commands do not.")
        return
    # In a process of its own, because Qt aborts when one of its libraries is missing.
    command = [sys.executable, "-m", "echolume.app.gl_probe"]
    if with_gpu:
        command.append("interop")
    probe = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    answers = dict(line.split(": ", 1) for line in probe.stdout.splitlines() if ": " in line)
    if "renderer" not in answers:
        lines = probe.stderr.strip().splitlines() or ["Qt did not start"]
        # Qt gives the cause first, and Python last.
        cause = answers.get("problem") or lines[-1 if lines[0].startswith("Traceback") else 0]
        remedy = "Install the graphics driver, and on Linux Qt's system libraries, as ./run does."
        yield Finding("OpenGL", _FAILED, cause, remedy)
        return
    yield Finding("OpenGL", _OK, answers["renderer"])
    if answers.get("interop") == "works":
        yield Finding(_INTEROP, _OK, "frames reach the screen without leaving the GPU")
    elif with_gpu:
        remedy = (
            "Frames go through the host instead. On a laptop, have the NVIDIA card draw: on Linux, set "
            "__NV_PRIME_RENDER_OFFLOAD=1 and __GLX_VENDOR_LIBRARY_NAME=nvidia."
        )
        yield Finding(_INTEROP, _ABSENT, answers.get("interop", "the test crashed"), remedy)
    else:
        yield Finding(_INTEROP, _ABSENT, "it needs the GPU")


def _check_codecs() -> Iterator[Finding]:
    for subject, modules in _LIBRARIES.items():
        try:
            found = [importlib.import_module(module) for module in modules]
        except ImportError as error:
            yield Finding(subject, _FAILED, str(error), _REINSTALL)
        else:
            versions = (f"{module.__package__} {module.__version__}" for module in found)
            yield Finding(subject, _OK, ", ".join(versions))


def _check_optional(subject: str, module: str, package: str, remedy: str) -> Finding:
    if find_spec(module) is None:  # Not imported, because importing mpi4py would start MPI.
        return Finding(subject, _ABSENT, f"{package} is not installed", remedy)
    return Finding(subject, _OK, f"{package} is installed")


def _findings() -> Iterator[Finding]:
    yield _check_filter("cpu")
    gpu = probe_gpu()
    if gpu.works:
        yield _check_filter("cuda")
    else:
        yield Finding("Filter (cuda)", _ABSENT, gpu.problem, installation_advice())
    yield from _check_display(gpu.works)
    yield from _check_codecs()
    remedy = "Install it, or save spectra as tables. It has no wheel for Linux or Windows on ARM."
    yield _check_optional("CNF, N42, RadiaCode", "SpecUtils", "SandiaSpecUtils", remedy)
    yield _check_optional("MPI", "mpi4py", "mpi4py", "Only mpiexec needs it: install the mpi extra.")


def doctor() -> None:
    """Check the GPU, OpenGL, interop and codecs, and explain how to fix what does not work."""
    print(f"Echolume {__version__}, Python {platform.python_version()}, {platform.platform(terse=True)}\n")
    failed = False
    for subject, verdict, detail, remedy in _findings():
        print(f"{verdict:8}{subject}: {detail}", flush=True)
        if remedy:
            print(f"{'':8}{remedy}", flush=True)
        failed |= verdict == _FAILED
    raise typer.Exit(int(failed))
