"""A restoration as four captioned pictures. This runs off the GUI thread."""

import numpy as np

from echolume.app.omp.images_view import Panel, image_of
from echolume.reconstruction.images import Restoration
from echolume.reconstruction.source_image import SourceImage

_MISSING = (16, 38, 74)
_ERROR_GAIN = 4


def waiting_panels(original: SourceImage) -> tuple[Panel, ...]:
    later = (Panel(title, "…", None) for title in ("Sampled", "OMP", "Cubic"))
    return Panel("Original", "", image_of(_levels(original.picture, original))), *later


def panels_of(result: Restoration) -> tuple[Panel, ...]:
    original, sampled = result.original, _levels(result.sampled, result.original)
    if result.known is None:
        how = f"{result.settings.keep:.0%} as sums, projected back"
    else:
        how = (
            f"{result.known.mean():.0%} kept"
            if result.missing is None
            else f"{result.missing.sum():,} pixels missing"
        )
        sampled = np.where(result.known[..., None], sampled[..., None], np.array(_MISSING, np.uint8))
    panels = [waiting_panels(original)[0], Panel("Sampled", how, image_of(sampled))]
    cubic = "Cubic" if result.known is not None else "Cubic, from a grid"
    for name, title, picture in (("omp", "OMP", result.omp), ("cubic", cubic, result.cubic)):
        if picture is None:
            panels.append(Panel(title, "…", None))
        elif (score := result.scores.get(name)) is None:
            panels.append(Panel(title, "no truth to score by", image_of(_levels(picture, original))))
        else:
            errors = _levels(
                sum(original.value_range) / 2 + _ERROR_GAIN * (picture - original.picture), original
            )
            best = any(score.psnr > other.psnr + 0.005 for other in result.scores.values())
            detail = f"PSNR {score.psnr:.2f} dB, SSIM {score.ssim:.3f}"
            panels.append(Panel(title, detail, image_of(_levels(picture, original)), image_of(errors), best))
    return tuple(panels)


def _levels(values: np.ndarray, original: SourceImage) -> np.ndarray:
    black, white = original.value_range
    return np.clip(np.rint((values - black) * (255 / (white - black))), 0, 255).astype(np.uint8)
