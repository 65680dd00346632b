"""The window's garbage collector keeps its turns short, and loses nothing for good."""

import gc
import itertools
import sys
import threading
import weakref
from types import SimpleNamespace

import pytest
import shiboken6
from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import QDialog

from echolume.app import garbage


class Cycle:
    def __init__(self):
        self.me = self


@pytest.fixture
def load(monkeypatch):
    """The processor time that each of the collector's seconds takes."""
    load = SimpleNamespace(seconds=1.0)
    clock = itertools.accumulate(load.seconds for _ in itertools.count())
    monkeypatch.setattr(garbage, "time", SimpleNamespace(process_time=clock.__next__))
    return load


@pytest.fixture
def collector(qapp, load):
    was_enabled = gc.isenabled()
    owner = QObject()
    yield garbage.GarbageCollector(owner)
    shiboken6.delete(owner)
    gc.unfreeze()
    if was_enabled:
        gc.enable()


def pass_seconds(collector, count):
    for _ in range(count):
        collector._count_second()


def frozen_garbage(collector):
    cycles = [Cycle() for _ in range(50_000)]
    collector._collect_young()
    return weakref.ref(cycles[0])


def test_frozen_cycles_wait_for_a_rest_which_is_used_once(collector, load):
    first = frozen_garbage(collector)
    pass_seconds(collector, 600)
    assert first()
    load.seconds = 0.001
    pass_seconds(collector, 20)
    assert not first()
    second = frozen_garbage(collector)
    pass_seconds(collector, 600)
    assert second()


def test_without_a_rest_frozen_cycles_last_an_hour(collector):
    first = frozen_garbage(collector)
    pass_seconds(collector, 3000)
    second = frozen_garbage(collector)
    assert first()
    pass_seconds(collector, 600)
    assert not first() and not second()


def test_a_small_old_cycle_lasts_a_minute(collector):
    cycle = Cycle()
    gone = weakref.ref(cycle)
    gc.collect(1)
    del cycle
    pass_seconds(collector, 60)
    assert not gone()


def test_a_workers_cycles_are_freed_while_a_dialog_runs(collector, qtbot):
    made = []
    worker = threading.Thread(target=lambda: made.extend(weakref.ref(Cycle()) for _ in range(20_000)))
    dialog = QDialog()
    qtbot.addWidget(dialog)
    QTimer.singleShot(0, dialog, worker.start)
    QTimer.singleShot(30_000, dialog, dialog.reject)
    QTimer(dialog, interval=10, timeout=lambda: made and not made[0]() and dialog.accept()).start()
    assert dialog.exec()
    worker.join()


def test_no_other_thread_runs_while_the_survivors_are_listed(collector):
    """Python could change threads wherever it reports a call's return."""
    counts = []
    survivor = Cycle()
    sys.setprofile(lambda *_: counts.append(sys.getrefcount(survivor)))
    try:
        collector._collect_old()
    finally:
        sys.setprofile(None)
    assert len(set(counts)) == 1
