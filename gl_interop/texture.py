"""An array texture that is filled from the host or straight from CUDA."""

from typing import Any

import numpy as np
from OpenGL import GL

from echolume.errors import BackendError
from echolume.gl_interop.cuda_link import CudaLink
from echolume.gl_interop.status import check_gl

_TARGET = GL.GL_TEXTURE_2D_ARRAY
_FORMATS = {
    (1, "B"): (GL.GL_R8, GL.GL_RED, GL.GL_UNSIGNED_BYTE),
    (4, "B"): (GL.GL_RGBA8, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE),
    (1, "f"): (GL.GL_R32F, GL.GL_RED, GL.GL_FLOAT),
    (4, "f"): (GL.GL_RGBA32F, GL.GL_RGBA, GL.GL_FLOAT),
}


class LayeredTexture:
    """Holds (layers, rows, columns, 1 or 4) bytes or floats. Every method needs its context current."""

    def __init__(self, shape: tuple[int, ...], texel: np.dtype) -> None:
        self.shape, self.texel = shape, texel
        layers, rows, columns, channels = shape
        largest = int(GL.glGetIntegerv(GL.GL_MAX_TEXTURE_SIZE))
        if max(rows, columns) > largest:
            raise BackendError(
                f"this graphics driver shows at most {largest} pixels a side, not {max(rows, columns)}"
            )
        stored, *self._source_format = _FORMATS[channels, texel.char]
        self._name = GL.glGenTextures(1)
        self._link: CudaLink | None = None
        self._smooth: bool | None = None
        self.bind(smooth=True)
        GL.glTexParameteri(_TARGET, GL.GL_TEXTURE_MIN_FILTER, GL.GL_LINEAR)
        for axis in (GL.GL_TEXTURE_WRAP_S, GL.GL_TEXTURE_WRAP_T):
            GL.glTexParameteri(_TARGET, axis, GL.GL_CLAMP_TO_EDGE)
        if channels == 1:
            for channel in (GL.GL_TEXTURE_SWIZZLE_G, GL.GL_TEXTURE_SWIZZLE_B):
                GL.glTexParameteri(_TARGET, channel, GL.GL_RED)
        GL.glTexImage3D(_TARGET, 0, stored, columns, rows, layers, 0, *self._source_format, None)
        try:
            check_gl(f"hold a picture of {columns:,} × {rows:,} pixels")
        except BackendError:
            self.close()
            raise

    def bind(self, *, smooth: bool) -> None:
        GL.glBindTexture(_TARGET, self._name)
        if smooth != self._smooth:
            GL.glTexParameteri(_TARGET, GL.GL_TEXTURE_MAG_FILTER, GL.GL_LINEAR if smooth else GL.GL_NEAREST)
            self._smooth = smooth

    def fill(self, layers: Any) -> None:
        """A CuPy array goes through interop, and raises `InteropError` where that cannot work."""
        if isinstance(layers, np.ndarray):
            count, rows, columns, _ = self.shape
            GL.glBindTexture(_TARGET, self._name)
            GL.glPixelStorei(GL.GL_UNPACK_ALIGNMENT, 1)
            GL.glTexSubImage3D(_TARGET, 0, 0, 0, 0, columns, rows, count, *self._source_format, layers)
            GL.glPixelStorei(GL.GL_UNPACK_ALIGNMENT, 4)
            return
        if self._link is None:
            self._link = CudaLink(self._name, _TARGET, layers.device.id)
        self._link.copy_layers(layers)

    def wait(self) -> None:
        """Return when the array given to `fill` may be written to again."""
        if self._link is not None:
            self._link.wait()

    def unlink(self) -> None:
        """Have CUDA let go of it. This is all that a lost context needs."""
        if self._link is not None:
            self._link.close()
            self._link = None

    def close(self) -> None:
        self.unlink()
        GL.glDeleteTextures([self._name])
