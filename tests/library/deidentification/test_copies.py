"""De-identified copies: their pixels, names and records, in every format, and what is refused."""

import functools
import hashlib
import io
import json
import shutil
import threading

import av
import imagecodecs
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid
from pydicom.fileset import FileSet
from pydicom.pixels import apply_color_lut, pixel_array
from scipy import ndimage

from echolume import (
    SpeckleSettings,
    despeckle_file,
    despeckle_files,
    read_clip,
    recorded_settings,
)
from echolume.batch.api import deidentify, deidentify_batch
from echolume.batch.export import JobControl, export
from echolume.batch.plan import plan_batch
from echolume.batch.recipe import Recipe, fingerprint
from echolume.batch.runner import Batch
from echolume.deidentification.blanking import find_blanking
from echolume.deidentification.key import Key
from echolume.formats.clips.writing import FORMATS, read_record
from support import dicom, patients
from support.orthanc import in_namespace, running_orthanc
from support.outputs import frames_of, in_memory, tree
from support.patients import LABEL, TISSUE, found_in, scan

KEY = Key(bytes(range(32)))


@pytest.fixture(autouse=True)
def quick_blanking(monkeypatch):
    patients.blank_the_border(monkeypatch)


def copy_of(source, output, **options):
    (outcome,) = deidentify(source, output, **options)
    assert outcome.state == "written", outcome.error
    return outcome.paths[0]


def palette_image(syntax=uid.ExplicitVRLittleEndian):
    """Index 0 is not black, so blanking with it would be wrong."""
    levels = ((np.arange(256) - 7) % 256 * 257).astype("<u2" if syntax.is_little_endian else ">u2")
    data = patients.image(scan(2) + np.uint8(7), "PALETTE COLOR", syntax)
    for colour in ("Red", "Green", "Blue"):
        data.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        data.add_new(f"{colour}PaletteColorLookupTableData", "OW", levels.tobytes())
    return data


def ybr_image():
    frames = np.stack([scan(2), *[np.full_like(scan(2), 128)] * 2], axis=-1)
    frames[:, 100:120, 100:120, 1:] = (90, 200)
    return patients.image(frames, "YBR_FULL")


KINDS = {
    "grey": lambda: patients.image(scan(2)),
    "inverted": lambda: patients.image(255 - scan(2), "MONOCHROME1"),
    "12 bits": lambda: patients.image(scan(2) * np.uint16(16), BitsStored=12),
    "signed": lambda: patients.image((scan(2).astype(np.int32) * 257 - 32768).astype(np.int16)),
    "planes": lambda: patients.image(np.stack([scan(2)] * 3, axis=-1), "RGB", PlanarConfiguration=1),
    "big endian": lambda: patients.image(scan(2) * np.uint16(257), syntax=uid.ExplicitVRBigEndian),
    "palette": palette_image,
    "ybr": ybr_image,
}


@pytest.mark.parametrize("compress", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_tissue_keeps_its_stored_values_and_the_rest_is_black(tmp_path, kind, compress):
    source = dicom.save(KINDS[kind](), tmp_path / "a")
    copy = copy_of(source, tmp_path / "out", compress=compress)
    before = pydicom.dcmread(source)
    after = pydicom.dcmread(copy)
    assert after.file_meta.TransferSyntaxUID.is_compressed == compress
    assert (after.SOPClassUID, after.BitsStored) == (before.SOPClassUID, before.BitsStored)
    assert after.PhotometricInterpretation == ("RGB" if kind == "ybr" else before.PhotometricInterpretation)
    np.testing.assert_array_equal(after.pixel_array[:, *TISSUE], before.pixel_array[:, *TISSUE])
    np.testing.assert_array_equal(frames_of(copy)[:, *TISSUE], frames_of(source)[:, *TISSUE])
    with read_clip(copy) as clip:
        assert (clip[1][LABEL] == clip.value_range[0]).all()


def test_a_big_endian_palette_keeps_its_colours(tmp_path):
    source = dicom.save(palette_image(uid.ExplicitVRBigEndian), tmp_path / "a")
    (outcome,) = deidentify(source, tmp_path / "out")
    np.testing.assert_array_equal(pixel_array(outcome.paths[0])[:, *TISSUE, 0], scan(2)[:, *TISSUE])
    assert "derived image" in outcome.notices[0]


def test_text_in_spare_bits_is_cleared_or_refused(tmp_path):
    frames = scan(2) * np.uint16(16)
    marked = frames.copy()
    marked[:, 100:110, 100:140] |= 0x8000
    data = patients.image(marked, BitsStored=12)
    copy = pydicom.dcmread(copy_of(dicom.save(data, tmp_path / "a"), tmp_path / "out", compress=False))
    stored = np.frombuffer(copy.PixelData, "<u2").reshape(frames.shape)
    np.testing.assert_array_equal(stored[:, *TISSUE], frames[:, *TISSUE])
    dicom.with_streams(data, uid.JPEGLSLossless, map(imagecodecs.jpegls_encode, marked))
    (outcome,) = deidentify(dicom.save(data, tmp_path / "b"), tmp_path / "out")
    assert "past its 12 stored bits" in outcome.error


def test_every_dicom_sample_keeps_its_tissue_and_scale_and_gains_no_error(tmp_path, sample):
    folder = sample("ob_palette_rle.dcm").parent
    sources = [path for path in sorted(folder.iterdir()) if path.suffix in ("", ".dcm")]
    for outcome in deidentify_batch(sources, tmp_path).run():
        assert outcome.state == "written", outcome.error
        (copy,) = outcome.paths
        with read_clip(outcome.source) as before, read_clip(copy) as after:
            kept = ~patients.border(before.shape)
            assert (after.spacing, after.regions, after.aspect) == (
                before.spacing,
                before.regions,
                before.aspect,
            )
            np.testing.assert_array_equal(after.times, before.times)
            np.testing.assert_array_equal(after[-1][kept], before[-1][kept])
            known = before.identity
        header = pydicom.dcmread(outcome.source)
        if header.PhotometricInterpretation == "PALETTE COLOR":
            np.testing.assert_array_equal(
                apply_color_lut(pixel_array(copy, index=0), pydicom.dcmread(copy))[kept],
                apply_color_lut(pixel_array(header, index=0), header)[kept],
            )
        elif header.file_meta.TransferSyntaxUID != uid.JPEGBaseline8Bit:  # JPEG's decoders differ.
            np.testing.assert_array_equal(
                pixel_array(copy, index=0)[kept], pixel_array(header, index=0)[kept]
            )
        values = (known.patient_name, known.patient_id, known.study_uid, known.instance_uid, known.study_date)
        assert found_in(copy.parent, [value for value in values if len(value) > 6]) == []
        assert dicom.errors_in(copy) <= dicom.errors_in(outcome.source)


@in_namespace
def test_orthanc_files_the_copies_under_one_patient_and_decodes_them(tmp_path):
    for kind in ("grey", "12 bits", "planes", "ybr"):
        dicom.save(KINDS[kind](), tmp_path / f"{kind}.dcm")
    outcomes = deidentify(tmp_path, tmp_path / "out")
    with running_orthanc(tmp_path) as orthanc:
        for outcome in outcomes:
            name = json.loads(orthanc.rest("/instances", outcome.paths[0].read_bytes()))["ID"]
            route = {"grey": "image-uint8", "12 bits": "image-uint16"}.get(outcome.source.stem, "preview")
            decoded = Image.open(io.BytesIO(orthanc.rest(f"/instances/{name}/frames/1/{route}")))
            np.testing.assert_array_equal(decoded, frames_of(outcome.paths[0])[1])
        counts = json.loads(orthanc.rest("/statistics"))
    assert (counts["CountPatients"], counts["CountStudies"], counts["CountInstances"]) == (1, 1, 4)


def test_no_comment_or_tag_of_a_picture_or_a_video_survives(tmp_path):
    folder = tmp_path / "in" / "SECRET folder"
    folder.mkdir(parents=True)
    exif = Image.Exif()
    exif[0x013B] = "SECRET artist"
    picture = Image.fromarray(scan()[0])
    picture.save(folder / "SECRET.jpg", quality=98, exif=exif, comment="SECRET comment")
    picture.save(folder / "SECRET.png", exif=exif)
    picture.save(folder / "SECRET.tif", description="SECRET description")
    stream = io.BytesIO()
    picture.save(stream, "JPEG", quality=98, exif=exif, comment="SECRET comment")
    dicom.save(dicom.with_streams(patients.image(), uid.JPEGBaseline8Bit, [stream.getvalue()]), folder / "j")
    with av.open(str(folder / "SECRET.mkv"), "w") as container:
        container.metadata["title"] = "SECRET title"
        video = container.add_stream("ffv1", 25, width=240, height=200, pix_fmt="gray")
        for frame in scan(3):
            container.mux(video.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        container.mux(video.encode())
    outcomes = deidentify(tmp_path / "in", tmp_path / "out")
    assert [outcome.state for outcome in outcomes] == ["written"] * 5
    assert found_in(tmp_path / "out", ["SECRET"]) == []
    for outcome in outcomes:
        assert b"SECRET" in outcome.source.read_bytes()
        np.testing.assert_array_equal(
            frames_of(outcome.paths[0])[:, *TISSUE], frames_of(outcome.source)[:, *TISSUE]
        )
    assert pydicom.dcmread(outcomes[0].paths[0]).LossyImageCompression == "01"


@pytest.mark.parametrize("file_format", FORMATS)
def test_a_filtered_batch_is_blanked_and_resumes_and_its_record_confirms_no_source(tmp_path, file_format):
    source = patients.save(tmp_path / "in" / "Quillfeather" / "Zebedee.dcm", scan(2))
    options = {"preset": "classic", "format": file_format, "key": tmp_path / "key.json", "resume": True}
    (outcome,) = despeckle_files(tmp_path / "in", tmp_path / "out", **options)
    assert frames_of(outcome.paths[0])[:, *LABEL].max() <= (3 if file_format == "mp4" else 0)
    settings = recorded_settings(outcome.paths[0])
    assert settings == SpeckleSettings.from_preset("classic")
    with read_clip(source) as clip:
        guess = fingerprint(clip, Recipe(settings), threading.Event())[:16]
    digest = hashlib.sha256(source.read_bytes()).hexdigest()[:16]
    assert read_record(outcome.paths[0]).fingerprint
    assert found_in(tmp_path / "out", ["Quillfeather", "Zebedee", "774411", guess, digest]) == []
    assert [again.state for again in despeckle_files(tmp_path / "in", tmp_path / "out", **options)] == [
        "skipped"
    ]


def test_a_file_that_is_not_de_identified_does_not_count_as_done(tmp_path):
    source = patients.save(tmp_path / "a")
    recipe = Recipe(SpeckleSettings.from_preset("classic"))
    plan = plan_batch([source], tmp_path / "b.dcm")
    list(Batch(plan, recipe).run())
    (outcome,) = Batch(plan, Recipe(recipe.settings, key=KEY), resume=True).run()
    assert outcome.state == "written"
    with pytest.raises(ValueError, match="inputs' names"):
        Batch(plan_batch([source], tmp_path / "out"), Recipe(recipe.settings, key=KEY))


def test_boxes_are_blanked_in_their_own_files_and_new_ones_are_not_skipped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sources = [patients.save(tmp_path / "in" / name) for name in "ab"]
    deidentify("in", "out", key=KEY, boxes=[(80, 70, 89, 79)])
    boxes = {None: [(80, 70, 89, 79)], sources[1]: [(120, 100, 129, 109)]}
    a, b = deidentify("in", "out", key=KEY, boxes=boxes, resume=True)
    assert (a.state, b.state) == ("skipped", "written")
    expected = scan()
    expected[:, 70:80, 80:90] = 0
    np.testing.assert_array_equal(frames_of(a.paths[0])[:, *TISSUE], expected[:, *TISSUE])
    expected[:, 100:110, 120:130] = 0
    np.testing.assert_array_equal(frames_of(b.paths[0])[:, *TISSUE], expected[:, *TISSUE])


def test_no_contact_sheet_keeps_showing_what_a_later_run_has_blanked(tmp_path):
    def pages():
        return [np.array(Image.open(path)) for path in sorted((tmp_path / "out").glob("contact-*"))]

    named = scan()
    named[:, 100:110, 100:140] = 255
    source = patients.save(tmp_path / "a", named)
    np.save(tmp_path / "b.npy", scan(3))
    deidentify(source, tmp_path / "out", key=KEY)
    deidentify(tmp_path / "b.npy", tmp_path / "out", key=KEY, format="png")
    first, _ = pages()
    deidentify(source, tmp_path / "out", key=KEY, boxes=[(100, 100, 139, 109)])
    (page,) = pages()
    white = [ndimage.binary_erosion(it.min(axis=2) > 250, np.ones((8, 30))).any() for it in (first, page)]
    assert white == [True, False]
    assert page.shape[1] > 2.9 * first.shape[1]  # The cine's two views are there again.


def test_the_filter_does_not_spread_what_a_box_hides(tmp_path):
    results = []
    for level in (60, 160):
        frames = scan()
        frames[:, 100:110, 100:130] += np.uint8(level > 100) * 25
        recipe = Recipe(SpeckleSettings.from_preset("classic"), key=KEY, boxes={None: [(100, 100, 129, 109)]})
        export(in_memory(frames), tmp_path / "a.npy", recipe, JobControl())
        results.append(np.load(tmp_path / "a.npy")[TISSUE])
    np.testing.assert_array_equal(*results)
    assert not results[0][45:55, 35:65].any()


def test_frames_crops_and_calibrations_by_hand_are_images_of_their_own(tmp_path):
    source = patients.save(tmp_path / "a", scan(2))
    settings = SpeckleSettings.from_preset("classic")
    headers = []
    for frame, crop, spacing in [
        (None, False, None),
        (0, False, None),
        (1, False, None),
        (None, True, None),
        (None, False, (0.5, 0.5)),
    ]:
        with read_clip(source) as clip:
            clip.spacing = spacing or clip.spacing
            export(
                clip,
                tmp_path / "b.dcm",
                Recipe(settings, crop=crop, filtered=False, key=KEY),
                JobControl(),
                frame=frame,
            )
        headers.append(pydicom.dcmread(tmp_path / "b.dcm"))
    assert len({header.SOPInstanceUID for header in headers}) == 5
    assert headers[-1].SequenceOfUltrasoundRegions[0].PhysicalDeltaX == pytest.approx(0.05)


def test_a_picture_saved_as_dicom_is_valid_and_undated(tmp_path):
    np.save(tmp_path / "a.npy", scan(2))
    despeckle_file(tmp_path / "a.npy", tmp_path / "b.dcm", preset="classic", deidentify=True)
    header = pydicom.dcmread(tmp_path / "b.dcm")
    assert not [element for element in header.iterall() if element.VR in ("DA", "DT", "TM") and element.value]
    assert not dicom.errors_in(tmp_path / "b.dcm")


def test_what_cannot_be_cleaned_is_refused_and_the_rest_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr("echolume.batch.deidentified.find_blanking", find_blanking)
    patients.save(tmp_path / "in" / "blank.dcm", np.zeros_like(scan()))
    patients.save(tmp_path / "in" / "good.dcm")
    report = patients.item(
        SOPClassUID=uid.EncapsulatedPDFStorage, SOPInstanceUID="1.2.3", EncapsulatedDocument=b"%PDF"
    )
    report.file_meta = patients.image().file_meta
    dicom.save(report, tmp_path / "in" / "report.dcm")
    blank, good, report = deidentify(tmp_path / "in", tmp_path / "out")
    assert blank.error.startswith(f"{blank.source}: no ultrasound scan")
    assert "holds no image" in report.error
    assert tree(tmp_path / "out") == [
        good.paths[0].relative_to(tmp_path / "out").as_posix(),
        "contact-sheet-0001.png",
    ]


def test_names_follow_the_content_and_duplicates_are_both_written(tmp_path):
    source = patients.save(tmp_path / "in" / "a")
    shutil.copy(source, tmp_path / "in" / "b")
    a, b = deidentify(tmp_path / "in", tmp_path / "out", key=KEY)
    assert b.paths[0].stem == f"{a.paths[0].stem}-2"
    assert a.paths[0].parts[-3] == pydicom.dcmread(a.paths[0]).PatientID
    assert copy_of(source.rename(tmp_path / "moved"), tmp_path / "out", key=KEY) == a.paths[0]


def test_an_output_folder_inside_the_input_is_not_read_again(tmp_path):
    patients.save(tmp_path / "a")
    for _ in range(2):
        copy_of(tmp_path, tmp_path / "out", key=KEY)


def test_a_dicomdir_gives_the_files_that_it_names(tmp_path):
    disc = FileSet()
    for number in range(3):
        disc.add(patients.image(scan(seed=number), StudyID="1", AccessionNumber="", InstanceNumber=number))
    disc.write(tmp_path / "disc")
    files = sorted((tmp_path / "disc").rglob("IM*"))
    files[1].rename(files[1].with_name(files[1].name.lower()))
    files[2].unlink()
    patients.save(tmp_path / "disc" / "unlisted.dcm")
    dicomdir = tmp_path / "disc" / "DICOMDIR"
    assert [outcome.state for outcome in deidentify(dicomdir, tmp_path / "out")] == [
        "written",
        "written",
        "failed",
    ]
    dicomdir.write_bytes(dicomdir.read_bytes()[:-300])
    for run in (deidentify, functools.partial(despeckle_files, preset="classic")):
        damaged, other = run([dicomdir, files[0]], tmp_path / "out")
        assert (damaged.source, damaged.state, other.state) == (dicomdir, "failed", "written")
        assert damaged.error.count("DICOMDIR:") == 1
        assert "cut short" in damaged.cause
