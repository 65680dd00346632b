"""Figures and movies, through the window, judged by the pixels of the files."""

import contextlib
import itertools

import av
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from scipy import ndimage

from echolume import Despeckler, despeckle, despeckle_file, read_clip
from echolume.app.preferences import Preferences
from echolume.app.ultrasound.figures import source, writing
from echolume.app.ultrasound.figures.boxes_dialog import BoxesDialog
from echolume.app.ultrasound.figures.dialog import FigureDialog
from echolume.app.ultrasound.figures.options import FigureOptions
from echolume.app.ultrasound.image_view import Tone
from echolume.app.ultrasound.measure import drawing
from echolume.deidentification.blanking import Blanking
from echolume.errors import GpuMemoryError, InputError
from support import dicom
from support.frames import speckled, stack
from support.live_rig import STALE, Rig
from support.measuring import Measurer
from support.outputs import frames_of, tree
from support.scanner import Scanner
from support.tour import controls_of

PLAIN = {"patient": "unblanked", "crop": False, "size": "source"}


@pytest.fixture
def ui(make_window, tmp_path):
    """The dialog starts with a small figure, which is quick to paint."""
    preferences = Preferences(tmp_path / "window.ini")
    preferences.set("figure/options", FigureOptions(size="source").to_text())
    return make_window(preset="classic")


def choose(ui, dialog, frame=None, frames=None, **options):
    """Set the controls, and wait for their preview."""
    form = dialog.form
    for name, value in options.items():
        if name in form.choices:
            form.choices[name].setCurrentIndex(form.choices[name].findData(value))
        elif name in form.numbers:
            form.numbers[name].setValue(value)
        else:
            form.switches[name].setChecked(value)
    if frames:
        form.first.setValue(frames[0])
        form.last.setValue(frames[1])
    if frame:
        dialog.frame.number.setValue(frame)
    ui.wait_until(lambda: not ui.tab.figures.previews.busy)
    return dialog


def open_dialog(ui, **choices):
    ui.trigger("Figure or Movie…")
    return choose(ui, ui.dialog(FigureDialog), **choices)


def start_saving(ui, dialog, path):
    assert dialog.save.isEnabled(), dialog.notes.text()
    dialog.save.click()
    return ui.choose_file(path)


def finish(ui):
    ui.wait_until(lambda: not ui.tab.figures.saver.worker.busy)
    ui.refocus()


def make(ui, path, **choices):
    """Write a figure, and return its pixels and its layout."""
    dialog = open_dialog(ui, **choices)
    layout = dialog.preview.plan.layout
    path.unlink(missing_ok=True)
    start_saving(ui, dialog, path)
    finish(ui)
    assert not ui.error()
    return (frames_of(path) if path.suffix == ".mp4" else np.asarray(Image.open(path))), layout


def part(figure, rect):
    return figure[..., rect.top : rect.bottom, rect.left : rect.right, :]


def is_coloured(pixels, colour, tolerance=0):
    return np.abs(pixels.astype(int) - colour.getRgb()[:3]).max(axis=-1) <= tolerance


def longest_white_run(figure):
    return max(
        (len(list(run)) for row in (figure == 255).all(-1) for white, run in itertools.groupby(row) if white),
        default=0,
    )


def write_dicom(path, frames, *regions, **elements):
    if regions:
        elements["SequenceOfUltrasoundRegions"] = list(regions)
    return dicom.save(dicom.dataset(frames, **elements), path)


def scanner_screen(name):
    """Two frames with a scan in the middle, and a name above it."""
    frames = np.zeros((2, 300, 400), np.uint8)
    frames[:, 70:280, 80:330] = np.maximum(stack(2, (210, 250)), 10)
    words = Image.new("L", (400, 300))
    ImageDraw.Draw(words).text((90, 12), name, 255, ImageFont.load_default(18))
    return np.maximum(frames, np.asarray(words))


@pytest.mark.parametrize(
    ("millimetres", "choices"),
    [
        ((0.25, 0.25), {"layout": "original", "width": 333}),
        ((0.1, 0.3), {"layout": "side-by-side", "size": "page"}),
        ((0.4, 0.15), {"layout": "stacked", "size": "1080p"}),
    ],
)
def test_the_scale_bar_is_as_long_as_a_square_of_that_size(ui, tmp_path, millimetres, choices):
    across, down = millimetres
    frames = np.zeros((1, 200, 160), np.uint8)
    frames[0, 20 : 20 + round(12 / down), 20 : 20 + round(12 / across)] = 100  # A square of 12 mm.
    ui.open(write_dicom(tmp_path / "a.dcm", frames, dicom.region((0, 0, 159, 199), (across / 10, down / 10))))
    dialog = open_dialog(ui, patient="unblanked", crop=False, **choices)
    stated = float(dialog.preview.plan.scale_bar.label.removesuffix(" mm"))
    dialog.reject()
    figure, layout = make(ui, tmp_path / "a.png", patient="unblanked", crop=False, **choices)
    square = part(figure, layout.panes[0])[..., 0] / 100
    width = square.sum(axis=1).max()
    assert square.sum(axis=0).max() == pytest.approx(width, abs=1)
    assert longest_white_run(figure) == pytest.approx(width * stated / 12, abs=0.6)
    assert stated in (2, 5, 10)


def test_a_calibration_by_hand_gives_a_bar_and_its_line_is_not_drawn(ui, tmp_path):
    np.save(tmp_path / "a.npy", np.full((100, 300), 40, np.uint8))
    ui.open(tmp_path / "a.npy")
    dialog = open_dialog(ui, **PLAIN)
    assert "no scale bar: the source gives no scale" in dialog.notes.text()
    dialog.reject()
    ui.refocus()
    measurer = Measurer(ui)
    measurer.draw("K", (50, 50), (250, 50))
    measurer.type_length("50")
    figure, layout = make(ui, tmp_path / "a.png", **PLAIN)
    assert longest_white_run(figure) == 80  # 20 mm
    assert (part(figure, layout.panes[0]) == 40).all()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_the_panes_are_the_original_and_what_despeckle_gives(ui, tmp_path, dtype):
    frame = speckled((101, 150), dtype)
    np.save(tmp_path / "a.npy", frame)
    ui.open(tmp_path / "a.npy")
    figure, layout = make(ui, tmp_path / "a.png", **PLAIN)
    black, white = (0, 255) if dtype == np.uint8 else (int(frame.min()), int(frame.max()))
    expected = (frame, despeckle(frame, preset="classic", backend="cpu"))
    for pane, pixels in zip(layout.panes, expected, strict=True):
        levels = (pixels.astype(float) - black) * 255 / (white - black)
        assert np.abs(part(figure, pane) - levels[..., None]).max() <= 0.501
    before, after = (part(figure, strip).any(axis=(0, 2)).sum() for strip in layout.captions)
    assert 0 < before < after


def test_persistence_and_the_crop_are_those_of_save(make_window, tmp_path):
    ui = make_window()
    frames = np.zeros((6, 160, 200), np.uint8)
    frames[:, 30:140, 40:170] = np.random.default_rng(0).normal(100, 12, (6, 110, 130))
    np.save(tmp_path / "a.npy", frames)
    ui.open(tmp_path / "a.npy")
    settings = ui.tab.panel.filter.settings.changed(persistence=0.8)
    ui.tab.panel.filter.set_settings(settings)
    figure, layout = make(ui, tmp_path / "a.png", **PLAIN | {"crop": True}, layout="filtered", frame=5)
    for name, preset in (("with.npy", settings), ("without.npy", settings.changed(persistence=0))):
        despeckle_file(tmp_path / "a.npy", tmp_path / name, preset=preset, crop=True, backend="cpu")
    shown = part(figure, layout.panes[0])[..., 0]
    assert shown.shape[1] < 150
    assert np.array_equal(shown, np.load(tmp_path / "with.npy")[4])
    assert not np.array_equal(shown, np.load(tmp_path / "without.npy")[4])


def test_the_greys_are_those_of_the_view(ui, cine, frames, tmp_path):
    ui.open(cine)
    ui.freeze_on(2)
    ui.press("0")
    ui.tab.panel.tone.set_settings(Tone(brightness=0.1, contrast=1.4, gamma=1.6))
    figure, layout = make(ui, tmp_path / "a.png", **PLAIN, layout="filtered")
    assert np.abs(part(figure, layout.panes[0])[..., 0].astype(int) - ui.shown()).max() <= 1
    assert "gamma=1.6" in Image.open(tmp_path / "a.png").info["Description"]


def test_a_file_that_was_filtered_before_is_not_called_original(ui, cine, tmp_path):
    despeckle_file(cine, tmp_path / "clean.tif", preset="classic", backend="cpu")
    for path, caption in ((cine, "Original"), (tmp_path / "clean.tif", "Processed earlier")):
        ui.open(path)
        dialog = open_dialog(ui, **PLAIN)
        assert dialog.preview.plan.captions[0][-1] == caption
        dialog.reject()


def test_calipers_lie_on_their_points_and_their_frame_without_the_highlight(ui, tmp_path):
    frames = np.zeros((3, 200, 260), np.uint8)
    frames[:, 40:180, 50:230] = np.maximum(stack(3, (140, 180)) // 2, 10)
    ends = [(80, 70), (190, 150)]
    for x, y in ends:
        frames[:, y - 1 : y + 2, x - 1 : x + 2] = 255
    ui.open(write_dicom(tmp_path / "a.dcm", frames, dicom.region((0, 0, 259, 199), (0.02, 0.03))))
    ui.freeze_on(1)
    Measurer(ui).draw("D", *ends)
    choices = {"patient": "unblanked", "width": 1500}
    bare, layout = make(ui, tmp_path / "a.png", **choices, calipers="none")
    figure, _ = make(ui, tmp_path / "a.png", **choices, calipers="own")
    dots, count = ndimage.label(part(bare, layout.panes[0])[..., 0] > 190)
    assert count == 2 and layout.box != (0, 0, 259, 199)
    for pane, centre in itertools.product(layout.panes, ndimage.center_of_mass(dots > 0, dots, [1, 2])):
        marks, _ = ndimage.label(is_coloured(part(figure, pane), drawing.PLAIN))
        cross = marks[round(centre[0]), round(centre[1])]
        assert cross and ndimage.center_of_mass(marks == cross) == pytest.approx(centre, abs=1)
    assert not is_coloured(figure, drawing.SELECTED, 40).any()

    dialog = open_dialog(ui, **choices, frame=1)
    assert "1 measurement from other frames" in dialog.notes.text()
    dialog.reject()
    other, _ = make(ui, tmp_path / "a.png", **choices, frame=1)
    assert (other == other[..., :1]).all()
    asked, _ = make(ui, tmp_path / "a.png", **choices, frame=1, calipers="every", selection=True)
    assert is_coloured(asked, drawing.SELECTED).any()


def test_a_movie_has_the_chosen_frames_at_their_times(ui, tmp_path):
    frames = np.zeros((8, 61, 83), np.uint8) + np.arange(20, 180, 20, dtype=np.uint8)[:, None, None]
    steps = [0, 40, 10, 100, 30, 70, 20, 50]
    ui.open(write_dicom(tmp_path / "a.dcm", frames, FrameIncrementPointer=0x00181065, FrameTimeVector=steps))
    ui.freeze_on(3)
    Measurer(ui).draw("D", (10, 10), (70, 10))
    choices = PLAIN | {"format": "mp4", "width": 641}
    movie, layout = make(ui, tmp_path / "a.mp4", **choices, frames=(3, 7))
    assert movie.shape[:3] == (5, layout.height, 642)
    for pane in layout.panes:
        assert np.median(part(movie, pane), axis=(1, 2, 3)) == pytest.approx([60, 80, 100, 120, 140], abs=2)
    assert (np.ptp(movie, axis=-1) > 40).any(axis=(1, 2)).tolist() == [False, True, False, False, False]
    with av.open(tmp_path / "a.mp4") as container:
        assert [frame.time for frame in container.decode()] == pytest.approx([0, 0.1, 0.13, 0.2, 0.22])


def test_a_streams_last_seconds_have_their_calipers_and_scale(ui, frames, tmp_path, monkeypatch):
    monkeypatch.setattr(STALE, 1e9)
    with contextlib.closing(Scanner()) as scanner:
        rig = Rig(ui, scanner)
        rig.connect()
        rig.send(*frames[:3])
        Measurer(ui).draw("D", (20, 20), (120, 20))
        rig.send(*frames[3:])
        movie, _ = make(ui, tmp_path / "a.mp4", **PLAIN, format="mp4")
        assert np.flatnonzero((np.ptp(movie, axis=-1) > 40).any(axis=(1, 2))).tolist() == [2]
        with read_clip(tmp_path / "a.mp4") as written:
            assert written.times == pytest.approx(np.arange(6) / 8)
        figure, layout = make(ui, tmp_path / "a.png", **PLAIN, format="png")
    assert np.array_equal(part(figure, layout.panes[0])[..., 0], frames[-1])
    assert longest_white_run(part(figure, layout.footer)) == 40  # 10 mm


@pytest.mark.parametrize(("kind", "suffix"), [("png", ".png"), ("tiff", ".tif"), ("mp4", ".mp4")])
def test_the_patient_is_nowhere_unless_asked_for(ui, tmp_path, kind, suffix):
    frames = scanner_screen("KOWALSKA ANNA 1961")
    details = {"PatientName": "Kowalska^Anna", "PatientID": "77123", "StudyDate": "20240305"}
    ui.open(write_dicom(tmp_path / "Kowalska.dcm", frames, **details))
    ui.freeze_on(0)
    dialog = open_dialog(ui, format=kind, crop=False, size="source")
    layout = dialog.preview.plan.layout
    path = tmp_path / f"hidden{suffix}"
    assert start_saving(ui, dialog, path) == ("movie" if kind == "mp4" else "figure") + suffix
    finish(ui)
    figure = frames_of(path)
    assert layout.captions[0].top <= 1
    for pane in layout.panes:
        assert part(figure, pane)[:, :50].max() <= (8 if kind == "mp4" else 0)
    if kind != "mp4":
        assert np.array_equal(part(figure, layout.panes[0])[0, 80:270, 90:320, 0], frames[0, 80:270, 90:320])
    assert not any(word in path.read_bytes() for word in (b"Kowalska", b"77123", b"2024"))

    dialog = open_dialog(ui, patient="shown")
    plan = dialog.preview.plan
    assert plan.patient == "Kowalska, Anna · ID 77123 · 2024-03-05"
    assert start_saving(ui, dialog, tmp_path / f"shown{suffix}").startswith("Kowalska_")
    finish(ui)
    figure = frames_of(tmp_path / f"shown{suffix}")
    assert part(figure, plan.layout.header).max() > 200
    assert part(figure, plan.layout.panes[0])[:, :50].max() > 200
    assert open_dialog(ui).form.options == FigureOptions(
        format=kind, crop=False, size="source", width=layout.width
    )


def test_text_is_looked_for_only_in_the_frames_that_reach_the_figure(ui, cine, frames, monkeypatch):
    searched = []

    def search(clip, progress):
        searched.append(np.stack(list(clip)))
        return Blanking(np.zeros(clip.shape, bool), 0)

    monkeypatch.setattr(source, "find_blanking", search)
    ui.open(cine)
    ui.freeze_on(4)
    dialog = open_dialog(ui, size="source", crop=False)
    assert len(searched) == 1 and np.array_equal(searched[0], frames[4:5])
    choose(ui, dialog, format="mp4", frames=(2, 4)).reject()
    assert np.array_equal(searched[-1], frames[1:4])
    ui.tab.panel.filter.set_settings(ui.tab.panel.filter.settings.changed(persistence=0.5))
    open_dialog(ui)
    assert np.array_equal(searched[-1], frames[1:5])


def test_the_usual_size_follows_the_format_and_a_chosen_one_stays(ui, cine):
    ui.open(cine)
    dialog = open_dialog(ui, **PLAIN | {"size": "page"})
    for choices, size in (
        ({"format": "mp4"}, "1080p"),
        ({"format": "png"}, "page"),
        ({"size": "1080p", "format": "tiff"}, "1080p"),
        ({"size": "column", "format": "mp4"}, "column"),
    ):
        assert choose(ui, dialog, **choices).form.options.size == size
    dialog.reject()


def test_a_box_is_blanked_in_both_panes(ui, cine, frames, tmp_path):
    ui.open(cine)
    dialog = open_dialog(ui, **PLAIN, frame=2)
    dialog.form.blank_more.click()
    boxes = ui.dialog(BoxesDialog)
    for send, point in ((QTest.mousePress, (20, 30)), (QTest.mouseRelease, (70, 45))):
        send(boxes.view, Qt.MouseButton.LeftButton, pos=boxes.view.placement().to_screen(*point).toPoint())
    boxes.accept()
    layout = choose(ui, dialog).preview.plan.layout
    start_saving(ui, dialog, tmp_path / "a.png")
    finish(ui)
    original, filtered = (part(frames_of(tmp_path / "a.png")[0], pane)[..., 0] for pane in layout.panes)
    frames[1, 30:46, 20:71] = 0
    assert np.array_equal(original, frames[1]) and not filtered[30:46, 20:71].any()


def test_a_crop_keeps_the_trace_and_a_caliper_outside_the_scan(ui, tmp_path):
    frames = np.zeros((1, 300, 300), np.uint8)
    frames[0, 20:140, 90:210] = np.maximum(speckled((120, 120)), 10)
    trace = dicom.region((70, 180, 230, 279), (0.01, -1), units=(4, 7), layout=3)
    ui.open(write_dicom(tmp_path / "a.dcm", frames, dicom.region((0, 10, 299, 150)), trace))
    Measurer(ui).draw("D", (30, 60), (150, 60))
    dialog = open_dialog(ui, patient="unblanked", calipers="none")
    left, top, _, bottom = dialog.preview.plan.layout.box
    assert (left, bottom) == (70, 279) and 10 <= top <= 20
    assert 0 < choose(ui, dialog, calipers="own").preview.plan.layout.box[0] < 30


def test_without_a_scan_the_user_must_choose_to_keep_the_text(ui, cine, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise InputError("no scan was found in it")

    monkeypatch.setattr(source, "find_blanking", refuse)
    ui.open(cine)
    dialog = open_dialog(ui)
    assert "no scan was found" in dialog.notes.text() and not dialog.save.isEnabled()
    choose(ui, dialog, patient="unblanked")
    assert "may name the patient" in dialog.notes.text()
    dialog.form.choices["patient"].setCurrentIndex(0)  # Saved before the preview has caught up.
    start_saving(ui, dialog, tmp_path / "a.png")
    finish(ui)
    assert "cannot be blanked" in ui.error() and not (tmp_path / "a.png").exists()


@pytest.mark.parametrize(("kind", "name"), [("png", "a.png"), ("tiff", "a.tif")])
def test_a_picture_states_its_resolution_which_is_not_read_as_a_scale(ui, cine, tmp_path, kind, name):
    ui.open(cine)
    figure, _ = make(ui, tmp_path / name, patient="unblanked", format=kind, size="column", dpi=600)
    assert figure.shape[1] == 2008
    assert tuple(map(float, Image.open(tmp_path / name).info["dpi"])) == pytest.approx((600, 600), abs=0.01)
    with read_clip(tmp_path / name) as again:
        assert again.spacing is None


def test_a_size_past_the_limit_is_refused_until_it_is_changed(ui, cine):
    ui.open(cine)
    dialog = open_dialog(ui, **PLAIN, format="mp4", width=4000)
    assert "limit of 3840 × 3840" in dialog.notes.text() and not dialog.save.isEnabled()
    assert choose(ui, dialog, size="720p").save.isEnabled()
    assert dialog.form.numbers["width"].value() == 1280 and dialog.form.options.size == "720p"


def test_an_input_is_never_written_over(ui, tmp_path):
    (tmp_path / "frames").mkdir()
    for number, frame in enumerate(stack(2, (101, 150))):
        Image.fromarray(frame).save(tmp_path / f"frames/{number}.png")
    ui.tab.open_clip("frames", lambda: read_clip(tmp_path / "frames"))
    ui.wait_for_clip("frames")
    start_saving(ui, open_dialog(ui, **PLAIN), tmp_path / "frames/figure.png")
    finish(ui)
    assert "input folder" in ui.error() and tree(tmp_path / "frames") == ["0.png", "1.png"]


def test_cancelling_leaves_nothing_and_another_clip_stops_nothing(ui, cine, tmp_path, gate, monkeypatch):
    monkeypatch.setattr(writing, "paint_figure", gate.before(writing.paint_figure))
    (tmp_path / "out").mkdir()
    ui.open(cine)
    start_saving(ui, open_dialog(ui, **PLAIN, format="mp4"), tmp_path / "out/a.mp4")
    banner = ui.tab.figures.saver.banner
    ui.wait_until(lambda: gate.reached.is_set() and banner.isVisible())
    banner.button.click()
    gate.open()
    finish(ui)
    assert not ui.error() and not tree(tmp_path / "out")

    gate.close()
    start_saving(ui, open_dialog(ui, **PLAIN), tmp_path / "out/a.mp4")
    np.save(tmp_path / "other.npy", stack(2))
    ui.open(tmp_path / "other.npy")
    gate.open()
    finish(ui)
    assert len(frames_of(tmp_path / "out/a.mp4")) == 6
    assert "no timing" in ui.messages()


def test_a_full_gpu_hands_over_to_the_cpu(make_window, cine, tmp_path, monkeypatch):
    def despeckler(settings, backend):
        if backend != "cpu":
            raise GpuMemoryError("the GPU's memory ran out")
        return Despeckler(settings, backend=backend)

    monkeypatch.setattr(source, "Despeckler", despeckler)
    ui = make_window("auto", "classic")
    ui.open(cine)
    movie, _ = make(ui, tmp_path / "a.mp4", **PLAIN, format="mp4")
    assert len(movie) == 6 and "the CPU has taken over" in ui.messages()


@pytest.mark.parametrize("stored", ['{"version": 1, "dpi": 5}', "[1]", '{"version": 2}'])
def test_damaged_options_are_refused(stored):
    with pytest.raises(InputError):
        FigureOptions.from_text(stored)


def test_tab_goes_through_the_dialog_in_reading_order(ui, cine):
    ui.open(cine)
    dialog = open_dialog(ui, **PLAIN, format="mp4")
    dialog.activateWindow()
    ui.wait_until(dialog.isActiveWindow)
    stops = []
    while QApplication.focusWidget() not in stops:
        stops.append(QApplication.focusWidget())
        ui.press("Tab")
    assert set(stops) == set(controls_of(dialog))
    places = [it.mapTo(dialog, it.rect().center()).y() for it in stops if dialog.form.isAncestorOf(it)]
    assert all(later > earlier - 8 for earlier, later in itertools.pairwise(places))
