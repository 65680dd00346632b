"""Times, velocities, depths and angles, and the digits that are shown of them."""

import math

import numpy as np
import pydicom
import pytest
from pytest import approx

from echolume import Clip, InputError, read_clip
from echolume.formats.clip_output import Excerpt, Record
from echolume.formats.dicom.writer import save_clip
from echolume.measure import (
    SHAPES,
    Angle,
    Arrow,
    Calibration,
    Distance,
    Ellipse,
    Envelope,
    Marker,
    Quantity,
    Text,
    quantities,
    size_of,
)
from support import doppler
from support.dicom import dataset, errors_in, region, save
from support.doppler import envelope, save_duplex, spectral_region

UPSTROKE = Distance((240, 360), (280, 220))  # From 20 to 90 cm/s in 0.16 s.
PEAK = Marker((280, 220))


@pytest.fixture
def duplex(tmp_path):
    def make(*others, **elements):
        with read_clip(save_duplex(tmp_path / "duplex.dcm", *others, **elements)) as clip:
            return clip

    return make


def texts(shape, clip):
    return {each.label: each.text for each in quantities(size_of(shape, clip))}


def blank(**details):
    return Clip("blank", 1, lambda _: np.zeros((200, 200)), **details)


def test_the_specimens_envelope_is_the_edge_of_its_pixels():
    columns, rows = envelope().T
    tops = doppler.frame()[200:, columns.astype(int)].astype(bool).argmax(axis=0) + 200
    assert np.abs(tops - rows).max() <= 1


@pytest.mark.parametrize(
    ("elements", "velocity"),
    [
        ({}, 90),
        ({"PhysicalDeltaY": 0.5}, -90),  # An inverted display.
        ({"ReferencePixelY0": -30}, -25),  # The baseline is above the region.
        ({"ReferencePixelY0": 0, "ReferencePixelPhysicalValueY": 100.0}, 90),
        ({"ReferencePixelX0": None, "ReferencePixelPhysicalValueY": None}, 90),
        ({"RegionFlags": 0b100}, 90),  # The scanner's display showed frequency, but the units decide.
    ],
)
def test_a_point_gives_its_velocity_from_the_baseline(duplex, elements, velocity):
    size = size_of(PEAK, duplex(**elements))
    assert (size.velocity, size.dy_unit, size.depth, size.note) == (approx(velocity), "cm/s", None, "")


def test_a_distance_gives_time_and_velocity(duplex):
    clip = duplex()
    size = size_of(UPSTROKE, clip)
    assert (size.dx, size.dx_unit, size.dy, size.dy_unit) == (approx(0.16), "s", approx(70), "cm/s")
    assert (size.length, size.unit, size.scale.spacing) == (approx(math.hypot(40, 140)), "px", None)
    backwards = Distance(UPSTROKE.points[::-1])
    assert (size_of(backwards, clip).dx, size_of(backwards, clip).dy) == approx((-0.16, -70))
    expected = {"Time": "0.160 s", "Velocity change": "70.0 cm/s", "Slope": "440 cm/s²"}
    assert texts(UPSTROKE, clip) == texts(backwards, clip) == expected
    assert size_of(Distance((240, 360), (240, 220)), clip).slope is None


def test_without_a_baseline_only_differences_are_given(duplex):
    clip = duplex(ReferencePixelY0=None)
    assert clip.regions[1].reference_pixel is None
    for shape in (PEAK, Envelope(envelope())):
        size = size_of(shape, clip)
        assert not quantities(size) and "where the baseline is" in size.note
    assert size_of(UPSTROKE, clip).dy == approx(70)


def test_an_m_mode_gives_depth(duplex):
    clip = duplex(RegionSpatialFormat=2, PhysicalUnitsYDirection=3, PhysicalDeltaY=0.03, ReferencePixelY0=-10)
    assert texts(PEAK, clip) == {"Depth": "9.0 mm"}
    assert texts(UPSTROKE, clip) == {"Time": "0.160 s", "Depth change": "-42.0 mm", "Slope": "-262 mm/s"}
    assert "spectral Doppler" in size_of(Envelope(envelope()), clip).note


def test_a_scale_of_frequency_is_not_taken_for_velocity(duplex):
    clip = duplex(PhysicalUnitsYDirection=5, PhysicalDeltaY=-20.0, RegionFlags=0b100)
    assert texts(PEAK, clip) == {"Frequency": "3600 Hz"}
    size = size_of(Envelope(envelope()), clip)
    assert size.vti is None and "frequency" in size.note
    assert size.resistive_index == approx(doppler.RESISTIVE_INDEX)


def test_an_ordinary_distance_has_dx_and_dy():
    line = Distance((50, 10), (20, 50))
    size = size_of(line, blank(spacing=(0.2, 0.1)))
    assert (size.dx, size.dy, size.dx_unit, size.dy_unit) == (approx(-3), approx(8), "mm", "mm")
    size = size_of(line, blank())
    assert (size.dx, size.dy, size.dx_unit, size.dy_unit, size.slope) == (-30, 40, "px", "px", None)


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("below", [False, True])
def test_an_envelope_agrees_with_the_formula(duplex, backwards, below):
    points = envelope()
    if below:
        points[:, 1] = 220 + doppler.BASELINE - points[:, 1]
    clip = duplex(ReferencePixelY0=20) if below else duplex()
    size = size_of(Envelope(points[::-1] if backwards else points), clip)
    sign = -1 if below else 1
    assert (size.peak_velocity, size.end_diastolic_velocity) == approx((sign * 90, sign * 20))
    assert (size.vti, size.resistive_index, size.dx) == approx((doppler.VTI, doppler.RESISTIVE_INDEX, 0.8))
    assert not size.note


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("delta", "end"), [(0.004, 10), (-0.004, 30)])
def test_diastole_ends_at_the_latest_point(duplex, order, delta, end):
    shape = Envelope([(100, 340), (150, 240), (300, 380)][::order])
    assert size_of(shape, duplex(PhysicalDeltaX=delta)).end_diastolic_velocity == approx(end)


def test_reverse_flow_counts_against_the_vti(duplex):
    size = size_of(Envelope((100, 400), (125, 240), (150, 400), (200, 440)), duplex())
    assert (size.vti, size.resistive_index) == approx((0.2 * 80 / 2 - 0.2 * 20 / 2, 1.25))
    assert "crosses the baseline" in size.note


@pytest.mark.parametrize(
    ("points", "reason"),
    [
        ([(100, 400), (150, 240), (120, 300), (200, 380)], "doubles back"),
        ([(100, 400), (100, 240)], "less than a pixel"),
        ([(100, 400), (200, 400)], "less than a pixel"),
    ],
)
def test_an_envelope_that_is_no_curve_in_time_has_only_a_peak(duplex, points, reason):
    size = size_of(Envelope(points), duplex())
    assert [each.key for each in quantities(size)] == ["peak_velocity"] and reason in size.note


@pytest.mark.parametrize(
    ("others", "elements", "line", "reason"),
    [
        ([], {}, [(300, 100), (300, 300)], "leaves the trace"),
        ([], {}, [(500, 300), (620, 300)], "leaves the trace"),
        ([spectral_region((0, 460, 639, 479))], {}, [(300, 300), (300, 470)], "separate traces"),
        ([spectral_region(PhysicalDeltaY=-1.0)], {}, UPSTROKE.points, "different scale"),
        ([spectral_region(ReferencePixelY0=9)], {}, UPSTROKE.points, "different scale"),
        ([region((0, 0, 900, 100))], {}, UPSTROKE.points, "stale"),
        ([], {"box": (40, 200, 900, 700)}, UPSTROKE.points, "stale"),
        ([], {"box": (40, 200, 900, 700)}, [(250, 50), (300, 50)], "stale"),
        ([], {"PhysicalDeltaX": 0.0, "PhysicalDeltaY": math.nan}, UPSTROKE.points, "no scale"),
    ],
)
def test_a_doubtful_scale_is_not_used(duplex, others, elements, line, reason):
    clip = duplex(*others, **elements)
    size = size_of(Distance(line), clip)
    assert (size.dx_unit, size.dy_unit) == ("px", "px") and reason in size.note + size.scale.description
    size = size_of(Envelope(line), clip)
    assert not quantities(size) and reason in size.note


@pytest.mark.parametrize("layout", [4, 0])
@pytest.mark.parametrize("line", [UPSTROKE, Distance((250, 50), (280, 90))])
def test_an_ecg_over_the_spectrum_or_the_picture_changes_nothing(duplex, layout, line):
    ecg = region((40, 30, 599, 260), (0.01, 0.0), units=(4, 0), layout=layout)
    ecg.RegionDataType = 10
    assert size_of(line, duplex(ecg)) == size_of(line, duplex())


def test_a_picture_inset_in_a_trace_is_measured_as_a_picture(duplex):
    clip = duplex(box=(0, 0, 639, 479))
    assert texts(Distance((250, 50), (280, 90)), clip) == {"Length": "10.0 mm"}
    assert size_of(PEAK, clip).velocity == approx(90)


def test_a_trace_inset_in_a_picture_is_measured_as_a_trace(duplex):
    assert size_of(PEAK, duplex(region((0, 0, 639, 479), (0.02, 0.02)))).velocity == approx(90)


@pytest.mark.parametrize(("layout", "units"), [(1, (3, 3)), (2, (4, 3))])
def test_depth_in_a_colour_box_is_that_of_the_tissue_under_it(tmp_path, layout, units):
    colour = region((50, 40, 90, 80), (0.02, 0.02), units, layout)
    colour.RegionDataType = 2
    tissue = region((0, 10, 639, 479), (0.02, 0.02), units, layout)
    colour.ReferencePixelY0 = tissue.ReferencePixelY0 = 0
    header = dataset(doppler.frame()[None], SequenceOfUltrasoundRegions=[colour, tissue])
    with read_clip(save(header, tmp_path / "colour.dcm")) as clip:
        assert size_of(Marker((60, 60)), clip).depth == approx(10)


def test_calibration_by_hand_does_not_reach_a_trace(duplex):
    clip = duplex()
    assert size_of(UPSTROKE, clip, Calibration(Distance((210, 50), (310, 50)), 7)) == size_of(UPSTROKE, clip)
    with pytest.raises(InputError, match="trace"):
        Calibration(UPSTROKE, 7).spacing(clip)


def test_time_is_not_measured_across_a_sweep_line(duplex):
    clip = duplex(RegionFlags=doppler.SWEEPING, ReferencePixelX0=220)
    size = size_of(UPSTROKE, clip)
    assert list(texts(UPSTROKE, clip)) == ["Velocity change"] and "sweep line" in size.note
    assert size_of(Envelope(envelope()), clip).vti is None
    assert texts(Distance((300, 300), (400, 300)), clip)["Time"] == "0.400 s"
    assert size_of(UPSTROKE, duplex(RegionFlags=doppler.SCROLLING, ReferencePixelX0=220)).dx == approx(0.16)
    moving = size_of(UPSTROKE, duplex(RegionFlags=doppler.SWEEPING, ReferencePixelX0=20, frames=2))
    assert moving.dx == approx(0.16) and "sweep line" in moving.note


def resaved(path, box=(0, 0, 639, 479), indices=range(1)):
    with read_clip(path) as clip:
        excerpt = Excerpt(clip, indices, box, (0, 255))
        target = path.with_name("saved.dcm")
        save_clip((excerpt.cut(clip[index]) for index in indices), [target], excerpt, Record("test"))
    with read_clip(target) as clip:
        return clip


@pytest.mark.parametrize("box", [(0, 0, 639, 479), (20, 100, 620, 470), (200, 210, 500, 380)])
def test_saved_dicom_keeps_the_baseline(tmp_path, box):
    clip = resaved(save_duplex(tmp_path / "duplex.dcm"), box)
    size = size_of(Envelope(envelope() - box[:2]), clip)
    assert (size.peak_velocity, size.vti) == approx((doppler.PEAK, doppler.VTI))
    item = pydicom.dcmread(clip.path).SequenceOfUltrasoundRegions[-1]
    assert item.RegionLocationMinY0 + item.ReferencePixelY0 == doppler.BASELINE - box[1]
    assert not errors_in(clip.path)


def test_cropping_does_not_make_a_stale_trace_look_sound(tmp_path):
    clip = resaved(save_duplex(tmp_path / "duplex.dcm", region((0, 0, 900, 100))), (0, 0, 620, 470))
    assert size_of(PEAK, clip).velocity is None


def test_a_later_frame_is_saved_without_the_first_frames_sweep_line(tmp_path):
    path = save_duplex(tmp_path / "duplex.dcm", frames=3, RegionFlags=doppler.SWEEPING, ReferencePixelX0=20)
    clip = resaved(path, indices=range(2, 3))
    assert "sweep line" in size_of(UPSTROKE, clip).note and size_of(PEAK, clip).velocity == approx(90)


def test_the_regions_of_real_files(sample):
    with read_clip(sample("ob_palette_rle.dcm")) as clip:
        assert [each.reference_pixel for each in clip.regions] == [(96, 460), (0, 0)]
        assert texts(Marker((460, 296)), clip) == {"Depth": "52.5 mm"}
        assert texts(Distance((200, 540), (300, 560)), clip) == {"Time": "0.964 s"}  # On its ECG.
    with read_clip(sample("echo_mono_jpegll.dcm")) as clip:
        assert "where depth is zero" in size_of(Marker((460, 296)), clip).note


def test_an_angle_is_true_to_the_pixels_aspect(duplex):
    corner = Angle((110, 10), (10, 10), (110, 60))
    for clip in (blank(spacing=(0.2, 0.1)), blank(aspect=2.0)):
        assert size_of(corner, clip).angle == approx(45)
    assert size_of(corner, blank()).angle == approx(math.degrees(math.atan(0.5)))
    assert texts(Angle((0, 10), (20, 10), (90, 10)), blank()) == {"Angle": "180°"}
    assert "shorter than a pixel" in size_of(Angle((5, 5), (5, 5), (9, 9)), blank()).note
    on_trace = size_of(Angle((100, 300), (200, 300), (200, 400)), duplex())
    assert on_trace.angle is None and "trace" in on_trace.note


@pytest.mark.parametrize(
    ("value", "step", "number"),
    [
        (10.6274, 0.26, "10.6"),
        (10.6274, 0.0999999999, "10.6"),
        (10.6274, 0.09, "10.63"),
        (50.4, 1, "50"),
        (1963.5, 16, "1960"),
        (34.2, 130, "34"),
        (-0.01, 0.5, "0.0"),
    ],
)
def test_the_last_digit_is_the_first_that_a_pixel_changes(value, step, number):
    assert Quantity("length", "Length", value, "mm", step).number == number


def test_an_areas_step_is_what_one_pixel_of_diameter_adds():
    clip = blank(spacing=(0.3, 0.3))
    circle, wider = (size_of(Ellipse.around((99, 99), (radius, radius)), clip) for radius in (40, 40.5))
    assert quantities(circle)[0].step == approx(wider.area - circle.area, rel=0.01)


def test_every_shape_is_rebuilt_from_its_points_and_can_be_dragged():
    for shape in (
        PEAK,
        Text((3, 4)),
        Arrow((1, 2), (3, 4)),
        Angle((1, 2), (3, 4), (5, 9)),
        Envelope(envelope()),
    ):
        assert SHAPES[shape.kind](shape.points) == shape
        for handle in (None, 0):
            assert shape.dragged(handle, 1, 2, (480, 640)).points[0] == approx(
                np.add(shape.points[0], (1, 2))
            )
        assert shape.nearest_edge(shape.points[0])[1] == 0
    assert len({kind.name_prefix for kind in SHAPES.values()}) == len(SHAPES)
    with pytest.raises(InputError, match="one point"):
        Marker((1, 2), (3, 4))


def test_stills_with_different_baselines_are_not_frames_of_one_clip(tmp_path):
    doppler.save_duplex(tmp_path / "1.dcm")
    doppler.save_duplex(tmp_path / "2.dcm", ReferencePixelX0=30)
    doppler.save_duplex(tmp_path / "3.dcm", ReferencePixelY0=30)
    with read_clip(tmp_path) as clip:
        assert clip[1].shape == clip.shape
        with pytest.raises(InputError, match="scale"):
            clip[2]
