"""Drawing smooth lines and small pictures over the bound framebuffer."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from OpenGL import GL

from echolume.gl_interop.program import Program
from echolume.gl_interop.texture import LayeredTexture


class Sheet:
    """Every method needs the context current."""

    def __init__(self) -> None:
        self._program: Program | None = None
        self._texture: LayeredTexture | None = None
        self._loaded: np.ndarray | None = None

    def draw(self, pixels: np.ndarray, corner: tuple[int, int] = (0, 0)) -> None:
        """`pixels` is premultiplied RGBA. It is uploaded only when it is another array than last time.

        `corner` is the viewport's bottom left.
        """
        self._program = self._program or Program("overlay")
        if self._texture is None or self._texture.shape[1:] != pixels.shape:
            if self._texture is not None:
                self._texture.close()
            self._texture = self._loaded = None  # In case the next cannot be made.
            self._texture = LayeredTexture((1, *pixels.shape), pixels.dtype)
        if pixels is not self._loaded:
            self._texture.fill(pixels[None])
            self._loaded = pixels
        self._program.use()
        self._program.set_floats({"corner": corner})
        self._texture.bind(smooth=False)
        GL.glEnable(GL.GL_BLEND)
        GL.glBlendFunc(GL.GL_ONE, GL.GL_ONE_MINUS_SRC_ALPHA)
        GL.glDrawArrays(GL.GL_TRIANGLE_STRIP, 0, 4)
        GL.glDisable(GL.GL_BLEND)

    def close(self) -> None:
        for resource in (self._program, self._texture):
            if resource is not None:
                resource.close()


class Line(NamedTuple):
    """In pixels from the bottom left."""

    ends: tuple[float, ...]  # x and y, twice.
    colour: tuple[float, float, float, float]
    thickness: float
    columns: tuple[float, ...]  # The first in which it shows, and how many.


class Stamp(NamedTuple):
    left: int
    bottom: int
    pixels: np.ndarray  # Premultiplied RGBA, the top row first.


class Annotator:
    """Every method needs the context current."""

    def __init__(self) -> None:
        self._program = Program("line")
        self._vertices = GL.glGenVertexArrays(1)
        self._sheet = Sheet()

    def draw(self, size: tuple[int, int], lines: Iterable[Line], stamps: Iterable[Stamp]) -> None:
        GL.glBindVertexArray(self._vertices)
        GL.glViewport(0, 0, *size)
        self._program.use()
        GL.glEnable(GL.GL_BLEND)
        GL.glBlendFunc(GL.GL_ONE, GL.GL_ONE_MINUS_SRC_ALPHA)
        for line in lines:
            self._program.set_floats({"surface": size, **line._asdict()})
            GL.glDrawArrays(GL.GL_TRIANGLE_STRIP, 0, 4)
        GL.glDisable(GL.GL_BLEND)
        for stamp in stamps:
            GL.glViewport(stamp.left, stamp.bottom, *stamp.pixels.shape[1::-1])
            self._sheet.draw(stamp.pixels, (stamp.left, stamp.bottom))

    def close(self) -> None:
        self._program.close()
        self._sheet.close()
        GL.glDeleteVertexArrays(1, [self._vertices])
