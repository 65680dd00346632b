"""Capture cards and cameras, through FFmpeg's device drivers."""

import math
import sys
import time
from collections.abc import Generator
from typing import TYPE_CHECKING, Any, NamedTuple

from echolume.errors import InputError
from echolume.formats.frame_limits import check_frame_size
from echolume.formats.header_fields import positive
from echolume.formats.igtl.image import Image
from echolume.live.stream import Stream

if TYPE_CHECKING:
    from av import VideoFrame

SYSTEM_DRIVER = {"win32": "dshow", "darwin": "avfoundation"}.get(sys.platform, "v4l2")

_POLL_SECONDS = 0.002


class CaptureDevice(NamedTuple):
    name: str  # What the driver opens.
    description: str


def capture_devices() -> list[CaptureDevice]:
    """Return the system's video inputs, or none if the driver cannot list them."""
    import av

    try:
        found = av.enumerate_input_devices(SYSTEM_DRIVER)
    except av.FFmpegError:
        return []
    return [
        CaptureDevice(device.name, device.description or device.name)
        for device in found
        if "video" in (device.media_types or ["video"])
    ]


class CaptureStream(Stream):
    """The frames of a capture card or camera, in grey or RGB. They are never calibrated.

    Parameters
    ----------
    device : str
        A name from `capture_devices`, such as "/dev/video0".
    size : (columns, rows), optional
    rate : frames a second, optional
    driver : FFmpeg's name for the input device, if it is not the system's.
    name : what to call the stream, if not by its device.
    """

    def __init__(
        self,
        device: str,
        *,
        size: tuple[int, int] | None = None,
        rate: float | None = None,
        driver: str | None = None,
        name: str = "",
    ) -> None:
        super().__init__(name or device)
        if not device:
            raise InputError("a capture device must be named")
        self._driver = driver or SYSTEM_DRIVER
        self._options: dict[str, str] = {}
        self._device = f"video={device.removeprefix('video=')}" if self._driver == "dshow" else device
        self._origin = math.nan
        if size is not None:
            check_frame_size(size[1], size[0])
            self._options["video_size"] = f"{size[0]}x{size[1]}"
        if rate is not None:
            if not positive(rate):
                raise InputError(f"the frame rate must be above zero, not {rate}")
            self._options["framerate"] = f"{rate:g}"
        elif self._driver == "avfoundation":  # FFmpeg would ask for 29.97, which most cameras refuse.
            self._options["framerate"] = "30"

    def _read(self) -> Generator[Image | InputError, None, None]:
        import av

        container: Any  # PyAV's stubs have the wrong type for its flags.
        with av.open(self._device, format=self._driver, options=self._options) as container:
            if not container.streams.video:
                raise InputError("the device gives no video")
            container.flags |= av.container.Flags.non_block.value  # For the drivers that support it.
            self._origin = math.nan
            self._note_connected()
            while not self._stopped.is_set():
                try:
                    for packet in container.demux(video=0):
                        try:
                            yield from map(self._image, packet.decode())
                        except av.InvalidDataError:
                            yield InputError("a frame could not be decoded")
                    raise EOFError("the device stopped sending")
                except av.BlockingIOError:
                    self._stopped.wait(_POLL_SECONDS)

    def _image(self, frame: "VideoFrame") -> Image:
        check_frame_size(frame.height, frame.width)
        kind = "rgb24"
        if frame.format.name.startswith("gray"):
            kind = "gray16le" if frame.format.components[0].bits > 8 else "gray"
        pixels = frame.to_ndarray(format=kind).copy()  # It may be a view of one of the driver's few buffers.
        if frame.time is None:
            return Image(pixels, time.time())
        if math.isnan(self._origin):  # The device's clock is steadier than ours, but has no fixed origin.
            self._origin = time.time() - frame.time
        return Image(pixels, self._origin + frame.time)
