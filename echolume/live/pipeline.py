"""The thread that turns the newest frame into a picture."""

import collections
import contextlib
import dataclasses
import functools
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from echolume.array_types import Array
from echolume.backends import get_backend, on_host
from echolume.compiling import cancelled_when
from echolume.contract.speckle import FrameJob
from echolume.errors import Cancelled, InputError
from echolume.formats import Clip
from echolume.gpu_memory_errors import MOVED_TO_CPU, clear_tracebacks, may_fall_back
from echolume.live.frame import Filtered, Frame, Picture
from echolume.live.player import LinesFrame
from echolume.live.threads import Mailbox
from echolume.scanlines.clip import BmodeClip
from echolume.speckle.engine import REMEMBERED_FRAMES, Engine
from echolume.speckle.first_use import compile_filter_ahead
from echolume.speckle.inputs import frame_shape, kernel_type
from echolume.speckle.settings import SpeckleSettings
from echolume.tissue.analysis import TissueAnalysis, analyse_clip


class _RunningJob(NamedTuple):
    job: FrameJob
    layers: Array
    frame: Frame
    pixels: Array  # The frame's picture. That of raw lines is still on the device.
    settings: SpeckleSettings


@functools.lru_cache(maxsize=1)
def _with_range(settings: SpeckleSettings, value_range: tuple[float, float]) -> SpeckleSettings:
    return settings if settings.value_range else settings.changed(value_range=value_range)


def _for_kernels(pixels: Array) -> Array:
    return pixels.astype(kernel_type(pixels.dtype), copy=False).reshape(frame_shape(pixels.shape))


class Pipeline:
    """Filters frames on its own thread. No method but `join` blocks.

    Frames and pictures each wait in a mailbox, so a slow stage drops frames and never lags. On that thread,
    `ready` is called when there is a picture to take, and `warn` if the CPU takes over from the GPU.
    """

    def __init__(
        self,
        settings: SpeckleSettings,
        backend: str,
        ready: Callable[[], None],
        fail: Callable[[Exception], None],
        warn: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._settings = settings
        self._ready = ready
        self._fail = fail
        self._warn = warn
        self._preferred_backend = backend
        self._next_backend = backend  # "cpu" after the GPU's memory has run out.
        self._loaded_backend = backend
        self.backend = ""  # This and `device` are set before the first picture.
        self.device = ""
        self.broken = False
        self._on_host = False
        self._with_mask = False
        self._analysis: TissueAnalysis | None = None
        self._analysis_key: object = None
        self._previous: Frame | None = None
        self._listeners: tuple[Callable[[Filtered], None], ...] = ()
        self._frames: Mailbox[Frame] = Mailbox()
        self._pictures: Mailbox[Picture] = Mailbox()
        self._spare_layers: collections.deque[Array] = collections.deque()
        self._latest: Frame | None = None
        self._lock = threading.Lock()
        self._awake = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="echolume-filter", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        """Load the back end without waiting for a frame. Loading it at once would delay the window."""
        self._awake.set()

    def submit(self, frame: Frame) -> None:
        self.wake()
        with self._lock:
            self._latest = frame
            self._frames.put(frame)

    def take_picture(self) -> Picture | None:
        return self._pictures.take()

    def change_settings(self, settings: SpeckleSettings) -> None:
        """Use new settings, and filter the latest frame again so that a frozen one changes too."""
        self._settings = settings
        self._repeat_latest()

    def refresh(self) -> None:
        """Make the latest frame's picture again, because its clip has been adjusted."""
        self._repeat_latest()

    def deliver_on_host(self) -> None:
        """Download pictures from now on, for a display that cannot take them from the GPU."""
        self._on_host = True
        self._repeat_latest()

    def try_gpu_again(self) -> None:
        """Undo a fallback to the CPU. Another source may need less memory, or more may be free."""
        self._next_backend = self._preferred_backend

    def include_mask(self, include: bool) -> None:
        """Give pictures a third layer with the mask, where there is one."""
        self._with_mask = include
        self._repeat_latest()

    def listen(self, listener: Callable[[Filtered], None]) -> None:
        """Pass each result to a listener, starting with that of the latest frame.

        The listener is called on the pipeline's thread and must return at once. On the GPU, results are
        downloaded only while something listens.
        """
        self._listeners += (listener,)
        self._repeat_latest()

    def stop_listening(self, listener: Callable[[Filtered], None]) -> None:
        self._listeners = tuple(other for other in self._listeners if other != listener)

    def stop(self) -> None:
        self._frames.close()
        self.wake()

    def join(self) -> None:
        self._thread.join()

    def _repeat_latest(self) -> None:
        with self._lock:
            if self._latest is not None:
                self._frames.put(dataclasses.replace(self._latest, arrived=time.perf_counter()))

    def _serve(self) -> None:
        self._awake.wait()
        if self._frames.closed:
            return
        with cancelled_when(lambda: self._frames.closed):
            self._filter_frames()

    def _filter_frames(self) -> None:
        try:
            self._load(self._preferred_backend)
        except Cancelled:
            return
        except Exception as error:
            self.broken = True
            self._fail(error)
            return
        running: _RunningJob | None = None
        while not self._frames.closed:
            running = self._advance(running)

    def _load(self, name: str) -> None:
        backend = get_backend(name)
        self._backend = backend
        self._kernels = backend.speckle()
        self._engine = Engine(backend)
        self.device = backend.device_name()
        self.backend = backend.name
        self._loaded_backend = name
        self._previous = None
        self._spare_layers = collections.deque()

    def _advance(self, earlier: _RunningJob | None) -> _RunningJob | None:
        """Start the next frame and publish `earlier`, so that an upload overlaps the filtering."""
        frame = self._frames.take(wait=earlier is None)
        running = None
        try:
            if frame is not None and earlier is not None and not self._continues_run(frame):
                self._publish(earlier)  # Filtering the new frame's predecessors would reuse its buffer.
                earlier = None
            if frame is not None:
                if earlier is None and self._next_backend != self._loaded_backend:
                    self._load(self._next_backend)
                running = self._start(frame)
            if earlier is not None:
                self._publish(earlier)
            if running is not None and running.job.done():
                finished, running = running, None
                self._publish(finished)
        except Cancelled:  # It was stopped while it waited for a compiler.
            return None
        except Exception as error:
            clear_tracebacks(error)
            if not may_fall_back(self._loaded_backend, error):
                self._fail(error)
                return running
            self._next_backend = "cpu"
            self._warn(MOVED_TO_CPU)
            self._repeat_latest()
            return None
        return running

    def _start(self, frame: Frame) -> _RunningJob:
        settings = self._settings
        clip = frame.clip
        picture = frame.pixels
        if isinstance(frame, LinesFrame):
            clip = frame.clip.borrowed()  # The GUI thread may adjust the player's at any moment.
            picture = clip.converter.on_device(frame.pixels, self._backend)
        if not settings.suits(picture.shape):  # A stream must not stop because its size has changed.
            settings = settings.changed(mask="auto")
        ranged = _with_range(settings, frame.clip.value_range)
        analysis = self._analysis_of(frame, clip, ranged)
        if settings.persistence and not self._continues_run(frame):
            # Without the frames before it, a frozen frame would differ from the same frame in an export.
            self._engine.forget_frames()
            for index in range(0 if frame.live else frame.index)[-REMEMBERED_FRAMES:]:
                with contextlib.suppress(InputError):
                    self._engine.submit(
                        _for_kernels(self._picture_of(clip, index)), ranged, analysis=analysis
                    )
        self._previous = frame
        pixels = _for_kernels(picture)
        height, width, channels = pixels.shape
        job, value_range = self._engine.submit(pixels, ranged, analysis=analysis, timed=True)
        texel = np.dtype(np.uint8 if pixels.dtype == np.uint8 and value_range == (0, 255) else np.float32)
        count = 3 if self._with_mask and job.mask is not None else 2
        layers = self._borrow_layers((count, height, width, 1 if channels == 1 else 4), texel)
        job.pack_layers(value_range, layers)
        return _RunningJob(job, layers, frame, picture, settings)

    def _picture_of(self, clip: Clip, index: int) -> Array:
        if isinstance(clip, BmodeClip):
            return clip.converter.on_device(clip.converter.lines[index], self._backend)
        return clip[index]

    def _continues_run(self, frame: Frame) -> bool:
        last = self._previous
        if last is None or last.run is not frame.run or last.clip is not frame.clip:
            return False
        return frame.live or (last.tick < frame.tick and last.index < frame.index)

    def _analysis_of(self, frame: Frame, clip: Clip, settings: SpeckleSettings) -> TissueAnalysis | None:
        """Return a clip's tissue analysis, which is cached. The engine analyses streams itself."""
        converter = clip.converter if isinstance(clip, BmodeClip) else None
        key = (frame.clip, converter, settings.value_range, settings.mask)
        if frame.live or not settings.needs_analysis:
            self._analysis = None
            self._analysis_key = None  # It refers to a clip, which may be a whole cine buffer.
        elif key != self._analysis_key:
            compile_filter_ahead(self._backend, clip.shape, clip.dtype, settings)
            fallback = None if converter else frame.pixels
            self._analysis = analyse_clip(clip, settings.value_range, settings.mask, fallback=fallback)
            self._analysis_key = key
        return self._analysis

    def _borrow_layers(self, shape: tuple[int, ...], texel: np.dtype) -> Array:
        while self._spare_layers:
            layers = self._spare_layers.pop()
            if (layers.shape, layers.dtype) == (shape, texel):
                return layers
        return self._kernels.new_layers(shape, texel)

    def _publish(self, started: _RunningJob) -> None:
        job, layers, frame, pixels, settings = started
        job.wait()
        if isinstance(frame, LinesFrame):  # Measuring needs it on the host, but the filter did not.
            frame = Frame(on_host(pixels), frame.clip, frame.index, frame.run, frame.tick, frame.arrived)
        release = functools.partial(self._spare_layers.append, layers)
        if self._on_host:
            layers = on_host(layers)
        displaced = self._pictures.put(Picture(layers, frame, settings, job.seconds(), release))
        if displaced is None:
            self._ready()
        else:
            displaced.release()
        if listeners := self._listeners:
            filtered = Filtered(frame, on_host(job.result).reshape(frame.pixels.shape), settings)
            for listener in listeners:
                listener(filtered)
