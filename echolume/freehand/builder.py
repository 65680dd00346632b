"""Building a volume frame by frame."""

import json
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from echolume.array_types import Array
from echolume.backends import get_backend, on_host
from echolume.contract.freehand import TISSUE
from echolume.errors import InputError
from echolume.formats import Region
from echolume.formats.clip import describe_frame, range_spanning
from echolume.formats.file_errors import counted
from echolume.formats.parsers.metadata import LPS_TO_RAS
from echolume.formats.volume import SWEEP_KEY, Volume, VolumeHeader
from echolume.formats.volumes.stored import COLOUR_NOTICE
from echolume.freehand.grid import Grid, placements_of, voxel_slices
from echolume.freehand.layout import Layout
from echolume.freehand.plus_options import PlusOptions
from echolume.freehand.region import classify_pixels
from echolume.freehand.settings import SweepSettings
from echolume.freehand.track import Track, is_usable
from echolume.freehand.voxels import Voxels
from echolume.speckle.engine import Engine
from echolume.speckle.inputs import as_pixels, frame_shape, kernel_type, known_range
from echolume.speckle.settings import SpeckleSettings
from echolume.speckle.settings_file import settings_to_json
from echolume.tissue.analysis import TissueAnalysis
from echolume.tissue.levels import levels_of

RECORD_VERSION = 1
_SAMPLED_FRAMES = 8
_FIRST_LOOKS = (1, 4, 16, 64)  # The numbers of a stream's frames after which its scan is found again.
_LOOK_EVERY = 256
_LONGEST_MASK = 10_000  # Characters. A record has no room for a mask of many pixels.


class VolumeBuilder:
    """Make a volume from frames as they arrive. It keeps a few frames at most, and its grid grows as needed.

    Parameters
    ----------
    first : array
        A frame like those to come. It is not placed.
    settings : SweepSettings, optional
    despeckle : SpeckleSettings, optional
        Filter each frame before it is placed.
    backend : str
        "auto", "cpu" or "cuda".
    keep_raw : bool
        With `despeckle`, place the unfiltered frames too, as the volume's `raw`.
    name, options, orientation, grid
        What `sweep` takes from a clip and a configuration. Without a `grid`, one is fitted to the frames.

    Attributes
    ----------
    placed, skipped : the numbers of frames so far.

    Examples
    --------
    >>> import numpy as np
    >>> frame = np.full((40, 60), 100, np.uint8)
    >>> builder = VolumeBuilder(frame)
    >>> pose = np.diag([0.5, 0.5, 1, 1])
    >>> for pose[2, 3] in (0, 1, 2, np.nan):
    ...     builder.add(frame, pose)
    >>> builder.volume().shape, builder.placed, builder.skipped
    ((5, 40, 60), 3, 1)
    """

    def __init__(
        self,
        first: Array,
        settings: SweepSettings | None = None,
        *,
        despeckle: SpeckleSettings | None = None,
        backend: str = "auto",
        name: str = "sweep",
        keep_raw: bool = False,
        options: PlusOptions | None = None,
        orientation: str = "MF",
        grid: Grid | None = None,
    ) -> None:
        first = as_pixels(first)
        self.name = name
        self.placed = 0
        self.skipped = 0
        self._layout = Layout(first.shape, settings or SweepSettings(), options or PlusOptions(), orientation)
        self._backend = get_backend(backend)
        self._dtype = first.dtype
        self._shape = frame_shape(first.shape)
        self._pixel = kernel_type(first.dtype)
        self._despeckle = despeckle
        self._engine = Engine(self._backend)
        self._analysis: TissueAnalysis | None = None
        self._count = 2 if despeckle and keep_raw else 1
        self._placer = self._backend.freehand().Placer(self._shape, self._pixel)
        self._allowed = np.ascontiguousarray(self._layout.mask * np.uint8(TISSUE))
        self._mask = self._backend.asarray(self._allowed)
        self._rectangle = self._layout.rectangle
        self._track = Track(self._rectangle, self._layout.largest_gap)
        self._value_range = (
            (0.0, 255.0) if first.dtype == np.uint8 else range_spanning(*known_range(first)[0])
        )
        self._sample: list[np.ndarray] | None = []  # None once the caller has chosen the frames.
        self._sample_step = 1
        grid = grid or self._layout.options.fixed_grid(self._layout.spacing)
        self._voxels = self._allocate(grid) if grid else None
        self._grows = grid is None
        self._bounds = np.empty((0, 3))  # The least and the greatest coordinates of the frames.

    @property
    def middle(self) -> np.ndarray:
        """The middle of the frames so far, as (x, y, z, 1) in the volume's affine's coordinates."""
        return LPS_TO_RAS @ (*self._bounds.mean(axis=0), 1)

    def learn_from(
        self,
        frames: Sequence[np.ndarray],
        value_range: tuple[float, float],
        regions: Sequence[Region] = (),
        analysis: TissueAnalysis | None = None,
    ) -> None:
        """Find the scan in these frames, once and for all. `analysis` is the filter's, for the whole clip."""
        self._value_range = value_range
        self._analysis = analysis
        self._sample = None
        self._find_scan([self._grey(frame) for frame in frames], regions)

    def add(self, frame: Array, pose: ArrayLike) -> None:
        """Place a frame. `pose` takes (column, row, 0, 1) to mm; with NaN in it, the frame is skipped.

        Raises `InputError`, and changes nothing, if the volume would be too large.
        """
        matrix = np.array(pose, float)
        if matrix.shape != (4, 4):
            raise InputError(f"a pose is a 4 × 4 matrix, not {matrix.shape}")
        if is_usable(matrix[None])[0]:
            self.add_many([frame], matrix[None], [self.placed + self.skipped])
        else:
            self.skipped += 1

    def add_many(self, frames: Iterable[Array], poses: np.ndarray, indices: Sequence[int]) -> None:
        """Place a frame for each pose, which must be usable. `indices` name the frames in notices."""
        corners = self._rectangle.corners(poses).reshape(-1, 3)
        voxels = self._voxels = self._voxels or self._allocate(self._first_grid(corners))
        if self._grows:
            voxels.enclose(corners)
        least = self._layout.options.least
        # The poses come first, so that no frame is taken beyond them.
        for placement, frame in zip(placements_of(poses, self._rectangle, voxels.grid), frames, strict=False):
            for pixels, state in zip(self._prepared(frame), voxels.states, strict=False):
                self._placer.place(pixels, self._mask, least, self._black, placement, state)
            self.placed += 1
        self._track.follow(poses, indices)
        corners = np.vstack([self._bounds, corners])
        self._bounds = np.array([corners.min(axis=0), corners.max(axis=0)])

    def volume(self, *, preview: bool = False) -> Volume:
        """Return the volume so far, with its holes filled. More frames may follow.

        A `preview` keeps its holes, and a growing grid's spare voxels, so that its shape seldom changes.
        """
        if self._voxels is None or not self.placed:
            raise InputError("no frame with a valid pose has been placed")
        grid = self._voxels.grid
        start, stop = np.zeros(3, int), np.array(grid.size)
        if self._grows and not preview:
            start, stop = (np.clip(end, 0, grid.size) for end in grid.box_around(self._bounds))
            grid = grid.part(start, stop)
        gap = 0.0 if preview else self._layout.largest_gap
        reading = voxel_slices(start, stop), gap, self._black
        raw = self._voxels.read(1, *reading)[0] if self._count > 1 else None
        data, known = self._voxels.read(0, *reading)
        if not (preview or known.any()):
            raise InputError(
                "no pixel lies in the volume; check the configuration’s OutputOrigin and OutputExtent"
            )
        header = VolumeHeader(
            name=self.name,
            shape=grid.shape,
            dtype=data.dtype,
            affine=grid.affine,
            calibrated=True,
            modality="US",
            notices=() if preview else tuple(self._notices(grid, known)),
            record={SWEEP_KEY: self._record()},
        )
        return Volume(data, header, raw)

    @property
    def _black(self) -> float:
        """The value of voxels that nothing was placed in."""
        return min(self._value_range[0], 0.0)

    def _first_grid(self, corners: np.ndarray) -> Grid:
        grid = Grid.around(corners, self._layout.spacing)
        return grid.part(*grid.box_around(corners))

    def _allocate(self, grid: Grid) -> Voxels:
        whole = self._pixel.kind != "f"
        return Voxels(grid, self._count, self._pixel if whole else np.dtype(np.float32), self._backend)

    def _prepared(self, frame: Array) -> list[Array]:
        """Return the frame on the device: despeckled if it is to be, and then as it came."""
        if (frame.shape, frame.dtype) != (self._layout.shape, self._dtype):
            first = describe_frame(self._layout.shape, self._dtype)
            raise InputError(
                f"a frame is {describe_frame(frame.shape, frame.dtype)}, but the first is {first}"
            )
        if self._sample is not None and self._layout.settings.scan_only:
            self._keep_learning(self._sample, frame)
        if not self._backend.is_gpu:
            frame = on_host(frame)
        pixels = self._placer.upload(frame.astype(self._pixel, copy=False).reshape(self._shape))
        if self._despeckle is None:
            return [pixels]
        job, _ = self._engine.submit(pixels, self._despeckle, analysis=self._analysis)
        return [job.result, pixels]

    def _keep_learning(self, sample: list[np.ndarray], frame: Array) -> None:
        """Keep a few frames, evenly spread over the stream so far, and look at them now and then."""
        if self.placed % self._sample_step == 0:
            if len(sample) == _SAMPLED_FRAMES:
                del sample[1::2]
                self._sample_step *= 2
            sample.append(self._grey(on_host(frame)))
        if self.placed + 1 in _FIRST_LOOKS or (self.placed + 1) % _LOOK_EVERY == 0:
            self._find_scan(sample, ())

    def _grey(self, frame: np.ndarray) -> np.ndarray:
        pixels = frame.reshape(self._shape)
        if pixels.dtype.kind == "f":
            pixels = np.where(np.isfinite(pixels), pixels, self._value_range[0])
        return levels_of(pixels, self._value_range).grey.copy()

    def _find_scan(self, greys: Sequence[np.ndarray], regions: Sequence[Region]) -> None:
        if self._layout.settings.scan_only:
            mask = classify_pixels(greys, regions) * self._allowed
            self._mask = self._backend.asarray(mask if (mask == TISSUE).any() else self._allowed)

    def _notices(self, grid: Grid, known: np.ndarray) -> Iterator[str]:
        if self.skipped:
            total = self.placed + self.skipped
            yield f"Skipped {self.skipped:,} of {counted(total, 'frame')}, for want of a valid pose."
        if self._layout.largest_gap and (gaps := self._track.open_gaps(grid, known)):
            widest = max(gaps, key=lambda gap: gap.width)
            yield (
                f"Gaps between frames that are wider than {self._layout.largest_gap:g} mm stay empty: "
                f"{len(gaps):,}. The widest, {widest.width:,.1f} mm, comes before frame {widest.before + 1}."
            )
        voxels = grid.to_voxels(self._bounds)
        if (voxels[0] < -1).any() or (voxels[1] > grid.size).any():
            yield "Parts of the frames lie outside the configuration’s OutputExtent, and are left out."
        if self._shape[2] > 1:
            yield COLOUR_NOTICE
        if not self._layout.options.fits(self._layout.upright_shape):
            yield "The configuration’s clip rectangle is larger than the frames. Is it for another picture?"
        yield from self._layout.options.notices

    def _record(self) -> dict[str, object]:
        across, beam = self._layout.to_marked_far[:2, :2] @ self._track.directions()
        return {
            "version": RECORD_VERSION,
            "poses": "tracked",
            "beam": (beam.round(6) + 0.0).tolist(),
            "across": (across.round(6) + 0.0).tolist(),
            "frames_placed": self.placed,
            "frames_skipped": self.skipped,
            "largest_gap": self._layout.largest_gap,
            "scan_only": self._layout.settings.scan_only,
            "despeckle": self._despeckle and _recorded(self._despeckle),
        }


def _recorded(settings: SpeckleSettings) -> dict[str, object]:
    fields = json.loads(settings_to_json(settings))["settings"]
    return fields | {"mask": "drawn"} if len(json.dumps(fields["mask"])) > _LONGEST_MASK else fields
