"""OpenGL takes a context away, or refuses a texture."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from OpenGL import GL
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from echolume.gl_interop.cuda_link import CudaLink

with_opengl = pytest.mark.parametrize("tab_name", ["ultrasound", "volume"])

SUPPORT = Path(__file__).parents[2] / "support"


def picture(desk):
    return desk.ui.pixels_3d() if desk.name == "volume" else desk.ui.framebuffer()


@with_opengl
def test_the_same_pixels_come_back_in_a_context_that_qt_makes_anew(make_desk, tab_name, backend, tmp_path):
    desk = make_desk(tab_name, backend)
    desk.open(desk.write(tmp_path / "first", 1))
    desk.ui.wait_until(lambda: picture(desk).any())
    view, before, interop = desk.ui.view, picture(desk), desk.ui.view.through_interop
    view.context().setObjectName("old")
    with mock.patch.object(CudaLink, "close", autospec=True, side_effect=CudaLink.close) as unregister:
        QApplication.sendEvent(view, QEvent(QEvent.Type.WindowChangeInternal))
    assert view.context().objectName() != "old" and (unregister.called or not interop)
    np.testing.assert_array_equal(picture(desk), before)
    assert view.through_interop == interop and not desk.said()
    desk.open(desk.write(tmp_path / "second", 2))
    desk.assert_shows(2)
    assert (picture(desk) != before).any()


@with_opengl
def test_a_texture_that_cannot_be_had_is_told_once_and_hides_the_last_files_picture(desk, tmp_path):
    errors, banner = [], desk.tab.banner

    def refuse(*_):
        errors.append(GL.GL_OUT_OF_MEMORY)

    desk.ui.wait_until(lambda: picture(desk).any())
    with (
        mock.patch.multiple(GL, glTexImage3D=refuse, glTexStorage3D=refuse),
        mock.patch.object(GL, "glGetError", lambda real=GL.glGetError: errors.pop() if errors else real()),
    ):
        np.save(tmp_path / "other.npy", np.random.default_rng(0).random((9, 30, 40)))
        desk.open(tmp_path / "other.npy")
        desk.ui.wait_until(lambda: "graphics memory ran out" in desk.said("error"))
        assert not desk.ui.framebuffer().any()
        banner.button.click()
        desk.window.resize(900, 600)
        desk.ui.idle(50)
        assert not desk.said()
    desk.open(desk.write(tmp_path / "third", 2))
    desk.assert_shows(2)
    desk.ui.wait_until(lambda: picture(desk).any())
    assert not desk.said()


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs GLX and a C compiler")
def test_the_same_pixels_come_back_on_the_screen_after_a_driver_reset(qapp, tmp_path):
    driver = tmp_path / "driver.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", SUPPORT / "resetting_driver.c", "-o", driver, "-ldl"], check=True
    )
    paths = os.pathsep.join(filter(None, [str(SUPPORT.parent), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"LD_PRELOAD": str(driver), "PYTHONPATH": paths}
    command = [sys.executable, "-m", "support.reset_window"]
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    assert [line.partition(".")[0] for line in done.stdout.splitlines()] == [
        "The graphics driver was reset"
    ] * 4
