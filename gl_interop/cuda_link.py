"""Copying from CUDA memory into an OpenGL texture without going through the host.

Everything here needs the texture's OpenGL context to be current.
"""

import contextlib
from collections.abc import Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any

from echolume.errors import BackendError

if TYPE_CHECKING:
    import cupy


class InteropError(BackendError):
    """CUDA cannot write to this context's textures."""


def _runtime() -> ModuleType:
    try:
        from cuda.bindings import runtime
    except ImportError as error:
        raise InteropError("the cuda-bindings package is not installed") from error
    return runtime


def _checked(answer: tuple[Any, ...]) -> Any:
    """Unpack a runtime call's status and result."""
    status, *results = answer
    if int(status):
        _runtime().cudaGetLastError()  # Clear it, or the next call would report it again.
        raise InteropError(f"CUDA returned {status.name}")
    return results[0] if results else None


def check_same_device(device: int) -> None:
    """Raise `InteropError` if OpenGL runs on another GPU, as on many laptops and remote desktops."""
    runtime = _runtime()
    status, count, devices = runtime.cudaGLGetDevices(8, runtime.cudaGLDeviceList.cudaGLDeviceListAll)
    runtime.cudaGetLastError()
    if int(status) or device not in devices[:count]:
        raise InteropError("OpenGL does not run on the GPU that filters")


class CudaLink:
    """A texture that is registered with CUDA. Close it before the texture or its context goes."""

    def __init__(self, texture: int, target: int, device: int) -> None:
        check_same_device(device)
        runtime = self._runtime = _runtime()
        flags = int(runtime.cudaGraphicsRegisterFlags.cudaGraphicsRegisterFlagsWriteDiscard)
        self._resource = _checked(runtime.cudaGraphicsGLRegisterImage(int(texture), int(target), flags))
        self._stream = _checked(runtime.cudaStreamCreateWithFlags(runtime.cudaStreamNonBlocking))

    def copy_layers(self, layers: "cupy.ndarray") -> None:
        """Fill an array texture from a finished, contiguous (layers, rows, columns, channels) CuPy array."""
        runtime = self._runtime
        count, rows = layers.shape[:2]
        pitch = layers.nbytes // (count * rows)  # Bytes in a row.
        kind = runtime.cudaMemcpyKind.cudaMemcpyDeviceToDevice
        copy = runtime.cudaMemcpy2DToArrayAsync
        with self._mapped():
            for layer in range(count):
                array = _checked(runtime.cudaGraphicsSubResourceGetMappedArray(self._resource, layer, 0))
                source = layers.data.ptr + layer * rows * pitch
                _checked(copy(array, 0, 0, source, pitch, pitch, rows, kind, self._stream))

    def copy_volume(self, texels: "cupy.ndarray") -> None:
        """Fill a 3D texture from a finished, contiguous CuPy array: (k, j, i), and perhaps channels."""
        runtime = self._runtime
        depth, rows, columns = texels.shape[:3]
        copy = runtime.cudaMemcpy3DParms()
        pitch = texels.nbytes // (depth * rows)
        copy.srcPtr = runtime.make_cudaPitchedPtr(texels.data.ptr, pitch, columns, rows)
        copy.extent = runtime.make_cudaExtent(columns, rows, depth)  # In texels, as one side is an array.
        copy.kind = runtime.cudaMemcpyKind.cudaMemcpyDeviceToDevice
        with self._mapped():
            copy.dstArray = _checked(runtime.cudaGraphicsSubResourceGetMappedArray(self._resource, 0, 0))
            _checked(runtime.cudaMemcpy3DAsync(copy, self._stream))

    @contextlib.contextmanager
    def _mapped(self) -> Iterator[None]:
        _checked(self._runtime.cudaGraphicsMapResources(1, self._resource, self._stream))
        try:
            yield
        finally:
            _checked(self._runtime.cudaGraphicsUnmapResources(1, self._resource, self._stream))

    def wait(self) -> None:
        """Return when the copied array may be written to again. OpenGL needs no such wait."""
        _checked(self._runtime.cudaStreamSynchronize(self._stream))

    def close(self) -> None:
        self._runtime.cudaGraphicsUnregisterResource(self._resource)
        self._runtime.cudaStreamDestroy(self._stream)
