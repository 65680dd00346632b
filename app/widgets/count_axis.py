"""An axis of counts, linear or logarithmic."""

import math

import pyqtgraph as pg


def short(value: float) -> str:
    for size, letter in ((1e9, "G"), (1e6, "M"), (1e4, "k")):
        if abs(value) >= size:
            return f"{value / (1e3 if letter == 'k' else size):.4g}{letter}"
    return f"{value:.4g}"


class CountAxis(pg.AxisItem):
    """While `logarithmic`, the plot's coordinate is the value's exponent of ten."""

    def __init__(self, side: str, *, logarithmic: bool = False) -> None:
        super().__init__(side)
        self.logarithmic = logarithmic

    def tickValues(self, low: float, high: float, size: float) -> list[tuple[float, list[float]]]:
        if not self.logarithmic or high - low < 0.6:
            return super().tickValues(low, high, size)
        room, decades = size / (high - low), range(math.floor(low), math.ceil(high) + 1)
        crowded = 30 if self.orientation == "left" else 44  # Pixels to a label.
        named = (1, 2, 5) if room > 3.4 * crowded else (1,)
        stride = math.ceil(crowded / max(room, 1) / 1.5)
        major = [decade + math.log10(step) for decade in decades if decade % stride == 0 for step in named]
        minor = [
            decade + math.log10(step) for decade in decades for step in range(2, 10) if step not in named
        ]
        levels = ((1.0, major), (0.0, minor if room > 40 else []))
        return [(spacing, [tick for tick in ticks if low <= tick <= high]) for spacing, ticks in levels]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        if not self.logarithmic:
            return [short(value + 0.0) for value in values]
        return [short(float(f"{10**value:.3g}")) if spacing else "" for value in values]
