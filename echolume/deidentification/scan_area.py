"""The part of a clip's frames that shows scans and traces, or the reason why none can be trusted.

The speckle filter's scan region gives the outline of the fan. It takes in banners and knows nothing of
spectra, so it is corrected here by what the network says of echoes.
"""

from collections.abc import Sequence

import numpy as np

from echolume.deidentification.clip_content import ClipContent
from echolume.deidentification.network import CELL
from echolume.deidentification.panels import find_panels
from echolume.errors import InputError
from echolume.formats import Region
from echolume.tissue.levels import distance
from echolume.tissue.morphology import components_of, connected_to, convex_hull, dilated, opened
from echolume.tissue.scan_region import OUTSIDE

_STRIPS = ("m-mode", "spectral")
_RIM = 4  # Pixels.
# Shares of the frame.
_LEAST_ECHOES = 0.001
_LEAST_PATCH = 0.006
_LEAST_ODD_WITHIN = 0.02
_LEAST_ODD = 0.12
_SMALL_SCAN = 0.08
_MOST_TEXT = 0.5  # Of the scan.
_MOST_STRAY = 0.25  # Of the echoes.
_MOST_ODD = 1 / 3  # For each cell of clear echoes.
_FAINT = 24  # Levels.


def find_scan_area(content: ClipContent, regions: Sequence[Region]) -> np.ndarray:
    """True where pixels are kept unless they are text. Raise `InputError` if no scan is found."""
    from echolume.tissue.region_search import find_scan_region  # It loads Numba.

    if not np.ptp(content.brightest):
        raise _refusal("the picture is blank")
    background = find_scan_region(content.greys, regions, only_lit=True).lit.background
    panels = find_panels(content.brightest, background, content.text, content.echo >= 0.5)
    echoes = (content.echo >= 0.5) & (content.brightest != background) & ~content.text & ~panels
    if np.mean(opened(dilated(echoes, 1), 3)) < _LEAST_ECHOES:
        raise _refusal("nothing in it looks like echoes")

    # A banner that touches the scan would widen its outline.
    greys = [np.where(panels, np.uint8(background), grey) for grey in content.greys]
    margin = find_scan_region(greys, regions).whole.margin
    area = margin != OUTSIDE
    clear = opened(echoes & (content.echo >= 0.8), 1) & ~content.doubtful
    if margin.all():  # No outline was found.
        area &= dilated(convex_hull(clear), 2 * _RIM)
    area |= _stated_strips(regions, echoes)
    area |= _other_scans(clear & ~dilated(area, _RIM), echoes)
    if area.mean() < _SMALL_SCAN or np.count_nonzero(clear & ~area) > _MOST_STRAY * np.count_nonzero(clear):
        # Echoes that are few and far apart, as of wires in water, show no outline.
        area |= dilated(convex_hull(opened(echoes, 1) & ~content.doubtful), 2 * _RIM)
    # The outline may cut off the peaks of a spectrum, the scan's rim, and its faintest parts.
    area = connected_to(area | opened(dilated(clear, 1), 2), area)
    deviation = distance(content.brightest, np.uint8(background))
    faint = (
        (echoes | dilated(area, 2 * _RIM) & (deviation > 0))
        & (dilated(deviation, 2) < _FAINT)
        & ~content.doubtful
    )
    area = connected_to(area | faint | dilated(area, 2 * _RIM) & echoes, area)
    area |= dilated(area & echoes, _RIM) & (deviation > 0) & ~dilated(content.lines, 2)
    area &= ~panels
    _check(area, content)
    return area | _baselines((deviation >= _FAINT) & ~panels, area) | dilated(content.traces & ~panels, 2)


def _baselines(lit: np.ndarray, area: np.ndarray) -> np.ndarray:
    """Long level lines close to the scan, such as the one that a spectrum stands on."""
    from scipy import ndimage

    length = lit.shape[1] // 6 * 2 + 1
    lines = ndimage.maximum_filter1d(ndimage.minimum_filter1d(lit, length, axis=1), length, axis=1)
    return connected_to(lines & ~opened(lines, 2), dilated(area, 4 * _RIM))


def _refusal(cause: str) -> InputError:
    return InputError(f"no ultrasound scan was found, so its text cannot be removed: {cause}")


def _check(area: np.ndarray, content: ClipContent) -> None:
    if np.count_nonzero(area & content.text) >= _MOST_TEXT * np.count_nonzero(area):
        raise _refusal("it is mostly text")
    frame, echoes, odd, level = content.oddest
    within = area[::CELL, ::CELL]
    # A photograph may be taken for the scan, or have a patch of texture that is.
    is_scan_odd = np.mean((odd | level) & within) > max(
        _MOST_ODD * np.mean(echoes & within), _LEAST_ODD_WITHIN
    )
    if is_scan_odd or odd.mean() > max(echoes.mean(), _LEAST_ODD):
        which = f"frame {frame + 1}" if len(content.greys) > 1 else "it"
        raise _refusal(f"{which} looks like a photograph, a page or a screen")


def _stated_strips(regions: Sequence[Region], echoes: np.ndarray) -> np.ndarray:
    """The file's waveform regions, and those of its spectral and M-mode regions that do hold echoes."""
    strips = np.zeros_like(echoes)
    for region in regions:
        left, top, right, bottom = region.box
        box = np.s_[max(top, 0) : bottom + 1, max(left, 0) : right + 1]
        if region.fits and (region.layout == "waveform" or (region.layout in _STRIPS and echoes[box].any())):
            strips[box] = True
    return strips


def _other_scans(left_over: np.ndarray, echoes: np.ndarray) -> np.ndarray:
    """Large patches of echoes beyond the outline: a second scan, or a spectrum that no region names."""
    from scipy import ndimage

    found = np.zeros_like(left_over)
    solid = opened(dilated(left_over, 2), 5)
    linked = ndimage.maximum_filter1d(solid, left_over.shape[1] // 8 + 1, axis=1)  # From beat to beat.
    for box, piece in components_of(dilated(linked, 2 * _RIM)):
        patch = solid[box] & piece
        if np.count_nonzero(patch) >= _LEAST_PATCH * left_over.size:
            found[box] |= convex_hull(connected_to(dilated(echoes[box], 1), patch))
    return found
