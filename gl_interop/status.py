"""Asking the driver whether all went well."""

from OpenGL import GL

from echolume.errors import BackendError

_CAUSES = {
    int(GL.GL_OUT_OF_MEMORY): "it is out of memory",
    int(GL.GL_CONTEXT_LOST): "the graphics driver was reset",
}


def check_gl(task: str) -> None:
    """`task` follows "OpenGL could not"."""
    if code := int(GL.glGetError()):
        raise BackendError(f"OpenGL could not {task}: {_CAUSES.get(code, f'error {code:#06x}')}")
