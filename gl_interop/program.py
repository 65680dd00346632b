"""Shader programs from the resources."""

import re
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from OpenGL import GL
from OpenGL.GL import shaders

from echolume.resources import resource_text

_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)


def _source(file: str) -> str:
    return _INCLUDE.sub(lambda line: _source(line[1]), resource_text(f"shaders/{file}"))


class Program:
    """A program compiled from `shaders/<name>.vert` and `.frag`, with some macros defined."""

    _STAGES: tuple[tuple[str, int], ...] = (("vert", GL.GL_VERTEX_SHADER), ("frag", GL.GL_FRAGMENT_SHADER))

    def __init__(self, name: str, **definitions: int) -> None:
        macros = "".join(f"#define {macro} {value:d}\n" for macro, value in definitions.items())
        stages = []
        for suffix, kind in self._STAGES:
            version, body = _source(f"{name}.{suffix}").split("\n", 1)
            stages.append(shaders.compileShader(f"{version}\n{macros}{body}", kind))
        self._name = shaders.compileProgram(*stages, validate=False)
        self._locations: dict[str, int] = {}

    def use(self) -> None:
        GL.glUseProgram(self._name)

    def location(self, uniform: str) -> int:
        if uniform not in self._locations:
            self._locations[uniform] = GL.glGetUniformLocation(self._name, uniform)
        return self._locations[uniform]

    def set_floats(self, uniforms: Mapping[str, ArrayLike]) -> None:
        """Set numbers, vectors and 3 × 3 matrices. The program must be in use."""
        for uniform, given in uniforms.items():
            value = np.ascontiguousarray(given, np.float32)
            if value.ndim == 2:
                GL.glUniformMatrix3fv(self.location(uniform), 1, True, value)
            else:
                getattr(GL, f"glUniform{value.size}f")(self.location(uniform), *value.tolist())

    def close(self) -> None:
        GL.glDeleteProgram(self._name)


class ComputeProgram(Program):
    """A program compiled from `shaders/<name>.comp`."""

    _STAGES = (("comp", GL.GL_COMPUTE_SHADER),)
