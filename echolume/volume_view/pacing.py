"""How much to draw at a time, so that the window keeps answering on any renderer."""

import math

_DRAFT_SECONDS = 0.04
_BAND_SECONDS = 0.05
_FIRST_PIXELS = 20_000  # Before anything has been timed.
_FEWEST_PIXELS = 4_000


class Pacing:
    """Learns how many pixels a second the renderer manages."""

    def __init__(self) -> None:
        self._rate = _FIRST_PIXELS / _DRAFT_SECONDS

    def draft_size(self, width: int, height: int) -> tuple[int, int]:
        """The size at which a frame is quick. It goes in steps, so that the picture does not shimmer."""
        excess = width * height / max(self._rate * _DRAFT_SECONDS, _FEWEST_PIXELS)
        shrink = 2 ** (max(math.ceil(1.5 * math.log2(excess)), 0) / 3)
        return math.ceil(width / shrink), math.ceil(height / shrink)

    def band_rows(self, width: int) -> int:
        """Rows of a full frame to draw at once. Those through the volume cost more than the average."""
        return max(int(self._rate * _BAND_SECONDS / width) // 8 * 8, 2)

    def note(self, pixels: int, seconds: float) -> None:
        """Give it whole frames only: a band of empty rows says nothing of the next."""
        self._rate = pixels / max(seconds, 1e-5)
