"""A stream, the tissue mask and measuring, all in use at once, with the default preset."""

import contextlib
import weakref

import numpy as np
import pytest
from PySide6.QtCore import QEvent
from PySide6.QtGui import QFontMetricsF
from PySide6.QtWidgets import QApplication

from echolume import despeckle
from echolume.app.ultrasound.live.marks import State
from echolume.app.ultrasound.measure import drawing, paint_cache
from echolume.app.ultrasound.measure.labels import place_labels
from echolume.live.address import Address
from echolume.measure import worksheet
from support.frames import speckled
from support.measuring import Measurer
from support.scanner import Scanner, image

CORNERS = ((30, 20), (120, 20), (120, 80), (30, 80))


class Operator(Measurer):
    def __init__(self, app, scanner):
        super().__init__(app)
        self.scanner, self.masking = scanner, app.tab.masking

    def connect(self):
        self.app.tab.live.connect_to(Address.parse(self.scanner.url))

    def send(self, *frames):
        for pixels in frames:
            self.scanner.send(image(pixels, (0.25, 0.25)))
        self.app.wait_until(lambda: np.array_equal(self.app.session.stream.latest.pixels, pixels))
        if self.app.session.live:
            self.wait_for(pixels)

    def wait_for(self, pixels, live=True):
        def shown_frame():
            frame = self.app.view.picture and self.app.view.picture.frame
            return frame and frame.live == live and np.array_equal(frame.pixels, pixels)

        self.app.wait_until(shown_frame)

    def draw_mask(self):
        self.app.press("Shift+M")
        self.click(*CORNERS)
        self.app.press("Return")

    @property
    def mask(self):
        return self.app.tab.panel.filter.settings.mask

    @property
    def told(self):
        return self.app.tab.banner.label.text()


@pytest.fixture
def waiting(make_window):
    with contextlib.closing(Scanner()) as scanner:
        user = Operator(make_window(), scanner)
        user.connect()
        user.app.wait_until(lambda: user.app.view.picture)
        yield user


@pytest.fixture
def user(waiting, frames):
    waiting.scanner.send(image(frames[0], (0.25, 0.25)))
    waiting.wait_for(frames[0])
    return waiting


@pytest.mark.parametrize("reading", [False, True], ids=["analysed", "measured"])
def test_resuming_frees_the_frozen_frames(user, frames, reading):
    app = user.app
    app.press("Space")
    user.wait_for(frames[0], live=False)
    cine = weakref.ref(app.session.clip)
    if reading:
        user.box(20, 10, 60, 40)
        app.wait_until(lambda: user.figures("mean")[0] != "–")
        app.press("Esc")
    app.press("Space")
    app.wait_until(lambda: user.send(frames[1]) or app.idle(10) or cine() is None)


def test_only_one_tool_is_active(user):
    user.app.press("P")
    user.click((10, 10), (40, 10))
    user.app.press("Shift+M")
    assert not any(tool.isChecked() for tool in user.feature.tools.values()) and not user.rows()
    user.click(*CORNERS[:2])
    user.draw("D", (10, 50), (50, 50))
    assert not user.masking.draw.isChecked() and (user.mask, user.sizes()) == ("auto", ["10.0 mm"])
    user.app.press("D")
    user.app.press("L")
    assert not any(tool.isChecked() for tool in user.feature.tools.values())


def test_a_tool_draws_from_a_corner_of_the_mask_and_leaves_it_in_place(user):
    user.draw_mask()
    user.draw("D", CORNERS[0], (70, 20))
    assert (user.mask.points, user.sizes()) == (CORNERS, ["10.0 mm"])
    user.drag(CORNERS[2], (130, 90))
    assert user.mask.points[2] == (130, 90)


def test_a_mask_is_drawn_through_a_freeze_but_not_through_a_new_size(user, frames):
    user.app.press("Shift+M")
    user.click(*CORNERS[:2])
    user.app.press("Space")
    user.wait_for(frames[0], live=False)
    user.click(*CORNERS[2:])
    user.app.press("Return")
    assert user.mask.points == CORNERS

    user.app.press("Space")
    user.app.press("Shift+M")
    user.click(*CORNERS[:3])
    user.send(speckled((40, 50)))
    user.app.press("Return")
    assert user.mask == "auto" and not user.masking.draw.isChecked()


def test_no_mask_is_drawn_on_the_blank_before_a_stream(waiting):
    waiting.draw_mask()
    assert waiting.mask == "auto"


def test_nothing_of_the_mask_is_drawn_over_the_streams_mark(user):
    user.draw_mask()
    user.app.tab.live.connect_to(Address("127.0.0.1", user.scanner.port, "Another"))
    user.app.wait_until(lambda: user.app.tab.live.layer.mark.state is State.WAITING)
    red, _, blue = np.moveaxis(user.app.framebuffer().astype(int), 2, 0)
    assert not ((blue > 220) & (red < 115) & (red > 100) & (blue < 235)).any()


def test_a_tracked_probes_measurements_stay_while_it_turns(user, frames):
    user.box(40, 30, 80, 60)
    user.scanner.send(image(frames[0], (0.25005, 0.24995)), image(frames[0][::-1], (0.2499, 0.2501)))
    user.wait_for(frames[0][::-1])
    assert len(user.rows()) == 1 and "put aside" not in user.told


def test_a_new_size_gives_notices_for_both_the_mask_and_the_measurements(user, tmp_path, frames):
    user.box(40, 30, 80, 60)
    user.draw_mask()
    user.send(speckled((90, 130)))
    assert "put aside" in user.told and "automatic again" in user.told

    user.draw_mask()
    (row,) = user.export(tmp_path / "all.csv", user.feature.export_all)
    assert "another frame size" in row["note"] and '"mask": "auto"' in row["settings"]
    assert float(row["std_after"]) == pytest.approx(despeckle(frames[0])[30:60, 40:80].std(), rel=1e-3)


def test_a_notice_hides_no_error_and_notices_do_not_pile_up(make_window):
    app = make_window()
    app.tab.banner.show_error("The disk is full.")
    for text in "abcdd":
        app.tab.banner.show_notice(text)
    assert app.error() == "The disk is full.\nc\nd"
    app.tab.banner.button.click()
    app.tab.banner.show_notice("e")
    assert not app.error() and app.tab.banner.label.text() == "e"


def test_a_live_measurement_is_exported_from_its_own_frame_and_not_the_streams_first(
    waiting, frames, tmp_path
):
    user, first = waiting, np.zeros_like(frames[0])
    first[20:, :40] = frames[0][20:, :40]
    user.scanner.send(image(first, (0.25, 0.25)))
    user.wait_for(first)
    user.send(frames[1])
    user.box(80, 50, 140, 90)
    (row,) = user.export(tmp_path / "live.csv")
    assert float(row["std_after"]) == pytest.approx(despeckle(frames[1])[50:90, 80:140].std(), rel=1e-3)
    assert (row["frame"], user.rows()[0][2]) == ("", "live")


def test_going_to_a_live_measurements_frame_finds_it_or_says_that_it_is_gone(user, frames):
    app = user.app
    user.send(frames[1], frames[2])
    user.draw("D", (10, 50), (50, 50))
    user.send(frames[3])
    user.feature.go_to_frame.trigger()
    user.wait_for(frames[2], live=False)
    assert user.store.is_made_on_frame(user.store.current)

    user.send(frames[4])  # It is missed, so the buffer starts afresh.
    app.press("Space")
    user.wait_for(frames[4])
    user.feature.go_to_frame.trigger()
    assert app.session.live and "no longer among" in user.told


@pytest.mark.parametrize("view", ["1", "3"], ids=["one pane", "side by side"])
def test_a_step_of_a_drag_paints_and_measures_only_the_dragged_shape(user, monkeypatch, view):

    user.app.press(view)
    for row in (15, 45, 75):
        user.draw("E", (20, row), (40, row))
    user.drag((30, 75), (60, 75), release=False)
    before, touched = user.app.framebuffer(), set()

    def spy(module, name, place):
        real = getattr(module, name)
        monkeypatch.setattr(
            module, name, lambda *args, **more: touched.add(args[place]) or real(*args, **more)
        )

    spy(drawing, "paint_shape", 2)
    spy(paint_cache, "paint_shape", 2)
    spy(worksheet, "size_of", 0)
    user.mouse(QEvent.Type.MouseMove, (100, 75))
    after = user.app.framebuffer()
    assert touched == {user.store.current.shape}
    still = [(picture == drawing.PLAIN.getRgb()[:3]).all(axis=2) for picture in (before, after)]
    for pane in user.app.view.placements():
        x, y = pane.to_screen(40, 15).toPoint().toTuple()
        assert still[1][y - 9 : y + 9, x - 3 : x + 3].any()
    np.testing.assert_array_equal(*still)


def test_the_tint_is_explained_over_the_original_too(user):
    user.app.press("M")
    user.app.press("2")
    user.app.wait_until(lambda: user.app.tab.captions.left.text().startswith("ORIGINAL · blue tint"))


def test_tab_goes_all_the_way_round(user):
    user.box(20, 10, 60, 40)
    for key in ("Tab", "Shift+Backtab"):
        visited = []
        while user.app.view not in visited:
            user.app.press(key)
            assert QApplication.focusWidget() not in visited
            visited.append(QApplication.focusWidget())
        assert {user.page.measurement_list, user.app.tab.live.recording.button} < set(visited)


def test_a_new_window_gives_its_keys_to_the_image(make_window):
    app = make_window()
    app.wait_until(app.view.hasFocus)


def test_undo_takes_back_a_corner_of_the_mask_and_no_measurement(user):
    user.draw("D", (10, 50), (50, 50))
    user.app.press("Shift+M")
    user.click(*CORNERS, (10, 90))
    user.app.press("Ctrl+Z")
    user.app.press("Return")
    assert (user.mask.points, user.sizes()) == (CORNERS, ["10.0 mm"])
    user.app.press("Ctrl+Z")
    assert not user.rows()


def test_a_label_that_is_crowded_away_from_its_shape_points_back_at_it(user):
    for _ in range(5):
        user.draw("D", (70, 50), (80, 50))
    place, metrics = user.app.view.placements()[0], QFontMetricsF(user.app.view.font())
    *near, far = place_labels(user.store.worksheet, place, metrics, {}).values()
    assert not any(label.leader for label in near)
    assert far.leader.p2() in (place.to_screen(70, 50), place.to_screen(80, 50))
    x, y = far.leader.pointAt(0.2).toPoint().toTuple()
    around = user.app.framebuffer()[y - 2 : y + 3, x - 2 : x + 3].astype(int)
    assert (around[..., 0] - around[..., 2] > 40).any()
