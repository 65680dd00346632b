"""Trouble with the cache of machine code costs a compilation, and nothing else."""

import errno
import importlib.util
import os
import sys
import tempfile

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from echolume.cpu import compile


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Import a kernel afresh, as a new process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    path = tmp_path / "adding.py"

    def load_kernel(amount=None):
        if amount:
            path.write_text(
                f"from echolume.cpu.compile import kernel\n@kernel()\ndef add(x): return x + {amount}\n"
            )
        spec = importlib.util.spec_from_file_location("adding", path)
        monkeypatch.setitem(sys.modules, "adding", module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        return module.add

    return load_kernel


def failing_with(number):
    def fail(*_, **__):
        raise OSError(number, os.strerror(number))

    return fail


def comes_from_the_cache(add, expected):
    assert add(2) == expected
    return bool(add.stats.cache_hits)


def test_a_kernel_is_compiled_once_without_tempfile(load, monkeypatch):
    monkeypatch.delattr(tempfile, "TemporaryFile")
    assert [comes_from_the_cache(add, 3) for add in (load(1), load())] == [False, True]


def test_kernels_run_where_no_folder_can_be_written(load, monkeypatch):
    monkeypatch.setattr(compile, "check_writable", failing_with(errno.EACCES))
    assert [comes_from_the_cache(add, 3) for add in (load(1), load())] == [False, False]


@pytest.mark.parametrize("step", ["_save_index", "_save_data"])
def test_a_full_disk_neither_stops_a_kernel_nor_brings_back_its_older_code(load, monkeypatch, step):
    assert load(1)(2) == 3
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, step, failing_with(errno.ENOSPC))
        assert load(100)(2) == 102
    assert load()(2) == 102


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 40])
def test_a_damaged_cache_is_made_again(load, tmp_path, suffix, kept):
    assert load(1)(2) == 3
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:kept])
    assert [comes_from_the_cache(add, 3) for add in (load(), load())] == [False, True]
