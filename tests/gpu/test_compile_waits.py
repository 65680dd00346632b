"""CuPy's compilations are noticed, and their waits can be cancelled."""

import uuid

import pytest

from echolume import compiling
from echolume.errors import Cancelled

pytestmark = pytest.mark.gpu


def raw_kernel(cupy, name):
    source = f'extern "C" __global__ void {name}(int *out) {{ *out = 7; }}'
    result = cupy.zeros(1, "i")
    cupy.RawKernel(source, name)((1,), (1,), (result,))
    return result


def elementwise_kernel(cupy, name):
    return cupy.ElementwiseKernel("int32 x", "int32 y", "y = x + 7", name)(cupy.zeros(1, "i"))


def reduction_kernel(cupy, name):
    kernel = cupy.ReductionKernel("int32 x", "int32 y", "x + 7", "a + b", "y = a", "0", name)
    return kernel(cupy.zeros(1, "i"))


@pytest.mark.parametrize("run", [raw_kernel, elementwise_kernel, reduction_kernel])
def test_a_new_kernel_can_be_cancelled_and_a_cached_one_has_no_wait(run):
    import cupy

    name = f"kernel_{uuid.uuid4().hex}"
    with compiling.cancelled_when(lambda: True), pytest.raises(Cancelled):
        run(cupy, name)
    with compiling.cancelled_when(lambda: False):
        assert run(cupy, name).item() == 7
    with compiling.cancelled_when(lambda: True):
        assert run(cupy, name).item() == 7
