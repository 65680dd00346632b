"""The cache never gives the wrong machine code, and trouble with it costs only a compilation."""

import errno
import importlib
import os
import subprocess
import sys
import time
from pathlib import Path

import numba
import numpy as np
import pytest

from echolume.cpu import cache, second_process
from echolume.cpu.compile import was_never_compiled

SOURCES = {
    "amounts": "AMOUNT = 1\n",
    "pairs": "from collections import namedtuple\nPair = namedtuple('Pair', 'left right')\n",
    "inner": """
from echolume.cpu.compile import kernel
from sums.amounts import AMOUNT
@kernel(inner=True)
def plus(x): return x + AMOUNT
""",
    "outer": """
from echolume.cpu.compile import kernel, threaded
from sums import (
    inner,
)
@kernel(allocates=False)
def add(x): return inner.plus(x)
@kernel(allocates=False)
def left(pair): return pair.left
def job(): add(2)
@threaded
@kernel(inner=True)
def count_up(index, out): out[index] = index
""",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(cache, "user_cache_dir", lambda *_, **__: tmp_path / "cache" / "numba")
    monkeypatch.setenv("ECHOLUME_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.syspath_prepend(tmp_path)
    second_process._stop_helpers()  # An earlier test's may still be at work.
    folder = tmp_path / "sums"
    folder.mkdir()
    for name, source in SOURCES.items():
        (folder / f"{name}.py").write_text(source)
    yield folder
    forget()


def forget():
    for name in ("sums", *(f"sums.{name}" for name in SOURCES)):
        sys.modules.pop(name, None)


def load():
    """Import the kernels afresh, as a new process would."""
    forget()
    return importlib.import_module("sums.outer")


def edit(path, old, new):
    """As an installer may, leave the file's time as it was."""
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def comes_from_the_cache(expected=3):
    add = load().add
    assert add(2) == expected
    return bool(add.stats.cache_hits)


@pytest.mark.parametrize("blocked", range(4))
def test_the_first_folder_that_can_be_written_keeps_the_code(package, blocked):
    folders = [package / "__pycache__", package.parent / "cache", package.parent / "data"]
    for folder in folders[:blocked]:
        folder.touch()  # Unlike permissions, a file in the way stops root too.
    assert was_never_compiled(load().add) == (blocked < 3)
    assert [comes_from_the_cache(), comes_from_the_cache()] == [False, blocked < 3]
    assert not was_never_compiled(load().add)
    assert [folder for folder in folders if any(folder.rglob("*.nbc"))] == folders[blocked : blocked + 1]


@pytest.mark.parametrize(("name", "old", "new"), [("inner", "x +", "x *"), ("amounts", "1", "0")])
def test_a_change_in_what_a_kernel_uses_is_noticed(package, name, old, new):
    assert not comes_from_the_cache()
    edit(package / f"{name}.py", old, new)
    assert [comes_from_the_cache(2), comes_from_the_cache(2)] == [False, True]
    assert len(list(package.rglob("*.nbc"))) == 1


@pytest.mark.parametrize("loaded", ["outer", "inner", "amounts"])
def test_a_process_that_outlives_an_upgrade_leaves_no_older_code(package, loaded):
    importlib.import_module(f"sums.{loaded}")
    edit(package / "amounts.py", "1", "5")
    assert importlib.import_module("sums.outer").add(2) == 3
    assert not comes_from_the_cache(7)


def test_a_threaded_kernel_is_kept_too(package):
    for hits in range(2):
        count_up, out = load().count_up, np.zeros(3, int)
        count_up(3, out)
        assert (out.tolist(), len(count_up.stats.cache_hits)) == ([0, 1, 2], hits)


def test_a_change_in_the_order_of_an_arguments_fields_is_noticed(package):
    for _ in range(2):
        left = load().left
        assert left(importlib.import_module("sums.pairs").Pair(left=1, right=2)) == 1
        edit(package / "pairs.py", "left right", "right left")


def test_a_full_disk_neither_stops_a_kernel_nor_brings_back_its_older_code(package, monkeypatch):
    def write_part(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    assert not comes_from_the_cache()
    edit(package / "amounts.py", "1", "5")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_part)
        assert not comes_from_the_cache(7)
    assert not comes_from_the_cache(7)
    assert len(list((package / "__pycache__").iterdir())) == 1


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda old: old[:400], lambda old: old.replace(b"ELF", b"elf")]
)
def test_a_damaged_cache_is_made_again(package, damage):
    assert not comes_from_the_cache()
    (path,) = package.rglob("*.nbc")
    path.write_bytes(damage(path.read_bytes()) + b".")
    assert [comes_from_the_cache(), comes_from_the_cache()] == [False, True]


def test_what_a_second_process_is_compiling_is_waited_for(package):
    with second_process.helped_to_compile(load().job):
        (helper,) = second_process._helpers
        while not helper._compiling and helper._thread.is_alive():
            time.sleep(0.01)
        assert comes_from_the_cache()
    assert helper._process.returncode is not None


def test_a_second_process_ends_when_it_is_done_and_works_alone(package):
    job = load().job
    helper = second_process.start_helper(job)
    assert second_process.start_helper(job) is None
    helper._thread.join()
    assert helper._process.returncode == 0
    assert comes_from_the_cache()


def test_a_second_process_ends_with_the_program():
    code = """
import atexit, functools, time
atexit.register(lambda: print(helper.is_running()))
from echolume.cpu.second_process import start_helper
helper = start_helper(functools.partial(time.sleep, 20))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize("trouble", ["missing", "failing"])
def test_a_second_process_is_not_needed(package, monkeypatch, trouble):
    if trouble == "missing":
        monkeypatch.setattr(sys, "executable", str(package / "python"))
    else:
        monkeypatch.setattr(second_process, "_PROGRAM", "print('sums.outer.add')")
    with second_process.helped_to_compile(load().job):
        assert not comes_from_the_cache()
