"""Saving sequences with their tracking. SimpleITK and pynrrd read them back."""

import nrrd
import numpy as np
import pydicom
import pydicom.examples
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from echolume import (
    InputError,
    SpeckleSettings,
    despeckle_file,
    despeckle_files,
    read_clip,
    recorded_settings,
)
from echolume.batch.export import JobControl, export
from echolume.batch.recipe import Recipe
from echolume.cli.main import main
from echolume.deidentification.key import Key
from echolume.formats import Clip
from echolume.formats.tab_choice import tabs_for
from support.frames import stack
from support.tracked import COUNT, FRAMES, POSES, SPACING, STAMPS, without, write_config, write_sweep

sitk = pytest.importorskip("SimpleITK")
NAMES = ["out.igs.mha", "out.igs.nrrd", "out.seq.nrrd"]
CLASSIC = SpeckleSettings.from_preset("classic")
CHANGES = {
    "UltrasoundImageOrientation": "UFA",
    "Seq_Frame0002_ProbeToTrackerTransformStatus": "OUT_OF_VIEW",
    "Seq_Frame0003_ImageStatus": "INVALID",
    "Seq_Frame0001_Depth": "40 mm\\deep",
}


@pytest.fixture
def config(tmp_path):
    return write_config(tmp_path / "plus.xml")


@pytest.fixture
def source(tmp_path):
    return write_sweep(tmp_path / "sweep.igs.mha", CHANGES)


def save_unfiltered(clip, target, **options):
    return export(clip, target, Recipe(CLASSIC, "cpu", filtered=False, **options), JobControl())


def command(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(["despeckle", *map(str, arguments)])
    return ended.value.code


def read_elsewhere(path):
    if path.suffix == ".nrrd":
        return nrrd.read(str(path), index_order="C")
    image = sitk.ReadImage(path)
    return sitk.GetArrayFromImage(image), {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}


@pytest.mark.parametrize("compress", [True, False])
@pytest.mark.parametrize("name", NAMES)
def test_a_despeckled_sequence_keeps_every_field(tmp_path, source, config, name, compress):
    saved = despeckle_file(source, tmp_path / name, preset="classic", compress=compress)
    despeckle_file(source, tmp_path / "out.npy", preset="classic")
    pixels, header = read_elsewhere(saved.paths[0])
    assert_array_equal(pixels.squeeze(), np.load(tmp_path / "out.npy"))
    for key, value in read_elsewhere(source)[1].items():
        if key.endswith("Transform"):
            assert_array_equal(np.array(header[key].split(), float), np.array(value.split(), float))
        elif key.endswith(("TransformStatus", "Timestamp")):
            assert header[key] == value
    before, after = (read_clip(path, config=config) for path in (source, saved.paths[0]))
    assert_array_equal(after.poses, before.poses)
    assert_array_equal(after.times, before.times)
    assert np.isnan(after.poses[:, 0, 0]).tolist() == [False, False, True, True, False, False]
    assert after.tracking.fields["Depth"][1] == "40 mm\\deep"
    assert (saved.notices, after.notices, recorded_settings(saved.paths[0])) == ([], (), CLASSIC)


def test_a_slicer_sequence_has_three_axes_of_space_and_an_index(tmp_path, source):
    _, header = read_elsewhere(save_unfiltered(read_clip(source), tmp_path / "a.seq.nrrd").paths[0])
    assert header["kinds"] == ["domain", "domain", "domain", "list"]
    assert (header["sizes"].tolist(), header["labels"][3]) == ([32, 24, 1, COUNT], "time")
    assert_allclose(np.array(header["axis 3 index values"].split(), float), STAMPS)
    image = sitk.ReadImage(tmp_path / "a.seq.nrrd")
    assert_array_equal(np.moveaxis(sitk.GetArrayFromImage(image)[0], -1, 0), FRAMES)


@pytest.mark.parametrize("frames", np.s_[1:5, ::-2, 4:5])
@pytest.mark.parametrize("name", NAMES)
def test_a_calibrated_slice_is_saved_with_its_calibration(tmp_path, source, config, name, frames):
    part = read_clip(source, config=config)[frames]
    path = save_unfiltered(part, tmp_path / name).paths[0]
    for clip in (read_clip(path), read_clip(path, config=config)):
        assert_array_equal(list(clip), FRAMES[frames])
        assert_array_equal(clip.poses, part.poses)
        assert_array_equal(clip.times, part.times)
        assert (clip.spacing, clip.notices) == (SPACING, ())


@pytest.mark.parametrize(
    ("shape", "dtype"), [((9, 7, 3), np.uint8), ((9, 7), np.float32), ((3, 4), np.int16)]
)
@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("name", NAMES)
def test_any_clip_can_be_a_sequence(tmp_path, name, count, shape, dtype):
    frames = np.random.default_rng(0).integers(200, size=(count, *shape)).astype(dtype)
    clip = Clip("a", count, frames.__getitem__, times=[0, 0.1, 0.3], spacing=(0.3, 0.1))
    saved = read_clip(save_unfiltered(clip, tmp_path / name).paths[0])
    assert_array_equal(np.array(list(saved)), frames, strict=True)
    assert_array_equal(saved.times, clip.times)
    assert_array_equal(read_elsewhere(saved.path)[0].squeeze(), frames.squeeze())
    assert (saved.spacing, saved.poses) == ((0.3, 0.1), None)


def test_poses_given_in_python_are_saved(tmp_path):
    clip = Clip("a", COUNT, FRAMES.__getitem__, poses=without(POSES, 1))
    assert_array_equal(read_clip(save_unfiltered(clip, tmp_path / "a.mha").paths[0]).poses, clip.poses)


def scan_with_a_border(path):
    frames = np.zeros((COUNT, 120, 160), np.uint8)
    frames[:, 20:100, 30:140] = stack(COUNT, (80, 110))
    return write_sweep(path, {"Seq_Frame0000_Patient": "Doe"}, frames)


def test_a_crop_is_refused_and_other_formats_say_that_the_poses_are_lost(tmp_path):
    source = scan_with_a_border(tmp_path / "a.mha")
    with pytest.raises(InputError, match="a tracked sequence cannot be cropped"):
        despeckle_file(source, tmp_path / "b.mha", preset="classic", crop=True)
    assert not (tmp_path / "b.mha").exists()
    saved = despeckle_file(source, tmp_path / "b.tif", preset="classic", crop=True)
    assert "TIFF cannot hold the poses" in saved.notices[0]


def test_deidentifying_keeps_the_poses_but_no_clock_or_free_text(tmp_path, config):
    clip = read_clip(scan_with_a_border(tmp_path / "a.mha"))
    path = save_unfiltered(clip, tmp_path / "b.mha", key=Key.random()).paths[0]
    header = read_elsewhere(path)[1]
    assert "Doe" not in str(header) and float(header["Seq_Frame0000_Timestamp"]) == 0
    assert_allclose(read_clip(path, config=config).poses, POSES)


def test_a_batch_names_sequences_once_and_resumes(tmp_path, source):
    for state in ("written", "skipped"):
        [outcome] = despeckle_files(source, tmp_path / "out", format="nrrd", preset="classic", resume=True)
        assert (outcome.state, outcome.paths[0].name) == (state, "sweep.seq.nrrd")


@pytest.mark.parametrize(("text", "frames"), [("2-5", np.s_[1:5]), ("5-", np.s_[4:]), ("2", np.s_[1:2])])
@pytest.mark.parametrize("name", NAMES)
def test_the_command_writes_a_range_of_frames(tmp_path, source, config, name, text, frames):
    target = tmp_path / name
    assert command(source, "-o", target, "--preset", "classic", "--frames", text) == 0
    assert_array_equal(read_clip(target, config=config).poses, read_clip(source, config=config).poses[frames])
    assert tabs_for(target)[0] == "ultrasound"


@pytest.mark.parametrize("text", ["0-3", "4-2", "all", "9-12"])
def test_a_bad_range_is_refused(tmp_path, source, text, capsys):
    assert command(source, "-o", tmp_path / "a.mha", "--frames", text) == 2
    assert "frames" in capsys.readouterr().err and not (tmp_path / "a.mha").exists()


def test_a_slice_of_a_dicom_cine_refers_to_the_right_frames(tmp_path):
    whole = read_clip(pydicom.examples.get_path("ybr_color"))
    path = save_unfiltered(whole[9:2:-3], tmp_path / "a.dcm").paths[0]
    assert_array_equal(list(read_clip(path)), [whole[9], whole[6], whole[3]])
    assert pydicom.dcmread(path).SourceImageSequence[0].ReferencedFrameNumber == [10, 7, 4]
