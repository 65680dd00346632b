"""Every tab says when it waits for a compiler, and neither Cancel nor quitting waits for it."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import QSettings

import support
from echolume import read_clip
from echolume.app.omp import signals_job
from echolume.app.spectrum import session as spectrum_session
from echolume.app.ultrasound.save.batch_dialog import BatchDialog
from echolume.app.widgets.compile_notice import CompileNotice
from echolume.compiling import NOTICE
from echolume.speckle.engine import Engine
from echolume.volume_view import history
from support.held_compiler import HeldCompiler
from support.omp_tab import OmpDriver
from support.spectrum_files import peaked, spe
from support.spectrum_tab import SpectrumDriver
from support.volume_tab import VolumeDriver

# Records three frames of a stream whose filter never gets its kernels, and quits.
PROGRAM = """
import numpy as np
from PySide6.QtCore import QSettings, QTimer
from echolume.app.main_window import MainWindow
from echolume.cli.main import main
from support.held_compiler import hold_for_ever
from support.scanner import FedStream

def start(window, *_):
    stream = FedStream()
    window.ultrasound.live.open_stream(stream)
    timer = QTimer(window, interval=50)

    def record_and_quit():
        if window.compile_notice.isVisible():
            timer.stop()
            window.ultrasound.preferences.set("live/recordings", ".")
            window.ultrasound.live.recording.action.trigger()
            for grey in (10, 20, 30):
                stream.feed(np.full((32, 48), grey, np.uint8))
            window.quit()

    timer.timeout.connect(record_and_quit)
    timer.start()

hold_for_ever()
QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, ".")
MainWindow.start = start
main()
"""


@pytest.fixture
def held(make_window, tmp_path):
    with HeldCompiler(tmp_path) as held:
        yield held


def wait_for_notice(ui, held):
    notice = ui.window.compile_notice
    ui.wait_until(lambda: held.reached.is_set() and notice.isVisible())
    ui.idle(0)  # For the layout.
    assert notice.label.text() == NOTICE
    assert notice.label.width() >= notice.label.sizeHint().width()
    assert not notice.geometry().intersects(ui.window.tabs.tabBar().geometry())
    return notice


def test_the_filters_wait_moves_and_hides_nothing(make_window, cine, held, monkeypatch):
    ui = make_window()
    ui.open(cine)
    ui.freeze_on(0)
    ui.wait_until(ui.window.compile_notice.isHidden)
    before = (ui.view.mapTo(ui.window, ui.view.pos()), ui.view.size(), ui.window.minimumSize())
    ui.tab.banner.show_error("An earlier failure.")
    monkeypatch.setattr(Engine, "submit", held.before(Engine.submit))
    ui.tab.panel.filter.change(strength=0.5)
    notice = wait_for_notice(ui, held)
    assert ui.messages() == "An earlier failure."
    assert (ui.view.mapTo(ui.window, ui.view.pos()), ui.view.size(), ui.window.minimumSize()) == before
    held.release()
    ui.settle()
    ui.wait_until(notice.isHidden)


def test_stop_frees_a_batch_and_leaves_no_file(make_window, cine, held, monkeypatch, tmp_path):
    ui = make_window()
    monkeypatch.setattr(Engine, "submit_into", held.before(Engine.submit_into))
    ui.trigger("Batch…")
    dialog = ui.dialog(BatchDialog)
    dialog.add([cine])
    dialog.folder.setText(str(tmp_path / "out"))
    dialog.start.click()
    wait_for_notice(ui, held)
    ui.wait_until(dialog.findChild(CompileNotice).isVisible)
    dialog.stop.click()
    ui.wait_until(dialog.start.isVisible)
    assert not list((tmp_path / "out").rglob("*"))


def test_cancel_frees_the_volume_tab(make_window, qtbot, cine, held, monkeypatch):
    ui = VolumeDriver(make_window().window, qtbot)
    ui.open(cine)
    monkeypatch.setattr(history, "Flow", held.before(history.Flow))
    ui.session.run()
    wait_for_notice(ui, held)
    ui.wait_until(ui.tab.solver_banner.isVisible)
    ui.tab.solver_banner.button.click()
    ui.settle()
    ui.wait_until(lambda: not ui.session.flow_thread.preparing)
    held.release()
    ui.session.seek(1)
    ui.settle()
    assert ui.session.snapshot.step == 1


def test_cancel_frees_the_spectrum_tab(make_window, qtbot, held, monkeypatch, tmp_path):
    (tmp_path / "source.spe").write_bytes(spe(peaked({330: 8e4}), (0, 2)))
    monkeypatch.setattr(spectrum_session, "analyse", held.before(spectrum_session.analyse))
    ui = SpectrumDriver(make_window().window, qtbot)
    ui.tab.open_path(tmp_path / "source.spe")
    notice = wait_for_notice(ui, held)
    ui.wait_until(ui.tab.solver_banner.isVisible)
    ui.tab.solver_banner.button.click()
    ui.settle()
    ui.wait_until(notice.isHidden)


def test_cancel_frees_the_omp_tab(make_window, qtbot, held, monkeypatch):
    monkeypatch.setattr(signals_job, "recover", held.before(signals_job.recover))
    ui = OmpDriver(make_window().window, qtbot)
    wait_for_notice(ui, held)
    ui.wait_until(ui.tab.toolbar.cancel.isVisible)
    ui.tab.toolbar.cancel.click()
    ui.settle()
    assert ui.tab.toolbar.state.text() == "Not up to date"


def test_quitting_waits_for_no_compiler_and_loses_nothing(themed, tmp_path):
    variables = {
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
        "PYTHONPATH": os.pathsep.join([str(Path(support.__file__).parents[1]), *sys.path]),
    }
    command = [sys.executable, "-c", PROGRAM, "--backend", "cpu"]
    outcome = subprocess.run(
        command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True, timeout=180
    )
    assert outcome.returncode == 0 and "Traceback" not in outcome.stderr, outcome.stderr
    with read_clip(next(tmp_path.glob("*.mhd"))) as recording:
        np.testing.assert_array_equal([frame[0, 0] for frame in recording], [10, 20, 30])
    assert QSettings(str(tmp_path / "Echolume/window.ini"), QSettings.Format.IniFormat).contains("geometry")
