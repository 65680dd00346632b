"""Asking the driver whether all went well."""

from OpenGL import GL

from echolume.errors import BackendError

_MOST_FLAGS = 8  # A lost context may raise its own for ever.


class ContextLost(BackendError):
    """The graphics driver was reset, and all that the context held is gone."""


def check_gl(task: str) -> None:
    """`task` follows "OpenGL could not"."""
    code = int(GL.glGetError())
    if code == GL.GL_CONTEXT_LOST:
        raise ContextLost(f"OpenGL could not {task}: the graphics driver was reset")
    if code:
        cause = "graphics memory ran out" if code == GL.GL_OUT_OF_MEMORY else f"error {code:#06x}"
        raise BackendError(f"OpenGL could not {task}: {cause}")


def forget_gl_errors() -> None:
    """Or the next task would be blamed for what followed from the last one's failure."""
    for _ in range(_MOST_FLAGS):
        if not GL.glGetError():
            return
