"""Poses over OpenIGTLink, on ports that the tests opened. A stream must give what the same file gives."""

import contextlib
import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose

from echolume import SpeckleSettings, read_clip
from echolume.formats.igtl import matching
from echolume.live.cine import Cine
from echolume.live.frame import Filtered, Frame
from echolume.live.igtl_stream import IgtlStream
from echolume.live.recorder import Recorder
from echolume.live.server import IgtlServer, Relay
from support.scanner import Scanner, damaged, image, message, pyigtl_client, wait_until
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
    without,
    write_config,
    write_sweep,
)

pyigtl = pytest.importorskip("pyigtl")
CLASSIC = SpeckleSettings.from_preset("classic")


@pytest.fixture
def config(tmp_path):
    return write_config(tmp_path / "plus.xml")


def packed(item, metadata):
    if metadata:
        item.header_version = 2
        item.metadata = metadata
    return item.pack()


def transform(name, matrix, stamp, **metadata):
    return packed(pyigtl.TransformMessage(matrix, timestamp=stamp, device_name=name), metadata)


def picture(index, matrix=None, device="Image_Image", stamp=None, **metadata):
    stamp = STAMPS[index] if stamp is None else stamp
    return packed(
        pyigtl.ImageMessage(FRAMES[index][None], matrix, timestamp=stamp, device_name=device), metadata
    )


def tracked_frame(index, **probe_metadata):
    probe = transform("ProbeToTracker", PROBE[index], STAMPS[index], **probe_metadata)
    return [picture(index), probe, transform("ReferenceToTracker", REFERENCE[index], STAMPS[index])]


@contextlib.contextmanager
def listening(url, config=None):
    frames = []
    stream = IgtlStream(url, config=config)
    stream.listen(frames.append)
    with stream:
        yield stream, frames


def receive(groups, config=None, count=COUNT):
    with contextlib.closing(Scanner()) as scanner, listening(scanner.url, config) as (_, frames):
        scanner.send(*(part for group in groups for part in group))
        wait_until(lambda: len(frames) == count)
    return frames


def assert_poses(frames, expected):
    # OpenIGTLink has single precision. The third column is never used.
    poses = np.array([frame.tracked_pose for frame in frames])
    assert_allclose(poses[..., [0, 1, 3]], expected[..., [0, 1, 3]], atol=1e-4)


@pytest.mark.parametrize("device", ["Image_Reference", "Scanner"])
def test_an_image_that_is_tracked_brings_its_own_pose(device):
    matrices = [np.eye(4) if index == 3 else POSES[index] for index in range(COUNT)]
    frames = receive([picture(index, matrices[index], device)] for index in range(COUNT))
    assert_poses(frames, without(POSES, 3))
    assert len({frame.layout for frame in frames}) == 1


@pytest.mark.parametrize("device", ["Image_Reference", "Scanner"])
def test_a_matrix_that_is_only_a_scale_is_no_pose_unless_it_moves(device):
    scales = [np.diag([0.2 + index // 3, 0.2, 1, 1]) for index in range(COUNT)]
    frames = receive([picture(index, scales[index], device)] for index in range(COUNT))
    assert all(frame.tracking is None and frame.tracked_pose is None for frame in frames)
    moving = np.array([rigid((0, 0, 0), (0, 0, index)) @ scales[0] for index in range(COUNT)])
    assert_poses(receive([picture(index, moving[index], device)] for index in range(COUNT)), moving)


@pytest.mark.parametrize("order", [1, -1])
def test_transforms_before_or_after_their_image_are_matched_and_never_reused(config, order):
    groups = [tracked_frame(index) for index in range(COUNT)]
    groups[0] = tracked_frame(0, TransformStatus="OUT_OF_VIEW")
    groups[2][1] = damaged(groups[2][1])
    del groups[5][2]
    frames = receive((group[::order] for group in groups), config)
    assert_poses(frames, without(POSES, 0, 2, 5))
    assert {frame.spacing for frame in frames} == {SPACING}


def test_a_stream_without_a_calibration_says_so():
    frames = receive(map(tracked_frame, range(COUNT)))
    assert all(frame.tracked_pose is None and "it is tracked" in frame.tracking.problem for frame in frames)


def test_the_stream_may_send_the_calibration_once_or_in_each_image():
    relative = np.linalg.inv(REFERENCE) @ PROBE
    moves = [transform("ProbeToReference", relative[index], STAMPS[index]) for index in range(COUNT)]
    groups = [[picture(index), moves[index]] for index in range(COUNT)]
    assert_poses(receive([[transform("ImageToProbe", IMAGE_TO_PROBE, 1.0)], *groups]), POSES)
    groups = [[picture(index, IMAGE_TO_PROBE, "Image_Probe"), moves[index]] for index in range(COUNT)]
    assert_poses(receive(groups), POSES)


def test_tracking_data_messages_give_poses(config):
    def tools(index):
        named = {b"Probe": PROBE[index], b"ReferenceToTracker": REFERENCE[index]}
        if index == 4:  # As PLUS sends a lost tool with header version 1.
            named[b"Probe"] = np.eye(4)
        body = b"".join(struct.pack(">20sBx12f", name, 2, *it[:3].T.flat) for name, it in named.items())
        return message(body, "TDATA", "Tracker", STAMPS[index])

    frames = receive(([image(FRAMES[n], stamp=STAMPS[n]), tools(n)] for n in range(COUNT)), config)
    assert_poses(frames, without(POSES, 4))


def test_a_tracker_with_its_own_rate_is_interpolated_until_it_falls_silent(config):
    def probe_at(seconds):
        return rigid((1, 0.5 * (seconds - 215), 0.4), (40 * (seconds - 215), -98, 0))

    stamps = np.arange(214.99, STAMPS[3] + 0.03, 0.023)
    events = [(stamp, transform("ProbeToTracker", probe_at(stamp), stamp)) for stamp in stamps]
    events += [(STAMPS[index], picture(index)) for index in range(COUNT)]
    frames = receive([[data for _, data in sorted(events)]], config)
    expected = without(np.array([probe_at(stamp) @ IMAGE_TO_PROBE for stamp in STAMPS]), 4, 5)
    assert_allclose([frame.tracked_pose for frame in frames], expected, atol=0.01)


def test_messages_that_are_stamped_as_they_are_sent_belong_together(config):
    groups = [[transform("ProbeToTracker", PROBE[n], STAMPS[n] - 0.002), picture(n)] for n in range(COUNT)]
    del groups[4][0]
    assert_poses(receive(groups, config), without(PROBE @ IMAGE_TO_PROBE, 4))


def test_a_complete_frame_is_not_held_back(config, monkeypatch):
    monkeypatch.setattr(matching, "LONGEST_WAIT", 1e6)
    assert_poses(receive(map(tracked_frame, range(COUNT)), config), POSES)


@pytest.mark.parametrize("is_calibrated", [True, False])
def test_a_recording_and_the_cine_keep_the_poses(tmp_path, config, is_calibrated):
    groups = [tracked_frame(index, TransformValid=str(index != 1)) for index in range(COUNT)]
    with (
        contextlib.closing(Scanner()) as scanner,
        listening(scanner.url, config if is_calibrated else None) as (stream, frames),
        Recorder(stream, tmp_path / "scan") as recorder,
    ):
        scanner.send(*(part for group in groups for part in group))
        wait_until(lambda: recorder.written == COUNT)
    [path] = recorder.files
    clips = [read_clip(path), Cine(frames)] if is_calibrated else [read_clip(path, config=config)]
    for clip in clips:
        assert_allclose(clip.poses, without(POSES, 1), atol=1e-4)
        assert_allclose(clip.spacing, SPACING, rtol=1e-5)


def relayed(sent, config=None):
    with IgtlServer(0) as server, listening(f"igtl://127.0.0.1:{server.port}", config) as (_, frames):
        wait_until(lambda: server.clients)
        relay = Relay(server, lambda _: True)
        for count, frame in enumerate(sent, 1):
            relay(Filtered(frame, frame.pixels, CLASSIC))
            wait_until(lambda: len(frames) == count)  # noqa: B023
    return frames


@pytest.mark.parametrize("calibrated_by_sender", [True, False])
def test_a_served_file_gives_the_poses_of_the_file(tmp_path, config, calibrated_by_sender):
    lost = {f"Seq_Frame000{index}_ReferenceToTrackerTransformStatus": "MISSING" for index in (0, 3)}
    clip = read_clip(write_sweep(tmp_path / "a.mha", lost), config=config if calibrated_by_sender else None)
    played = [Frame(clip[index], clip, index, clip, index, 0.0) for index in range(COUNT)]
    frames = relayed(played, None if calibrated_by_sender else config)
    assert_poses(frames, without(POSES, 0, 3))
    assert len({frame.layout for frame in frames}) == 1


def test_a_relayed_stream_keeps_its_poses(config):
    groups = [tracked_frame(index, TransformValid=str(index != 2)) for index in range(COUNT)]
    assert_poses(relayed(receive(groups, config)), without(POSES, 2))


def test_pyigtl_reads_the_served_pose_and_its_status():
    with IgtlServer(0) as server, pyigtl_client(server.port) as client:
        wait_until(lambda: server.clients)
        server.send(
            FRAMES[0], transforms={"ImageToReference": POSES[0], "StylusToTracker": POSES[0] * np.nan}
        )
        placed = client.wait_for_message("Echolume", 60).ijk_to_world_matrix
        assert_allclose(placed[:, [0, 1, 3]], POSES[0][:, [0, 1, 3]], atol=1e-4)
        assert_allclose(client.wait_for_message("ImageToReference", 60).matrix, POSES[0], atol=1e-4)
        assert client.wait_for_message("StylusToTracker", 60).metadata["TransformStatus"] == "INVALID"
