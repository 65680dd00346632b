"""How often a nuclide is missed or falsely named, and whether confidences are honest.

Usage: identification.py [MIXTURES]. With ECHOLUME_SAMPLES set, the samples and their tenths are tried too.
"""

import os
import sys
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from common import report

from echolume import Identification, InputError, analyse_spectrum, identify, read_spectrum
from echolume.spectrum.identity import CONFIDENT
from echolume.spectrum.sources import CHAINS, COMMONNESS

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.mixtures import DETECTORS, mixture, random_sources
from support.sample_sources import NATURAL, SAMPLES

CLEAR = 10  # σ. A source with a gamma peak this significant should be named.
CASES = ("plain", "plain", "plain", "shielded", "few counts", "wrong calibration", "no source")


def identified(spectrum: Any, **options: Any) -> Identification:
    try:
        return identify(spectrum, backend="cpu", **options)
    except InputError:  # No peak stands out.
        return Identification()


def samples(folder: Path) -> None:
    for sample in SAMPLES:
        spectrum = read_spectrum(folder / sample.file)
        calibration = sample.calibration(spectrum)
        analysis = analyse_spectrum(spectrum, calibration=calibration, backend="cpu")
        names = ", ".join(f"{each.name} {each.confidence:.2f}" for each in analysis.identification.nuclides)
        unnamed = sum(not str(peak.label) for peak in analysis.peaks)
        report(str(sample), f"{names}; {unnamed} of {len(analysis.peaks)} peaks unnamed")
        missed: Counter[str] = Counter()
        false = []
        for counts in np.random.default_rng(0).multinomial(spectrum.counts.astype(int), [0.1] * 10).T:
            result = identified(replace(spectrum, counts=counts.astype(float)), calibration=calibration)
            missed.update(sample.sources - set(result.names))
            false += [each for each in result.nuclides if each.name not in sample.sources | NATURAL]
        wrong = [f"{each.name} {each.confidence:.2f}" for each in false]
        report("  its ten tenths", f"missed {dict(missed) or 'none'}; false {wrong or 'none'}")


def simulated(seed: int) -> tuple[str, str, Any]:
    random = np.random.default_rng(seed)
    kind = list(DETECTORS)[seed % len(DETECTORS)]
    case = CASES[seed % len(CASES)]
    counts = 10 ** (random.uniform(2.5, 3.5) if case == "few counts" else random.uniform(4, 6))
    options = {
        "counts": counts,
        "close": random.choice([0, 0.1]),
        "room": counts * random.choice([0, 0, 0.01, 0.1]),
    }
    if case == "shielded":
        options["lead_mm"] = 10 ** random.uniform(-0.3, 1.2)
    if case == "wrong calibration":
        options |= {
            "gain": 1 + random.choice([-1, 1]) * random.uniform(0.04, 0.12),
            "offset": random.normal(0, 15),
        }
    sources = [] if case == "no source" else random_sources(random, random.integers(1, 4))
    return kind, case, mixture(random, kind, sources, **options)


def simulations(count: int) -> None:
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    named = []
    for kind, case, (spectrum, strengths, _) in map(simulated, range(count)):
        result = identified(spectrum)
        tally = Counter(spectra=1, suspect=int(result.calibration_suspect))
        for name in (name for name, strength in strengths.items() if strength > CLEAR):
            chains = [chain for chain in CHAINS if name in chain.members]
            odds = max(COMMONNESS.get(name, 0), 0, *(chain.odds for chain in chains))
            group = "common" if odds >= 0.01 else "rare"
            # A chain is found if one of its members is.
            relatives = {name, *(member for chain in chains for member in chain.members)}
            tally.update({group: 1, f"{group} missed": relatives.isdisjoint(result.names)})
        for each in result.nuclides:
            named.append((each.confidence, each.name in strengths))
            if each.name not in strengths:
                tally.update({"false": 1, "confident": each.confidence >= CONFIDENT})
        for key in (case,) if case == "wrong calibration" else (kind, case):
            tallies[key].update(tally)
    for key in (*DETECTORS, *dict.fromkeys(CASES)):
        tally = tallies[key]
        missed = [f"{tally[f'{group} missed']} of {tally[group]} {group}" for group in ("common", "rare")]
        report(
            f"{key}, {tally['spectra']} spectra",
            f"missed {', '.join(missed)}; {tally['false']} false, {tally['confident']} confidently; "
            f"{tally['suspect']} calibrations doubted",
        )
    confidence, right = np.array(named).T
    for low, high in ((0.66, 0.9), (0.9, 0.99), (0.99, 1)):
        chosen = (confidence >= low) & (confidence < high)
        report(f"confidence {low} to {high}", f"{right[chosen].sum():.0f} of {chosen.sum()} right")


if __name__ == "__main__":
    if samples_folder := os.environ.get("ECHOLUME_SAMPLES"):
        samples(Path(samples_folder, "spectra"))
    simulations(int(sys.argv[1]) if len(sys.argv) > 1 else 280)
