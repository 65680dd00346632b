"""Sending frames to OpenIGTLink clients."""

import asyncio
import socket
import sys
import threading
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from echolume.backends import on_host
from echolume.errors import InputError
from echolume.formats.header_fields import positive
from echolume.formats.igtl.image import encode_image, sendable_type
from echolume.formats.igtl.message import NAME_BYTES, check_stamp, pack_message
from echolume.formats.igtl.pose import Pose
from echolume.formats.igtl.transform import pack_transform
from echolume.formats.tracking import IMAGE, IMAGE_STATUS, WORLDS, status_field
from echolume.formats.transforms import ends_of, is_usable
from echolume.live.address import LOOPBACK, SERVING_PORT
from echolume.live.frame import Filtered, Frame
from echolume.live.stream import STALE_SECONDS, StreamFrame
from echolume.live.threads import Mailbox, ThreadOwner
from echolume.speckle.inputs import as_pixels, frame_shape

LIVE_DEVICE = "Echolume"
PLAYBACK_DEVICE = "Echolume_Playback"
MAX_CLIENTS = 16
_POSE_NAMES = tuple(f"{IMAGE}To{world}" for world in WORLDS)


class _Outgoing(NamedTuple):
    device: str
    timestamp: float
    pixels: np.ndarray
    pose: Pose
    transforms: dict[str, np.ndarray]


class _Client(asyncio.Protocol):
    """A connection whose input is ignored. While it is behind, only the newest message is kept for it."""

    transport: asyncio.Transport

    def __init__(self, clients: set["_Client"]) -> None:
        self._clients = clients
        self._behind = False
        self._waiting = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self.transport = transport
        if len(self._clients) == MAX_CLIENTS:
            transport.abort()
            return
        transport.set_write_buffer_limits(0)
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._clients.add(self)

    def connection_lost(self, error: Exception | None) -> None:
        self._clients.discard(self)

    def offer(self, message: bytes) -> None:
        self._waiting = message if self._behind else b""
        if not self._behind:
            self.transport.write(message)

    def pause_writing(self) -> None:
        self._behind = True

    def resume_writing(self) -> None:
        self._behind = False
        self.offer(self._waiting)


def _report(loop: asyncio.AbstractEventLoop, context: dict[str, object]) -> None:
    """Report an error as an uncaught exception. The log of asyncio would quote the values."""
    if isinstance(error := context.get("exception"), BaseException):
        sys.excepthook(type(error), error, error.__traceback__)


class IgtlServer(ThreadOwner):
    """An OpenIGTLink server, which listens at once. Use it in a `with`, or call `stop` and `join`.

    A client gets the frames sent after it connected. One that falls behind misses some, and delays no other.

    Parameters
    ----------
    port : int
        0 takes any free port, which `port` then holds.
    host : str
        The address to listen on. "0.0.0.0" lets every computer that can reach this one see the frames.
    """

    def __init__(self, port: int = SERVING_PORT, host: str = LOOPBACK) -> None:
        super().__init__("serve", self._run)
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._socket = socket.create_server((host, port), family=family)
        except (OSError, OverflowError) as error:
            cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
            raise InputError(f"port {port} cannot be served: {cause}") from error
        self.host, self.port = self._socket.getsockname()[:2]
        self._clients: set[_Client] = set()
        self._newest: Mailbox[_Outgoing] = Mailbox()
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._lock = threading.Lock()
        self._thread.start()

    @property
    def clients(self) -> int:
        return len(self._clients)

    def send(
        self,
        pixels: ArrayLike,
        *,
        spacing: tuple[float, float] | None = None,
        timestamp: float | None = None,
        pose: Pose | None = None,
        device: str = LIVE_DEVICE,
        transforms: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        """Send a copy of a grey or colour frame, without waiting.

        `spacing` is (row, column) in mm. A received frame's `pose` takes its place, and keeps the position
        too. Either is sent as RAS. `timestamp` is in seconds since 1970, and now by default.

        `transforms` are 4 × 4 matrices by name, which go with the frame; NaN marks one as invalid. A row of
        `Clip.poses` is "ImageToReference", and also places the image if there is no `pose`.
        """
        pixels = as_pixels(pixels)
        timestamp = time.time() if timestamp is None else timestamp
        frame_shape(pixels.shape)
        check_stamp(device, timestamp)
        if spacing is not None and not (len(spacing) == 2 and all(map(positive, spacing))):
            raise InputError(f"the spacing must be two lengths above zero, not {spacing}")
        matrices = {name: np.array(matrix, float) for name, matrix in (transforms or {}).items()}
        for name, matrix in matrices.items():
            check_stamp(name, timestamp)
            if matrix.shape != (4, 4) or not all(ends_of(name)):
                raise InputError(f"{name!r} must be a 4 × 4 matrix with a name such as ProbeToTracker")
            if pose is None and name in _POSE_NAMES and is_usable(matrix, may_be_flat=True):
                pose = Pose.from_matrix(matrix, pixels.shape)
        if not self._clients:
            return
        copy = np.array(on_host(pixels), sendable_type(pixels.dtype))
        pose = pose.in_ras() if pose else Pose.upright(pixels.shape, spacing)
        image = _Outgoing(device, timestamp, copy, pose, matrices)
        with self._lock:
            if not self._newest.closed and self._newest.put(image) is None:
                self._loop.call_soon_threadsafe(self._send_newest)

    def stop(self) -> None:
        with self._lock:
            if not self._newest.closed:
                self._newest.close()
                self._loop.call_soon_threadsafe(self._stopping.set)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        self._loop.set_exception_handler(_report)
        server = await self._loop.create_server(lambda: _Client(self._clients), sock=self._socket)
        await self._stopping.wait()
        server.close()
        for client in list(self._clients):
            client.transport.abort()

    def _send_newest(self) -> None:
        if image := self._newest.take():
            content = encode_image(image.pixels, image.pose)
            # The transforms go first, so that a client need not hold the image back for them.
            parts = [pack_transform(*named, image.timestamp) for named in image.transforms.items()]
            message = b"".join([*parts, pack_message("IMAGE", image.device, image.timestamp, content)])
            for client in list(self._clients):
                client.offer(message)


class Relay:
    """A pipeline's listener, which serves each moving frame once. Frozen frames are not served.

    What is played from a clip goes out under another device name, so that it cannot be mistaken for live.
    """

    def __init__(self, server: IgtlServer, is_playing: Callable[[Frame], bool]) -> None:
        self.server = server
        self._is_playing = is_playing
        self._last: dict[str, tuple[object, int]] = {}

    def __call__(self, filtered: Filtered) -> None:
        frame = filtered.frame
        device = LIVE_DEVICE if frame.live else PLAYBACK_DEVICE
        if self._last.get(device) == (frame.run, frame.tick):
            return
        self._last[device] = (frame.run, frame.tick)
        if isinstance(frame, StreamFrame):
            if frame.arrived - frame.received < STALE_SECONDS:  # Not an old frame that was filtered again.
                self.server.send(
                    filtered.pixels,
                    spacing=frame.spacing,
                    timestamp=frame.timestamp,
                    pose=_own_pose(frame),
                    transforms=_transforms_of(frame),
                )
        elif self._is_playing(frame):
            spacing = frame.clip.spacing
            self.server.send(
                filtered.pixels, spacing=spacing, device=device, transforms=_transforms_of(frame)
            )


def _own_pose(frame: StreamFrame) -> Pose | None:
    """Return the IMAGE message's pose, unless other transforms have placed the frame."""
    if frame.tracked_pose is None or frame.pose is None:
        return frame.pose
    return frame.pose if np.allclose(frame.pose.matrix(frame.pixels.shape), frame.tracked_pose) else None


def _transforms_of(frame: Frame) -> dict[str, np.ndarray]:
    """Return the frame's pose; or without a calibration, what a client needs to apply its own."""
    tracking = frame.tracking
    if (pose := frame.tracked_pose) is not None:
        name = f"{IMAGE}To{tracking.reference.title() if tracking else ''}"
        return {name if name in _POSE_NAMES else _POSE_NAMES[0]: pose}
    # A client takes the pixels as MF, and as B-mode.
    if not (tracking and tracking.is_tracked and tracking.orientation.upper().startswith("MF")):
        return {}
    valid = tracking.is_ok(IMAGE_STATUS) & (not tracking.holds_lines)
    return {
        name: np.where(valid & tracking.is_ok(status_field(name)), matrices[0], np.nan)
        for name, matrices in tracking.transforms.items()
        if name.isascii() and name.isprintable() and len(name) <= NAME_BYTES
    }
