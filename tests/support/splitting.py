"""Checking errors on measured counts: a spectrum's random tenths are ten independent measurements."""

from typing import NamedTuple

import numpy as np

from echolume import InputError, unfold

STRONG = 10  # σ, in the typical tenth.
SAME = 0.4  # FWHM. Peaks this near each other, in different tenths, are the same peak.


class Scatter(NamedTuple):
    """A strong peak. The ratios are its standard deviations over its mean quoted errors.

    `missing`, `split` and `merged` are the fractions of tenths without it, and with more or fewer peaks
    within a FWHM than is usual.
    """

    position: float
    area: float
    area_error: float
    area_ratio: float
    position_ratio: float
    missing: float
    split: float
    merged: float


def tenths(counts, splittings):
    for seed in range(splittings):
        yield from np.random.default_rng(seed).multinomial(np.round(counts).astype(int), [0.1] * 10).T


def tenths_unfolded(counts, splittings, fwhm=None):
    """Return the peaks of each tenth."""
    tables = []
    for tenth in tenths(counts, splittings):
        try:
            tables.append(unfold(tenth, fwhm=fwhm).peaks)
        except InputError:
            tables.append([])
    return tables


def scatter(tables):
    """Return the `Scatter` of each peak that is in half of the tables or more, and is strong."""
    found = []
    everything = [peak for table in tables for peak in table]
    for seed in sorted(everything, key=lambda peak: -peak.area / peak.area_error):
        if seed.area < STRONG * seed.area_error:
            break
        if any(abs(seed.position - other.position) < SAME * seed.fwhm for other in found):
            continue
        position, fwhm = seed.position, seed.fwhm
        for _ in range(2):
            matches = _matches(tables, position, fwhm)
            position, fwhm = np.median([(peak.position, peak.fwhm) for peak, _ in matches], axis=0)
        rows = [(peak.position, peak.area, peak.position_error, peak.area_error) for peak, _ in matches]
        values, errors = np.hsplit(np.array(rows), 2)
        if 2 * len(rows) < len(tables) or np.median(values[:, 1] / errors[:, 1]) < STRONG:
            continue
        if any(abs(position - other.position) < SAME * fwhm for other in found):
            continue
        position_ratio, area_ratio = values.std(axis=0, ddof=1) / errors.mean(axis=0)
        crowds = np.array([crowd for _, crowd in matches])
        usual = np.bincount(crowds).argmax()
        changes = np.array([len(tables) - len(rows), sum(crowds > usual), sum(crowds < usual)]) / len(tables)
        area, area_error = values[:, 1].mean(), errors[:, 1].mean()
        found.append(Scatter(position, area, area_error, area_ratio, position_ratio, *changes))
    return sorted(found)


def _matches(tables, position, fwhm):
    """Return each table's nearest peak, if it is near enough, with the number of peaks within a FWHM."""
    matches = []
    for table in filter(None, tables):
        distances = np.abs(np.array([peak.position for peak in table]) - position) / fwhm
        if distances.min() < SAME:
            matches.append((table[distances.argmin()], np.count_nonzero(distances < 1)))
    return matches
