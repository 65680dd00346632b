"""Copying on several threads. This needs no GPU."""

import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from echolume.gpu import copy_threads
from echolume.gpu.copy_threads import copy_pieces


def test_each_piece_is_whole_when_it_is_reported():
    def work(seed):
        source = np.random.default_rng(seed).random((9, 50_000))
        for _ in range(5):
            target = np.zeros(source.shape, np.float32)
            seen = []
            copy_pieces(
                list(zip(target, source, strict=True)), lambda i, t=target, s=seen: s.append(t[i].copy())
            )
            assert np.array_equal(seen, source.astype(np.float32))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))


def test_the_caller_gets_the_error_of_any_piece():
    pairs = [(np.zeros(1 << 20), np.ones(1 << 20)), (np.zeros(3), np.ones(4))]
    with pytest.raises(ValueError, match="broadcast"):
        copy_pieces(pairs, lambda _: None)


@pytest.fixture
def late_helper(monkeypatch):
    """The inbox of a helper that has not woken."""
    inbox = copy_threads.SimpleQueue()
    monkeypatch.setattr(copy_threads, "_inboxes", [inbox])
    monkeypatch.setattr(copy_threads, "_MOST_HELPERS", 1)
    return inbox


def test_a_late_helper_is_not_waited_for_and_keeps_no_array(late_helper):
    target = np.zeros((3, 5))
    source = np.ones((3, 5))
    copy_pieces(list(zip(target, source, strict=True)), lambda _: None)
    assert target.all()
    watched = weakref.ref(source)
    del source
    assert late_helper.qsize() == 1
    assert watched() is None


def test_nothing_is_written_after_an_error(late_helper):
    target = np.zeros((3, 5))
    with pytest.raises(ZeroDivisionError):
        copy_pieces(list(zip(target, np.ones((3, 5)), strict=True)), lambda index: 1 / index)
    for piece in late_helper.get():
        piece.copy()
    assert not target[1:].any()
