"""A library of 40 named, overlapping spectra and two mixtures of them, saved as pandas saves them."""

import csv
from types import SimpleNamespace

import numpy as np


def save_library(folder, *, in_rows=False):
    random = np.random.default_rng(0)
    wavelengths = np.arange(400.0, 800, 2)
    centres = np.linspace(440, 760, 40)
    spectra = np.exp(-0.5 * ((wavelengths[:, None] - centres) / random.uniform(18, 30, 40)) ** 2)
    names = [f"dye {number}" for number in range(40)]
    names[10:17:3] = "<b>Nile</b>, red", "=1+2", "β-carotene"
    truth = np.zeros((40, 2))
    truth[10:17:3] = [[0.5, 0.2], [0.35, 0], [0.8, 1]]
    signals = spectra @ truth + random.normal(0, 1e-4, (len(wavelengths), 2))
    for name, headings, values in (
        ("library", names, spectra),
        ("mixtures", ["sample A", "sample B"], signals),
    ):
        rows = [["Wavelength (nm)", *headings], *np.column_stack([wavelengths, values]).tolist()]
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(zip(*rows, strict=True) if in_rows else rows)
    amounts = {names[atom]: truth[atom, 0] for atom in (10, 13, 16)}
    return SimpleNamespace(names=names, wavelengths=wavelengths, signals=signals, amounts=amounts)
