"""Textures that are filled from the host or straight from CUDA. Every method needs the context current."""

from collections.abc import Iterator, Sequence

import numpy as np
from OpenGL import GL

from echolume.array_types import Array
from echolume.errors import BackendError
from echolume.gl_interop.cuda_link import CudaLink
from echolume.gl_interop.errors import check_gl

_VOLUME = GL.GL_TEXTURE_3D
_LAYERS = GL.GL_TEXTURE_2D_ARRAY
_PIECE_BYTES = 1 << 23
_VOLUME_FORMATS = {  # By the number of axes, and the type.
    (3, "H"): (GL.GL_R16, GL.GL_RED, GL.GL_UNSIGNED_SHORT),
    (4, "H"): (GL.GL_RG16, GL.GL_RG, GL.GL_UNSIGNED_SHORT),
    (3, "B"): (GL.GL_R8, GL.GL_RED, GL.GL_UNSIGNED_BYTE),
    (4, "B"): (GL.GL_RG8, GL.GL_RG, GL.GL_UNSIGNED_BYTE),
}
_LAYER_FORMATS = {
    (1, "B"): (GL.GL_R8, GL.GL_RED, GL.GL_UNSIGNED_BYTE),
    (4, "B"): (GL.GL_RGBA8, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE),
    (1, "f"): (GL.GL_R32F, GL.GL_RED, GL.GL_FLOAT),
    (4, "f"): (GL.GL_RGBA32F, GL.GL_RGBA, GL.GL_FLOAT),
}


def is_software() -> bool:
    """Return whether Mesa draws on the processor."""
    return b"llvmpipe" in (GL.glGetString(GL.GL_RENDERER) or b"")  # A lost context has no name.


def new_texture(target: int) -> int:
    """Make and bind a texture that is interpolated, and clamped at its edges."""
    name = GL.glGenTextures(1)
    GL.glBindTexture(target, name)
    for which in (GL.GL_TEXTURE_MIN_FILTER, GL.GL_TEXTURE_MAG_FILTER):
        GL.glTexParameteri(target, which, GL.GL_LINEAR)
    for axis in (GL.GL_TEXTURE_WRAP_S, GL.GL_TEXTURE_WRAP_T, GL.GL_TEXTURE_WRAP_R):
        GL.glTexParameteri(target, axis, GL.GL_CLAMP_TO_EDGE)
    return name


class _Texture:
    """A texture that is allocated when it is first filled, and again whenever the shape changes."""

    def __init__(self) -> None:
        self.name = 0
        self.shape: tuple[int, ...] = ()  # Empty until it is allocated.
        self._link: CudaLink | None = None

    def wait(self) -> None:
        """Return when the array given to `fill` may be written to again."""
        if self._link is not None:
            self._link.wait()

    def close(self, *, lost: bool = False) -> None:
        """Free the texture. If the context is `lost`, free only what CUDA holds."""
        if self._link is not None:
            self._link.close()
        if self.name and not lost:
            GL.glDeleteTextures([self.name])
        self.name = 0
        self.shape = ()
        self._link = None


class VolumeTexture(_Texture):
    """A 3D texture of uint16 or uint8, as (k, j, i) or (k, j, i, 2)."""

    def allocate(self, texels: Array) -> None:
        """Make room for these texels, unless it has their shape. Software OpenGL clears all that room."""
        if texels.shape == self.shape:
            return
        depth, rows, columns = texels.shape[:3]
        stored, *source_format = _VOLUME_FORMATS[texels.ndim, texels.dtype.char]
        self.close()
        self.name = new_texture(_VOLUME)
        if is_software():  # The other call would hold a lock that all drawing in the window needs.
            GL.glTexStorage3D(_VOLUME, 1, stored, columns, rows, depth)
        else:
            GL.glTexImage3D(_VOLUME, 0, stored, columns, rows, depth, 0, *source_format, None)
        check_gl(f"hold a volume of {columns} × {rows} × {depth}")
        self.shape = texels.shape

    def fill(self, texels: Array) -> Iterator[None]:
        """Upload a piece per iteration. A CuPy array goes whole by interop, or raises `InteropError`."""
        _, *source_format = _VOLUME_FORMATS[texels.ndim, texels.dtype.char]
        self.allocate(texels)
        if not isinstance(texels, np.ndarray):
            self._link = self._link or CudaLink(self.name, _VOLUME, texels.device.id)
            self._link.copy_volume(texels)
            self.wait()  # The array may go back to CuPy's pool as soon as this returns.
            return
        planes = max(1, _PIECE_BYTES // texels[0].nbytes)
        for first in range(0, len(texels), planes):
            _upload(_VOLUME, self.name, (first, 0, 0), source_format, texels[first : first + planes])
            yield

    def fill_box(self, texels: np.ndarray, box: tuple[slice, ...]) -> None:
        """Upload again a part of the array that filled the texture."""
        _, *source_format = _VOLUME_FORMATS[texels.ndim, texels.dtype.char]
        corner = [part.start for part in box]
        _upload(_VOLUME, self.name, corner, source_format, np.ascontiguousarray(texels[box]))


class VolumeTextures:
    """A volume's codes, and the range of each of its bricks."""

    def __init__(self) -> None:
        self.codes = VolumeTexture()
        self.ranges = VolumeTexture()

    def fill(self, codes: Array, ranges: Array) -> Iterator[None]:
        yield from self.codes.fill(codes)
        yield from self.ranges.fill(ranges)

    def close(self, *, lost: bool = False) -> None:
        self.codes.close(lost=lost)
        self.ranges.close(lost=lost)


class SegmentTextures:
    """The segments' smooth field, the range of each of its bricks, and their labels."""

    def __init__(self) -> None:
        self.field = VolumeTexture()
        self.ranges = VolumeTexture()
        self.labels = VolumeTexture()

    def close(self, *, lost: bool = False) -> None:
        for texture in (self.field, self.ranges, self.labels):
            texture.close(lost=lost)


class LayeredTexture(_Texture):
    """An array texture of bytes or floats, as (layers, rows, columns, 1 or 4)."""

    _dtype: np.dtype | None = None
    _smooth = True

    def bind(self, *, smooth: bool) -> None:
        GL.glBindTexture(_LAYERS, self.name)
        if smooth != self._smooth:
            GL.glTexParameteri(_LAYERS, GL.GL_TEXTURE_MAG_FILTER, GL.GL_LINEAR if smooth else GL.GL_NEAREST)
            self._smooth = smooth

    def fill(self, layers: Array) -> None:
        """Upload the layers. A CuPy array goes through interop, or raises `InteropError`."""
        stored, *source_format = _LAYER_FORMATS[layers.shape[3], layers.dtype.char]
        if layers.shape != self.shape or layers.dtype != self._dtype:
            self._allocate(layers.shape, stored, source_format)
            self._dtype = layers.dtype
        if isinstance(layers, np.ndarray):
            _upload(_LAYERS, self.name, (0, 0, 0), source_format, layers)
        else:
            self._link = self._link or CudaLink(self.name, _LAYERS, layers.device.id)
            self._link.copy_layers(layers)

    def _allocate(self, shape: tuple[int, ...], stored: int, source_format: Sequence[int]) -> None:
        self.close()
        count, rows, columns, channels = shape
        limit = int(GL.glGetIntegerv(GL.GL_MAX_TEXTURE_SIZE))
        if (side := max(rows, columns)) > limit:
            raise BackendError(f"this graphics driver shows at most {limit} pixels a side, not {side}")
        self.name = new_texture(_LAYERS)
        self._smooth = True
        if channels == 1:
            for channel in (GL.GL_TEXTURE_SWIZZLE_G, GL.GL_TEXTURE_SWIZZLE_B):
                GL.glTexParameteri(_LAYERS, channel, GL.GL_RED)
        GL.glTexImage3D(_LAYERS, 0, stored, columns, rows, count, 0, *source_format, None)
        check_gl(f"hold a picture of {columns:,} × {rows:,} pixels")
        self.shape = shape


def _upload(
    target: int, name: int, corner: Sequence[int], source_format: Sequence[int], planes: np.ndarray
) -> None:
    count, rows, columns = planes.shape[:3]
    GL.glBindTexture(target, name)
    GL.glPixelStorei(GL.GL_UNPACK_ALIGNMENT, 1)
    GL.glTexSubImage3D(target, 0, *corner[::-1], columns, rows, count, *source_format, planes)
    GL.glPixelStorei(GL.GL_UNPACK_ALIGNMENT, 4)
