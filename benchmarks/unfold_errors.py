"""Whether the peaks' errors are true: their scatter over random tenths of each sample, and simulations.

Usage: unfold_errors.py [SPLITTINGS]. With ECHOLUME_SAMPLES set, every spectrum in its folder is split.
"""

import os
import sys
from pathlib import Path

import numpy as np
from common import report

from echolume import estimate_widths, read_spectrum

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.splitting import scatter, tenths_unfolded
from support.trials import whole_spectrum_pulls

LOW, HIGH = 0.7, 1.4


def split_samples(splittings: int) -> None:
    folder = Path(os.environ.get("ECHOLUME_SAMPLES", ""), "spectra")
    ratios: dict[str, list[tuple[float, float]]] = {"estimated": [], "given": []}
    for path in sorted(folder.glob("*")):
        if path.name == "MANIFEST.tsv":
            continue
        counts = read_spectrum(path).counts
        widths = estimate_widths(counts).at(np.arange(len(counts)))
        for name, fwhm in (("estimated", None), ("given", widths)):
            print(f"{path.name}, widths {name}: scatter over quoted error")
            for peak in scatter(tenths_unfolded(counts, splittings, fwhm)):
                ratios[name].append((peak.area_ratio, peak.position_ratio))
                report(
                    f"channel {peak.position:.1f}, {peak.area:,.0f} ± {peak.area_error:,.0f} counts",
                    f"area {peak.area_ratio:.2f}, position {peak.position_ratio:.2f}; "
                    f"missing {peak.missing:.0%}, split {peak.split:.0%}, merged {peak.merged:.0%}",
                )
    print(f"Strong peaks whose ratio is from {LOW} to {HIGH}")
    for name, rows in ratios.items():
        for what, values in zip(("areas", "positions"), np.reshape(rows, (-1, 2)).T, strict=True):
            if len(values):
                inside = np.count_nonzero((values >= LOW) & (values <= HIGH))
                spread = f"median {np.median(values):.2f}, from {values.min():.2f} to {values.max():.2f}"
                report(f"{what}, widths {name}", f"{inside} of {len(values)}; {spread}")


def simulations() -> None:
    print("Areas within 1σ and 2σ of the truth, with tails, Compton continua and estimated widths")
    for name, trials, kind in (
        ("scintillators", 100, {}),
        ("the same with 30 times the counts", 100, {"strength": 30}),
        ("germanium", 15, {"germanium": True}),
    ):
        pulls = np.abs(whole_spectrum_pulls(trials, seed=1, **kind))
        one, two = (np.mean(pulls < limit, axis=0) for limit in (1, 2))
        report(name, f"{one[0]:.0%} and {two[0]:.0%}; with the model's error, {one[1]:.0%} and {two[1]:.0%}")


if __name__ == "__main__":
    split_samples(int(sys.argv[1]) if len(sys.argv) > 1 else 6)
    simulations()
