"""Declaring kernels, and running them on the pool."""

import gc

import numba
import numpy as np
import pytest
from numba.core.compiler import Compiler

from echolume.cpu.compile import kernel, thread_count, threaded


@threaded
@kernel()
def visit(index, visits, threads, sizes):
    visits[index] += len(np.empty(sizes[index], np.uint8))
    threads[index] = numba.get_thread_id()


@pytest.mark.parametrize("count", [0, 1, 2, 3, 1001])
def test_each_index_is_visited_once(count):
    visits, threads = np.zeros((2, count + 1), int)
    visit(count, visits, threads, np.ones(count, int))
    assert visits.tolist() == [1] * count + [0]


def test_a_thread_that_runs_out_of_memory_says_so_and_frees_the_pool():
    visits, threads, sizes = np.ones((3, 1000), int)
    sizes[-1] = 2**62
    with pytest.raises(MemoryError):
        visit(1000, visits, threads, sizes)
    visit(999, visits, threads, sizes)
    assert len(set(threads[:999])) == thread_count()


def test_numba_and_the_collector_are_left_as_they_were_even_after_an_error():
    def state():
        return gc.get_threshold(), Compiler.define_pipelines, numba.types.Function.get_call_type

    before = state()
    with pytest.raises(numba.TypingError, match="abs"):
        kernel()(lambda x: abs(x))("text")
    assert state() == before


def test_kernels_compile_while_the_user_has_turned_numba_off(monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    assert kernel()(lambda x: np.ptp(x))(np.array([3, 9], np.int8)) == 6
    assert numba.config.DISABLE_JIT


def test_a_users_function_can_share_what_numba_compiled_for_a_kernel():
    def spread(values):
        return np.ptp(values)

    values = np.array([3, 9], np.uint16)
    assert kernel()(spread)(values) == 6
    own = numba.njit(spread, nogil=True, error_model="numpy", fastmath={"contract"})
    assert own(values) == 6
    with pytest.raises(ValueError, match="zero-size"):
        own(values[:0])


@kernel()
def pick(cube, row, column):
    cube[row, column, -1] = 7.9
    return cube[row][column], cube[row, column][np.uint8(1)] + cube[row, column, -2]


@pytest.mark.parametrize("step", [1, -2])
def test_indexing_is_numpys(step):
    for row, column in (0, 1), (-1, -2), (1, -1):
        cube, expected = (
            np.arange(120, dtype=np.int16).reshape(4, 5, 6)[::step, :, ::step] for _ in range(2)
        )
        line, total = pick(cube, row, column)
        wanted_line, wanted_total = pick.py_func(expected, row, column)
        np.testing.assert_array_equal(cube, expected)
        np.testing.assert_array_equal(line, wanted_line, strict=True)
        assert total == wanted_total
