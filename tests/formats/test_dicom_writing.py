"""DICOM output, read back by pydicom and checked by dciodvfy."""

import io

import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid
from pydicom.pixels import apply_modality_lut

from echolume import InputError, despeckle_file, despeckle_files, read_clip
from echolume.formats.clip_output import Excerpt, Record
from echolume.formats.clips.writing import write_frames
from echolume.formats.dicom import writer
from support import dicom
from support.frames import stack
from support.outputs import filtered, frames_of, in_memory

DICOM_SAMPLES = [
    "doppler_rgb_planar_aspect.dcm",
    "echo_cine_ybr422_jpeg.dcm",
    "echo_doppler_cine_palette_rle",
    "echo_mono_jpegll.dcm",
    "elbow_ybr422_raw.dcm",
    "node_power_doppler_j2k.dcm",
    "ob_palette_rle.dcm",
    "phantom_cysts_2083px.dcm",
    "thyroid_ybrfull_rle.dcm",
]
STUDY = {"StudyInstanceUID": "1.2.3.4", "SeriesInstanceUID": "1.2.3.4.5", "PatientName": "Doe^Jane"}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.dcm"


def export(source, out, **options):
    notices = despeckle_file(source, out, preset="classic", **options).notices
    return pydicom.dcmread(out), " ".join(notices)


def crop(source, out, box):
    with read_clip(source) as clip:
        excerpt = Excerpt(clip, range(len(clip)), box, clip.value_range)
        notices = write_frames(map(excerpt.cut, clip), out, excerpt, Record("Echolume"))
    return pydicom.dcmread(out), " ".join(notices)


def assert_same_geometry(source, out):
    with read_clip(source) as before, read_clip(out) as after:
        assert (after.regions, after.spacing) == (before.regions, before.spacing)
        assert after.aspect == pytest.approx(before.aspect)
        assert after.times == (None if before.times is None else pytest.approx(before.times, abs=1e-7))


@pytest.mark.parametrize("name", DICOM_SAMPLES)
def test_a_sample_is_derived_without_loss(sample, out, name):
    source, (result, _) = pydicom.dcmread(sample(name)), export(sample(name), out)
    np.testing.assert_array_equal(result.pixel_array, filtered(sample(name), "classic").squeeze())
    assert_same_geometry(sample(name), out)
    assert result.ImageType[:2] == ["DERIVED", "SECONDARY"]
    assert (result.StudyInstanceUID, result.PatientName) == (source.StudyInstanceUID, source.PatientName)
    assert result.SeriesInstanceUID != source.SeriesInstanceUID
    assert (
        source.get("SOPInstanceUID") != result.SOPInstanceUID == result.file_meta.MediaStorageSOPInstanceUID
    )
    assert "iterations=4" in result.DerivationDescription
    for flag in ("LossyImageCompression", "LossyImageCompressionRatio", "LossyImageCompressionMethod"):
        assert flag not in source or result[flag].value == source[flag].value
    assert (result.get("LossyImageCompression") == "01") == any(
        word in name for word in ("ybr422", "phantom")
    )
    assert [element.tag.group for element in result.iterall() if element.is_private] == [9, 9]


@pytest.mark.parametrize("options", [{}, {"crop": True, "frame": 0}])
@pytest.mark.parametrize("name", DICOM_SAMPLES)
def test_a_sample_gains_no_error(sample, out, name, options):
    export(sample(name), out, **options)
    assert dicom.errors_in(out) <= dicom.errors_in(sample(name))


@pytest.mark.parametrize(
    ("name", "method"),
    [("eye_clarius.mp4", "ISO_14496_10"), ("muscle_linear.png", None), ("convex_bk.igs.mha", None)],
)
def test_other_samples_become_valid_objects(sample, out, name, method):
    result, _ = export(sample(name), out, frame=-1)
    assert result.get("LossyImageCompressionMethod") == method
    assert not dicom.errors_in(out)


@pytest.mark.parametrize(
    ("count", "shape", "dtype"),
    [
        *((count, (23, 33), dtype) for count in (1, 3) for dtype in (np.uint8, np.uint16, np.int16)),
        (1, (23, 33), np.int8),
        (1, (23, 33, 3), np.uint8),
        (3, (23, 33, 3), np.uint8),
        (1, (23, 33, 3), np.uint16),
    ],
)
@pytest.mark.parametrize(
    "details",
    [{}, {"spacing": (0.3, 0.2), "times": [0, 0.04, 0.11]}, {"aspect": 4 / 3, "value_range": (100, 120)}],
)
def test_a_clip_with_no_file_becomes_a_valid_object(out, count, shape, dtype, details):
    clip = in_memory(stack(count, shape, dtype), **details)
    despeckle_file(clip, out.with_suffix(".npy"), preset="classic")
    result, notices = export(clip, out)
    expected = np.load(out.with_suffix(".npy"))
    np.testing.assert_array_equal(apply_modality_lut(result.pixel_array, result), expected)
    with read_clip(out) as back:
        np.testing.assert_array_equal(np.squeeze(list(back)), expected, strict=True)
        assert back.spacing == (clip.spacing and pytest.approx(clip.spacing))
        assert back.aspect == pytest.approx(clip.aspect)
        assert back.times == (None if clip.times is None else pytest.approx(clip.times))
    assert not notices and not dicom.errors_in(out)


@pytest.mark.parametrize("frame", [None, 1])
def test_a_signed_cine_that_was_stored_shifted_can_be_filtered_again(tmp_path, out, frame):
    export(in_memory(stack(3, dtype=np.int16)), first := tmp_path / "first.dcm")
    result, _ = export(first, out, frame=frame)
    expected = filtered(first, "classic")[... if frame is None else frame]
    np.testing.assert_array_equal(apply_modality_lut(result.pixel_array, result), expected)
    assert not dicom.errors_in(out)


def test_a_cine_that_no_class_holds_is_refused(out):
    with pytest.raises(InputError, match="DICOM has no cine of 34 × 24 colour uint16"):
        export(in_memory(stack(2, (24, 34, 3), np.uint16)), out)


def palette(frames):
    data = dicom.dataset(frames, "PALETTE COLOR", **STUDY)
    for shift, name in enumerate(("Red", "Green", "Blue")):
        data.add_new(f"{name}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        data.add_new(
            f"{name}PaletteColorLookupTableData", "OW", (np.arange(256, dtype="<u2") * 257 >> shift).tobytes()
        )
    return data


WINDOW = {"WindowCenter": 900, "WindowWidth": 1000, **STUDY}
SOURCES = {
    "palette": lambda: palette(stack(3)),
    "ybr": lambda: dicom.dataset(stack(3, (24, 34, 3)), "YBR_FULL", PlanarConfiguration=1, **STUDY),
    "inverted": lambda: dicom.dataset(stack(3), "MONOCHROME1", PresentationLUTShape="INVERSE", **WINDOW),
    "12 bits": lambda: dicom.dataset(stack(3, dtype=np.uint16) >> 4, BitsStored=12, **WINDOW),
    "6 bits": lambda: dicom.dataset(stack(1) >> 2, BitsStored=6, **STUDY),
    "signed": lambda: dicom.dataset(stack(3, dtype=np.int16) >> 4, BitsStored=12, **STUDY),
    "deep colour": lambda: dicom.dataset(stack(3, (24, 34, 3), np.uint16), "RGB", **STUDY),
    "captured": lambda: dicom.dataset(stack(3), Modality="OT", FrameTime=40, **STUDY),
    "captured colour": lambda: dicom.dataset(stack(3, (24, 34, 3)), "RGB", Modality="XC", **STUDY),
    "big endian": lambda: dicom.dataset(stack(3, dtype=np.uint16), syntax=uid.ExplicitVRBigEndian, **STUDY),
    "implicit": lambda: dicom.dataset(
        stack(3), syntax=uid.ImplicitVRLittleEndian, PixelSpacing=[2, 1], **STUDY
    ),
    "deflated": lambda: dicom.dataset(stack(3), syntax=uid.DeflatedExplicitVRLittleEndian, **STUDY),
    "uneven": lambda: dicom.dataset(stack(3), FrameTimeVector=[0, 20, 55.5], **STUDY),
    "placeholder": lambda: dicom.dataset(stack(3), PixelSpacing=[1, 1], PixelAspectRatio=[3, 2], **STUDY),
    "not ultrasound": lambda: dicom.dataset(
        stack(1), Modality="OT", RescaleSlope=2, RescaleIntercept=1, **STUDY
    ),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_kind_of_source_comes_back_exactly(tmp_path, out, kind):
    source = dicom.save(SOURCES[kind](), tmp_path / "in.dcm")
    result, notices = export(source, out)
    np.testing.assert_array_equal(frames_of(out), filtered(source, "classic"), strict=True)
    np.testing.assert_array_equal(result.pixel_array, frames_of(out).squeeze())
    assert_same_geometry(source, out)
    with read_clip(source) as before, read_clip(out) as after:
        assert after.value_range == before.value_range
    assert result.get("WindowCenter") == (900 if kind == "12 bits" else None)
    assert result.get("PresentationLUTShape") != "INVERSE" and not result.dir("Palette")
    assert result.SourceImageSequence[0].ReferencedSOPInstanceUID == pydicom.dcmread(source).SOPInstanceUID
    allowed = dicom.errors_in(source) if kind in ("signed", "deep colour") else set()
    assert not notices and dicom.errors_in(out) <= allowed


def test_what_describes_the_old_pixels_is_left_out(tmp_path, out):
    region = dicom.region((0, 0, 33, 23))
    region.PixelComponentOrganization, region.TransducerFrequency = 2, 5000
    data = dicom.dataset(
        stack(1), SequenceOfUltrasoundRegions=[region], IconImageSequence=[pydicom.Dataset()]
    )
    data.add_new("LargestImagePixelValue", "US", 255)
    data.private_block(0x29, "MAKER", create=True).add_new(1, "OB", b"raw echoes")
    result, _ = export(dicom.save(data, tmp_path / "in.dcm"), out)
    assert not {"IconImageSequence", "LargestImagePixelValue"} & set(result.dir())
    assert "PixelComponentOrganization" not in result.SequenceOfUltrasoundRegions[0]
    assert result.SequenceOfUltrasoundRegions[0].TransducerFrequency == 5000
    assert b"raw echoes" not in out.read_bytes()


def test_a_jpeg_that_is_stated_to_be_lossless_is_marked(tmp_path, out):
    packed = io.BytesIO()
    Image.fromarray(stack(1)[0]).save(packed, "JPEG")
    (tmp_path / "in.jpg").write_bytes(packed.getvalue())
    data = dicom.dataset(stack(1), LossyImageCompression="00")
    dicom.save(dicom.with_streams(data, uid.JPEGBaseline8Bit, [packed.getvalue()]), tmp_path / "in.dcm")
    for name in ("in.dcm", "in.jpg"):
        result, _ = export(tmp_path / name, out)
        assert (result.LossyImageCompression, result.LossyImageCompressionMethod) == ("01", "ISO_10918_1")


@pytest.mark.parametrize(
    ("keyword", "vr", "value"),
    [
        ("PatientBirthDate", "DA", b"SECRET"),
        ("PatientSex", "CS", b"SECRET"),
        ("PatientName", "PN", b"SECRET" * 20),
        ("PatientWeight", "DS", b"SECRET kg"),
        ("PatientID", "LO", b"SECRET\x01"),
        ("AccessionNumber", "SH", b"SECRET\\TWO"),
        ("StudyTime", "TM", b"25SECRET"),
        ("InstanceNumber", "IS", b"SECRET"),
        ("PregnancyStatus", "US", b"SECRET"),
        ("TransducerFrequency", "UL", b"SECRET"),
        ("StationName", "OB", b"SECRET"),
        ("FrameOfReferenceUID", "UI", b"1.SECRET"),
        ("WindowWidth", "DS", b"SECRET"),
        ("ProcedureCodeSequence", "LO", b"SECRET"),
    ],
)
def test_a_malformed_element_is_dropped_and_named_but_not_quoted(
    tmp_path, out, caplog, recwarn, keyword, vr, value
):
    source = dicom.save_with_raw(
        dicom.dataset(stack(2), **WINDOW), tmp_path / "in.dcm", **{keyword: (vr, value)}
    )
    result, notices = export(source, out)
    name = pydicom.datadict.dictionary_description(keyword)
    assert notices == f"Left out as malformed: {name} {pydicom.tag.Tag(keyword)}."
    assert b"SECRET" not in out.read_bytes()
    assert "SECRET" not in caplog.text + str([str(warning.message) for warning in recwarn])
    assert result.StudyInstanceUID == STUDY["StudyInstanceUID"]
    assert not dicom.errors_in(out)


@given(
    st.sampled_from(["PatientName", "StudyDate", "HeartRate", "PatientSize", "ImageType", "Modality"]),
    st.binary(max_size=12),
)
def test_no_bytes_in_an_element_stop_the_export(tmp_path, out, keyword, value):
    elements = {keyword: (pydicom.datadict.dictionary_VR(keyword), value)}
    source = dicom.save_with_raw(dicom.dataset(stack(1), **STUDY), tmp_path / "in.dcm", **elements)
    np.testing.assert_array_equal(export(source, out)[0].pixel_array, filtered(source, "classic")[0])
    assert dicom.errors_in(out) <= dicom.errors_in(source)


def test_dropping_an_element_does_not_leave_a_required_one_missing(tmp_path, out):
    regions = [dicom.region((0, 0, 33, 23))]  # It lacks its flags.
    data = dicom.dataset(
        stack(1), StageNumber=1, BodyPartExamined="BREAST", SequenceOfUltrasoundRegions=regions
    )
    data.NumberOfViewsInStage = 1
    bad = {"NumberOfStages": ("IS", b"two"), "Laterality": ("CS", b"left")}
    _, notices = export(dicom.save_with_raw(data, tmp_path / "in.dcm", **bad), out)
    assert "Number of Stages" in notices and "Laterality" in notices
    assert not dicom.errors_in(out)


TRIAL = {
    f"ClinicalTrial{name}": "1" for name in ("SponsorName", "ProtocolID", "SiteID", "SiteName", "SubjectID")
}


@pytest.mark.parametrize(
    ("good", "keyword", "value"),
    [
        ({"PositionReferenceIndicator": ""}, "FrameOfReferenceUID", b"1.2.03"),
        ({"PatientIdentityRemoved": "YES"}, "DeidentificationMethod", b"long" * 20),
        ({"WindowCenter": 100, "VOILUTFunction": "LINEAR"}, "WindowWidth", b"wide"),
        (TRIAL, "ClinicalTrialProtocolName", b"long" * 20),
    ],
)
def test_what_depends_on_a_dropped_element_stays_valid(tmp_path, out, good, keyword, value):
    bad = {keyword: (pydicom.datadict.dictionary_VR(keyword), value)}
    _, notices = export(dicom.save_with_raw(dicom.dataset(stack(1), **good), tmp_path / "in.dcm", **bad), out)
    assert pydicom.datadict.dictionary_description(keyword) in notices and not dicom.errors_in(out)


def test_an_organ_that_has_no_side_is_given_none(tmp_path, out):
    liver = pydicom.Dataset()
    liver.CodeValue, liver.CodingSchemeDesignator, liver.CodeMeaning = "10200004", "SCT", "Liver"
    source = dicom.save(dicom.dataset(stack(1), AnatomicRegionSequence=[liver]), tmp_path / "in.dcm")
    assert "Laterality" not in export(source, out)[0] and not dicom.errors_in(out)


def test_what_can_be_read_is_kept(tmp_path, out):
    elements = {
        "StudyDate": ("DA", b"1994.11.05"),
        "PatientWeight": ("DS", b"71,5"),
        "PatientSize": ("DS", b"1.7500000000000000001"),
        "StudyInstanceUID": ("UI", b"1.2.03.4"),
    }
    result, notices = export(
        dicom.save_with_raw(dicom.dataset(stack(1)), tmp_path / "in.dcm", **elements), out
    )
    assert [result[keyword].value for keyword in elements] == ["19941105", 71.5, 1.75, "1.2.03.4"]
    assert not notices


@pytest.mark.parametrize(
    ("characters", "name"),
    [
        ("ISO_IR 100", "Müller^Zoë"),
        ("ISO_IR 192", "王^小東"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎"),
    ],
)
def test_names_keep_their_letters(tmp_path, out, characters, name):
    data = dicom.dataset(stack(1), SpecificCharacterSet=characters, PatientName=name)
    result, notices = export(dicom.save(data, tmp_path / "in.dcm"), out)
    assert (str(result.PatientName), notices) == (name, "")


@pytest.mark.parametrize(
    ("term", "stored", "name"),
    [
        (b"ISO-IR 144", "Иванов".encode("iso8859_5"), "Иванов"),
        (b"ISO IR 192", "王^小東".encode(), "王^小東"),
        (b"utf-8     ", "Müller ".encode(), "Müller"),
        (b"ISO_IR 192", "Müller".encode("latin1"), ""),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning:pydicom")
def test_a_wrong_character_set_never_changes_a_name_silently(tmp_path, out, term, stored, name):
    blank = "x" * len(stored)
    data = dicom.dataset(stack(1), SpecificCharacterSet="ISO_IR 100", PatientName=blank)
    source = dicom.save(data, tmp_path / "in.dcm")
    source.write_bytes(source.read_bytes().replace(b"ISO_IR 100", term).replace(blank.encode(), stored))
    result, notices = export(source, out)
    assert (str(result.PatientName), "Patient's Name" in notices) == (name, not name)
    assert not dicom.errors_in(out)


def test_a_marked_description_fits_its_element_in_any_script(tmp_path, out):
    data = dicom.dataset(stack(1), SpecificCharacterSet="ISO_IR 192", SeriesDescription="Щ" * 32)
    export(dicom.save(data, tmp_path / "in.dcm"), once := tmp_path / "once.dcm")
    assert export(once, out)[0].SeriesDescription == "Щ" * 25 + " (despeckled)"
    assert not dicom.errors_in(once)


@pytest.mark.parametrize(("stored", "flag"), [(b"1", "01"), (b" 01", "01"), (b"0", "00"), (b"", "")])
def test_a_carelessly_written_lossy_flag_is_kept(tmp_path, out, stored, flag):
    elements = {"LossyImageCompression": ("CS", stored)}
    source = dicom.save_with_raw(dicom.dataset(stack(1)), tmp_path / "in.dcm", **elements)
    assert export(source, out)[0].LossyImageCompression == flag
    with read_clip(source) as clip:
        assert bool(clip.lossy) == (flag == "01")


def test_intravascular_ultrasound_stays_ultrasound(tmp_path, out):
    source = dicom.save(dicom.dataset(stack(3), Modality="IVUS"), tmp_path / "in.dcm")
    assert export(source, out)[0].SOPClassUID == uid.UltrasoundMultiFrameImageStorage
    assert dicom.errors_in(out) <= dicom.errors_in(source)


def test_a_resumed_batch_goes_on_with_its_series_and_another_batch_starts_one(tmp_path):
    def series(output, **options):
        outcomes = despeckle_files(tmp_path / "in", tmp_path / output, resume=True, **options)
        return {pydicom.dcmread(outcome.paths[0]).SeriesInstanceUID for outcome in outcomes}

    (tmp_path / "in").mkdir()
    for number in range(2):
        dicom.save(dicom.dataset(stack(1), **STUDY), tmp_path / "in" / f"IM{number}")
    first = series("out")
    (tmp_path / "out" / "IM1.dcm").unlink()
    assert series("out") == first
    assert len(first | series("elsewhere") | series("out", strength=0.5)) == 3


def test_one_frame_of_a_cine_is_a_still_that_names_its_frame(tmp_path, out):
    source = dicom.save(dicom.dataset(stack(5), FrameTime=40, CineRate=25, **STUDY), tmp_path / "in.dcm")
    result, _ = export(source, out, frame=3)
    assert (result.SOPClassUID, result.SourceImageSequence[0].ReferencedFrameNumber) == (
        uid.UltrasoundImageStorage,
        4,
    )
    assert not {"FrameTime", "CineRate", "NumberOfFrames"} & set(result.dir())
    assert not dicom.errors_in(out)


@given(st.tuples(*[st.integers(0, 11)] * 2, st.integers(12, 33), st.integers(12, 23)))
def test_a_crop_keeps_each_pixels_place_in_the_body(tmp_path, out, box):
    regions = [dicom.region((4, 6, 30, 20)), dicom.region((0, 21, 33, 23), units=(4, 0), layout=4)]
    regions[0].ReferencePixelX0, regions[0].ReferencePixelY0 = 13, -2
    source = dicom.save(dicom.dataset(stack(1), SequenceOfUltrasoundRegions=regions), tmp_path / "in.dcm")
    left, top, right, bottom = box
    result, _ = crop(source, out, box)
    np.testing.assert_array_equal(result.pixel_array, stack(1)[0, top : bottom + 1, left : right + 1])
    tissue = result.SequenceOfUltrasoundRegions[0]
    assert left + tissue.RegionLocationMinX0 + tissue.ReferencePixelX0 == 4 + 13
    assert top + tissue.RegionLocationMinY0 + tissue.ReferencePixelY0 == 6 - 2
    with read_clip(out) as clip:
        assert len(clip.regions) == 1 + (bottom >= 21)
        kept = (max(4, left), max(6, top), min(30, right), min(20, bottom))
        assert tuple(np.add(clip.regions[0].box, (left, top) * 2)) == kept
        assert clip.spacing == pytest.approx((0.1, 0.2))


def test_a_crop_does_not_make_a_stale_scale_look_valid(tmp_path, out):
    data = dicom.dataset(
        stack(1), SequenceOfUltrasoundRegions=[dicom.region((4, 6, 60, 40))], PixelSpacing=[2, 2]
    )
    data.add_new(0x60000010, "US", 24)
    result, notices = crop(dicom.save(data, tmp_path / "in.dcm"), out, (2, 2, 20, 20))
    with read_clip(out) as clip:
        assert clip.spacing is None and not clip.regions
    assert "stale" in notices and "overlays" in notices and 0x60000010 not in result


def test_a_long_uneven_clip_keeps_every_time(out):
    times = np.cumsum(np.random.default_rng(0).uniform(0.02, 0.05, 7000))
    clip = in_memory(np.zeros((len(times), 2, 2), np.uint8), times=times)
    excerpt = Excerpt(clip, range(len(clip)), (0, 0, 1, 1), (0, 255))
    write_frames(clip, out, excerpt, Record("Echolume"))
    with read_clip(out) as back:
        assert back.times == pytest.approx(clip.times, abs=1e-6)
    assert not dicom.errors_in(out)


@pytest.mark.parametrize(
    ("shape", "dtype"), [((23, 301), np.uint8), ((23, 33, 3), np.uint8), ((23, 33), np.uint16)]
)
def test_what_is_too_large_for_one_element_is_run_length_coded(tmp_path, out, monkeypatch, shape, dtype):
    pytest.importorskip("imagecodecs")
    monkeypatch.setattr(writer, "MAX_PLAIN_BYTES", 100)
    np.save(tmp_path / "in.npy", stack(3, shape, dtype))
    result, _ = export(tmp_path / "in.npy", out, compress=False)
    assert result.file_meta.TransferSyntaxUID == uid.RLELossless
    np.testing.assert_array_equal(result.pixel_array, filtered(tmp_path / "in.npy", "classic"))
    np.testing.assert_array_equal(frames_of(out), result.pixel_array)
    assert not dicom.errors_in(out)


def test_a_batch_keeps_a_series_together_and_a_folder_clip_one_study(tmp_path, out):
    (tmp_path / "in").mkdir()
    for number in range(2):
        dicom.save(dicom.dataset(stack(1), **STUDY), tmp_path / "in" / f"IM{number}")
    assert len(export(tmp_path / "in", out)[0].SourceImageSequence) == 2
    dicom.save(
        dicom.dataset(stack(1), StudyInstanceUID="1.9", SeriesInstanceUID="1.9.1"), tmp_path / "in" / "IM2"
    )
    with pytest.raises(InputError, match="different studies"):
        export(tmp_path / "in", out)
    outcomes = despeckle_files(tmp_path / "in", tmp_path / "out", format="dicom")
    series = [pydicom.dcmread(outcome.paths[0]).SeriesInstanceUID for outcome in outcomes]
    assert series[0] == series[1] and len({*series, STUDY["SeriesInstanceUID"]}) == 3


TRACE = dicom.region((0, 16, 33, 23), (0.01, -3), (4, 7), 3)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(
    ("elements", "traces"),
    [
        ({}, 0),
        ({"PixelSpacing": [0.1, 0.1]}, 0),
        ({"SequenceOfUltrasoundRegions": [dicom.region((0, 0, 33, 15)), TRACE]}, 1),
        ({"SequenceOfUltrasoundRegions": [dicom.region((0, 0, 33, 15), (0, 0), (0, 0))]}, 0),
        ({"SequenceOfUltrasoundRegions": [dicom.region((0, 0, 639, 479)), TRACE]}, 0),
    ],
    ids=["none", "spacing", "regions", "no units", "stale"],
)
def test_a_scale_that_is_set_by_hand_replaces_the_files(tmp_path, out, elements, traces, dtype):
    path = dicom.save(dicom.dataset(stack(2, dtype=dtype), **STUDY, **elements), tmp_path / "in.dcm")
    with read_clip(path) as clip:
        clip.spacing = (0.25, 0.5)
        despeckle_file(clip, out, preset="classic")
    result = pydicom.dcmread(out)
    picture, *others = result.SequenceOfUltrasoundRegions
    assert (picture.PhysicalDeltaY, picture.PhysicalDeltaX, picture.PhysicalUnitsXDirection) == (
        0.025,
        0.05,
        3,
    )
    assert [(region.PhysicalDeltaX, region.PhysicalDeltaY) for region in others] == [(0.01, -3)] * traces
    assert result.get("PixelSpacing", [0.25, 0.5]) == [0.25, 0.5]
    assert read_clip(out).spacing == (0.25, 0.5)
