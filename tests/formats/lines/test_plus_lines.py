"""Lines in the sequences of PLUS and the images of ITK."""

import math

import numpy as np
import pytest

from echolume import InputError
from echolume.formats.lines.geometry import GeometryNeeded
from echolume.formats.lines.reading import configs_beside, read_lines
from support.line_files import FAN, LINEAR, interleaved, plus_config, plus_sequence, speckle_iq, speckle_rf

IQ = speckle_iq((2, 20, 64)).round()


def saved(path, content):
    path.write_bytes(content)
    return path


@pytest.fixture
def sequence(tmp_path):
    return saved(tmp_path / "iq.igs.mha", plus_sequence(interleaved(IQ), "RF_IQ_LINE", "FM"))


@pytest.mark.parametrize("orientation", ["FM", "FU", "NM", "NU", "FMA", "MF", "UN"])
@pytest.mark.parametrize("image_type", ["RF_REAL", "RF_IQ_LINE", "RF_I_LINE_Q_LINE", "BRIGHTNESS"])
def test_every_type_and_orientation_gives_the_same_lines(tmp_path, image_type, orientation):
    truth = {"RF_REAL": np.int16(IQ.real), "BRIGHTNESS": np.uint8(abs(IQ) // 16)}.get(image_type, IQ)
    stored = np.flip(truth, [axis for axis, letter in ((1, "U"), (2, "N")) if letter in orientation])
    if image_type == "RF_IQ_LINE":
        stored = interleaved(stored)
    if image_type == "RF_I_LINE_Q_LINE":
        stored = np.int16(np.stack([stored.real, stored.imag], 2).reshape(2, 40, 64))
    if orientation[0] in "MU":
        stored = stored.swapaxes(1, 2)
    path = saved(tmp_path / "a.mha", plus_sequence(stored, image_type, orientation))
    with read_lines(path, kind="brightness" if image_type == "BRIGHTNESS" else None) as lines:
        assert np.array_equal(list(lines), truth)
        assert lines.times.tolist() == [0, 0.25]
        assert not lines.notices


def test_a_sequence_without_a_type_keeps_its_orientation(tmp_path):
    def untyped(stored, orientation):
        content = plus_sequence(stored, "RF_REAL", orientation).replace(b"UltrasoundImageType", b"Comment")
        return saved(tmp_path / "a.mha", content)

    rf = np.int16(speckle_rf((2, 20, 256)))
    with read_lines(untyped(rf[:, ::-1], "FU")) as lines:
        assert lines.kind == "rf" and np.array_equal(list(lines), rf)
    with pytest.raises(InputError, match="a B-mode picture already"):
        read_lines(untyped(np.uint8(abs(IQ) // 16), "MFA"))


def test_rf_whose_header_says_that_its_lines_are_columns_is_not_transposed(tmp_path):
    rf = np.int16(speckle_rf((2, 40, 256)))
    with read_lines(saved(tmp_path / "a.mha", plus_sequence(rf, "RF_REAL", "MF"))) as lines:
        assert np.array_equal(list(lines), rf) and "read as FM" in lines.notices[0]


def test_an_itk_picture_is_not_taken_for_lines(tmp_path):
    sitk = pytest.importorskip("SimpleITK")
    image = sitk.GetImageFromArray(np.uint8(abs(IQ) // 16))
    image.SetSpacing((0.5, 0.5, 0.5))
    sitk.WriteImage(image, tmp_path / "picture.mha")
    with pytest.raises(InputError, match="a B-mode picture already"):
        read_lines(tmp_path / "picture.mha")


def test_a_nrrd_sequence_has_its_fields_spelt_with_spaces(tmp_path):
    import nrrd

    fields = {"ultrasound image type": "RF_IQ_LINE", "ultrasound image orientation": "FU"}
    header = fields | {"kinds": ["domain", "domain", "list"], "Seq_Frame0000_Timestamp": "1"}
    nrrd.write(str(tmp_path / "a.nrrd"), interleaved(IQ), header, index_order="C")
    with read_lines(tmp_path / "a.nrrd") as lines:
        assert np.array_equal(lines[1], IQ[1, ::-1])


def test_a_finished_picture_is_refused(tmp_path):
    path = saved(tmp_path / "b.mha", plus_sequence(np.zeros((1, 20, 20), np.uint8), "BRIGHTNESS", "MFA"))
    with pytest.raises(InputError, match=r"b\.mha: it is a B-mode picture already"):
        read_lines(path)


def test_missing_geometry_is_named_and_can_be_given(sequence):
    with read_lines(sequence) as lines:
        with pytest.raises(GeometryNeeded, match="depth or sampling_rate; width or pitch or angle"):
            _ = lines.scan
        assert lines.with_geometry(depth=32, radius=40).geometry.missing == (("angle", "pitch"),)
        scan = lines.with_geometry(sampling_rate=10, sound_speed=1500, delay=2, radius=40, pitch=0.5).scan
    assert (scan.start, scan.sample_step, scan.line_step) == pytest.approx((1.5, 0.075, 0.0125))


def test_a_fan_has_the_pixels_of_plus(sequence, tmp_path):
    config = saved(tmp_path / "fan.xml", plus_config(**FAN))
    with read_lines(sequence, config) as lines:
        scan = lines.scan
        assert (lines.brightness_scale, lines.files[-1]) == (20, config)
    assert (scan.is_fan, scan.radius, scan.start, scan.sample_step) == (True, 10, 0, 40 / 64)
    assert np.degrees([scan.first_line, scan.line_step]) == pytest.approx([-30, 70 / 19])
    assert (scan.grid.shape, scan.grid.spacing) == ((120, 150), (0.4, 0.5))
    assert scan.grid.origin == pytest.approx((-10 * 0.4, (0.5 - 70) * 0.5))
    assert configs_beside(sequence) == [config]


def test_a_linear_scan_has_its_tenth_line_of_twenty_under_the_centre_pixel(sequence, tmp_path):
    with read_lines(sequence, saved(tmp_path / "a.xml", plus_config(**LINEAR))) as lines:
        scan = lines.scan
    assert (scan.is_fan, scan.line_step) == (False, 1.6)
    assert scan.grid.origin[1] + 70 * 0.25 == pytest.approx(scan.first_line + 10 * 1.6)


def test_angles_that_fall_reverse_the_lines(sequence, tmp_path):
    config = saved(tmp_path / "a.xml", plus_config(**FAN | {"ThetaStartDeg": 40, "ThetaStopDeg": -30}))
    with read_lines(sequence, config) as lines:
        assert np.array_equal(lines[0], IQ[0, ::-1])
        assert lines.scan.first_line == pytest.approx(math.radians(-30))


def test_an_older_configuration_places_the_first_row_from_the_centre_of_the_fan(sequence, tmp_path):
    older = FAN | {"TransducerCenterPixel": None, "OutputImageStartDepthMm": "7,5"}
    with read_lines(sequence, saved(tmp_path / "a.xml", plus_config(**older))) as lines:
        assert lines.scan.grid.origin == pytest.approx((-2.5, -74.5 * 0.5))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"RadiusStopMm": None}, "no RadiusStopMm"),
        ({"RadiusStopMm": 5}, "must be more than"),
        ({"ThetaStopDeg": "wide"}, "ThetaStopDeg must be a number"),
        ({"TransducerGeometry": "ROUND"}, "LINEAR or CURVILINEAR"),
        ({"OutputImageSizePixel": "99999 99999"}, "past the limit"),
    ],
)
def test_a_bad_configuration_is_named(sequence, tmp_path, change, words):
    with pytest.raises(InputError, match=rf"bad\.xml: .*{words}"):
        read_lines(sequence, saved(tmp_path / "bad.xml", plus_config(**FAN | change)))


@pytest.mark.parametrize("lines_are_rows", [True, False])
def test_an_itk_image_has_its_geometry_in_its_spacing(tmp_path, lines_are_rows):
    sitk = pytest.importorskip("SimpleITK")
    rf = np.int32(speckle_rf((3, 200, 120)))
    image = sitk.GetImageFromArray(rf if lines_are_rows else rf.swapaxes(1, 2))
    image.SetSpacing((0.02, 0.3, 1) if lines_are_rows else (0.3, 0.02, 1))
    sitk.WriteImage(image, tmp_path / "rf.mha")
    with read_lines(tmp_path / "rf.mha") as lines:
        assert lines.kind == "rf" and np.array_equal(list(lines), rf)
        assert (lines.scan.sample_step, lines.scan.line_step) == pytest.approx((0.02, 0.3))
        assert lines.with_geometry(depth=6, radius=30).scan.line_step == pytest.approx(0.01)
