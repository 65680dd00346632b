"""An array texture that is filled from the host or straight from CUDA."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from OpenGL import GL

from echolume.errors import BackendError
from echolume.gl_interop.cuda_link import CudaLink
from echolume.gl_interop.status import check_gl

_VOLUME = GL.GL_TEXTURE_3D
_PIECE_BYTES = 1 << 23


def new_texture(target: int) -> int:
    """Make and bind a texture that is interpolated, and continues its edges."""
    name = GL.glGenTextures(1)
    GL.glBindTexture(target, name)
    for which in (GL.GL_TEXTURE_MIN_FILTER, GL.GL_TEXTURE_MAG_FILTER):
        GL.glTexParameteri(target, which, GL.GL_LINEAR)
    for axis in (GL.GL_TEXTURE_WRAP_S, GL.GL_TEXTURE_WRAP_T, GL.GL_TEXTURE_WRAP_R):
        GL.glTexParameteri(target, axis, GL.GL_CLAMP_TO_EDGE)
    return name


class VolumeTexture:
    """Holds uint16, as (k, j, i) or (k, j, i, 2). Every method needs its context current."""

    def __init__(self) -> None:
        self.name = 0
        self._shape: tuple[int, ...] = ()
        self._link: CudaLink | None = None

    def fill(self, texels: Any) -> Iterator[None]:
        """Each turn uploads a piece. CuPy's arrays go at once through interop, or raise `InteropError`."""
        depth, rows, columns = texels.shape[:3]
        stored, channels = (GL.GL_R16, GL.GL_RED) if texels.ndim == 3 else (GL.GL_RG16, GL.GL_RG)
        if texels.shape != self._shape:
            self.close()
            self.name = new_texture(_VOLUME)
            GL.glTexImage3D(_VOLUME, 0, stored, columns, rows, depth, 0, channels, GL.GL_UNSIGNED_SHORT, None)
            check_gl(f"hold a volume of {columns} × {rows} × {depth}")
            self._shape = texels.shape
        if not isinstance(texels, np.ndarray):
            self._link = self._link or CudaLink(self.name, _VOLUME, texels.device.id)
            self._link.copy_volume(texels)
            self._link.wait()  # The array may go back to CuPy's pool as soon as this returns.
            return
        planes = max(1, _PIECE_BYTES // texels[0].nbytes)
        for first in range(0, depth, planes):
            piece = texels[first : first + planes]
            GL.glBindTexture(_VOLUME, self.name)
            GL.glPixelStorei(GL.GL_UNPACK_ALIGNMENT, 2)
            GL.glTexSubImage3D(
                _VOLUME, 0, 0, 0, first, columns, rows, len(piece), channels, GL.GL_UNSIGNED_SHORT, piece
            )
            GL.glPixelStorei(GL.GL_UNPACK_ALIGNMENT, 4)
            yield

    def close(self, *, lost: bool = False) -> None:
        """In a `lost` context, only CUDA has anything to let go of."""
        if self._link is not None:
            self._link.close()
        if self.name and not lost:
            GL.glDeleteTextures([self.name])
        self.name, self._shape, self._link = 0, (), None


class VolumeTextures:
    """A volume's codes, and the range of each of its bricks."""

    def __init__(self) -> None:
        self.codes, self.ranges = VolumeTexture(), VolumeTexture()

    def fill(self, codes: Any, ranges: Any) -> Iterator[None]:
        yield from self.codes.fill(codes)
        yield from self.ranges.fill(ranges)

    def close(self, *, lost: bool = False) -> None:
        self.codes.close(lost=lost)
        self.ranges.close(lost=lost)


_LAYERS = GL.GL_TEXTURE_2D_ARRAY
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
        GL.glTexParameteri(_LAYERS, GL.GL_TEXTURE_MIN_FILTER, GL.GL_LINEAR)
        for axis in (GL.GL_TEXTURE_WRAP_S, GL.GL_TEXTURE_WRAP_T):
            GL.glTexParameteri(_LAYERS, axis, GL.GL_CLAMP_TO_EDGE)
        if channels == 1:
            for channel in (GL.GL_TEXTURE_SWIZZLE_G, GL.GL_TEXTURE_SWIZZLE_B):
                GL.glTexParameteri(_LAYERS, channel, GL.GL_RED)
        GL.glTexImage3D(_LAYERS, 0, stored, columns, rows, layers, 0, *self._source_format, None)
        try:
            check_gl(f"hold a picture of {columns:,} × {rows:,} pixels")
        except BackendError:
            self.close()
            raise

    def bind(self, *, smooth: bool) -> None:
        GL.glBindTexture(_LAYERS, self._name)
        if smooth != self._smooth:
            GL.glTexParameteri(_LAYERS, GL.GL_TEXTURE_MAG_FILTER, GL.GL_LINEAR if smooth else GL.GL_NEAREST)
            self._smooth = smooth

    def fill(self, layers: Any) -> None:
        """A CuPy array goes through interop, and raises `InteropError` where that cannot work."""
        if isinstance(layers, np.ndarray):
            count, rows, columns, _ = self.shape
            GL.glBindTexture(_LAYERS, self._name)
            GL.glPixelStorei(GL.GL_UNPACK_ALIGNMENT, 1)
            GL.glTexSubImage3D(_LAYERS, 0, 0, 0, 0, columns, rows, count, *self._source_format, layers)
            GL.glPixelStorei(GL.GL_UNPACK_ALIGNMENT, 4)
            return
        if self._link is None:
            self._link = CudaLink(self._name, _LAYERS, layers.device.id)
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
