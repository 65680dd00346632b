"""`flat`, untuned, beside non-local means that is tuned against the truth of each phantom."""

import itertools
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from common import report

from echolume import despeckle

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.phantoms import Phantom, phantom, point_contrast, psnr

_STRENGTHS, _PATCHES, _SEARCH = (18, 20, 22, 24), (11, 15), 41


def _phantoms() -> Iterator[tuple[str, Phantom]]:
    for path in sorted(Path(os.environ.get("ECHOLUME_SAMPLES", ""), "phantoms").glob("*.npz")):
        yield path.name, Phantom(**np.load(path))
    for seed, width in enumerate([(0.7, 1.2), (0.8, 1.45), (0.9, 1.7), (1.0, 1.95), (1.1, 2.2)], 100):
        yield f"pulse of {width[1]} × {width[0]} px", phantom(width, seed)


def main() -> None:
    print("PSNR, and the share of the point contrast that is kept: flat, then non-local means")
    for name, (noisy, truth, points) in _phantoms():
        tries = (
            cv2.fastNlMeansDenoising(noisy, None, strength, patch, _SEARCH)
            for strength, patch in itertools.product(_STRENGTHS, _PATCHES)
        )
        results = despeckle(noisy, preset="flat"), max(tries, key=lambda tried, t=truth: psnr(tried, t))
        scores = (f"{psnr(one, truth):.2f} dB {point_contrast(one, truth, points):.2f}" for one in results)
        report(name, "    ".join(scores))


if __name__ == "__main__":
    main()
