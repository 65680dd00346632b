"""A cache of machine code that cannot be written does not cost the GPU."""

import errno
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from echolume.gpu.device import import_cupy

FILTER = """
import sys, numpy, echolume
if sys.argv[1] == "full":
    import resource
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
frame = numpy.full((32, 32), 7, "B")
assert (echolume.despeckle(frame, preset="classic", backend="cuda") == 7).all()
"""


@pytest.fixture
def compiler(monkeypatch, tmp_path):
    """A stand-in for CuPy's, on a full disk."""

    def compile_module(source):
        if os.environ["CUPY_CACHE_IN_MEMORY"] != "1":
            raise OSError(errno.ENOSPC, "No space left on device")
        return f"code of {source}"

    compiler = SimpleNamespace(_compile_module_with_cache=compile_module)
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=SimpleNamespace(compiler=compiler)))
    monkeypatch.setenv("CUPY_CACHE_IN_MEMORY", "0")
    monkeypatch.setenv("CUPY_CACHE_DIR", str(tmp_path / "home" / "cache"))
    return compiler


def test_the_disk_is_used_until_it_fails(compiler):
    import_cupy()
    assert os.environ["CUPY_CACHE_IN_MEMORY"] == "0"
    assert compiler._compile_module_with_cache("a kernel") == "code of a kernel"


def test_a_folder_that_cannot_be_made_is_not_left_to_cupy(compiler, tmp_path):
    (tmp_path / "home").touch()
    import_cupy()
    assert os.environ["CUPY_CACHE_IN_MEMORY"] == "1" and Path(os.environ["CUPY_CACHE_DIR"]).is_dir()


@pytest.mark.gpu
@pytest.mark.parametrize("trouble", ["closed", *["full"] * (os.name == "posix")])
def test_the_gpu_filters_without_its_cache(tmp_path, trouble):
    if trouble == "closed":
        (tmp_path / "home").touch()
    variables = {"CUPY_CACHE_DIR": str(tmp_path / "home" / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        [sys.executable, "-c", FILTER, trouble], env=os.environ | variables, capture_output=True, check=False
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")
