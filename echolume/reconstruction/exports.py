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
        atoms = code.support[steps, signals]
        values = code.values[steps, signals]
        columns = {"signal": signals, "step": steps + 1, "atom": atoms}
        if problem.is_complex:
            columns |= {"coefficient_real": values.real, "coefficient_imag": values.imag}
        else:
            columns["coefficient"] = values
        columns["residual"] = code.residuals[steps + 1, signals]
        if problem.signal_names:
            columns["signal_name"] = np.array(problem.signal_names, object)[signals]
        if problem.atom_names:
            columns["atom_name"] = np.array(problem.atom_names, object)[atoms]
        _write_table(path, columns)
        return
    arrays = {"coefficients": code.dense(), "support": code.support, "residuals": code.residuals}
    if problem.basis != "samples":
        arrays["recovered"] = synthesise(arrays["coefficients"].T, problem.basis).T
    if problem.files and path.suffix.lower() != ".npy":
        used = np.unique(code.support[code.support >= 0])
        arrays["fitted"] = problem.dictionary[:, used] @ arrays["coefficients"][used]
    if not problem.files and problem.truth is not None:  # So that a generated problem can be opened again.
        arrays |= {"dictionary": problem.dictionary, "measurements": problem.signals, "truth": problem.truth}
    if problem.signals.shape[1] == 1:
        arrays |= {name: array[:, 0] for name, array in arrays.items() if name != "dictionary"}
    if problem.axis:
        arrays["axis"] = problem.axis.values
    text = object if path.suffix.lower() == ".mat" else str  # MATLAB's cells; NumPy would pickle them.
    for name, names in (("atom_names", problem.atom_names), ("signal_names", problem.signal_names)):
        if names:
            arrays[name] = np.array(names, text)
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
    """Write a picture in the original's type. If PNG cannot, it is scaled: colour to 8 bits, grey to 16."""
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
    in_colour = pixels.ndim == 3
    if suffix == ".png" and dtype != np.uint8 and (in_colour or dtype != np.uint16):
        dtype = np.dtype(np.uint8 if in_colour else np.uint16)
        pixels = np.interp(pixels, original.value_range, (0, np.iinfo(dtype).max))
    if dtype.kind != "f":
        pixels = np.clip(np.rint(pixels), np.iinfo(dtype).min, np.iinfo(dtype).max)
    with staged([path]) as (temporary,), open_output(temporary) as file:
        if suffix == ".png":
            from PIL import Image

            Image.fromarray(pixels.astype(dtype)).save(file, "PNG")
        else:
            import tifffile

            tifffile.imwrite(file, pixels.astype(dtype), photometric="rgb" if in_colour else None)


def write_echoes(path: Path, echoes: Echoes, inputs: Iterable[Path | None] = ()) -> None:
    """Write the reflectors. A .npy file gets the table's first five columns."""
    check_target(path, TABLE_SUFFIXES, [*echoes.lines.files, *inputs])
    columns = {name: getattr(echoes, name) for name in ("line", "sample", "time_us", "depth_mm", "amplitude")}
    details = {
        "magnitude": echoes.magnitude,
        "phase_deg": echoes.phase_deg,
        "cancelling": echoes.cancelling.astype(np.uint8),
    }
    if path.suffix.lower() == ".csv":
        _write_table(path, columns | details | {"sound_speed_m_s": np.full(len(echoes), echoes.sound_speed)})
        return
    arrays: dict[str, object] = {"reflectors": np.column_stack(list(columns.values()))}
    if path.suffix.lower() != ".npy":
        arrays["fitted"] = np.column_stack([echoes.fitted(line) for line in range(len(echoes.reflectors))])
    write_arrays(path, {**arrays, **details, "sound_speed_m_s": echoes.sound_speed, "version": _VERSION})


def _write_table(path: Path, columns: dict[str, np.ndarray]) -> None:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    records = (dict(zip(columns, row, strict=True), version=_VERSION) for row in rows)
    write_rows(path, [*columns, "version"], records)
