"""Receiving, keeping and serving a stream, without a window. Every port is one that the test opened."""

import contextlib
import dataclasses
import itertools
import socket
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echolume import InputError, SpeckleSettings
from echolume.formats.igtl.pose import LPS, Pose
from echolume.live.address import Address
from echolume.live.cine import CineBuffer, frame_cost
from echolume.live.frame import Filtered, Frame
from echolume.live.igtl_stream import IgtlStream
from echolume.live.server import IgtlServer, Relay
from support.frames import speckled, stack
from support.scanner import (
    PATIENCE,
    FedStream,
    Scanner,
    damaged,
    image,
    pyigtl_client,
    pyigtl_server,
    wait_until,
)

A, B, C = stack(3, (20, 30))


@pytest.fixture
def scanner():
    with contextlib.closing(Scanner()) as scanner:
        yield scanner


@pytest.fixture
def stream(scanner):
    with IgtlStream(scanner.url) as stream:
        yield stream


@pytest.fixture
def fed():
    with FedStream() as stream:
        yield stream


def expect(stream, pixels):
    frame = stream.receive(PATIENCE)
    np.testing.assert_array_equal(frame.pixels, pixels, strict=True)
    return frame


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("igtl://scanner", ("scanner", 18944, "")),
        ("IGTL://10.1.2.3:7/Image_Reference", ("10.1.2.3", 7, "Image_Reference")),
        ("igtl://[::1]:7/My probe #2?", ("::1", 7, "My probe #2?")),
    ],
)
def test_addresses(text, parts):
    assert Address.parse(text) == Address(*parts) == Address.parse(str(Address(*parts)))


@pytest.mark.parametrize("text", ["", "host:1", "igtl://", "igtl://a:0", "igtl://a:70000", "igtl://a..b"])
def test_bad_addresses(text):
    with pytest.raises(InputError, match="igtl://HOST:PORT"):
        Address.parse(text)


@pytest.mark.parametrize("version", [1, 2])
def test_pyigtl_sends_and_changes_size_type_and_spacing(version):
    pyigtl = pytest.importorskip("pyigtl")
    colour, deep = speckled((9, 11, 3)), speckled((12, 8), np.uint16)
    with pyigtl_server() as server, IgtlStream(Address("127.0.0.1", server.server_address[1])) as stream:

        def send(voxels, pixels, matrix=None):
            sent = pyigtl.ImageMessage(voxels, matrix, timestamp=1234.5, device_name="Image")
            sent.header_version, sent.metadata = version, {"Probe": "convex"} if version == 2 else {}
            server.send_message(pyigtl.TransformMessage(np.eye(4), device_name="Image"), wait=False)
            server.send_message(pyigtl.StringMessage("hello", device_name="Note"), wait=False)
            server.send_message(sent, wait=False)
            return expect(stream, pixels)

        first, second = send(A[None], A), send(B, B)
        assert (first.timestamp, first.spacing, first.live) == (1234.5, None, True)
        assert second.clip is first.clip
        scaled = send(C[None], C, np.diag([0.3, 0.2, 1, 1]))
        assert scaled.spacing == (0.2, 0.3) and scaled.clip is not first.clip
        assert send(colour[None], colour).clip.shape == (9, 11, 3)
        assert send(deep[None], deep).clip.value_range == (0, 65535)
        assert stream.rejected == 0


def test_a_scale_in_pyigtls_metadata_calibrates_the_stream():
    pyigtl = pytest.importorskip("pyigtl")
    with pyigtl_server() as server, IgtlStream(Address("127.0.0.1", server.server_address[1])) as stream:
        sent = pyigtl.ImageMessage(A[None], device_name="Image")
        sent.header_version, sent.metadata = 2, {"Probe": "convex", "micronsPerPixel": "180.5"}
        server.send_message(sent, wait=False)
        assert expect(stream, A).spacing == (0.1805, 0.1805)


def test_a_restarted_pyigtl_server_is_found_again():
    pyigtl = pytest.importorskip("pyigtl")
    with contextlib.ExitStack() as running:
        server = running.enter_context(pyigtl_server())
        port = server.server_address[1]
        with IgtlStream(Address("127.0.0.1", port)) as stream:
            server.send_message(pyigtl.ImageMessage(A[None], device_name="Before"), wait=False)
            before = expect(stream, A)
            running.close()
            server = running.enter_context(pyigtl_server(port))
            server.send_message(pyigtl.ImageMessage(B[None], device_name="After"), wait=False)
            assert expect(stream, B).run is not before.run


def test_a_server_that_starts_late_stalls_and_dies_within_a_message(scanner, stream):
    wait_until(lambda: stream.problem)
    assert not stream.connected and stream.receive(0) is None
    scanner.send(image(A), image(B)[:100])
    expect(stream, A)
    assert stream.receive(0.25) is None
    scanner.send(image(B)[100:])
    expect(stream, B)
    scanner.send(image(A)[:-1])
    scanner.go_down()
    wait_until(lambda: not stream.connected)
    assert (stream.rejected, stream.rejection) == (1, "an image was cut short")
    scanner.send(image(C))
    expect(stream, C)
    assert stream.connected and not stream.problem


@pytest.mark.parametrize("cut", [20, 58, 200])
def test_silence_within_a_message_ends_the_connection(scanner, stream, monkeypatch, cut):
    monkeypatch.setattr("echolume.live.igtl_stream._MESSAGE_TIMEOUT_SECONDS", 0)
    scanner.send(image(A)[:cut])
    scanner.wait_for_hang_up()
    scanner.accept()
    scanner.send(image(B))
    first = expect(stream, B)
    assert stream.receive(0.3) is None  # Silence between messages is a frozen scanner, and ends nothing.
    scanner.send(image(C))
    assert expect(stream, C).run is first.run


def test_a_bad_crc_is_dropped_and_counted(scanner, stream):
    seen = []
    stream.listen(seen.append)
    scanner.send(image(A), damaged(image(B)), image(C))
    wait_until(lambda: len(seen) == 2)
    np.testing.assert_array_equal([frame.pixels for frame in seen], [A, C])
    assert ([frame.tick for frame in seen], stream.rejected) == ([0, 2], 1)


def test_of_several_devices_the_same_one_is_followed_after_a_break(scanner, stream):
    scanner.send(image(A, device="Left"), image(B, device="Right"))
    expect(stream, A)
    wait_until(lambda: stream.devices == ("Left", "Right"))
    scanner.go_down()
    scanner.send(image(B, device="Right"), image(C, device="Left"))
    expect(stream, C)


def test_stopping_wakes_every_waiter(scanner, stream):
    scanner.send(image(A)[:100])
    results = []
    waiters = [threading.Thread(target=lambda: results.append(list(stream))) for _ in range(3)]
    for waiter in waiters:
        waiter.start()
    stream.stop()
    wait_until(lambda: results == [[], [], []])
    scanner.wait_for_hang_up()


@pytest.mark.parametrize("wild", [1e4, -1e300])
def test_the_value_range_recovers_after_an_outlier(fed, wild):
    ranges = [fed.feed(np.array([[0, top]], np.float64)).clip.value_range for top in (0.9, wild, 0.9)]
    assert ranges[0] == ranges[2] == (0, 1) and ranges[1][0] <= wild <= ranges[1][1]


def test_the_value_range_grows_to_hold_every_frame(fed):
    ranges = [fed.feed(np.array([[0, top]], np.int16)).clip.value_range for top in (0, 200, 3000, 5, -100)]
    assert ranges == [(0, 1), (0, 255), (0, 4095), (0, 4095), (-128, 4095)]
    assert fed.feed(np.array([[0.1, 0.9]], np.float32)).clip.value_range == (0, 1)


@pytest.mark.parametrize("error", [2e-4, 1e-3])
@pytest.mark.parametrize("scale", [0.08, 1])
def test_a_trackers_error_is_no_change_of_scale(fed, scale, error):
    buffer = CineBuffer(lambda frame: None)
    fed.listen(buffer.add)
    steps = scale * (1 + np.random.default_rng(0).uniform(-error, error, (50, 2)))
    clips = {fed.feed(A, spacing=tuple(pair)).clip for pair in steps}
    assert (len(clips), len(buffer.snapshot())) == (1, 50)
    assert clips.pop().spacing == (None if scale == 1 else pytest.approx((scale, scale), rel=error))


def test_a_tracked_probe_returns_to_exactly_its_earlier_scale(fed):
    steps = [fed.feed(A, spacing=(step, step)).spacing[0] for step in (0.08001, 0.1, 0.07999)]
    assert steps == [0.08001, 0.1, 0.08001]


def test_a_scale_that_creeps_is_followed(fed):
    for step in np.linspace(0.1, 0.102, 50):
        assert fed.feed(A, spacing=(step, step)).spacing == pytest.approx((step, step), rel=3.1e-3)


def test_rounding_in_a_tracked_probes_spacing_is_no_change(fed):
    first = fed.feed(A, spacing=(0.123456, 0.2))
    assert fed.feed(A, spacing=(0.123457, 0.2)).clip is first.clip
    assert fed.feed(A, spacing=(0.124, 0.2)).spacing == (0.124, 0.2)


@given(st.lists(st.sampled_from([0, 1, 1.04, 1.08, 500, 2e9]), min_size=2, max_size=8))
def test_time_rises_and_never_leaps_whatever_the_senders_clock_does(stamps):
    with FedStream() as fed:
        frames = [fed.feed(A, stamp) for stamp in stamps]
    for earlier, later in itertools.pairwise(frames):
        assert 0 < later.time - earlier.time <= later.received - earlier.received + 5


def test_a_senders_intervals_are_kept_after_its_clock_is_set_back(fed):
    times = [fed.feed(A, stamp).time for stamp in (900, 900.5, 3, 3.25)]
    assert times[:2] == [900, 900.5] and times[3] - times[2] == pytest.approx(0.25)


def test_the_cine_buffer_is_bounded_in_seconds_and_in_bytes(fed, monkeypatch):
    buffer, frames = CineBuffer(lambda frame: None), stack(30)
    fed.listen(buffer.add)
    for index, pixels in enumerate(frames):
        fed.feed(pixels, 100 + index, (0.2, 0.3))
    cine = buffer.snapshot()
    assert (list(cine.times), cine.spacing) == (list(range(11)), (0.2, 0.3))
    monkeypatch.setattr("echolume.live.cine.CINE_BYTES", 3 * frame_cost(fed.latest))
    fed.feed(frames[0], 130, (0.2, 0.3))
    np.testing.assert_array_equal(list(buffer.snapshot()), frames[[28, 29, 0]])
    fed.feed(frames[1], 131, (0.4, 0.3))
    assert (len(buffer.snapshot()), buffer.snapshot().spacing) == (1, (0.4, 0.3))
    cine.close()
    np.testing.assert_array_equal(list(cine), frames[19:])


@pytest.mark.parametrize(
    ("pixels", "kind"),
    [(A, "u1"), (speckled((9, 11, 3)), "u1"), (A.T.astype(">u2"), "u2"), (A.astype("i8"), "f8")],
)
def test_pyigtl_reads_what_is_served(pixels, kind):
    with IgtlServer(0) as server, pyigtl_client(server.port) as client:
        assert server.host == "127.0.0.1"
        wait_until(lambda: server.clients == 1)
        server.send(pixels, spacing=(0.25, 0.5), timestamp=99.5)
        got = client.wait_for_message("Echolume", PATIENCE)
    np.testing.assert_array_equal(got.image[0], pixels.astype(kind), strict=True)
    np.testing.assert_array_equal(got.ijk_to_world_matrix, np.diag([-0.5, -0.25, 1, 1]))
    assert got.world_coordinate_system == "ras"
    assert got.timestamp == pytest.approx(99.5)


def test_a_pose_in_lps_is_served_as_the_same_place_in_ras():
    with IgtlServer(0) as server, pyigtl_client(server.port) as client:
        wait_until(lambda: server.clients == 1)
        server.send(A, pose=Pose(np.array([[0, 2, 0], [0, 0, 3], [1, 0, 0], [10, 20, 30.0]]), LPS))
        got = client.wait_for_message("Echolume", PATIENCE)
    assert got.world_coordinate_system == "ras"
    np.testing.assert_array_equal(got.ijk_to_world_matrix @ [14.5, 9.5, 0, 1], [-10, -20, 30, 1])
    np.testing.assert_array_equal(got.ijk_to_world_matrix[:3, :2].T, [[0, -2, 0], [0, 0, 3]])


def test_a_client_that_never_reads_or_that_dies_delays_no_other():
    with IgtlServer(0) as server, IgtlStream(Address("127.0.0.1", server.port)) as stream:
        deaf, dying = (socket.create_connection(("127.0.0.1", server.port), PATIENCE) for _ in range(2))
        wait_until(lambda: server.clients == 3)
        deaf.sendall(bytes(8 << 20))
        for value in range(60):
            pixels = np.full((1000, 1000), value, np.uint8)
            server.send(pixels)
            expect(stream, pixels)
            if value == 5:
                dying.close()
        wait_until(lambda: server.clients == 2)
        with deaf, deaf.makefile("rb") as file:  # It wakes up to whole messages, and soon to the newest.
            values = [file.read(1_000_130)[-1]]
            while values[-1] != 59:
                values.append(file.read(1_000_130)[-1])
        assert values == sorted(set(values)) and len(values) < 40


def test_serving_refuses_what_it_cannot_send_and_a_port_that_is_taken():
    with IgtlServer(0) as server:
        with pytest.raises(InputError, match=f"port {server.port} cannot be served"):
            IgtlServer(server.port)
        for bad in ({"spacing": (0, 1)}, {"timestamp": -1}, {"device": "x" * 21}, {"pixels": A[0]}):
            with pytest.raises(InputError):
                server.send(**{"pixels": A} | bad)


def test_only_moving_frames_are_relayed_and_only_live_ones_as_live(fed):
    class Server(list):
        def send(self, pixels, device="live", **details):
            self.append((device, pixels))

    sent, playing = Server(), object()
    relay = Relay(sent, lambda frame: frame.run is playing)
    first, old, last = (fed.feed(pixels) for pixels in (A, B, C))
    played, frozen = (Frame(A, first.clip, 0, run, 0, 0.0) for run in (playing, object()))
    old = dataclasses.replace(old, arrived=old.received + 30)
    for number, frame in enumerate([first, first, frozen, first, played, played, old, last]):
        relay(Filtered(frame, number, SpeckleSettings.from_preset()))
    assert sent == [("live", 0), ("Echolume_Playback", 4), ("live", 7)]


def test_a_system_that_refuses_the_keep_alive_times_still_connects(scanner, monkeypatch):
    monkeypatch.setattr(socket, "TCP_KEEPCNT", 9999, raising=False)
    with IgtlStream(scanner.url) as stream:
        scanner.send(image(A))
        expect(stream, A)
