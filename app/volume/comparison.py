"""The ways of setting the smoothed volume against the original."""

import enum


class Comparison(enum.Enum):
    SMOOTHED = "smoothed"
    ORIGINAL = "original"
    SIDE_BY_SIDE = "side-by-side"
    SPLIT = "split"
    DIFFERENCE = "difference"

    @property
    def contents(self) -> tuple["Comparison", ...]:
        """What is on show, from left to right."""
        if self in (Comparison.SIDE_BY_SIDE, Comparison.SPLIT):
            return Comparison.ORIGINAL, Comparison.SMOOTHED
        return (self,)
