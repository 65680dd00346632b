"""Drawing smooth lines and translucent images over the bound framebuffer."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from OpenGL import GL

from echolume.gl_interop.program import Program
from echolume.gl_interop.texture import LayeredTexture


class ImageOverlay:
    """Blends an image over the whole viewport. Every method needs the context current."""

    def __init__(self) -> None:
        self._program: Program | None = None
        self._texture = LayeredTexture()
        self._loaded: np.ndarray | None = None

    def draw(self, pixels: np.ndarray, corner: tuple[int, int] = (0, 0)) -> None:
        """Draw premultiplied RGBA, uploaded only if it is a new array. `corner` is the viewport's origin."""
        self._program = self._program or Program("overlay")
        if pixels is not self._loaded:
            self._loaded = None  # In case the upload fails.
            self._texture.fill(pixels[None])
            self._loaded = pixels
        self._program.use()
        self._program.set_floats({"corner": corner})
        self._texture.bind(smooth=False)
        _draw_blended()

    def close(self) -> None:
        self._texture.close()
        if self._program is not None:
            self._program.close()


class Line(NamedTuple):
    """A line, in pixels from the bottom left."""

    ends: tuple[float, ...]  # x and y, twice.
    colour: tuple[float, float, float, float]
    thickness: float
    columns: tuple[float, ...]  # It is clipped to these: the first column, and their number.


class Sprite(NamedTuple):
    left: int
    bottom: int
    pixels: np.ndarray  # Premultiplied RGBA, the top row first.


class Annotator:
    """Draws lines and sprites. Every method needs the context current."""

    def __init__(self) -> None:
        self._program = Program("line")
        self._vertices = GL.glGenVertexArrays(1)
        self._overlay = ImageOverlay()

    def draw(self, size: tuple[int, int], lines: Iterable[Line], sprites: Iterable[Sprite]) -> None:
        GL.glBindVertexArray(self._vertices)
        GL.glViewport(0, 0, *size)
        self._program.use()
        for line in lines:
            self._program.set_floats({"surface": size, **line._asdict()})
            _draw_blended()
        for sprite in sprites:
            GL.glViewport(sprite.left, sprite.bottom, *sprite.pixels.shape[1::-1])
            self._overlay.draw(sprite.pixels, (sprite.left, sprite.bottom))

    def close(self) -> None:
        self._program.close()
        self._overlay.close()
        GL.glDeleteVertexArrays(1, [self._vertices])


def _draw_blended() -> None:
    GL.glEnable(GL.GL_BLEND)
    GL.glBlendFunc(GL.GL_ONE, GL.GL_ONE_MINUS_SRC_ALPHA)
    GL.glDrawArrays(GL.GL_TRIANGLE_STRIP, 0, 4)
    GL.glDisable(GL.GL_BLEND)
