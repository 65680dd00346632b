"""What the default unfolding finds in seeded simulations, whose seeds the tests do not use."""

import sys
from pathlib import Path

from common import report

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.trials import coverage, detection, resolved

TRIALS, SEED = 300, 1
DOUBLET, SINGLE = [5e4, 5e4], [1e5]

print(f"Just the true lines, within 0.1 FWHM and 15% in area, in {TRIALS} trials")
for name, options in {
    "the true width given": {},
    "a width 10% too narrow": {"width_error": -0.1},
    "a width 10% too wide": {"width_error": 0.1},
    "the width estimated, with two more lines": {"estimated": True, "extra_lines": True},
    "the width estimated from these lines alone": {"estimated": True},
}.items():
    shares = [resolved(TRIALS, areas, seed=SEED, **options) for areas in (DOUBLET, SINGLE)]
    report(name, f"doublet {shares[0]:.1%}, single {shares[1]:.1%}")

print("Within the 1σ errors")
for name, areas, options in (
    ("a strong line", SINGLE, {}),
    ("a weak line", [1500], {"level": 3000}),
    ("the doublet", DOUBLET, {}),
):
    positions, sizes = coverage(TRIALS, areas, seed=SEED, **options)
    report(name, f"positions {positions:.0%}, areas {sizes:.0%}")

print("Whole spectra, with Compton edges, backscatter, tails and a threshold")
for name, trials, options in (
    ("scintillators, widths estimated", 200, {"estimated": True}),
    ("the same with 30 times the counts", 200, {"estimated": True, "strength": 30}),
    ("their continua alone, widths given", 200, {"photopeaks": False}),
    ("germanium, widths estimated", 30, {"estimated": True, "germanium": True}),
):
    got = detection(trials, seed=SEED, **options)
    report(
        name,
        f"found {got.found:.1%}, areas off by {got.area_error:.1%}, widths by {got.width_error:.1%}; "
        f"{got.false.mean():.1f} false peaks, at most {got.false.max()}",
    )
