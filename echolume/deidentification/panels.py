"""Finding banners, toolbars and grey bars, which may touch the scan."""

import numpy as np

from echolume.tissue.levels import distance
from echolume.tissue.morphology import components_of, connected_to, dilated, opened

_FLAT = 2  # Levels.
_DARKEST = 20
_CONTRAST = 10
_STEP = 5
_THINNEST = 8  # Pixels.
_BLUR = 16  # Pixels by which compression or text may hide a panel's edge.


def find_panels(grey: np.ndarray, background: int, text: np.ndarray, echo: np.ndarray) -> np.ndarray:
    """Rectangles without echoes that are level along their rows, end sharply, and open to the outside."""
    level = (distance(grey, np.roll(grey, 3, 1)) <= _FLAT) & (distance(grey, np.roll(grey, -8, 1)) <= _FLAT)
    apart = distance(grey, np.uint8(background)) >= _CONTRAST
    level &= (grey >= _DARKEST) & ~echo
    panels = np.zeros_like(level)
    for (rows, columns), piece in components_of(opened(level | text, 2) & dilated(level, 24)):
        # Text may stick out of the panel, so its rows are found by their level parts.
        full = np.flatnonzero((level[rows, columns] & piece).mean(axis=1) >= 0.15)
        if min(piece.shape) < _THINNEST or len(full) < 2 or piece[full[0] : full[-1] + 1].mean() < 0.75:
            continue
        top = _edge(grey[:, columns], rows.start + full[0], -1)
        bottom = _edge(grey[:, columns], rows.start + full[-1], 1)
        if top is not None and bottom is not None:
            band = grey[top : bottom + 1]
            levels = np.median(band[:, columns], axis=1, keepdims=True).astype(np.uint8)
            wider = slice(max(columns.start - _BLUR, 0), columns.stop + _BLUR)
            panels[top : bottom + 1, wider] |= distance(band[:, wider], levels) <= _FLAT
            panels[top : bottom + 1, columns] = True
    reaching_in = opened(dilated(echo & apart & ~text, 1), _THINNEST)
    panels = opened(panels, 2) & ~reaching_in
    # Flow of one colour is level too, but lies within the scan.
    border = np.ones_like(level)
    border[1:-1, 1:-1] = False
    return panels & connected_to(dilated(panels, 4) | text | ~apart & ~echo, border)


def _edge(grey: np.ndarray, start: int, step: int) -> int | None:
    """The last row of a panel, going up or down from one of its rows. None if it fades instead of ending."""
    for row in range(start, start + _BLUR * step, step):
        if not 0 <= row + step < len(grey) or np.median(distance(grey[row], grey[row + step])) >= _STEP:
            return row
    return None
