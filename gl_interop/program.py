"""Shader programs from the resources."""

from OpenGL import GL
from OpenGL.GL import shaders

from echolume.resources import resource_text


class Program:
    """`shaders/<name>.vert` and `.frag`, with some macros defined."""

    def __init__(self, name: str, **definitions: int) -> None:
        macros = "".join(f"#define {macro} {value:d}\n" for macro, value in definitions.items())
        stages = []
        for suffix, kind in (("vert", GL.GL_VERTEX_SHADER), ("frag", GL.GL_FRAGMENT_SHADER)):
            version, body = resource_text(f"shaders/{name}.{suffix}").split("\n", 1)
            stages.append(shaders.compileShader(f"{version}\n{macros}{body}", kind))
        self._name = shaders.compileProgram(*stages, validate=False)
        self._locations: dict[str, int] = {}

    def use(self) -> None:
        GL.glUseProgram(self._name)

    def location(self, uniform: str) -> int:
        if uniform not in self._locations:
            self._locations[uniform] = GL.glGetUniformLocation(self._name, uniform)
        return self._locations[uniform]

    def close(self) -> None:
        GL.glDeleteProgram(self._name)
