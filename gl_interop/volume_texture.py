"""3D textures that are filled from the host or straight from CUDA."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from OpenGL import GL

from echolume.gl_interop.cuda_link import CudaLink
from echolume.gl_interop.status import check_gl

_TARGET = GL.GL_TEXTURE_3D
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
            self.name = new_texture(_TARGET)
            GL.glTexImage3D(_TARGET, 0, stored, columns, rows, depth, 0, channels, GL.GL_UNSIGNED_SHORT, None)
            check_gl(f"hold a volume of {columns} × {rows} × {depth}")
            self._shape = texels.shape
        if not isinstance(texels, np.ndarray):
            self._link = self._link or CudaLink(self.name, _TARGET, texels.device.id)
            self._link.copy_volume(texels)
            self._link.wait()  # The array may go back to CuPy's pool as soon as this returns.
            return
        planes = max(1, _PIECE_BYTES // texels[0].nbytes)
        for first in range(0, depth, planes):
            piece = texels[first : first + planes]
            GL.glBindTexture(_TARGET, self.name)
            GL.glPixelStorei(GL.GL_UNPACK_ALIGNMENT, 2)
            GL.glTexSubImage3D(
                _TARGET, 0, 0, 0, first, columns, rows, len(piece), channels, GL.GL_UNSIGNED_SHORT, piece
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
