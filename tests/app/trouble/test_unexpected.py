"""Exceptions that nobody foresaw."""

import socket
import threading
from unittest import mock

import numpy as np
import pytest
from PySide6.QtCore import QTimer

from echolume.app.exception_hook import ExceptionHook
from echolume.volume_view.slices import Plane
from support.frames import speckled
from support.scanner import FedStream

pytestmark = pytest.mark.qt_no_exception_capture

PATIENT = "Müller^Jürgen"


def go_wrong(*_, **__):
    raise KeyError(PATIENT)


def test_one_in_the_work_is_shown_and_logged_and_the_next_file_works(desk, tmp_path, error_log):
    with mock.patch(desk.solver, go_wrong), ExceptionHook(pytest.fail):
        desk.open(desk.write(tmp_path / PATIENT, 1))
    assert "Something went wrong (KeyError" in desk.said("error") and str(error_log) in desk.said("error")
    log = error_log.read_text("utf-8")
    assert "in go_wrong" in log and "ller" not in log and tmp_path.name not in log
    desk.open(desk.write(tmp_path / "next", 2))
    desk.assert_shows(2)


@pytest.mark.parametrize("place", ["slot", "paint", "thread"])
def test_a_storm_of_them_is_one_message_and_one_entry(make_desk, place, tmp_path, error_log, capfd):
    desk = make_desk("volume")
    desk.open(desk.write(tmp_path / "first", 0))
    alerts, wrong = desk.window.alerts, mock.Mock(side_effect=go_wrong)

    def provoke():
        if place == "slot":
            QTimer.singleShot(0, lambda: wrong())
        elif place == "paint":
            desk.ui.slices.set_smoothed(desk.ui.slices.smoothed)
        else:
            thread = threading.Thread(target=wrong)
            thread.start()
            thread.join()
        desk.ui.idle(10)

    with ExceptionHook(alerts.add_error):
        with mock.patch("echolume.volume_view.slices.Plane.cut", wrong if place == "paint" else Plane.cut):
            while wrong.call_count < 5:
                provoke()
            assert desk.said("error").count("Something went wrong") == 1 and str(error_log) in desk.said()
            alerts.button.click()
            provoke()
        desk.ui.idle(10)
    assert not alerts.isVisible() and error_log.read_text("utf-8").count("KeyError") == 1
    assert "ller" not in "".join(capfd.readouterr())
    desk.assert_shows(0)


def test_one_on_a_streams_thread_or_the_servers_costs_no_frame(make_desk, monkeypatch, error_log):
    desk, stream, pixels = make_desk("ultrasound"), FedStream(), speckled((101, 150), seed=1)
    monkeypatch.setattr("echolume.live.server.encode_image", lambda *_: 1 / 0)
    stream.listen(go_wrong)
    desk.tab.live.open_stream(stream)
    desk.tab.live.serving.serve(0)
    server = desk.tab.live.serving.relay.server
    with ExceptionHook(desk.window.alerts.add_error), socket.create_connection((server.host, server.port)):
        desk.ui.wait_until(lambda: server.clients)
        desk.ui.wait_until(lambda: stream.feed(pixels) and "ZeroDivisionError" in desk.said("error"))
        desk.tab.live.serving.stop()
        server.join()
    assert "KeyError" in desk.said("error") and "IgtlServer._send_newest" in error_log.read_text("utf-8")
    desk.ui.wait_until(lambda: desk.ui.view.picture.frame.live)
    np.testing.assert_array_equal(desk.ui.view.picture.frame.pixels, pixels)


def test_a_log_that_cannot_be_written_is_admitted(make_desk, tmp_path, monkeypatch):
    desk = make_desk("ultrasound")
    monkeypatch.setenv("ECHOLUME_LOG_DIR", str(desk.write(tmp_path / "no folder", 0)))
    with ExceptionHook(desk.window.alerts.add_error):
        QTimer.singleShot(0, go_wrong)
        desk.ui.idle(30)
    assert "The log could not be written" in desk.said("error")
