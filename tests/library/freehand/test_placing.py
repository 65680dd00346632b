"""Where a sweep's echoes land, against exact shapes, a plain reference and PLUS."""

import numpy as np
import pytest
from scipy import ndimage

from echolume import Despeckler, InputError, SpeckleSettings, read_volume
from echolume.freehand.api import sweep
from echolume.freehand.builder import VolumeBuilder
from support import sweeps
from support.sweeps import ball, clip_of, frames_of, poses_along, speckle, voxel_centres

UNEVEN = np.cumsum(np.random.default_rng(0).uniform(0.05, 1.6, 26))
PATHS = {
    "straight": poses_along(np.linspace(0, 20, 41)),
    "oblique": poses_along(np.linspace(-6, 14, 41), 25, (35, 40, 20)),
    "sideways": poses_along(np.linspace(0, 20, 41), 0, (5, 85, 0)),
    "fanned": poses_along(np.full(45, 10.0), np.linspace(-40, 40, 45), (70, 0, 10)),
    "uneven": poses_along(UNEVEN, 0, (10, -15, 0)),
    "there and back": poses_along(np.r_[np.linspace(20, 0, 20), np.linspace(0.4, 20, 20)], 0, (0, 20, 0)),
}


@pytest.mark.parametrize("path", PATHS)
def test_a_ball_keeps_its_place_size_and_shape(backend, path):
    volume = sweep(clip_of(frames_of(ball, PATHS[path]), PATHS[path]), backend=backend)
    points = voxel_centres(volume)[volume.data > 120]
    assert np.abs(points.mean(axis=0) - sweeps.BALL_CENTRE).max() < 0.1
    assert len(points) * 0.5**3 == pytest.approx(4 / 3 * np.pi * sweeps.BALL_RADIUS**3, rel=0.03)
    assert np.linalg.norm(points - sweeps.BALL_CENTRE, axis=1).max() < sweeps.BALL_RADIUS + 0.7
    assert not volume.notices


@pytest.mark.parametrize("path", PATHS)
def test_a_wire_in_water_is_straight_and_whole(backend, path):
    poses = PATHS[path]
    along = np.cross(*poses[len(poses) // 2, :3, :2].T) + np.array([0.004, -0.003, 0.002])
    along /= np.linalg.norm(along)

    def off_wire(points):
        return np.linalg.norm(np.cross(points - sweeps.BALL_CENTRE, along), axis=-1)

    volume = sweep(clip_of(frames_of(lambda at: 255 * (off_wire(at) < 0.7), poses), poses), backend=backend)
    bright = volume.data > 100
    points = voxel_centres(volume)[bright]
    assert ndimage.label(bright, np.ones((3, 3, 3)))[1] == 1
    assert off_wire(points).max() < 1.1
    assert np.ptp(points @ along) > 18


def test_it_matches_a_plain_reference(backend):
    """The reference weighs every pixel for every voxel. Cells are single pixels at this voxel size."""
    poses = poses_along([0, 0.3, 0.9], [0, 4, -3], (20, 30, 10))
    frames = speckle((3, 12, 14), 0)
    volume = sweep(clip_of(frames, poses), largest_gap=0, scan_only=False, backend=backend)
    sums = weights = 0
    for frame, pose in zip(frames, poses, strict=True):
        axes = pose[:3, :3] / sweeps.PIXEL
        x, y, z = np.moveaxis((voxel_centres(volume) - pose[:3, 3]) @ axes / 0.5, -1, 0)[..., None, None]
        rows, columns = np.indices(frame.shape) * sweeps.PIXEL / 0.5
        tents = [np.maximum(1 - np.abs(away), 0) for away in (x - columns, y - rows, z / 1.25)]
        weight = tents[0] * tents[1] * tents[2] * (sweeps.PIXEL / 0.5) ** 2
        weight *= weight.sum(axis=(-2, -1), keepdims=True) >= 0.01
        sums += (weight * frame).sum(axis=(-2, -1))
        weights += weight.sum(axis=(-2, -1))
    assert np.abs(volume.data - sums / np.maximum(weights, 1e-9)).max() < 0.501


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32", "float64", "int32"])
def test_frames_on_the_grid_come_back_exactly(backend, dtype):
    frames = speckle((4, 20, 30), 1).astype(dtype)
    volume = sweep(clip_of(frames, poses_along(np.arange(4) / 2, pixel=0.5)), backend=backend)
    assert np.array_equal(volume.data, frames)


def test_colour_is_placed_as_its_brightness(backend):
    frames = np.broadcast_to(np.uint8([200, 100, 50]), (2, 20, 30, 3))
    volume = sweep(clip_of(frames, poses_along([0, 0.5])), backend=backend)
    assert (volume.data == 124).all()
    assert "Colour" in volume.notices[0]


def test_overlaps_are_averaged(backend):
    frames = np.uint8([60, 90, 210]).reshape(3, 1, 1) * np.ones((20, 20), np.uint8)
    assert (sweep(clip_of(frames, poses_along([0, 0, 0])), backend=backend).data == 120).all()


def test_holes_are_interpolated_and_a_large_gap_stays(backend):
    frames = np.uint8([40, 200, 100, 100]).reshape(4, 1, 1) * np.ones((40, 40), np.uint8)
    volume = sweep(clip_of(frames, poses_along([0, 4, 12, 12.5])), backend=backend)
    assert volume.data[:, 8, 8].tolist() == [*range(40, 201, 20), *[0] * 15, 100, 100]
    assert "8.0 mm, comes before frame 3" in volume.notices[0]
    wider = sweep(clip_of(frames, poses_along([0, 4, 12, 12.5])), largest_gap=8, backend=backend)
    assert wider.data.all()
    assert not wider.notices


def test_nothing_appears_outside_a_fanned_sweep_and_no_hole_stays_in_it(backend):
    poses = poses_along(np.zeros(13), np.linspace(-30, 30, 13))
    volume = sweep(clip_of(np.full((13, *sweeps.SHAPE), 100, np.uint8), poses), backend=backend)
    _, y, z = np.moveaxis(voxel_centres(volume), -1, 0)
    outside = np.maximum(np.hypot(y, z) - 23.8, np.abs(z) * np.cos(np.pi / 6) - y / 2)
    assert not volume.data[outside > 0.75].any()
    assert (volume.data[outside < -0.5] == 100).all()


def screen_frames(count, *, lettering):
    """A fan of speckle on black, with a label beside it, and perhaps a cross on it."""
    rows, columns = np.indices((240, 320))
    radius = np.hypot(rows + 30, columns - 160)
    fan = (np.abs(columns - 160) < 0.5 * (rows + 30)) & (radius > 50) & (radius < 255)
    frames = speckle((count, 240, 320), 2) * fan
    frames[:, 10:22, 8:70:3] = 255
    if lettering:
        frames[:, 119:121, 150:170] = frames[:, 110:130, 159:161] = 255
    return frames


def test_text_and_the_black_around_a_fan_are_left_out(backend):
    frames = screen_frames(24, lettering=True)
    poses = poses_along(np.tile(np.arange(12) / 2, 2))
    poses[12:, 0, 3] = 20  # The second pass's border lies over the first one's fan.
    volume = sweep(clip_of(frames, poses), backend=backend)
    profile = volume.data[:, 47:50, 44:124].mean(axis=(0, 1))
    assert np.abs(profile - 105).max() < 15
    assert not volume.data[:, :10, :28].any()
    whole = sweep(clip_of(frames, poses), scan_only=False, backend=backend)
    assert whole.data[:, :10, :28].any()
    assert whole.data[:, 47:50, 44:124].mean(axis=(0, 1)).min() < 70


def test_an_object_in_water_is_not_taken_for_the_scan(backend):
    poses = poses_along(np.linspace(4, 16, 43), pixel=0.1)
    frames = speckle((43, 240, 300), 3) * (frames_of(ball, poses, (240, 300)) > 120)
    frames[9:11, 200:210, 20:30] = 200  # In none of the frames that are looked at.
    found, whole = (sweep(clip_of(frames, poses), scan_only=it, backend=backend) for it in (True, False))
    assert np.array_equal(found.data, whole.data)


def test_despeckling_first_gives_the_volume_of_the_despeckled_frames(backend):
    poses = poses_along(np.arange(6) / 2)
    clip = clip_of(speckle((6, *sweeps.SHAPE), 4), poses)
    filtered = np.array(list(Despeckler("strong", backend=backend).filter_clip(clip)))
    volume = sweep(clip, despeckle="strong", backend=backend)
    assert np.array_equal(volume.data, sweep(clip_of(filtered, poses), backend=backend).data)
    assert volume.data.std() < 0.7 * sweep(clip, backend=backend).data.std()
    assert volume.header.sweep_record["despeckle"]["step"] == SpeckleSettings.from_preset("strong").step


@pytest.mark.parametrize("order", [1, -1])
def test_a_growing_grid_gives_what_a_planned_one_does(backend, order):
    poses = poses_along(np.arange(0, 40, 1.5))[::order]
    frames = speckle((len(poses), 41, 51), 5)
    builder = VolumeBuilder(frames[0], backend=backend)
    for frame, pose in zip(frames, poses, strict=True):
        builder.add(frame, pose)
    planned = sweep(clip_of(frames, poses), backend=backend)
    assert np.allclose(builder.volume().affine, planned.affine)
    assert np.array_equal(builder.volume().data, planned.data)
    with pytest.raises(InputError, match="past the limit"):
        builder.add(frames[0], poses_along([1e6])[0])
    assert np.array_equal(builder.volume().data, planned.data)


def test_the_spine_lies_where_plus_puts_it(backend, sample):
    theirs = read_volume(sample("spine_volume.mha"))
    raw = theirs.header.path.parents[1] / "raw"
    ours = sweep(raw / "SpinePhantomFreehand.igs.mha", config=raw / "spine_config.xml", backend=backend)
    assert ours.shape == theirs.shape
    assert np.allclose(ours.affine, theirs.affine, atol=1e-3)
    for faintest in (0, 20):
        echoes = theirs.data > faintest
        assert np.corrcoef(ours.data[echoes], theirs.data[echoes])[0, 1] > 0.98
