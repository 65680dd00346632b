"""The package and its commands import only what is used, and behave as if they had imported everything."""

import pickle
import subprocess
import sys

import pytest

import echolume


def modules_after(code):
    program = f"import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); {code}"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    return set(run.stderr.split())


def test_importing_the_package_loads_none_of_it_and_still_lists_its_names():
    loaded = modules_after("import echolume; assert set(echolume.__all__) <= set(dir(echolume))")
    assert {name for name in loaded if name.startswith(("echolume.", "numpy"))} == {
        "echolume.lazy_names",
        "echolume.version",
    }


def test_a_name_loads_its_own_part_and_a_subpackage_needs_no_import():
    loaded = modules_after("import echolume; echolume.despeckle; echolume.volume.__name__")
    assert "echolume.speckle.despeckler" in loaded
    assert not {"echolume.spectrum", "echolume.batch", "echolume.sparse"} & loaded


def test_every_listed_name_is_found_and_no_other():
    for name in echolume.__all__:
        assert getattr(echolume, name).__name__.rpartition(".")[2] == name
    for name in ("despeckel", "__main__", "speckle.settings", ""):
        with pytest.raises(AttributeError, match="module 'echolume' has no attribute"):
            getattr(echolume, name)


def test_names_can_be_pickled():
    things = (echolume.despeckle, echolume.SpeckleSettings(iterations=7))
    assert pickle.loads(pickle.dumps(things)) == things


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["--help"], {"ssl", "asyncio", "PySide6", "numba", "cupy", "pydicom", "av", "scipy", "mpi4py"}),
        (["smooth", "--help"], {"echolume.cli.despeckle", "echolume.spectrum", "echolume.pacs"}),
    ],
)
def test_a_command_imports_only_what_it_needs(words, unwanted):
    loaded = modules_after(f"from echolume.cli.main import main; main({words})")
    assert "echolume.cli.smooth" in loaded
    assert not unwanted & loaded
