"""The odds among sources that want the same peaks."""

from collections.abc import KeysView
from typing import NamedTuple

import numpy as np

_SHARING = 0.7  # What a peak's score loses if two sources must divide its area.


class Candidate(NamedTuple):
    """A source, its score, and what each of its peaks adds to that."""

    source: int
    score: float
    gains: dict[int, float]

    @property
    def peaks(self) -> KeysView[int]:
        return self.gains.keys()


def chances_among(candidates: list[Candidate]) -> list[float]:
    """Return each one's probability, over every choice among them.

    A peak that several want counts once, and each that is chosen must have a peak of its own.
    """
    peaks = list({peak for each in candidates for peak in each.peaks})
    gains = np.array([[each.gains.get(peak, -np.inf) for peak in peaks] for each in candidates])
    wants = np.isfinite(gains)
    rest = np.array([each.score - sum(each.gains.values()) for each in candidates])
    chosen = (np.arange(1 << len(candidates))[:, None] >> np.arange(len(candidates)) & 1).astype(float)
    takers = chosen @ wants
    best = np.where(chosen[:, :, None] > 0, gains, -np.inf).max(axis=1)
    scores = chosen @ rest + np.where(takers > 0, best - _SHARING * (takers - 1), 0).sum(axis=1)
    scores[((chosen > 0) & ((takers == 1) @ wants.T == 0)).any(axis=1)] = -np.inf
    weights = np.exp(scores - scores.max())
    return (weights @ chosen / weights.sum()).tolist()
