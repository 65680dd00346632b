"""Poses, configurations and lengths as they really come, and what is said about them."""

import tracemalloc

import numpy as np
import pytest

from echolume import Clip, InputError, read_clip, read_volume, write_volume
from echolume.freehand.api import sweep
from support.sweeps import (
    clip_of,
    poses_along,
    speckle,
    voxel_centres,
    write_config,
    write_sequence,
    write_uncalibrated,
)

FRAMES = speckle((12, 41, 51), 0)
POSES = poses_along(np.arange(12) / 2)


def test_invalid_poses_are_skipped_and_counted():
    poses = POSES.copy()
    poses[3] = np.nan
    poses[7] = 0
    frames = np.full_like(FRAMES, 100)
    frames[[3, 7]] = 255
    volume = sweep(clip_of(frames, poses))
    assert (volume.data == 100).all()
    assert "Skipped 2 of 12 frames" in volume.notices[0]
    with pytest.raises(InputError, match="scene: none of its frames has a valid pose"):
        sweep(clip_of(frames, poses * np.nan))


@pytest.mark.parametrize("wild", [[0], [5], [5, 6], [11]])
def test_a_wild_pose_is_named_and_takes_no_room(wild):
    poses = POSES.copy()
    poses[wild, :3, 3] += 400
    volume = sweep(clip_of(FRAMES, poses))
    assert volume.data.size <= 12 * 17 * 21
    assert f" {', '.join(str(n + 1) for n in wild)} far from the others" in volume.notices[1]


def test_a_sweep_past_the_limit_is_refused_with_its_jump():
    poses = POSES.copy()
    poses[6:, :3, 3] += 2000
    with pytest.raises(InputError, match=r"scene: .* past the limit .* jump of 3,464 mm at frame 7"):
        sweep(clip_of(FRAMES, poses))


def test_poses_that_are_not_in_millimetres_are_noticed():
    with pytest.raises(InputError, match=r"only 0\.013 mm across"):
        sweep(clip_of(FRAMES, POSES / [[1000], [1000], [1000], [1]]))
    assert "exactly 1 mm wide" in sweep(clip_of(FRAMES, poses_along(np.arange(12), pixel=1))).notices[0]


def test_a_tracked_file_needs_its_calibration(tmp_path):
    path = write_uncalibrated(tmp_path / "probe.igs.mha", FRAMES, POSES)
    with pytest.raises(InputError, match=r"probe.igs.mha: .*give the PLUS configuration"):
        sweep(path)
    with read_clip(path) as clip:
        volume = sweep(clip, config=write_config(tmp_path / "plus.xml"))
        assert clip.poses is None
    assert np.array_equal(volume.data, sweep(clip_of(FRAMES, POSES)).data)
    with pytest.raises(InputError, match="never overwritten"):
        write_volume(path, volume)


def test_an_untracked_sweep_takes_a_length_and_says_so(tmp_path):
    with pytest.raises(InputError, match="not tracked; give the length"):
        sweep(clip_of(FRAMES))
    with pytest.raises(InputError, match="size of a pixel"):
        sweep(clip_of(FRAMES), length=110)
    volume = sweep(clip_of(FRAMES, spacing=(0.4, 0.2)), length=110)
    assert np.allclose(voxel_centres(volume)[-1, -1, -1], (10, 16, 110))
    assert volume.data.all()
    assert "110 mm is assumed" in volume.notices[0]
    write_volume(tmp_path / "out.nrrd", volume)
    again = read_volume(tmp_path / "out.nrrd")
    assert again.header.sweep_record["poses"] == "assumed"
    assert "110 mm is assumed" in again.notices[0]


@pytest.mark.parametrize("suffix", [".mha", ".nrrd", ".nii.gz", ".mrc", ".tif", ".npy"])
def test_a_saved_sweep_keeps_its_place_and_its_beam(tmp_path, suffix):
    volume = sweep(clip_of(FRAMES, poses_along(np.arange(12) / 2, 0, (90, 0, 0))))
    write_volume(tmp_path / f"out{suffix}", volume, record={"time": 0.3})
    again = read_volume(tmp_path / f"out{suffix}").header
    assert np.allclose(again.affine, volume.affine)
    assert np.allclose(again.probe_axes[2], (0, 0, -1))
    assert (again.oriented, again.modality, again.record["time"]) == (False, "US", 0.3)


def configured(tmp_path, reconstruction, frames=FRAMES, **options):
    path = write_uncalibrated(tmp_path / "probe.igs.mha", frames, POSES)
    return sweep(path, config=write_config(tmp_path / "plus.xml", reconstruction), **options)


def test_the_configured_grid_is_used(tmp_path):
    grid = 'OutputSpacing="0,5 1 0.25" OutputOrigin="1 2 3" OutputExtent="0 9 1 4 0 7"'
    volume = configured(tmp_path, grid)
    assert volume.shape == (8, 4, 10)
    assert np.allclose(voxel_centres(volume)[[0, -1], [0, -1], [0, -1]], [(1, 3, 3), (5.5, 6, 4.75)])
    assert "outside the configuration’s OutputExtent" in volume.notices[0]
    assert configured(tmp_path, grid, spacing=0.25).shape == (8, 13, 19)


def test_the_clip_rectangle_the_fan_and_the_threshold_are_used(tmp_path):
    frames = np.full_like(FRAMES, 255)
    frames[:, 10:31, 5:26] = 100
    clipped = configured(tmp_path, 'ClipRectangleOrigin="5 10" ClipRectangleSize="21 21"', frames)
    assert (clipped.data == 100).all()
    assert np.allclose(voxel_centres(clipped)[0, 0, 0], (1, 2, 0))

    fan = 'FanAnglesDeg="0 30" FanOriginPixel="20 0" FanRadiusStartPixel="10" FanRadiusStopPixel="35"'
    volume = configured(tmp_path, fan)
    x, y, _ = (voxel_centres(volume)[volume.data > 0] - (4, 0, 0)).T
    assert [np.hypot(x, y).min(), np.hypot(x, y).max(), x.min(), x.max()] == pytest.approx(
        [2, 7, 0, 3.5], abs=0.55
    )

    frames[:, ::2] = 2
    assert configured(tmp_path, 'PixelRejectionThreshold="3"', frames).data.min() == 100


@pytest.mark.parametrize(
    ("reconstruction", "cause"),
    [
        ('OutputSpacing="0.5 0.5"', "plus.xml: its OutputSpacing must be 3 numbers"),
        ('OutputSpacing="0.5 0 0.5"', "plus.xml: its OutputSpacing must be above zero"),
        ('ClipRectangleOrigin="90 0" ClipRectangleSize="9 9"', "clip rectangle lies outside"),
        ('FanAnglesDeg="-9 9" FanOriginPixel="0 900"', "fan lies outside"),
        (
            'OutputSpacing="1 1 1" OutputOrigin="90 0 0" OutputExtent="0 5 0 5 0 5"',
            "no pixel lies in the volume",
        ),
        ('OutputSpacing="1 1 1" OutputExtent="0 9999 0 9999 0 9999"', "past the limit"),
    ],
)
def test_a_configuration_that_cannot_be_used(tmp_path, reconstruction, cause):
    with pytest.raises(InputError, match=cause):
        configured(tmp_path, reconstruction)


def test_frames_stored_upside_down_give_the_same_volume(tmp_path):
    config = write_config(tmp_path / "plus.xml", 'ClipRectangleOrigin="5 0" ClipRectangleSize="21 21"')
    probe = POSES / [0.2, 0.2, 0.2, 1]
    upright = write_sequence(tmp_path / "mf.igs.mha", FRAMES, probe, name="ProbeToReference")
    turned = FRAMES[:, ::-1, ::-1]
    turned = write_sequence(tmp_path / "un.igs.mha", turned, probe, name="ProbeToReference", orientation="UN")
    one, other = (sweep(path, config=config) for path in (upright, turned))
    assert np.abs(one.data - other.data.astype(int)).max() <= 1
    assert np.allclose(one.header.probe_axes, other.header.probe_axes)


def test_memory_does_not_follow_the_number_of_frames():
    frame = speckle((200, 200), 1)

    def peak(count):
        clip = Clip("long", count, lambda _: frame.copy(), poses=poses_along(np.linspace(0, 30, count)))
        tracemalloc.start()
        sweep(clip, backend="cpu")
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(2)  # Compiling takes memory too.
    assert peak(400) < 1.2 * peak(80)


def test_an_array_and_its_poses_give_the_volume_of_their_clip():
    np.testing.assert_array_equal(sweep(FRAMES, poses=POSES).data, sweep(clip_of(FRAMES, POSES)).data)
    with pytest.raises(InputError, match="frames must be"):
        sweep(FRAMES[0], length=10)
    with pytest.raises(InputError, match="poses go with an array"):
        sweep(clip_of(FRAMES, POSES), poses=POSES)


def test_the_status_that_spoils_every_pose_is_named(tmp_path):
    path = write_sequence(tmp_path / "a.igs.mha", FRAMES, POSES * np.nan)
    with pytest.raises(InputError, match="ImageToReferenceTransformStatus is never OK"):
        sweep(path)


def test_a_configuration_for_something_else_gets_a_notice(tmp_path):
    path = write_uncalibrated(tmp_path / "a.igs.mha", FRAMES, POSES)
    for size, count in (("52 42", 0), ("820 616", 1)):
        config = write_config(tmp_path / "a.xml", f'ClipRectangleSize="{size}"')
        assert ["larger than the frames" in it for it in sweep(path, config=config).notices] == [True] * count
    config.write_text("<Settings/>")
    volume = sweep(write_sequence(path, FRAMES, POSES), config=config)
    assert volume.notices == ("a.xml has nothing for a sweep, and is not used.",)
