"""Having a second process compile the CPU's filter, while this one compiles the analysis."""

import dataclasses
import functools

import numpy as np

from echolume.backends import Backend
from echolume.speckle.inputs import kernel_type
from echolume.speckle.plan import plan_filter
from echolume.speckle.settings import SpeckleSettings
from echolume.tissue.analysis import TissueAnalysis
from echolume.tissue.grain import LEAST_INK, REFERENCE
from echolume.tissue.scan_region import region_of
from echolume.tissue.tint import NEUTRAL

_SIZE = 64, 64  # A kernel's code does not depend on it.


def compile_filter_ahead(
    backend: Backend, shape: tuple[int, ...], dtype: np.dtype, settings: SpeckleSettings
) -> None:
    """Call this before analysing frames that will then be filtered. It acts only on a first use."""
    from echolume.tissue import first_use  # It loads Numba.

    if backend.is_gpu or not first_use.needs_help():
        return
    from echolume.cpu.second_process import start_helper
    from echolume.cpu.speckle import filter_blank

    small = (*_SIZE, shape[2] if len(shape) > 2 else 1)
    pixel = kernel_type(dtype)
    usual = TissueAnalysis(region_of(np.ones(_SIZE, bool)), NEUTRAL, REFERENCE, LEAST_INK)
    jobs = []
    # The search for overlays takes longest to compile. As the last new call, it is compiled first.
    for analysis in (dataclasses.replace(usual, may_have_overlays=False), usual):
        plan = plan_filter(settings, analysis, small, pixel, (0, 255))
        jobs.append(functools.partial(filter_blank, small, pixel, settings.arithmetic_for(pixel), plan))
    start_helper(functools.partial(first_use.call_later_kernels, *jobs))
