"""The poses of PLUS sequences, and slices of clips."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from echolume import InputError, read_clip
from echolume.formats import Clip
from echolume.formats.clips.reading import reopen
from echolume.formats.plus.calibration import apply_config, why_no_poses
from support.tracked import (
    COUNT,
    FRAMES,
    IMAGE_TO_PROBE,
    POSES,
    PROBE,
    REFERENCE,
    SPACING,
    STAMPS,
    rigid,
    text,
    without,
    write_config,
    write_sweep,
)

SHIFT = rigid((0.1, 0, 0), (5, 6, 7))
EACH = np.array([IMAGE_TO_PROBE] * COUNT)


@pytest.fixture
def config(tmp_path):
    return write_config(tmp_path / "plus.xml")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "sweep.igs.mha"


def assert_poses(clip, expected):
    assert_allclose(clip.poses, expected, atol=1e-9)


@pytest.mark.parametrize("name", ["a.igs.mha", "a.igs.nrrd"])
def test_a_configuration_gives_poses_and_a_scale_at_once_or_later(tmp_path, config, name):
    path = write_sweep(tmp_path / name)
    clip = read_clip(path)
    assert (clip.poses, clip.spacing, clip.tracking.is_tracked) == (None, None, True)
    assert "it is tracked" in why_no_poses(clip) and "ImageToProbe" in why_no_poses(clip)
    for calibrated in (read_clip(path, config=config), apply_config(clip, config), reopen(clip)):
        assert_poses(calibrated, POSES)
        assert (calibrated.spacing, calibrated.aspect, calibrated.notices) == (SPACING, 1.25, ())
    other = write_config(tmp_path / "other.xml", ImageToProbe=IMAGE_TO_PROBE @ np.diag([2, 2, 2, 1]))
    assert apply_config(clip, other).spacing == (0.5, 0.4)


def test_a_sequence_that_tracks_only_a_stylus_is_untracked(path, config):
    clip = read_clip(write_sweep(path, StylusToTracker=PROBE, ReferenceToTracker=REFERENCE), config=config)
    assert (clip.poses, why_no_poses(clip)) == (None, "its frames are not tracked")


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("ProbeToTrackerTransformStatus", "INVALID"),
        ("ReferenceToTrackerTransformStatus", "OUT_OF_VIEW"),
        ("ImageStatus", "INVALID"),
        ("Status", "INVALID"),
        ("ProbeToTrackerTransform", None),
        ("ProbeToTrackerTransform", "1 0 0"),
        ("ProbeToTrackerTransform", text(np.diag([1.0, 1, 0, 1]))),
        ("ReferenceToTrackerTransform", text(np.zeros((4, 4)))),
        ("ReferenceToTrackerTransform", text(np.diag([1, 1, np.inf, 1]))),
        ("ReferenceToTrackerTransform", "-1.#IND " * 16),
    ],
)
def test_a_frame_whose_tracking_failed_has_no_pose(path, config, field, value):
    write_sweep(path, {f"Seq_Frame0002_{field}": value, "Seq_Frame0003_StylusToTrackerTransformStatus": "NO"})
    assert_poses(read_clip(path, config=config), without(POSES, 2))


@pytest.mark.parametrize(
    ("header", "transforms", "expected"),
    [
        ({}, {"ImageToReference": POSES}, POSES),
        ({}, {"ReferenceToImage": np.linalg.inv(POSES)}, POSES),
        ({}, {"ImageToTracker": PROBE @ EACH, "ReferenceToTracker": REFERENCE}, POSES),
        ({}, {"ImageToProbe": EACH, "ProbeToTracker": PROBE}, PROBE @ EACH),
        ({}, {"ImageToProbe": EACH, "TrackerToProbe": np.linalg.inv(PROBE)}, PROBE @ EACH),
        ({"ImageToProbeTransform": text(IMAGE_TO_PROBE)}, {}, POSES),
        ({"imagetoprobetransform": text(IMAGE_TO_PROBE[:3]).replace(".", ",")}, {}, POSES),
    ],
)
def test_any_chain_in_the_sequence_is_solved(path, header, transforms, expected):
    clip = read_clip(write_sweep(path, header, **transforms))
    assert_poses(clip, expected)
    assert clip.spacing == SPACING


def test_the_configuration_names_the_ends_of_the_chain(tmp_path, path):
    write_sweep(path)
    ends = 'ImageCoordinateFrame="Picture" ReferenceCoordinateFrame="{}"'
    transforms = {"ProbeToPicture": np.linalg.inv(IMAGE_TO_PROBE), "PhantomToReference": SHIFT}
    config = write_config(tmp_path / "a.xml", ends.format("Phantom"), **transforms)
    assert_poses(read_clip(path, config=config), np.linalg.inv(SHIFT) @ POSES)
    clip = read_clip(path, config=write_config(config, ends.format("Table"), **transforms))
    assert why_no_poses(clip) == "no chain of its transforms leads from Picture to Table"


def test_a_configuration_replaces_a_fixed_calibration_but_not_one_that_follows_the_depth(path, config):
    others = {"ProbeToTracker": PROBE, "ReferenceToTracker": REFERENCE}
    clip = read_clip(write_sweep(path, ImageToReference=SHIFT @ POSES, **others), config=config)
    assert_poses(clip, POSES)
    assert "in place of the sequence's own" in clip.notices[0]
    zoom = np.array([np.diag([1 + n / 10, 1 + n / 10, 1, 1]) for n in range(COUNT)])
    clip = read_clip(write_sweep(path, ImageToProbe=EACH @ zoom, **others), config=config)
    assert_poses(clip, POSES @ zoom)
    assert clip.spacing is None and "changes from frame to frame" in clip.notices[0]


def test_a_header_has_the_scale_where_the_transforms_have_none(path):
    clip = read_clip(write_sweep(path, {"ElementSpacing": "0.2 0.25 1"}, ImageToReference=PROBE))
    assert_poses(clip, PROBE @ np.diag([0.2, 0.25, 1, 1]))


def test_a_badly_skewed_calibration_gives_poses_but_no_scale(path):
    skew = np.eye(4)
    skew[0, 1] = 0.3
    clip = read_clip(write_sweep(path, ImageToReference=POSES @ skew))
    assert clip.poses is not None and clip.spacing is None and "skewed" in clip.notices[0]


@pytest.mark.parametrize(
    ("orientation", "turn"),
    [
        ("UF", lambda frames: frames[:, :, ::-1]),
        ("MNA", lambda frames: frames[:, ::-1]),
        ("un", lambda frames: frames[:, ::-1, ::-1]),
        ("FU", lambda frames: frames.transpose(0, 2, 1)[:, ::-1]),
    ],
)
def test_a_pixel_lies_in_the_same_place_however_it_is_stored(path, config, orientation, turn):
    frames = np.zeros_like(FRAMES)
    frames[:, 5, 9] = 255
    clip = read_clip(
        write_sweep(path, {"UltrasoundImageOrientation": orientation}, turn(frames)), config=config
    )
    assert_array_equal(clip[0], turn(frames)[0])
    row, column = np.argwhere(clip[0])[0]
    assert_allclose(clip.poses @ (column, row, 0, 1), POSES @ (9, 5, 0, 1))


@pytest.mark.parametrize("matrix", [np.zeros((4, 4)), np.ones(5), IMAGE_TO_PROBE.T])
def test_a_bad_calibration_is_refused_by_name(tmp_path, path, matrix):
    config = write_config(tmp_path / "bad.xml", ImageToProbe=matrix)
    with pytest.raises(InputError, match=r"bad\.xml: its transform 'ImageToProbe' must be 16 numbers"):
        read_clip(write_sweep(path), config=config)


def test_the_spine_sweep_lies_within_the_volume_that_plus_made(sample):
    clip = read_clip(sample("../raw/SpinePhantomFreehand.igs.mha"), config=sample("../raw/spine_config.xml"))
    corners = clip.poses @ np.array([[0, 0, 0, 1], [820, 0, 0, 1], [0, 616, 0, 1], [820, 616, 0, 1]]).T
    assert_allclose(corners.min(axis=(0, 2))[:3], (-74.5217, 165.5734, 29.072), atol=0.1)


@pytest.mark.parametrize("frames", np.s_[1:4, ::2, ::-1, -2::-3, 4:5, 3:99])
def test_a_slice_has_the_matching_frames_times_and_poses(path, config, frames):
    whole = read_clip(write_sweep(path, {"Seq_Frame0004_ImageStatus": "INVALID"}), config=config)
    part = whole[frames]
    second = reopen(part)
    assert_array_equal(list(part), FRAMES[frames])
    whole.close()
    with pytest.raises(InputError, match="closed"):
        part[0]
    assert_array_equal(list(second), FRAMES[frames])
    assert_poses(second, without(POSES, 4)[frames])
    assert_array_equal(second.tracking.transforms["ProbeToTracker"], PROBE[frames])
    if len(second) > 1:
        assert_allclose(second.times, abs(STAMPS[frames] - STAMPS[frames][0]))


def test_slices_nest_and_leave_the_whole_open():
    whole = Clip("a", 20, lambda index: np.full((2, 2), index, np.int16), keyframes=[0, 7, 8, 19])
    with whole[2:18][1::3] as part:
        assert [frame[0, 0] for frame in part] == [3, 6, 9, 12, 15]
        assert (part.keyframes, part.value_range, part.path) == ([0, 2], (0, 19), None)
    with pytest.raises(InputError, match="closed"):
        part[0]
    assert whole[3][0, 0] == 3
    with pytest.raises(InputError, match="holds none of its 20 frames"):
        whole[5:5]
