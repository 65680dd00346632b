"""Writing the jobs' results."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from echolume.formats.matrices.arrays import write_arrays
from echolume.formats.staging import check_target, open_output, staged
from echolume.formats.tables.spreadsheet import write_rows
from echolume.reconstruction.echoes import Echoes
from echolume.reconstruction.images import Restoration
from echolume.reconstruction.problems import synthesise
from echolume.reconstruction.signals import SHARES, Reconstruction

VERSION = 1
TABLES = (".csv", ".npz", ".mat", ".npy")
PICTURES = (".png", ".tif", ".tiff", ".npy", ".npz", ".mat")


def write_reconstruction(path: Path, reconstruction: Reconstruction) -> None:
    problem, code = reconstruction.problem, reconstruction.code
    check_target(path, TABLES, problem.files)
    if path.suffix.lower() == ".csv":
        signals, steps = np.nonzero(code.support.T >= 0)
        atoms, values, left = (
            plane[steps, signals] for plane in (code.support, code.values, code.residuals[1:])
        )
        _write_table(
            path,
            {"signal": signals, "step": steps + 1, "atom": atoms, "coefficient": values, "residual": left},
        )
        return
    named: dict[str, Any] = {
        "coefficients": code.dense(),
        "support": code.support,
        "residuals": code.residuals,
    }
    if problem.basis != "samples":
        named["recovered"] = synthesise(named["coefficients"].T, problem.basis).T
    if not problem.files:  # A generated problem can then be opened again.
        named |= {"dictionary": problem.dictionary, "measurements": problem.signals, "truth": problem.truth}
    single = problem.signals.shape[1] == 1
    write_arrays(
        path,
        {name: it[:, 0] if single and name != "dictionary" else it for name, it in named.items()}
        | {"version": VERSION},
    )


def write_map(path: Path, success: np.ndarray) -> None:
    check_target(path, TABLES)
    if path.suffix.lower() == ".csv":
        across, up = np.meshgrid(SHARES, SHARES)
        _write_table(path, {"m_over_n": across.ravel(), "k_over_m": up.ravel(), "success": success.ravel()})
    else:
        write_arrays(path, {"success": success, "m_over_n": SHARES, "k_over_m": SHARES, "version": VERSION})


def write_restoration(path: Path, result: Restoration, inputs: Iterable[Path | None] = ()) -> None:
    """A picture keeps the file's type where its format can. Else PNG gets 16 bits, from black to white."""
    original, suffix = result.original, path.suffix.lower()
    check_target(path, PICTURES, [*original.files, *inputs])
    if suffix in TABLES:
        named = {"omp": result.omp, "cubic": result.cubic, "sampled": result.sampled, "version": VERSION}
        named |= {
            f"{name}_{kind}": value
            for name, score in result.scores.items()
            for kind, value in score._asdict().items()
        }
        write_arrays(path, {name: value for name, value in named.items() if value is not None})
        return
    pixels, dtype = result.omp.astype(float), original.dtype
    if suffix == ".png" and dtype not in (np.uint8, np.uint16):
        pixels, dtype = np.interp(pixels, original.value_range, (0, 65_535)), np.dtype(np.uint16)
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
    """A .npy file gets the table's five columns."""
    check_target(path, TABLES, [*echoes.lines.files, *inputs])
    samples, amplitudes = np.concatenate(echoes.reflectors, axis=1)
    lines = np.repeat(np.arange(len(echoes.reflectors)), [len(places) for places, _ in echoes.reflectors])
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
        write_arrays(
            path,
            {"reflectors": np.column_stack(list(columns.values())), "fitted": fitted, "version": VERSION},
        )


def _write_table(path: Path, columns: dict[str, Any]) -> None:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    write_rows(
        path, [*columns, "version"], (dict(zip(columns, row, strict=True), version=VERSION) for row in rows)
    )
