"""Writing frames as PNG or TIFF. A file appears whole or not at all."""

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip, describe_frame
from echolume.formats.staging import staged

_TIFF_SUFFIXES = (".tif", ".tiff")
OUTPUT_SUFFIXES = (".png", *_TIFF_SUFFIXES)
_CLASSIC_TIFF_BYTES = 2**32 - 2**26


def output_paths(target: Path, source: Clip) -> list[Path]:
    """The files that a clip's frames go to: one TIFF, or a PNG for each, numbered if there are several."""
    if target.suffix.lower() in _TIFF_SUFFIXES:
        return [target]
    if source.dtype != np.uint8 and (source.dtype != np.uint16 or len(source.shape) == 3):
        raise InputError(
            f"{target}: PNG cannot hold {describe_frame(source.shape, source.dtype)}; write .tif"
        )
    if len(source) == 1:
        return [target]
    return [_numbered(target, number, len(source)) for number in range(1, len(source) + 1)]


def _numbered(target: Path, number: int, count: int) -> Path:
    return target.with_stem(f"{target.stem}_{number:0{max(4, len(str(count)))}}")


def write_frames(frames: Iterable[np.ndarray], target: Path, source: Clip) -> list[Path]:
    """Write frames that are like the source's, one at a time. Return the files."""
    paths = output_paths(target, source)
    with staged(paths) as temporary:
        if len(paths) > 1 and (leftover := _numbered(target, len(paths) + 1, len(paths))).exists():
            raise InputError(
                f"{leftover}: it would look like part of this clip; remove it or choose another name"
            )
        if target.suffix.lower() in _TIFF_SUFFIXES:
            _write_tiff(frames, temporary[0], source)
        else:
            from PIL import Image

            for frame, path in zip(frames, temporary, strict=True):
                Image.fromarray(frame).save(path, "PNG", compress_level=3, dpi=(96 * source.aspect, 96))
    return paths


def _write_tiff(frames: Iterable[np.ndarray], path: Path, source: Clip) -> None:
    import tifffile

    colour = len(source.shape) == 3
    shape = (len(source),) * (len(source) > 1) + source.shape
    # ImageJ's flavour carries the scale and the frame interval, but only for these types.
    imagej = source.dtype.name in (("uint8",) if colour else ("uint8", "uint16", "float32"))
    big = math.prod(shape) * source.dtype.itemsize > _CLASSIC_TIFF_BYTES
    metadata: dict[str, object] = {"axes": "T" * (len(source) > 1) + "YX" + "S" * colour}
    if source.times is not None:
        metadata["finterval"] = float(source.times[-1]) / (len(source) - 1)
    if source.spacing:
        metadata["unit"] = "mm"
    down, across = source.spacing or (source.aspect, 1.0)
    tifffile.imwrite(
        path,
        iter(frames),
        shape=shape,
        dtype=source.dtype,
        photometric="rgb" if colour else "minisblack",
        imagej=imagej and not big,
        bigtiff=big,
        resolution=(1 / across, 1 / down),
        resolutionunit="none",
        metadata=metadata,
        software="Echolume",
    )
