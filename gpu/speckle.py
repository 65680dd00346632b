"""The speckle filter for frames of one shape and type, on the GPU. See `echolume.contract.speckle`.

Frames go round a ring of slots, so that one can be uploaded while the one before it is filtered.
"""

import contextlib
import functools
import itertools
import weakref
from collections.abc import Iterator

import cupy
import numpy as np
from cupy.cuda import runtime

from echolume.array_types import Array
from echolume.contract.speckle import FilterPlan
from echolume.errors import BackendError, InputError
from echolume.gpu.launch import PIXEL_BLOCK, grid_over, load_kernel
from echolume.gpu.memory import Pitched, pinned_array
from echolume.gpu.result_pool import ResultPool
from echolume.gpu.stages import Stages
from echolume.gpu.staging import FrameStaging

SLOTS = 3
_PER_THREAD = cupy.cuda.Stream.ptds


@contextlib.contextmanager
def _explain_full_memory(shape: tuple[int, ...]) -> Iterator[None]:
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
        self.mask: cupy.ndarray | None = None  # The kinds, if the frame was masked.
        self.stream: cupy.cuda.Stream = None
        self.uploaded = cupy.cuda.Event(disable_timing=True)
        self.finished = cupy.cuda.Event(disable_timing=True)
        self.timing_events = (cupy.cuda.Event(), cupy.cuda.Event())
        self.destination: np.ndarray | None = None
        self.pending = False  # Asking the event takes a few microseconds.
        rows = shape[0]
        row = self.result.nbytes // shape[0]
        self._layout = self.source.padded.data.ptr, self.source.padded.strides[0], row, rows

    # Locking memory is slow, so it waits until it is needed.
    @functools.cached_property
    def _download_buffer(self) -> np.ndarray:
        with _explain_full_memory(self.result.shape):
            return pinned_array(self.result.shape, self.result.dtype, write_combined=False)

    @functools.cached_property
    def staging(self) -> FrameStaging:
        with _explain_full_memory(self.result.shape):
            return FrameStaging(self.source, self.result.shape)

    def copy_from_device(self, frame: cupy.ndarray, stream: cupy.cuda.Stream) -> None:
        if not frame.flags.c_contiguous:
            cupy.copyto(self.source.values.reshape(frame.shape), frame)
            return
        target, pitch, row, rows = self._layout
        kind = runtime.memcpyDeviceToDevice
        if row == pitch:
            runtime.memcpyAsync(target, frame.data.ptr, row * rows, kind, stream.ptr)
        else:
            runtime.memcpy2DAsync(target, pitch, frame.data.ptr, row, row, rows, kind, stream.ptr)

    def copy_to(self, out: np.ndarray | cupy.ndarray, stream: cupy.cuda.Stream) -> None:
        if isinstance(out, np.ndarray):
            self.download_to(self._download_buffer.ctypes.data, stream)
            self.destination = out
        else:
            out.data.copy_from_device_async(self.result.data, self.result.nbytes, stream)

    def download_to(self, address: int, stream: cupy.cuda.Stream) -> None:
        """The address is of page-locked memory."""
        kind = runtime.memcpyDeviceToHost
        runtime.memcpyAsync(address, self.result.data.ptr, self.result.nbytes, kind, stream.ptr)

    def mark_end(self) -> None:
        """The job is finished when its stream has come this far."""
        self.finished.record(self.stream)
        self.pending = True

    def done(self) -> bool:
        return not self.pending or self.finished.done

    def wait(self) -> None:
        """Return when the result is complete, and in its host array if it has one."""
        if self.pending:
            self.finished.synchronize()
            self.pending = False
        if self.destination is not None:
            np.copyto(self.destination, self._download_buffer)
            self.destination = None

    def seconds(self) -> float:
        return cupy.cuda.get_elapsed_time(*self.timing_events) / 1000

    def pack_layers(self, value_range: tuple[float, float], layers: cupy.ndarray) -> None:
        height, width, channels = self.result.shape
        types = {"REAL": np.dtype(np.float64), "PIXEL": self.result.dtype, "TEXEL": layers.dtype}
        kernel = load_kernel("picture", "pack_picture", CHANNELS=channels, **types)
        black, white = np.array(value_range, np.float64)
        frames = (self.source.padded, self.source.pitch, self.result, np.int32(width), np.int32(height))
        arguments = (*frames, black, 1 / (white - black), self.kinds, layers)
        with self.stream:
            kernel((*grid_over(width, height), len(layers)), PIXEL_BLOCK, arguments)
            self.mark_end()


def _wait_for(jobs: list[Job]) -> None:
    for job in jobs:
        if job.pending:
            job.finished.synchronize()


def _shut_down(jobs: list[Job], results: ResultPool) -> None:
    """Textures, graphs and locked memory must outlive the work that uses them."""
    _wait_for(jobs)
    results.close()


class FrameFilter:
    def __init__(self, shape: tuple[int, int, int], pixel: np.dtype, real: np.dtype) -> None:
        self._device = runtime.getDevice()
        with _explain_full_memory(shape):
            self._stages = Stages(shape, pixel, real)
            self._jobs = [Job(shape, pixel) for _ in range(SLOTS)]
        self._ring = itertools.cycle(self._jobs)
        self._previous = self._jobs[-1]
        self._compute = cupy.cuda.Stream(non_blocking=True)
        self._transfer = cupy.cuda.Stream(non_blocking=True)
        self._results = ResultPool(shape, pixel)
        weakref.finalize(self, _shut_down, self._jobs, self._results)

    def configure(self, plan: FilterPlan) -> None:
        _wait_for(self._jobs)
        with _explain_full_memory(self._previous.result.shape):
            self._stages.configure(plan)
        cupy.cuda.get_current_stream().synchronize()

    def forget_frames(self) -> None:
        if self._stages.persistence:
            _wait_for(self._jobs)
            self._stages.persistence.forget()
            cupy.cuda.get_current_stream().synchronize()

    def submit(self, frame: Array, *, timed: bool = False) -> Job:
        """Queue a frame, whose result stays in the job. A CuPy frame is filtered on the current stream."""
        job = self._queue(frame, timed)
        job.mark_end()
        return job

    def submit_into(self, frame: Array, out: Array | None = None) -> tuple[Job, Array]:
        """As much as possible is done after the launch, while the GPU works."""
        job = self._queue(frame, False)
        try:
            on_host = isinstance(frame, np.ndarray)
            if out is None and on_host and (pooled := self._results.take()):
                out, address = pooled
                job.download_to(address, job.stream)
                return job, out
            if out is None:
                out = (np if on_host else cupy).ndarray(job.result.shape, job.result.dtype)
            job.copy_to(out, job.stream)
            return job, out
        finally:
            job.mark_end()

    def _queue(self, frame: Array, timed: bool) -> Job:
        job = next(self._ring)
        graph = self._stages.graphs.graph_for(job, self._launch)
        stream = self._upload(job, frame) if isinstance(frame, np.ndarray) else self._copy_in(job, frame)
        if timed:
            job.timing_events[0].record(stream)
        if graph is None:
            with stream:
                self._launch(job)
        else:
            graph.launch(stream)
        if timed:
            job.timing_events[1].record(stream)
        job.mask = job.kinds if self._stages.masker else None
        job.stream = stream
        self._previous = job
        return job

    def _follow_previous(self, stream: cupy.cuda.Stream) -> cupy.cuda.Stream:
        # The slots share their working planes. One object stands for every thread's own default stream.
        if self._previous.stream is not stream or stream is _PER_THREAD:
            stream.wait_event(self._previous.finished)
        return stream

    def _upload(self, job: Job, frame: np.ndarray) -> cupy.cuda.Stream:
        """Fill the slot from the host, and return the stream to filter it on."""
        job.wait()
        if self._previous.done():  # With nothing to overlap, one stream is quicker than two.
            job.staging.upload(frame, self._compute)
        else:
            job.staging.upload(frame, self._transfer)
            job.uploaded.record(self._transfer)
            self._compute.wait_event(job.uploaded)
        return self._follow_previous(self._compute)

    def _copy_in(self, job: Job, frame: cupy.ndarray) -> cupy.cuda.Stream:
        """Fill the slot from the device, and return the stream to filter it on."""
        if frame.data.device_id != self._device:
            raise InputError(f"the frame is on GPU {frame.data.device_id}, but GPU {self._device} is in use")
        if job.destination is not None:
            job.wait()
        stream = self._follow_previous(cupy.cuda.get_current_stream())
        job.copy_from_device(frame, stream)
        return stream

    def _launch(self, job: Job) -> None:
        self._stages.launch(job.source, job.kinds, job.result)


def new_layers(shape: tuple[int, ...], texel: np.dtype) -> cupy.ndarray:
    layers = cupy.zeros(shape, texel)
    cupy.cuda.get_current_stream().synchronize()  # It is filled on another stream.
    return layers
