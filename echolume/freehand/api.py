"""A volume from a clip's frames."""

import contextlib
import os
import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from echolume.batch.export import Frames, prefetched
from echolume.errors import InputError
from echolume.formats import Clip, read_clip
from echolume.formats.clips.reading import reopen
from echolume.formats.plus.calibration import apply_config
from echolume.formats.plus.config import PlusConfig, read_config
from echolume.formats.plus.scale import spacing_of_poses
from echolume.formats.volume import SWEEP_KEY, Progress, Volume
from echolume.freehand.builder import VolumeBuilder
from echolume.freehand.plan import SweepPlan, plan_sweep
from echolume.freehand.plus_options import read_options
from echolume.freehand.settings import SweepSettings
from echolume.gpu_memory_errors import explains_full_gpu, with_cpu_fallback
from echolume.speckle.settings import DEFAULT_PRESET, SpeckleSettings
from echolume.tissue.analysis import analyse_clip, analysed_indices

PathLike = str | os.PathLike[str]
_PLANNED_TOGETHER = 256  # Frames.
_DECODED_AHEAD = 4


@explains_full_gpu
def sweep(
    clip: Clip | PathLike | np.ndarray,
    *,
    poses: ArrayLike | None = None,
    config: PathLike | PlusConfig | None = None,
    spacing: float | None = None,
    length: float | None = None,
    pixel_size: float | None = None,
    largest_gap: float | None = None,
    scan_only: bool = True,
    despeckle: bool | str | SpeckleSettings = False,
    backend: str = "auto",
    progress: Progress | None = None,
) -> Volume:
    """Make a volume from a sweep: place each frame by its pose, average overlaps, and fill holes.

    Parameters
    ----------
    clip : Clip, path-like or array
        It is left as it is. An array is (frames, rows, columns), with a last axis of 3 for colour.
    poses : array, optional
        For an array's frames, as in `Clip.poses`.
    config : path-like, optional
        A PLUS configuration. It gives the probe's calibration, and perhaps the grid and the pixels to use.
    spacing : float, optional
        The voxel's side in mm. By default the configuration's, or else 0.5.
    length, pixel_size : float, optional
        For frames without poses, in mm: how far the probe moved, and a pixel's width if the file lacks it.
        A straight, steady sweep is then assumed.
    largest_gap : float, optional
        Wider gaps between frames stay empty. By default 5 mm.
    scan_only : bool
        Leave out the text and the border around the scan.
    despeckle : bool, str or SpeckleSettings
        Filter each frame first: with the default preset, a named one, or these settings.
    backend : str
        "auto", "cpu" or "cuda".
    progress : callable, optional
        Called with (frames done, frames). What it raises stops the work.

    Returns
    -------
    Volume
        Its `notices` count the skipped frames and the gaps that stay. `header.record` says how it was made.

    Examples
    --------
    >>> frames = np.full((11, 40, 60), 100, np.uint8)
    >>> volume = sweep(frames, length=20, pixel_size=0.5)
    >>> volume.shape, int(volume.data.min())
    ((41, 40, 60), 100)
    """
    settings = SweepSettings(
        spacing=spacing, length=length, pixel_size=pixel_size, largest_gap=largest_gap, scan_only=scan_only
    )
    filtering = None
    if despeckle is not False and despeckle is not None:
        filtering = SpeckleSettings.from_preset(DEFAULT_PRESET if despeckle is True else despeckle)
    if isinstance(clip, np.ndarray):
        clip = _clip_of(clip, poses)
    elif poses is not None:
        raise InputError("poses go with an array of frames; a clip or a file has its own")
    plus = None if config is None else read_config(config)
    with opened(clip, plus) as own:
        plan = plan_named(own, settings, plus)
        return with_cpu_fallback(
            lambda device: build(own, plan, plus, despeckle=filtering, backend=device, progress=progress),
            backend,
            warnings.warn,
        )


def _clip_of(frames: np.ndarray, poses: ArrayLike | None) -> Clip:
    if not (frames.ndim == 3 or (frames.ndim == 4 and frames.shape[3] in (1, 3, 4))):
        raise InputError(f"frames must be (frames, rows, columns), or that with colour; not {frames.shape}")
    matrices = None if poses is None else np.asarray(poses, float)
    return Clip("the array", len(frames), frames.__getitem__, poses=matrices)


@contextlib.contextmanager
def opened(clip: Clip | PathLike, config: PlusConfig | None) -> Iterator[Clip]:
    """Yield the clip with the configuration applied. One that was passed in is not changed or closed."""
    if isinstance(clip, Clip) and config is None:
        yield clip
        return
    with reopen(clip) if isinstance(clip, Clip) else read_clip(clip) as own:
        yield apply_config(own, config) if config else own


def plan_named(clip: Clip, settings: SweepSettings, config: PlusConfig | None) -> SweepPlan:
    """Plan a sweep, with the clip's name in any error."""
    options = read_options(config)
    try:
        plan = plan_sweep(clip, settings, options)
        plan.layout.mask  # noqa: B018  # It raises if the configuration leaves no pixels.
    except InputError as error:
        raise InputError(f"{clip.name}: {error}") from None
    return plan


def build(
    clip: Clip,
    plan: SweepPlan,
    config: PlusConfig | None,
    *,
    despeckle: SpeckleSettings | None = None,
    keep_raw: bool = False,
    backend: str = "auto",
    progress: Progress | None = None,
) -> Volume:
    layout = plan.layout
    indices = plan.indices.tolist()
    value_range = (despeckle and despeckle.value_range) or clip.value_range
    despeckle = despeckle and despeckle.changed(value_range=value_range)
    first = clip[indices[0]]
    builder = VolumeBuilder(
        first,
        layout.settings,
        despeckle=despeckle,
        backend=backend,
        name=clip.name,
        keep_raw=keep_raw,
        options=layout.options,
        orientation=layout.orientation,
        grid=plan.grid,
    )
    builder.skipped = len(clip) - len(indices)
    sampled = analysed_indices(len(indices), clip.shape) if layout.settings.scan_only else []
    analysis = (
        analyse_clip(clip, value_range, despeckle.mask) if despeckle and despeckle.needs_analysis else None
    )
    builder.learn_from([clip[indices[n]] for n in sampled], value_range, clip.regions, analysis)

    def reported(frames: Frames) -> Frames:
        for done, frame in enumerate(frames):
            if progress:
                progress(done, len(indices))
            yield frame

    decoded = (clip[index] for index in indices)
    # A file is decoded on another thread. Frames in memory would only wait for it.
    with (
        prefetched(decoded, "decode", _DECODED_AHEAD)
        if clip.files
        else contextlib.nullcontext(decoded) as ready
    ):
        frames = reported(ready)
        for start in range(0, len(indices), _PLANNED_TOGETHER):
            part = slice(start, start + _PLANNED_TOGETHER)
            builder.add_many(frames, plan.poses[part], indices[part])
    try:
        volume = builder.volume()
    except InputError as error:
        raise InputError(f"{clip.name}: {error}") from None
    if progress:
        progress(len(indices), len(indices))
    on_calipers = [] if clip.poses is None else spacing_of_poses(plan.poses)[1]  # Poses need no one scale.
    header = replace(
        volume.header,
        notices=(*(it for it in clip.notices if it not in on_calipers), *volume.notices, *plan.notices),
        files=(*clip.files, *([config.path] if config else [])),
        record={SWEEP_KEY: volume.header.sweep_record | plan.record},
    )
    return replace(volume, header=header)
