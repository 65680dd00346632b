"""The kernels of the Richardson–Lucy iteration. Arrays are NumPy's, with a row for each spectrum."""

from typing import Protocol

from echolume.array_types import FloatArray, IntArray


class BandMatrix(Protocol):
    """The layout of `echolume.spectrum.band.Band`."""

    shape: tuple[int, int]
    low: IntArray
    high: IntArray
    first: IntArray
    offsets: IntArray
    weights: FloatArray


class Iteration(Protocol):
    def run(self, iterations: int, spectra: IntArray) -> None:
        """Take more steps with these rows of the batch."""

    def amounts(self) -> FloatArray: ...

    def folded(self) -> FloatArray:
        """The amounts folded with the band, without the offset."""

    def deviance(self) -> FloatArray:
        """Twice the log-likelihood by which each spectrum falls short of a perfect fit."""


class UnfoldKernels(Protocol):
    def Iteration(
        self,
        band: BandMatrix,
        counts: FloatArray,
        offset: FloatArray,
        start: FloatArray,
        gains: FloatArray,
        *,
        accelerate: bool,
    ) -> Iteration:
        """Prepare to unfold `counts`, over a known `offset`, from the amounts `start`.

        Each step multiplies the amounts by `gains`: 1 is the plain iteration, less penalises, 0 excludes.
        """
