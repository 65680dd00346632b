"""Nothing hides the data: neither the labels nor the model."""

import itertools

import numpy as np
import pytest
from PySide6.QtCore import QByteArray
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from echolume.app.spectrum import figure
from echolume.app.spectrum.labels import LabelLayer, is_line, short_name
from echolume.spectrum.identity import Label
from support.spectrum_files import peaked, spe
from support.window import pixels_of


def png_pixels(view):
    return pixels_of(figure.figure_image(view))


def svg_pixels(view):
    image = QImage(1200, 700, QImage.Format.Format_RGB32)
    with QPainter(image) as painter:
        QSvgRenderer(QByteArray(figure.figure_svg(view))).render(painter)
    return pixels_of(image)


def test_labels_of_crowded_peaks_cover_neither_the_curves_nor_each_other(ui, tmp_path, monkeypatch):
    random = np.random.default_rng(4)
    places = np.arange(30, 1000, 24) + random.uniform(-6, 6, 41)
    lines = dict(zip(places, 10 ** random.uniform(3, 5.5, 41), strict=True))
    (tmp_path / "crowded.spe").write_bytes(spe(peaked(lines, fwhm=4.0), (0, 2)))
    ui.open(tmp_path / "crowded.spe")
    view = ui.tab.view
    for draw, log_scale, span in ((png_pixels, True, (0, 1024)), (svg_pixels, False, (300, 600))):
        view.restyle(log_scale=log_scale)
        view.show_span(*span)
        boxes = ui.chart.label_layer.boxes.values()
        assert len(boxes) > 0.8 * sum(span[0] < place < span[1] for place in places)
        assert not any(one.intersects(other) for one, other in itertools.combinations(boxes, 2))
        labelled = draw(view)
        with monkeypatch.context() as patch:
            patch.setattr(LabelLayer, "paint", lambda *_: None)
            bare = draw(view)
        changed = (labelled != bare).any(axis=-1)
        assert changed.sum() > 1000 and bare[changed].min() > 240


@pytest.mark.parametrize("fwhm", [6.0, 30.0])
def test_the_counts_stay_visible_with_a_background(ui, tmp_path, fwhm):
    for seed, (name, lines) in enumerate({"sample": {300: 5e4}, "room": {}}.items()):
        counts = peaked(lines, channels=2048, fwhm=fwhm, floor=20, seed=seed)
        (tmp_path / f"{name}.spe").write_bytes(spe(counts, (0, 1)))
    ui.open(tmp_path / "sample.spe")
    ui.with_file("Open a Background…", tmp_path / "room.spe")
    among_others = ui.coloured("measured")
    ui.type("2", "3", "4")
    flat = np.s_[: round(ui.spot(0).y()), round(ui.spot(600).x()) :]
    assert among_others[flat].sum() > 0.6 * ui.coloured("measured")[flat].sum() > 1000


def test_features_are_labelled_as_what_they_are():
    edge = Label(kind="compton edge", parent="Cs-137 661.66")
    assert short_name(edge) == "Compton edge" and not is_line(edge)
    assert short_name(Label(kind="x-ray", parent="Pb")) == "Pb X-ray"
    assert short_name(Label()) == "" and is_line(Label())
