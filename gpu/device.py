"""Finding out whether there is a GPU that works."""

import functools
import warnings
from dataclasses import dataclass
from importlib.util import find_spec

from echolume.gpu.cache import import_cupy

_REMEDY = "With an NVIDIA card, `echolume doctor` says what to install."


@dataclass(frozen=True)
class GpuStatus:
    name: str = ""
    problem: str = ""
    remedy: str = ""

    @property
    def works(self) -> bool:
        return not self.problem


@functools.cache
def probe_gpu() -> GpuStatus:
    """CuPy imports without a driver, so the only proof is to compile and run something."""
    if find_spec("cupy") is None:
        return GpuStatus(problem="CuPy is not installed.", remedy=_REMEDY)
    try:
        with warnings.catch_warnings(action="ignore"):
            cupy = import_cupy()
            (cupy.arange(2) + 1).get()
        properties = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())
    except Exception as error:  # The driver, the runtime and the compiler each raise their own kinds.
        cause = next((line for line in str(error).splitlines() if line.strip(" =")), type(error).__name__)
        return GpuStatus(problem=f"CUDA does not start ({cause.strip().rstrip('.')}).", remedy=_REMEDY)
    return GpuStatus(name=properties["name"].decode())


def is_hopper_or_later() -> bool:
    """Such a card has clusters of blocks, and can start a kernel while the one before it ends."""
    from cupy.cuda import Device

    return int(Device().compute_capability) >= 90


def processor_count() -> int:
    """The current device's multiprocessors."""
    from cupy.cuda import runtime

    return runtime.deviceGetAttribute(runtime.cudaDevAttrMultiProcessorCount, runtime.getDevice())
