"""The text of the CUDA kernels, specialised for the types at hand."""

import re
from pathlib import Path

import numpy as np

KERNEL_FOLDER = Path(__file__).parent / "kernels"
_C_TYPES = {
    "uint8": "unsigned char",
    "uint16": "unsigned short",
    "int16": "short",
    "float32": "float",
    "float64": "double",
}


def kernel_source(name: str, **definitions: np.dtype | int) -> str:
    """Join the files here, because CuPy's cache does not notice a change in an included one."""
    lines = [
        f"typedef {_C_TYPES[value.name]} {key};"
        if isinstance(value, np.dtype)
        else f"constexpr int {key} = {value:d};"
        for key, value in definitions.items()
    ]
    return "\n".join([*lines, _joined("common"), _joined(name)])


def _joined(name: str) -> str:
    text = (KERNEL_FOLDER / f"{name}.cu").read_text(encoding="utf-8")
    return re.sub(r'#include "(\w+)\.cu"', lambda match: _joined(match[1]), text)
