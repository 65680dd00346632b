"""Running the ray shader into an off-screen image."""

import math
from collections.abc import Mapping
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from OpenGL import GL
from OpenGL.arrays import lists, nones  # noqa: F401  PyOpenGL would import them on the GUI thread.

from echolume.gl_interop.errors import check_gl
from echolume.gl_interop.program import ComputeProgram, Program
from echolume.gl_interop.texture import SegmentTextures, VolumeTextures, is_software, new_texture

_GROUP = 8
_SAMPLERS = ("codes", "ranges", "table", "field", "field_ranges", "labels", "palette")
Region = tuple[int, int, int, int]  # Left, bottom, right and top, in the target's pixels.


class RenderTarget:
    """An off-screen RGBA image of bytes, or of floats if `exact`. Every method needs the context current."""

    def __init__(self, *, exact: bool = False) -> None:
        self.size = (0, 0)
        self.format = GL.GL_RGBA32F if exact else GL.GL_RGBA8
        self._type = GL.GL_FLOAT if exact else GL.GL_UNSIGNED_BYTE
        self.texture = new_texture(GL.GL_TEXTURE_2D)
        self.framebuffer = GL.glGenFramebuffers(1)

    def resize(self, width: int, height: int) -> None:
        if (width, height) != self.size:
            self.size = (0, 0)
            GL.glBindTexture(GL.GL_TEXTURE_2D, self.texture)
            GL.glTexImage2D(GL.GL_TEXTURE_2D, 0, self.format, width, height, 0, GL.GL_RGBA, self._type, None)
            check_gl(f"hold a view of {width:,} × {height:,} pixels")
            self.size = (width, height)
            self.bind()
            GL.glFramebufferTexture(GL.GL_FRAMEBUFFER, GL.GL_COLOR_ATTACHMENT0, self.texture, 0)

    def bind(self) -> None:
        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, self.framebuffer)

    def stretch_onto(self, framebuffer: int, width: int, height: int) -> None:
        """Copy the image onto a framebuffer, scaled to this size, and leave that framebuffer bound."""
        GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, self.framebuffer)
        GL.glBindFramebuffer(GL.GL_DRAW_FRAMEBUFFER, framebuffer)
        sampling = GL.GL_NEAREST if self.size == (width, height) else GL.GL_LINEAR
        GL.glBlitFramebuffer(0, 0, *self.size, 0, 0, width, height, GL.GL_COLOR_BUFFER_BIT, sampling)
        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, framebuffer)

    def read(self) -> np.ndarray:
        """Return the pixels as (rows, columns, 4), the top row first."""
        pixels = np.empty((*self.size[::-1], 4), "f" if self._type == GL.GL_FLOAT else "B")
        self.bind()
        GL.glReadPixels(0, 0, *self.size, GL.GL_RGBA, self._type, pixels)
        return pixels[::-1]

    def close(self) -> None:
        GL.glDeleteFramebuffers(1, [self.framebuffer])
        GL.glDeleteTextures([self.texture])


class Rays(Protocol):
    macros: dict[str, int]
    uniforms: dict[str, ArrayLike]
    table: np.ndarray | None
    palette: np.ndarray | None


class _Table:
    """A 2D texture of RGBA floats, which is uploaded only when it is given another array."""

    def __init__(self) -> None:
        self.name = new_texture(GL.GL_TEXTURE_2D)
        self._loaded: np.ndarray | None = None

    def bind(self, sampler: str, table: np.ndarray | None) -> None:
        GL.glActiveTexture(GL.GL_TEXTURE0 + _SAMPLERS.index(sampler))
        GL.glBindTexture(GL.GL_TEXTURE_2D, self.name)
        if table is not None and table is not self._loaded:
            size = table.shape[1::-1]
            GL.glTexImage2D(GL.GL_TEXTURE_2D, 0, GL.GL_RGBA16F, *size, 0, GL.GL_RGBA, GL.GL_FLOAT, table)
            self._loaded = table


def _prefers_compute() -> bool:
    """Return whether to use compute shaders: NVIDIA's data-centre cards give fragment shaders few cores."""
    count = int(GL.glGetIntegerv(GL.GL_NUM_EXTENSIONS))
    extensions = {GL.glGetStringi(GL.GL_EXTENSIONS, index) for index in range(count)}
    return b"NVIDIA" in GL.glGetString(GL.GL_VENDOR) and b"GL_ARB_compute_shader" in extensions


class Raycaster:
    """Traces rays in an OpenGL 3.3 fragment shader or a compute shader. The context must be current."""

    def __init__(self) -> None:
        self.compute = _prefers_compute()
        self.skipping = True
        self._programs: dict[tuple[object, ...], Program] = {}
        self._prepared: tuple[object, ...] = ()
        self._vertices = GL.glGenVertexArrays(1)
        self.segments = SegmentTextures()  # To be filled before any rays that show segments.
        self._table = _Table()
        self._palette = _Table()

    def prepare(self, volume: VolumeTextures, rays: Rays) -> None:
        """Compile the shader ahead of `trace`.

        Some drivers do so only when it runs, and Mesa again for textures of other sizes, so trace one ray.
        """
        wanted = (*self._variant(rays.macros), volume.codes.shape)
        if wanted != self._prepared:
            target = RenderTarget()
            target.resize(1, 1)
            self.trace(target, (0, 0, 1, 1), volume, rays)
            self.finish()
            target.close()
            self._prepared = wanted

    def trace(self, target: RenderTarget, region: Region, volume: VolumeTextures, rays: Rays) -> None:
        left, bottom, right, top = region
        if right <= left or top <= bottom:
            return
        program = self._program(rays.macros)
        program.use()
        program.set_floats(rays.uniforms)
        self._bind(volume, rays)
        if self.compute:
            program.set_floats({"region": region})
            GL.glBindImageTexture(0, target.texture, 0, False, 0, GL.GL_WRITE_ONLY, target.format)
            columns = math.ceil(right / _GROUP) - left // _GROUP
            rows = math.ceil(top / _GROUP) - bottom // _GROUP
            GL.glDispatchCompute(columns, rows, 1)
            GL.glMemoryBarrier(GL.GL_FRAMEBUFFER_BARRIER_BIT | GL.GL_TEXTURE_UPDATE_BARRIER_BIT)
        else:
            target.bind()
            GL.glDisable(GL.GL_BLEND)  # Qt enables it to paint, and Mesa would compile the shader again.
            GL.glViewport(left, bottom, right - left, top - bottom)
            GL.glBindVertexArray(self._vertices)
            GL.glDrawArrays(GL.GL_TRIANGLE_STRIP, 0, 4)

    def finish(self) -> None:
        """Wait until everything is drawn."""
        GL.glFinish()
        check_gl("draw the volume")

    def close(self) -> None:
        for program in self._programs.values():
            program.close()
        GL.glDeleteTextures([self._table.name, self._palette.name])
        self.segments.close()
        GL.glDeleteVertexArrays(1, [self._vertices])

    def _bind(self, volume: VolumeTextures, rays: Rays) -> None:
        self._table.bind("table", rays.table)
        textures = {"codes": volume.codes, "ranges": volume.ranges}
        if rays.palette is not None:
            self._palette.bind("palette", rays.palette)
            segments = self.segments
            textures |= {"field": segments.field, "field_ranges": segments.ranges, "labels": segments.labels}
        for sampler, texture in reversed(textures.items()):  # Other drawing expects the first unit.
            GL.glActiveTexture(GL.GL_TEXTURE0 + _SAMPLERS.index(sampler))
            GL.glBindTexture(GL.GL_TEXTURE_3D, texture.name)

    def _variant(self, macros: Mapping[str, int]) -> tuple[object, ...]:
        return self.compute, self.skipping, *macros.items()

    def _program(self, macros: Mapping[str, int]) -> Program:
        variant = self._variant(macros)
        if variant not in self._programs:
            kind = ComputeProgram if self.compute else Program
            # Software OpenGL runs both sides of a branch, so it would lose by trying blocks of segments.
            blocks = self.compute or not is_software()
            try:
                program = kind("raycast", SKIPPING=self.skipping, BLOCKS=blocks, GROUP=_GROUP, **macros)
            except RuntimeError:
                if not self.compute:
                    raise
                self.compute = False  # The driver has the extension, but not the language that goes with it.
                return self._program(macros)
            program.use()
            for unit, sampler in enumerate(_SAMPLERS):
                GL.glUniform1i(program.location(sampler), unit)
            self._programs[variant] = program
        return self._programs[variant]
