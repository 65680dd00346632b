"""Writing reconstructed signals, images and reflectors, and the phase map."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from echolume.formats.matrices.arrays import write_arrays
from echolume.formats.staging import check_target, open_output, staged
from echolume.formats.tables.spreadsheet import write_rows
from echolume.reconstruction.echoes import Echoes
from echolume.reconstruction.images import Restoration
from echolume.reconstruction.problems import synthesise
from echolume.reconstruction.signals import MAP_AXIS, Reconstruction

_VERSION = 1
TABLE_SUFFIXES = (".csv", ".npz", ".mat", ".npy")
PICTURE_SUFFIXES = (".png", ".tif", ".tiff", ".npy", ".npz", ".mat")


def write_reconstruction(path: Path, reconstruction: Reconstruction) -> None:
    problem, code = reconstruction.problem, reconstruction.code
    check_target(path, TABLE_SUFFIXES, problem.files)
    if path.suffix.lower() == ".csv":
        signals, steps = np.nonzero(code.support.T >= 0)
        columns = {
            "signal": signals,
            "step": steps + 1,
            "atom": code.support[steps, signals],
            "coefficient": code.values[steps, signals],
            "residual": code.residuals[steps + 1, signals],
        }
        _write_table(path, columns)
        return
    arrays = {"coefficients": code.dense(), "support": code.support, "residuals": code.residuals}
    if problem.basis != "samples":
        arrays["recovered"] = synthesise(arrays["coefficients"].T, problem.basis).T
    if not problem.files and problem.truth is not None:  # So that a generated problem can be opened again.
        arrays |= {"dictionary": problem.dictionary, "measurements": problem.signals, "truth": problem.truth}
    if problem.signals.shape[1] == 1:
        arrays |= {name: array[:, 0] for name, array in arrays.items() if name != "dictionary"}
    write_arrays(path, {**arrays, "version": _VERSION})


def write_map(path: Path, success: np.ndarray) -> None:
    check_target(path, TABLE_SUFFIXES)
    if path.suffix.lower() == ".csv":
        x, y = np.meshgrid(MAP_AXIS, MAP_AXIS)
        _write_table(path, {"m_over_n": x.ravel(), "k_over_m": y.ravel(), "success": success.ravel()})
    else:
        axes = {"m_over_n": MAP_AXIS, "k_over_m": MAP_AXIS}
        write_arrays(path, {"success": success, **axes, "version": _VERSION})


def write_restoration(path: Path, result: Restoration, inputs: Iterable[Path | None] = ()) -> None:
    """Write a picture in the original's type. If PNG cannot hold that, it is scaled to 16 bits."""
    original = result.original
    suffix = path.suffix.lower()
    check_target(path, PICTURE_SUFFIXES, [*original.files, *inputs])
    if suffix in TABLE_SUFFIXES:
        arrays: dict[str, object] = {"omp": result.omp, "cubic": result.cubic, "sampled": result.sampled}
        arrays["version"] = _VERSION
        for name, score in result.scores.items():
            arrays |= {f"{name}_psnr": score.psnr, f"{name}_ssim": score.ssim}
        write_arrays(path, {name: value for name, value in arrays.items() if value is not None})
        return
    pixels = result.omp.astype(float)
    dtype = original.dtype
    if suffix == ".png" and dtype not in (np.uint8, np.uint16):
        pixels = np.interp(pixels, original.value_range, (0, 65_535))
        dtype = np.dtype(np.uint16)
    if dtype.kind != "f":
        pixels = np.clip(np.rint(pixels), np.iinfo(dtype).min, np.iinfo(dtype).max)
    with staged([path]) as (temporary,), open_output(temporary) as file:
        if suffix == ".png":
            from PIL import Image

            Image.fromarray(pixels.astype(dtype)).save(file, "PNG")
        else:
            import tifffile

            tifffile.imwrite(file, pixels.astype(dtype))


def write_echoes(path: Path, echoes: Echoes, inputs: Iterable[Path | None] = ()) -> None:
    """Write the reflectors. A .npy file gets the table's five columns."""
    check_target(path, TABLE_SUFFIXES, [*echoes.lines.files, *inputs])
    samples, amplitudes = np.concatenate(echoes.reflectors, axis=1)
    lines = np.repeat(np.arange(len(echoes.reflectors)), [len(line.positions) for line in echoes.reflectors])
    columns = {
        "line": lines,
        "sample": samples,
        "time_us": samples / echoes.rate,
        "depth_mm": echoes.depth(samples),
        "amplitude": amplitudes,
    }
    if path.suffix.lower() == ".csv":
        _write_table(path, columns)
    else:
        fitted = np.column_stack([echoes.fitted(line) for line in range(len(echoes.reflectors))])
        table = np.column_stack(list(columns.values()))
        write_arrays(path, {"reflectors": table, "fitted": fitted, "version": _VERSION})


def _write_table(path: Path, columns: dict[str, np.ndarray]) -> None:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    records = (dict(zip(columns, row, strict=True), version=_VERSION) for row in rows)
    write_rows(path, [*columns, "version"], records)
