"""The results of an unfolding."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from echolume.array_types import Array
from echolume.spectrum.edits import PeakEdits
from echolume.spectrum.widths import WidthModel


@dataclass(frozen=True, kw_only=True)
class Peak:
    """A fitted line. Errors are 1σ.

    Attributes
    ----------
    position, fwhm : in channels; channel i is centred on i. With a response matrix, in its columns.
    area : net counts. With a response matrix, in the units of `Unfolding.lines`.
    area_error, position_error : the scatter that repeated measurements would show.
    area_model_error : what repeating would not show: doubt about the continuum's and the line's shape.
    rate, rate_error : the area per second of live time, or None if that is unknown.
    origin : "found", or "added" or "merged" by the user's edits.
    width_ratio, width_ratio_error : the width that the counts alone give, over the width model's. A hump, an
        edge or a blend of lines is wider than the model.
    drop : how far the continuum falls across the peak, beyond its trend, over the peak's height. It is near
        zero under a line, and a half or more at a Compton edge.
    """

    position: float
    position_error: float
    area: float
    area_error: float
    fwhm: float
    fwhm_error: float = 0.0
    rate: float | None = None
    rate_error: float | None = None
    area_model_error: float = 0.0
    origin: Literal["found", "added", "merged"] = "found"
    width_ratio: float = 1.0
    width_ratio_error: float = 0.0
    drop: float = 0.0


class Convergence(NamedTuple):
    """The Poisson deviance per channel, after each number of `iterations`. Near 1, only noise is left.

    For a batch, `deviance` has a row for each spectrum.
    """

    iterations: np.ndarray
    deviance: np.ndarray


@dataclass(frozen=True, kw_only=True, eq=False)
class Progress:
    """The state of a running unfolding. During the peak search, `iteration` is 0 and the rest is None.

    `planned` is the number of iterations asked for, or None. The rest is as in `Unfolding`.
    """

    iteration: int
    planned: int | None
    deviance: Any = None
    lines: Array | None = None
    continuum: Array | None = None
    refolded: Array | None = None


Listener = Callable[[Progress], object] | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Unfolding:
    """The result of `unfold`. Its curves have a value for each channel, and are zero outside `channels`.

    For a batch they have a row for each spectrum, `iterations` is an array, and `peaks` a list of lists.

    Attributes
    ----------
    lines : the unfolded spectrum. With a response matrix, it has a value for each column.
    continuum : the smooth part under the lines.
    background : the background spectrum, as scaled.
    refolded : the lines folded with the response, plus the continuum and the background.
    residuals : counts minus refolded, in standard deviations.
    fwhm : the width used at each channel, `width_scale` included. Always a NumPy array.
    widths : the model given or estimated, before `width_scale`; None for an array or a response matrix.
    channels : the first and last channel unfolded.
    backend : "cpu" or "cuda".
    edits : the user's changes to the peaks, which the curves follow.
    """

    lines: Array
    continuum: Array
    background: Array
    refolded: Array
    residuals: Array
    iterations: Any
    convergence: Convergence
    fwhm: np.ndarray
    widths: WidthModel | None
    channels: tuple[int, int]
    backend: str
    edits: PeakEdits = field(default_factory=PeakEdits)
    _find_peaks: Callable[[], list[Peak] | list[list[Peak]]] = field(repr=False)
    _iterate: Callable[..., "Unfolding"] = field(repr=False)
    _edit: Callable[..., "Unfolding"] | None = field(default=None, repr=False)

    @functools.cached_property
    def peaks(self) -> list[Any]:
        """The `Peak`s in order of position. Without a continuum, they are fitted when first asked for."""
        return self._find_peaks()

    def after(self, iterations: int | None, *, progress: Listener = None) -> "Unfolding":
        """Return the result for another number of iterations. It is quick, as only they are repeated."""
        return self._iterate(iterations, progress)

    def edited(self, edits: PeakEdits, *, progress: Listener = None) -> "Unfolding":
        """Return the result with these edits in place of its own. It is quick, as no peaks are sought."""
        if self._edit is None:
            raise TypeError("only a result of unfold can be edited")
        return self._edit(edits, progress)
