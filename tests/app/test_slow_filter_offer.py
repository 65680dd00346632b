"""The offer of a quicker preset. The filter's times are made up, so the machine's speed does not matter."""

import dataclasses
import re

import numpy as np
import pytest

from echolume import SpeckleSettings
from echolume.live.pipeline import Pipeline
from support.scanner import FedStream

SLOW, QUICK = 0.5, 1e-5


class Watcher:
    def __init__(self, app):
        self.app, self.banner, self.model = app, app.tab.slow_filter_offer.banner, app.tab.panel.filter
        self.seconds, self.pictures = SLOW, 0
        self.each_poll = lambda: None

    def wait_until(self, condition):
        def look():
            self.each_poll()
            return condition()

        self.app.wait_until(look)

    def wait_for(self, *, offered):
        self.wait_until(lambda: self.banner.isVisible() == offered)
        return self.banner.label.text()

    def assert_stays_silent(self):
        """For more frames than measuring the load takes, and until the window has checked again."""
        enough = self.pictures + 12
        self.wait_until(lambda: self.pictures >= enough)
        self.app.idle(300)
        assert not self.banner.isVisible()


@pytest.fixture
def watcher(make_window, monkeypatch):
    watcher, take = Watcher(make_window(preset="natural")), Pipeline.take_picture

    def timed(pipeline):
        watcher.pictures += 1
        picture = take(pipeline)
        return picture and dataclasses.replace(picture, filter_seconds=watcher.seconds)

    monkeypatch.setattr(Pipeline, "take_picture", timed)
    monkeypatch.setattr("echolume.live.statistics._MIN_SECONDS", 0.1)
    return watcher


@pytest.fixture
def offered(watcher, cine):
    watcher.app.open(cine)
    watcher.wait_for(offered=True)
    return watcher


def test_the_offer_gives_the_figures_and_changes_nothing_until_it_is_taken(offered):
    words = r"The CPU .* plays at [\d.]+ frames a second, and the filter manages 2 \(500 ms each\)"
    assert re.match(words, offered.banner.label.text())
    assert offered.app.view.picture.settings == SpeckleSettings.from_preset("natural")
    offered.model.change(persistence=0.4)
    offered.banner.offer.click()
    assert not offered.banner.isVisible()
    assert offered.model.settings == SpeckleSettings.from_preset("balanced", persistence=0.4)
    offered.assert_stays_silent()  # It is as slow as ever, but there is nothing quicker to offer.
    offered.app.tab.panel.preset.box.setCurrentText("Flat")
    offered.wait_for(offered=True)


def test_once_dismissed_it_returns_only_for_another_source(offered, cine):
    offered.app.press("Esc")
    offered.app.type("Space", "Space")
    offered.app.tab.panel.preset.box.setCurrentText("Clean")
    offered.assert_stays_silent()
    offered.app.open(cine)
    offered.wait_for(offered=True)


def test_the_offer_is_hidden_when_its_cause_ends(offered, tmp_path, frames):
    offered.seconds = QUICK
    offered.wait_for(offered=False)
    offered.assert_stays_silent()
    offered.seconds = SLOW
    offered.wait_for(offered=True)
    offered.app.press("Space")
    assert not offered.banner.isVisible()
    offered.app.press("Space")
    offered.wait_for(offered=True)
    np.save(tmp_path / "still.npy", frames[0])
    offered.app.open(tmp_path / "still.npy")
    offered.each_poll = offered.app.session.pipeline.deliver_on_host  # It filters the frame again.
    offered.assert_stays_silent()


def test_the_offer_and_an_error_do_not_hide_each_other(offered, tmp_path):
    offered.app.window.open_path(tmp_path / "missing.npy")
    offered.app.wait_until(offered.app.error)
    assert offered.banner.isVisible()
    offered.banner.offer.click()
    assert "missing.npy" in offered.app.error()


def test_a_stream_gets_the_offer_while_it_sends(watcher, frames):
    stream = FedStream()

    def send():
        stream.feed(frames[0])

    watcher.app.tab.live.open_stream(stream)
    watcher.each_poll = send
    assert "the source sends" in watcher.wait_for(offered=True)
    watcher.each_poll = lambda: None
    watcher.wait_for(offered=False)
    watcher.each_poll = send
    watcher.wait_for(offered=True)
    watcher.banner.button.click()
    watcher.app.type("Space", "Space")  # It is still the same source.
    watcher.assert_stays_silent()
