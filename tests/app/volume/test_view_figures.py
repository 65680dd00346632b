"""Save View: pictures at a chosen size, and turning movies."""

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPointF
from scipy.ndimage import center_of_mass

from echolume.app.volume.figures.dialog import ViewDialog
from echolume.app.volume.figures.scene import SceneRenderer
from echolume.app.volume.slices.model import Comparison
from echolume.app.volume.view_grid import Arrangement
from echolume.formats.segmentation import Segment, Segmentation


def open_dialog(ui, *, pixels=None, seconds=None, annotations=True, **choices):
    ui.press("Ctrl+Shift+S")
    dialog = ui.dialog(ViewDialog)
    form = dialog.form
    for name, key in choices.items():
        form.choices[name].setCurrentIndex(form.choices[name].findData(key))
    for name, value in zip(("width", "height", "seconds"), (*(pixels or (None, None)), seconds), strict=True):
        if value:
            form.numbers[name].setValue(value)
    form.switches["annotations"].setChecked(annotations)
    return dialog


def start_saving(ui, path, **options):
    open_dialog(ui, **options).accept()
    offered = ui.choose_file(path)
    ui.refocus()
    return offered


def finish(ui):
    ui.wait_until(lambda: not (ui.tab.figures.saver.worker.busy or ui.tab.figures.previews.busy))
    assert not ui.error(), ui.error()


def saved(ui, path, **options):
    start_saving(ui, path, **options)
    finish(ui)
    with Image.open(path) as image:
        return np.array(image.convert("RGB")).astype(int)


def add_ball(ui):
    """A red segment away from the middle, shown alone."""
    header = ui.session.volume.header
    labels = np.linalg.norm(np.indices(header.shape).T - (12, 13, 21), axis=-1).T < 4
    model = ui.tab.segmenting.model
    model.replace(Segmentation(labels.astype(np.uint8), (Segment(1, "Ball", "#ff0000"),), header))
    model.change(volume_shown=False)
    ui.view.lighting.change(ambient=1, diffuse=0, specular=0)


def test_at_the_window_s_size_it_is_the_views_and_says_what_was_smoothed(opened, tmp_path):
    ui = opened
    ui.press_and_settle("End")
    ui.sagittal.zoom_by(2)
    shown = [(ui.view.geometry(), ui.pixels_3d()), (ui.sagittal.geometry(), ui.pixels(ui.sagittal))]
    size = ui.tab.grid.size().toTuple()
    assert start_saving(ui, tmp_path / "shot.png", pixels=size) == "noisy_view.png"
    finish(ui)
    with Image.open(tmp_path / "shot.png") as image:
        assert image.size == size and "smoothed to time" in image.info["Description"]
        picture = np.array(image).astype(int)
    for place, expected in shown:
        part = picture[place.y() :, place.x() :][: place.height(), : place.width()]
        assert abs(part - expected).mean() < 0.2


def test_a_large_picture_is_drawn_at_that_size_even_while_the_3d_view_is_hidden(ui, noisy_file, tmp_path):
    ui.tab.grid.arrange(Arrangement.SLICES)
    ui.open(noisy_file)
    add_ball(ui)
    small = saved(ui, tmp_path / "small.png", views="3d", pixels=(960, 540))
    large = saved(ui, tmp_path / "large.tif", format="tiff", size="720p")
    assert large.shape == (720, 1280, 3)
    red = [(picture == (255, 0, 0)).all(axis=-1).sum() for picture in (small, large)]
    assert red[0] > 1000 and red[1] == pytest.approx(16 / 9 * red[0], rel=0.01)
    markers = [picture[:, : len(picture) // 4].any(axis=-1).sum() for picture in (small, large)]
    assert markers[0] > 300 and markers[1] == pytest.approx(16 / 9 * markers[0], rel=0.15)


def test_without_annotations_there_is_only_the_picture(ui, noisy_file, tmp_path):
    ui.open(noisy_file)
    ui.view.appearance.change(mode="maximum", crop=((0.2, 0.8),) * 3)
    for annotations in (True, False):
        picture = saved(ui, tmp_path / f"{annotations}.png", pixels=(500, 400), annotations=annotations)
        coloured = np.ptp(picture, axis=-1) > 20
        quarters = coloured.reshape(2, 200, 2, 250).any(axis=(1, 3))
        assert (quarters == annotations).all()
    assert ui.slices.crosshair


def test_one_slice_fills_the_picture_and_the_choices_are_remembered(ui, noisy_file, noisy, tmp_path):
    ui.open(noisy_file)
    picture = saved(ui, tmp_path / "slice.png", views="first", pixels=(1400, 1300), annotations=False)
    assert (
        np.corrcoef(picture[25::50, 25::50, 0].ravel(), ui.axial.plane.cut(noisy, ui.slices.cursor).ravel())[
            0, 1
        ]
        > 0.97
    )
    ui.press("Ctrl+Shift+S")
    dialog = ui.dialog(ViewDialog)
    finish(ui)
    assert (dialog.form.options.views, dialog.form.options.pixels) == ("first", (1400, 1300))
    assert "1400 × 1300" in dialog.summary.text() and not dialog.view.image.isNull()
    formats = dialog.form.choices["format"]
    dialog.form.numbers["width"].setValue(8000)
    formats.setCurrentIndex(formats.findData("mp4"))
    assert dialog.form.options.pixels == (3840, 1300)
    dialog.reject()


def test_a_comparison_shows_the_original_beside_the_smoothed_volume(opened, tmp_path):
    ui = opened
    options = {"views": "3d", "annotations": False}
    original = saved(ui, tmp_path / "original.png", pixels=(200, 200), **options)
    ui.press_and_settle("End")
    ui.slices.change(comparison=Comparison.SIDE_BY_SIDE)
    both = saved(ui, tmp_path / "both.png", pixels=(400, 200), **options)
    assert abs(both[:, :198] - original[:, :198]).mean() < 0.01
    assert abs(both[:, 202:] - original[:, 2:]).mean() > 0.5


def test_a_movie_makes_one_even_turn_about_the_vertical_whatever_happens_meanwhile(ui, noisy_file, tmp_path):
    av = pytest.importorskip("av")
    ui.open(noisy_file)
    add_ball(ui)
    ui.view.camera.change(perspective=False)
    ui.view.move_camera(ui.view.camera.settings.rolled(0.5))
    x, y, _, _ = ui.view.projection(QPointF()) @ (21, 13, 12, 1)
    start = (np.array([x, y]) - np.array(ui.view.size().toTuple()) / 2) * 160 / min(ui.view.size().toTuple())
    start_saving(ui, tmp_path / "turn.mp4", format="mp4", pixels=(199, 160), seconds=1, annotations=False)
    np.save(tmp_path / "other.npy", np.eye(9) * np.ones((9, 1, 1)))
    ui.open(tmp_path / "other.npy")
    finish(ui)
    with av.open(tmp_path / "turn.mp4") as movie:
        frames = [frame.to_ndarray(format="rgb24")[..., 0] > 128 for frame in movie.decode(video=0)]
        assert movie.duration == pytest.approx(1e6, abs=1e3)
    assert np.shape(frames) == (30, 160, 200)
    rows, columns = np.array([center_of_mass(frame) for frame in frames]).T + 0.5
    assert (columns[0] - 100, rows[0] - 80) == pytest.approx(start, abs=0.6) and np.ptp(rows) < 1
    once = np.fft.rfft(columns - 100)
    assert abs(once[1]) > 200 and abs(np.delete(once, 1)).max() < 0.02 * abs(once[1])


def test_a_cancelled_movie_leaves_nothing(ui, noisy_file, tmp_path, monkeypatch):
    pytest.importorskip("av")
    angles = []
    draw = SceneRenderer.draw
    monkeypatch.setattr(SceneRenderer, "draw", lambda self, angle: angles.append(angle) or draw(self, angle))
    ui.open(noisy_file)
    (tmp_path / "out").mkdir()
    start_saving(ui, tmp_path / "out" / "turn.mp4", format="mp4", pixels=(200, 200), seconds=120)
    banner = ui.tab.figures.saver.banner
    ui.wait_until(lambda: banner.isVisible() and any(angles))
    assert "being saved" in " ".join(ui.tab.unfinished_work())
    banner.button.click()
    finish(ui)
    assert not list((tmp_path / "out").iterdir()) and not ui.tab.unfinished_work()
