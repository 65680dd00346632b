"""Driving the window and a scanner together."""

import numpy as np
from PySide6.QtGui import QColor

from echolume import SpeckleSettings
from echolume.live.address import Address
from support.reference import assert_same_pixels, reference
from support.scanner import image

STALE = "echolume.app.ultrasound.live.marks.STALE_SECONDS"


class Rig:
    """A window with the classic filter, and a scanner for it."""

    def __init__(self, app, scanner):
        self.app, self.scanner, self.live, self.session = app, scanner, app.tab.live, app.session
        self.stamp = 1000.0
        app.tab.panel.filter.set_settings(SpeckleSettings.from_preset("classic"))

    def connect(self):
        self.live.connect_to(Address.parse(self.scanner.url))

    def send(self, *frames, spacing=(0.25, 0.25)):
        """Send frames an eighth of a second apart by their stamps, and wait until the last has come."""
        for pixels in frames:
            self.stamp += 0.125
            self.scanner.send(image(pixels, spacing, stamp=self.stamp))
        stream = self.session.stream
        self.app.wait_until(lambda: stream.latest and stream.latest.timestamp == self.stamp)
        if self.session.live:
            self.app.wait_until(lambda: getattr(self.shown_frame(), "timestamp", 0) == self.stamp)

    def shown_frame(self):
        return self.app.view.picture and self.app.view.picture.frame

    def wait_for(self, state, pixels=None):
        badge = self.app.tab.playback_bar.badge
        self.app.wait_until(
            lambda: (
                badge.isVisible()
                and badge.text() == state.name
                and self.shown_frame()
                and (pixels is None or np.array_equal(self.shown_frame().pixels, pixels))
            )
        )
        return " ".join(self.live.layer.mark[1:])

    def painted(self, state):
        """How many of the image's pixels have this state's colour."""
        return (self.app.framebuffer() == QColor(state.colour).getRgb()[:3]).all(axis=2).sum()

    def assert_shows(self, pixels):
        self.app.view.set_zoom(1)
        assert_same_pixels(self.app.shown(), reference(pixels))

    def press(self, key):
        self.app.window.activateWindow()
        self.app.wait_until(self.app.window.isActiveWindow)
        self.app.press(key)

    def record_in(self, folder):
        self.live.workspace.tab.preferences.set("live/recordings", str(folder))
        self.press("Ctrl+R")

    def notice(self):
        self.app.wait_until(lambda: "ecorded" in self.app.tab.banner.label.text())
        return self.app.tab.banner.label.text()
