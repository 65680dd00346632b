"""Checking for OpenGL errors."""

from OpenGL import GL

from echolume.errors import BackendError

_MAX_ERRORS = 8  # A lost context may report errors for ever.


class ContextLost(BackendError):
    """The graphics driver was reset, and all that the context held is gone."""


def check_gl(task: str) -> None:
    """Raise `BackendError` if OpenGL reports an error. In the message, `task` follows "OpenGL could not"."""
    code = int(GL.glGetError())
    if code == GL.GL_CONTEXT_LOST:
        raise ContextLost(f"OpenGL could not {task}: the graphics driver was reset")
    if code:
        cause = "graphics memory ran out" if code == GL.GL_OUT_OF_MEMORY else f"error {code:#06x}"
        raise BackendError(f"OpenGL could not {task}: {cause}")


def clear_gl_errors() -> None:
    """Discard pending errors, so that they are not attributed to the next task."""
    for _ in range(_MAX_ERRORS):
        if not GL.glGetError():
            return
