"""Drawing a frame's layers: the original, the filtered one and perhaps a mask, which tints what it keeps."""

import enum
import math
from typing import NamedTuple

import numpy as np
from OpenGL import GL

from echolume.array_types import Array
from echolume.gl_interop.errors import check_gl
from echolume.gl_interop.overlays import ImageOverlay
from echolume.gl_interop.program import Program
from echolume.gl_interop.texture import LayeredTexture

DIFFERENCE_GAIN = 4
_MAX_TAPS = 8


class Content(enum.IntEnum):
    ORIGINAL = 0
    FILTERED = 1
    DIFFERENCE = 2


class Box(NamedTuple):
    """A rectangle in device pixels, from the top left of the surface."""

    left: float
    top: float
    width: float
    height: float


class FrameRenderer:
    """Draws frames between `begin` and `end`. Every method needs the context current."""

    def __init__(self) -> None:
        self._programs: dict[tuple[bool, bool, bool], Program] = {}
        self._program(difference=False, shrunk=False, masked=False)  # A driver that is too old fails here.
        self._vertices = GL.glGenVertexArrays(1)  # Empty, but a core profile requires one.
        self._texture = LayeredTexture()
        self._surface = (1, 1)
        self._overlay = ImageOverlay()

    def load(self, layers: Array) -> None:
        self._texture.fill(layers)

    def begin(self, width: int, height: int) -> None:
        self._surface = (width, height)
        GL.glViewport(0, 0, width, height)
        GL.glDisable(GL.GL_BLEND)  # Qt enables it to paint, and Mesa would compile the shader again.
        GL.glEnable(GL.GL_SCISSOR_TEST)
        self.fill(Box(0, 0, width, height), 0.0)

    def end(self) -> None:
        """Finish drawing. Afterwards, the array given to `load` may be written to again."""
        GL.glDisable(GL.GL_SCISSOR_TEST)
        GL.glFlush()
        self._texture.wait()
        check_gl("draw the frame")

    def fill(self, box: Box, grey: float) -> None:
        self._clip_to(box)
        GL.glClearColor(grey, grey, grey, 1.0)
        GL.glClear(GL.GL_COLOR_BUFFER_BIT)

    def draw(
        self, content: Content, frame: Box, visible: Box, tone: tuple[float, float, float], smooth: bool
    ) -> None:
        """Stretch the frame over `frame`, within `visible`. `tone` is (brightness, contrast, gamma)."""
        if not self._texture.shape:
            return
        count, rows, columns, _ = self._texture.shape
        # Bilinear sampling alone covers a little more than one texel.
        ratios = (columns / frame.width, rows / frame.height)
        taps = [min(max(math.ceil(ratio - 0.5), 1), _MAX_TAPS) for ratio in ratios]
        difference = content is Content.DIFFERENCE
        program = self._program(difference=difference, shrunk=max(taps) > 1, masked=count > 2)
        width, height = self._surface
        left, top = 2 * frame.left / width - 1, 1 - 2 * frame.top / height
        right, bottom = left + 2 * frame.width / width, top - 2 * frame.height / height
        program.use()
        GL.glUniform4f(program.location("edges"), left, top, right, bottom)
        GL.glUniform1f(program.location("layer"), float(content))
        GL.glUniform3f(program.location("tone"), tone[0], tone[1], 1 / tone[2])
        GL.glUniform2i(program.location("taps"), *taps)
        GL.glUniform2f(program.location("footprint"), 1 / frame.width, 1 / frame.height)
        GL.glUniform1f(program.location("difference_gain"), DIFFERENCE_GAIN)
        self._texture.bind(smooth=smooth)
        self._clip_to(visible)
        GL.glBindVertexArray(self._vertices)
        GL.glDrawArrays(GL.GL_TRIANGLE_STRIP, 0, 4)

    def draw_overlay(self, pixels: np.ndarray, parts: list[Box]) -> None:
        """Blend these parts of premultiplied RGBA of the surface's size over what has been drawn."""
        GL.glBindVertexArray(self._vertices)
        for part in parts:
            self._clip_to(part)
            self._overlay.draw(pixels)

    def clear(self) -> None:
        """Blank the surface. Call this in place of `end` if drawing has failed."""
        for switch in (GL.GL_SCISSOR_TEST, GL.GL_BLEND):
            GL.glDisable(switch)
        GL.glClearColor(0.0, 0.0, 0.0, 1.0)
        GL.glClear(GL.GL_COLOR_BUFFER_BIT)

    def close(self, *, lost: bool = False) -> None:
        """Free the OpenGL objects. If the context is `lost`, free only what CUDA holds."""
        self._texture.close(lost=lost)
        if lost:
            return
        self._overlay.close()
        for program in self._programs.values():
            program.close()
        GL.glDeleteVertexArrays(1, [self._vertices])

    def _program(self, *, difference: bool, shrunk: bool, masked: bool) -> Program:
        variant = (difference, shrunk, masked)
        if variant not in self._programs:
            self._programs[variant] = Program("frame", DIFFERENCE=difference, SHRUNK=shrunk, MASKED=masked)
        return self._programs[variant]

    def _clip_to(self, box: Box) -> None:
        left, top, width, height = map(round, box)
        GL.glScissor(left, self._surface[1] - top - height, max(width, 0), max(height, 0))
