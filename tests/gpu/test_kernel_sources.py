"""The kernels compile for an old card and a new one. This needs nvcc, but no GPU."""

import re
import shutil
import subprocess

import numpy as np
import pytest

from echolume.gpu.sources import KERNEL_FOLDER, kernel_source

PARTS = {"common", "conductance_entries", "conductance_parts", "cyclic_reduction", "halves", "unfold_step"}
FILES = sorted(path.stem for path in KERNEL_FOLDER.glob("*.cu") if path.stem not in PARTS)


def quick_options():
    """Optimising takes most of the time. Syntax, instructions and shared memory are checked without it."""
    usage = subprocess.run(["nvcc", "--help"], capture_output=True, text=True, check=True).stdout
    return ["--Ofast-compile=max"] if "--Ofast-compile" in usage else []


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize(
    ("card", "real", "pixel", "channels"),
    [("sm_75", "float32", "uint8", 1), ("sm_75", "float64", "float64", 3), ("sm_90", "float32", "uint8", 3)],
)
def test_kernels_compile(tmp_path, card, real, pixel, channels):
    definitions = {
        "REAL": np.dtype(real),
        "PIXEL": np.dtype(pixel),
        "TEXEL": np.dtype("uint8" if pixel == "uint8" else "float32"),
        "CHANNELS": channels,
        "MASKED": channels > 1,
        "PER_AXIS": channels > 1,
        "THREADS_PER_BLOCK": 1024,
        "SPECTRA_PER_BLOCK": 1 + 7 * (channels > 1),
        "GRAM": channels == 1,
        "IN_SHARED": channels == 1,
        "RADIUS": 2 + (channels > 1),
        "INPUTS": 96,
        "NEWEST_CARD": 700 if real == "float64" else 800,
        "UPDATES": 1 + (channels > 1),
    }
    # One run for all, since nvcc takes longer to start than to compile a file. Each has its own namespace.
    with (tmp_path / "kernels.cu").open("w", encoding="utf-8") as joined:
        for name in FILES:
            source = kernel_source(name, **definitions).replace('extern "C" ', "")
            joined.write(f'namespace file_{name} {{\n#line 1 "{name}"\n{source}\n}}\n')
            joined.writelines(f"#undef {macro}\n" for macro in re.findall(r"#define (\w+)", source))
    command = ["nvcc", "-std=c++17", f"-arch={card}", "-cubin", *quick_options(), "kernels.cu"]
    outcome = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert outcome.returncode == 0, outcome.stderr
