"""An off-screen picture to draw on."""

import numpy as np
from OpenGL import GL

from echolume.gl_interop.status import check_gl
from echolume.gl_interop.volume_texture import new_texture


class Canvas:
    """RGBA, as bytes or `exact` floats. Every method needs the context current."""

    def __init__(self, *, exact: bool = False) -> None:
        self.size = (0, 0)
        self.format = GL.GL_RGBA32F if exact else GL.GL_RGBA8
        self._type, self._dtype = (GL.GL_FLOAT, "f") if exact else (GL.GL_UNSIGNED_BYTE, "B")
        self.texture = new_texture(GL.GL_TEXTURE_2D)
        self.framebuffer = GL.glGenFramebuffers(1)

    def resize(self, width: int, height: int) -> None:
        if (width, height) != self.size:
            self.size = (0, 0)
            GL.glBindTexture(GL.GL_TEXTURE_2D, self.texture)
            GL.glTexImage2D(GL.GL_TEXTURE_2D, 0, self.format, width, height, 0, GL.GL_RGBA, self._type, None)
            check_gl(f"hold a view of {width:,} × {height:,} pixels")
            self.size = (width, height)
            GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, self.framebuffer)
            GL.glFramebufferTexture(GL.GL_FRAMEBUFFER, GL.GL_COLOR_ATTACHMENT0, self.texture, 0)

    def stretch_onto(self, framebuffer: int, width: int, height: int) -> None:
        """Afterwards that framebuffer is the one bound."""
        GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, self.framebuffer)
        GL.glBindFramebuffer(GL.GL_DRAW_FRAMEBUFFER, framebuffer)
        sampling = GL.GL_NEAREST if self.size == (width, height) else GL.GL_LINEAR
        GL.glBlitFramebuffer(0, 0, *self.size, 0, 0, width, height, GL.GL_COLOR_BUFFER_BIT, sampling)
        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, framebuffer)

    def read(self) -> np.ndarray:
        """(rows, columns, 4), the top row first."""
        pixels = np.empty((*self.size[::-1], 4), self._dtype)
        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, self.framebuffer)
        GL.glReadPixels(0, 0, *self.size, GL.GL_RGBA, self._type, pixels)
        return pixels[::-1]

    def close(self) -> None:
        GL.glDeleteFramebuffers(1, [self.framebuffer])
        GL.glDeleteTextures([self.texture])
