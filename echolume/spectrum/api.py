"""Unfolding a gamma spectrum into its lines."""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from echolume.backends import get_backend, is_device_array
from echolume.errors import InputError
from echolume.gpu_memory_errors import explains_full_gpu
from echolume.spectrum import inputs
from echolume.spectrum.edits import PeakEdits
from echolume.spectrum.response import gaussian_response, matrix_response
from echolume.spectrum.result import Listener, Unfolding
from echolume.spectrum.settings import UnfoldSettings
from echolume.spectrum.width_search import estimate_widths
from echolume.spectrum.widths import WidthErrors, WidthModel


@explains_full_gpu
def unfold(
    counts: ArrayLike,
    *,
    fwhm: ArrayLike | WidthModel | None = None,
    response: ArrayLike | None = None,
    iterations: int | None = None,
    accelerate: bool = True,
    continuum: bool = True,
    backend: str = "auto",
    background: ArrayLike | None = None,
    background_scale: ArrayLike = 1.0,
    live_time: ArrayLike | None = None,
    channels: tuple[float, float] | None = None,
    width_scale: float = UnfoldSettings.width_scale,
    significance: float = UnfoldSettings.significance,
    edits: PeakEdits | None = None,
    progress: Listener = None,
) -> Unfolding:
    """Unfold a spectrum, or each of a batch, by Richardson–Lucy iteration, and list its peaks.

    Parameters
    ----------
    counts : NumPy or CuPy array, (channels,) or (spectra, channels). Channel i is centred on i.
    fwhm : the peaks' width in channels: one number, one for each channel, or a `WidthModel`. With neither
        this nor `response`, it is estimated from the counts.
    response : a (channels, lines) matrix to use in place of Gaussian peaks.
    iterations, accelerate, continuum, channels, width_scale, significance : see `UnfoldSettings`.
        With `accelerate=False, continuum=False` it is the plain iteration, from a flat start.
    backend : "auto", "cpu" or "cuda".
    background : the counts of a background spectrum, for all spectra or for each.
    background_scale : the spectrum's live time over the background's.
    live_time : seconds, for the peaks' count rates.
    edits : peaks to add, delete and merge, in every spectrum. See also `Unfolding.edited`.
    progress : called periodically with a `Progress`. It may raise `Cancelled`.

    Examples
    --------
    >>> x = np.arange(200)
    >>> counts = 50 + 2000 * sum(np.exp(-2.773 * ((x - line) / 12) ** 2) for line in (96, 104))
    >>> [round(peak.position) for peak in unfold(counts, fwhm=12).peaks]
    [96, 104]
    """
    from echolume.spectrum.unfolder import Unfolder  # It loads Numba.

    settings = UnfoldSettings(
        iterations=iterations,
        accelerate=accelerate,
        continuum=continuum,
        channels=channels,
        width_scale=width_scale,
        significance=significance,
    )
    if backend != "auto":
        get_backend(backend)
    if fwhm is not None and response is not None:
        raise InputError("give fwhm or response, not both")
    given = inputs.checked_counts(counts)
    spectra = np.atleast_2d(given)
    size = spectra.shape[1]
    part = inputs.checked_range(settings.channels, size)
    inputs.check_not_empty(given[..., part], f"counts in channels {part.start} to {part.stop - 1}")
    scales = inputs.checked_factors(background_scale, "background_scale", len(spectra))
    background_counts = np.zeros(size)
    if background is not None:
        background_counts = inputs.checked_counts(background, "background", allow_empty=True)
    if (shape := background_counts.shape) not in ((size,), spectra.shape):
        raise InputError(f"background must have the counts' shape, {given.shape}, not {shape}")
    times = None if live_time is None else inputs.checked_factors(live_time, "live_time", len(spectra))
    if fwhm is None and response is None:
        fwhm = estimate_widths(spectra.sum(axis=0))
    if response is None:
        widths = inputs.checked_fwhm(fwhm, size) * settings.width_scale
        model = gaussian_response(widths[part], thinned=settings.continuum or settings.accelerate)
    else:
        model = matrix_response(inputs.checked_response(response, size, part))
        widths = np.pad(model.fwhm, (part.start, size - part.stop), mode="edge")
    numbers = np.arange(size)[part]
    width_errors = (
        fwhm.errors_at(numbers) if isinstance(fwhm, WidthModel) else WidthErrors.zeros(len(numbers))
    )
    if isinstance(fwhm, Real):
        fwhm = WidthModel(0, floor=float(fwhm))
    return Unfolder(
        counts=spectra[:, part],
        background=background_counts[..., part] * scales[:, None],
        background_scales=scales,
        live_times=times,
        response=model,
        fwhm=widths,
        width_errors=width_errors,
        widths=fwhm if isinstance(fwhm, WidthModel) else None,
        part=part,
        single=given.ndim == 1,
        on_device=is_device_array(counts),
        backend=backend,
        settings=settings,
        edits=inputs.checked_edits(edits),
    ).run(settings.iterations, progress)
