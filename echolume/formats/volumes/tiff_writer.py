"""Saving a TIFF stack: ImageJ's flavour where it holds the type and size, and OME's otherwise."""

import math
from typing import Any

import numpy as np
import tifffile

from echolume.errors import InputError
from echolume.formats.clips.tiff import needs_bigtiff
from echolume.formats.parsers.metadata_json import note_text, only_noted, same_grid
from echolume.formats.staging import open_output
from echolume.formats.volume import spaced
from echolume.formats.volumes.output import Output
from echolume.formats.volumes.tiff import NOTE_TAG

_IMAGEJ_TYPES = ("uint8", "uint16", "int16", "float32")
_MOST_STEP = 2**31  # A resolution is a ratio of two 32-bit numbers.
_UNITS = (("mm", "mm", 1.0), ("um", "µm", 1e-3), ("nm", "nm", 1e-6))  # ImageJ's name, OME's, and millimetres.


def write(output: Output) -> list[str]:
    volume = output.header
    big = needs_bigtiff(math.prod(volume.shape) * output.dtype.itemsize, volume.shape[0])
    # tifffile drops a last axis of 1 from ImageJ's flavour.
    ome = big or output.dtype.name not in _IMAGEJ_TYPES or ".ome." in output.name or volume.shape[2] == 1
    suitable = (unit for unit in _UNITS if not volume.calibrated or min(volume.spacing) >= unit[2] / 100)
    imagej_unit, ome_unit, millimetres = next(suitable, _UNITS[-1])
    steps = [step / millimetres for step in volume.spacing[::-1]]
    if not all(1 / _MOST_STEP < step < _MOST_STEP for step in steps[:2]):
        size = " × ".join(f"{step:.3g}" for step in volume.spacing[::-1])
        raise InputError(f"{volume.name}: TIFF cannot hold voxels of {size} mm; write .nrrd")
    metadata: dict[str, Any] = {"axes": "ZYX"}
    kept = spaced(volume.spacing)
    if not ome:
        origin = -volume.affine[:3, 3] / volume.spacing[::-1]
        metadata |= {"spacing": steps[2]} | ({"unit": imagej_unit} if volume.calibrated else {})
        if volume.calibrated and same_grid(kept[:3, :3], volume.affine[:3, :3]):
            metadata |= {f"{axis}origin": float(at) for axis, at in zip("xyz", origin, strict=True) if at}
            kept[:3, 3] = volume.affine[:3, 3]
    elif volume.calibrated or not np.allclose(steps, 1):
        for axis, step in zip("XYZ", steps, strict=True):
            metadata[f"PhysicalSize{axis}"] = step
            metadata[f"PhysicalSize{axis}Unit"] = ome_unit if volume.calibrated else "pixel"
    with (
        open_output(output.paths[0]) as file,
        tifffile.TiffWriter(file, bigtiff=big, byteorder="<", imagej=not ome, ome=ome) as tiff,
    ):
        tiff.write(
            (plane for slab in output.slabs for plane in slab),
            shape=volume.shape,
            dtype=output.dtype,
            photometric="minisblack",
            resolution=(1 / steps[0], 1 / steps[1]),
            resolutionunit="none",
            metadata=metadata,
            software="Echolume",
            extratags=[(NOTE_TAG, "s", 0, note_text(volume, output.record), True)],
        )
    return (
        [] if same_grid(kept, volume.affine) else [only_noted("TIFF", "this grid's position and direction")]
    )
