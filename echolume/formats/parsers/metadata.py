"""From the axes and origin in an NRRD or MetaImage header to an affine."""

from typing import Any

import numpy as np

from echolume.formats.volume import spans_space
from echolume.formats.volumes.stored import spacing_assumed


def placed(axes: np.ndarray, origin: np.ndarray, to_ras: np.ndarray, *, oriented: bool) -> dict[str, Any]:
    """The header's fields. `axes` has a row for each step along i, j and k, with NaN where it is unknown."""
    axes, notices = np.array(axes, float), []
    lengths = np.linalg.norm(axes, axis=1)
    known = np.isfinite(lengths) & (lengths > 0)
    assumed = float(lengths[known][0]) if known.any() else 1.0
    if known.tolist() == [True, True, False]:
        axes[2] = np.cross(axes[0] / lengths[0], axes[1] / lengths[1]) * assumed
    else:
        axes[~known] = np.eye(3)[~known] * assumed
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = axes.T, np.where(np.isfinite(origin), origin, 0)
    if not spans_space(affine):
        affine, oriented = np.eye(4), False
        notices.append("The header's axes are damaged, and are not used.")
    # Writers put a spacing of 1 at the origin where they do not know.
    calibrated = not np.array_equal(affine, np.eye(4))
    if calibrated and known.any() and not known.all():
        notices.append(spacing_assumed(assumed))
    return {
        "affine": to_ras @ affine + 0.0,
        "calibrated": calibrated,
        "oriented": oriented,
        "notices": tuple(notices),
    }


def padded(values: Any, fill: float = 0.0) -> np.ndarray:
    """The first three numbers."""
    return np.array([*values, fill, fill, fill][:3], float)
