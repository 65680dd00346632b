"""The speckle filter for frames of one shape and type, on the GPU.

Frames go round a ring of slots, so that one can be uploaded while the one before it is filtered.
"""

import contextlib
import itertools
import weakref
from collections.abc import Iterator
from typing import Any

import cupy
import numpy as np
from cupy.cuda import runtime

from echolume.errors import BackendError, InputError
from echolume.gpu.memory import Pitched, pinned_array
from echolume.gpu.stages import Stages

SLOTS = 3


@contextlib.contextmanager
def _room_for(shape: tuple[int, ...]) -> Iterator[None]:
    try:
        yield
    except (cupy.cuda.memory.OutOfMemoryError, runtime.CUDARuntimeError) as error:
        raise BackendError(
            f"the GPU cannot take a frame of {shape[1]} × {shape[0]} pixels: {error}"
        ) from error


class Job:
    """A slot of the ring, and the frame in it. It stays valid until SLOTS more frames are submitted."""

    def __init__(self, shape: tuple[int, int, int], pixel: np.dtype) -> None:
        self.source = Pitched(shape[0], shape[1] * shape[2], pixel)
        self.result = cupy.empty(shape, pixel)
        self.kinds = cupy.empty(shape[:2], np.uint8)
        self.mask: Any = None  # The kinds, if the frame was masked.
        self.graph: Any = None
        self.stream: Any = None
        self.uploaded = cupy.cuda.Event(disable_timing=True)
        self.finished = cupy.cuda.Event(disable_timing=True)
        self.stopwatch = (cupy.cuda.Event(), cupy.cuda.Event())
        self.destination: np.ndarray | None = None

    def pin_host_memory(self) -> None:
        # The staging copy has the device's pitch, so that it goes up as one block.
        self._staging = pinned_array(self.source.padded.shape, self.result.dtype, write_combined=True)
        self._inbox = self._staging[:, : self.source.values.shape[1]].reshape(self.result.shape)
        self._outbox = pinned_array(self.result.shape, self.result.dtype, write_combined=False)
        self._upload = (self.source.padded.data.ptr, self._staging.ctypes.data, self._staging.nbytes)
        self._download = (self._outbox.ctypes.data, self.result.data.ptr, self.result.nbytes)

    def take_from_host(self, frame: np.ndarray, stream: Any) -> None:
        np.copyto(self._inbox, frame)
        runtime.memcpyAsync(*self._upload, runtime.memcpyHostToDevice, stream.ptr)

    def take_from_device(self, frame: Any, stream: Any) -> None:
        if not frame.flags.c_contiguous:
            cupy.copyto(self.source.values.reshape(frame.shape), frame)
            return
        target, rows = self.source.padded, len(frame)
        row = frame.nbytes // rows
        kind = runtime.memcpyDeviceToDevice
        runtime.memcpy2DAsync(
            target.data.ptr, target.strides[0], frame.data.ptr, row, row, rows, kind, stream.ptr
        )

    def give_to(self, out: Any, stream: Any) -> None:
        if isinstance(out, np.ndarray):
            runtime.memcpyAsync(*self._download, runtime.memcpyDeviceToHost, stream.ptr)
            self.destination = out
        else:
            out.data.copy_from_device_async(self.result.data, self.result.nbytes, stream)

    def done(self) -> bool:
        return self.finished.done

    def wait(self) -> None:
        """Return when the result is complete, and in its host array if it has one."""
        self.finished.synchronize()
        if self.destination is not None:
            np.copyto(self.destination, self._outbox)
            self.destination = None

    def seconds(self) -> float:
        """The filter's time on the device, for a finished job that was submitted as `timed`."""
        return cupy.cuda.get_elapsed_time(*self.stopwatch) / 1000


def _wait_for(jobs: list[Job]) -> None:
    for job in jobs:
        job.finished.synchronize()


class FrameFilter:
    """Holds the buffers for (rows, columns, channels) frames. Call `configure`, then `submit`."""

    def __init__(self, shape: tuple[int, int, int], pixel: np.dtype, real: np.dtype) -> None:
        self._device = runtime.getDevice()
        with _room_for(shape):
            self._stages = Stages(shape, pixel, real)
            self._jobs = [Job(shape, pixel) for _ in range(SLOTS)]
        self._ring = itertools.cycle(self._jobs)
        self._previous = self._jobs[-1]
        self._pinned = False
        self._compute = cupy.cuda.Stream(non_blocking=True)
        self._transfer = cupy.cuda.Stream(non_blocking=True)
        # Textures and graphs must outlive the work that uses them.
        weakref.finalize(self, _wait_for, self._jobs)

    def configure(self, **plan: Any) -> None:
        """Set the filter up. `echolume.speckle.plan` makes the arguments."""
        _wait_for(self._jobs)
        for job in self._jobs:
            job.graph = None
        with _room_for(self._previous.result.shape):
            self._stages.configure(**plan)
        cupy.cuda.get_current_stream().synchronize()

    def forget_frames(self) -> None:
        if self._stages.persistence:
            _wait_for(self._jobs)
            self._stages.persistence.forget()
            cupy.cuda.get_current_stream().synchronize()

    def submit(self, frame: Any, out: Any = None, *, timed: bool = False) -> Job:
        """Queue a frame, and its copy to `out`, a contiguous array of the same kind.

        A CuPy frame is filtered on the current stream, like any CuPy operation. For a NumPy one, `wait`.
        """
        job = next(self._ring)
        if job.graph is None:
            self._capture(job)
        stream = self._upload(job, frame) if isinstance(frame, np.ndarray) else self._copy_in(job, frame)
        if timed:
            job.stopwatch[0].record(stream)
        job.graph.launch(stream)
        if timed:
            job.stopwatch[1].record(stream)
        if out is not None:
            job.give_to(out, stream)
        job.finished.record(stream)
        job.stream, self._previous = stream, job
        return job

    def _follow_previous(self, stream: Any) -> Any:
        if self._previous.stream is not stream:  # The slots share their working planes.
            stream.wait_event(self._previous.finished)
        return stream

    def _upload(self, job: Job, frame: np.ndarray) -> Any:
        """Fill the slot from the host, and return the stream to filter it on."""
        if not self._pinned:
            with _room_for(frame.shape):
                for slot in self._jobs:
                    slot.pin_host_memory()
            self._pinned = True
        job.wait()
        if self._previous.done():  # With nothing to overlap, one stream is quicker than two.
            job.take_from_host(frame, self._compute)
        else:
            job.take_from_host(frame, self._transfer)
            job.uploaded.record(self._transfer)
            self._compute.wait_event(job.uploaded)
        return self._follow_previous(self._compute)

    def _copy_in(self, job: Job, frame: Any) -> Any:
        """Fill the slot from the device, and return the stream to filter it on."""
        if frame.data.device_id != self._device:
            raise InputError(f"the frame is on GPU {frame.data.device_id}, but GPU {self._device} is in use")
        if job.destination is not None:
            job.wait()
        stream = self._follow_previous(cupy.cuda.get_current_stream())
        job.take_from_device(frame, stream)
        return stream

    def _capture(self, job: Job) -> None:
        with self._compute as stream:
            stream.begin_capture()
            try:
                self._stages.launch(job.source, job.kinds, job.result)
            finally:
                graph = stream.end_capture()
        job.graph, job.mask = graph, job.kinds if self._stages.masker else None
