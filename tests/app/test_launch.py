"""The real entry point, in a process of its own."""

import os
import subprocess
import sys

import numpy as np
from PIL import Image

# Saves the framebuffer once frames are flowing, and closes the window as a user would.
PROGRAM = """
import sys
from PySide6.QtCore import QSettings, QTimer
from echolume.cli.main import main
from echolume.app.main_window import MainWindow

def show(window, plain_show=MainWindow.show, drawn=[]):
    def note(picture):
        drawn.append(picture)
        if len(drawn) == 12:
            print(window.ultrasound.panel.preset.box.currentText())
            QTimer.singleShot(0, lambda: window.ultrasound.view.grabFramebuffer().save("seen.png"))
            QTimer.singleShot(0, window.close)
    window.ultrasound.view.drawn.connect(note)
    plain_show(window)

QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, ".")
MainWindow.show = show
main(sys.argv[1:])
"""


def test_echolume_file_plays_and_exits_cleanly(themed, tmp_path, cine, backend):
    command = [sys.executable, "-c", PROGRAM, str(cine), "--backend", backend]
    outcome = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert outcome.returncode == 0, outcome.stderr
    assert outcome.stdout == "Natural\n"
    assert "Traceback" not in outcome.stderr
    assert np.array(Image.open(tmp_path / "seen.png").convert("L")).mean() > 20


def test_a_qt_that_cannot_start_points_to_the_doctor():
    environment = os.environ | {"QT_QPA_PLATFORM": "broken"}
    outcome = subprocess.run(
        [sys.executable, "-m", "echolume"], env=environment, capture_output=True, text=True
    )
    assert outcome.returncode == 2
    assert "echolume doctor" in outcome.stderr
