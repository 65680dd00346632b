"""What an unfolding gives."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from echolume.spectrum.widths import WidthModel


@dataclass(frozen=True, kw_only=True)
class Peak:
    """A line. Errors are 1σ.

    Attributes
    ----------
    position, fwhm : in channels; channel i is centred on i. With a response matrix, in its columns.
    area : net counts. With a response matrix, in the units of `Unfolding.lines`.
    rate, rate_error : the area for each second of live time, or None if that is unknown.
    """

    position: float
    position_error: float
    area: float
    area_error: float
    fwhm: float
    fwhm_error: float = 0.0
    rate: float | None = None
    rate_error: float | None = None


class Convergence(NamedTuple):
    """The Poisson deviance for each channel, after so many iterations. Near 1, only noise is left.

    For a batch, `deviance` has a row for each spectrum.
    """

    iterations: np.ndarray
    deviance: np.ndarray


@dataclass(frozen=True, kw_only=True, eq=False)
class Progress:
    """An unfolding under way. `iteration` is 0, and the rest is None, while the peaks are being sought.

    `planned` is the number of iterations asked for, or None. The rest is as in `Unfolding`.
    """

    iteration: int
    planned: int | None
    deviance: Any = None
    lines: Any = None
    continuum: Any = None
    refolded: Any = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Unfolding:
    """The curves have a value for each channel, and are zero outside `channels`.

    For a batch they have a row for each spectrum, `iterations` is an array, and `peaks` a list of lists.

    Attributes
    ----------
    lines : the unfolded spectrum. With a response matrix, it has a value for each column.
    continuum : the smooth part under the lines.
    background : the background spectrum, as scaled.
    refolded : the lines folded with the response, plus the continuum and the background.
    residuals : counts less refolded, in standard deviations.
    fwhm : the width used at each channel, `width_scale` included. Always a NumPy array.
    widths : the model given or estimated, before `width_scale`; None for an array or a response matrix.
    channels : the first and last channel unfolded.
    backend : "cpu" or "cuda".
    """

    lines: Any
    continuum: Any
    background: Any
    refolded: Any
    residuals: Any
    iterations: Any
    convergence: Convergence
    fwhm: np.ndarray
    widths: WidthModel | None
    channels: tuple[int, int]
    backend: str
    _find_peaks: Callable[[], list[Any]] = field(repr=False)
    _iterate: Callable[..., "Unfolding"] = field(repr=False)

    @functools.cached_property
    def peaks(self) -> list[Any]:
        """The `Peak`s in order of position. Without a continuum, they are fitted when first asked for."""
        return self._find_peaks()

    def after(
        self, iterations: int | None, *, progress: Callable[[Progress], object] | None = None
    ) -> "Unfolding":
        """What `unfold` gives with another number of iterations. It is quick: only they are done again."""
        return self._iterate(iterations, progress)
