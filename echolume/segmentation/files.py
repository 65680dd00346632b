"""Saving segments as a mask or as a mesh."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.file_errors import check_is_path, errors_prefixed
from echolume.formats.masks.writing import MASK_SUFFIXES, check_mask_output, write_mask
from echolume.formats.meshes import MESH_FORMATS, SPACES, write_mesh
from echolume.formats.segmentation import Segmentation, check_segmentation
from echolume.formats.staging import check_target
from echolume.formats.volume import Progress, VolumeHeader
from echolume.segmentation.surface import segment_surface

_IN_VOXELS = "The volume has no voxel size, so the mesh is in voxels and not in millimetres."


def check_segmentation_output(path: str | os.PathLike[str], header: VolumeHeader) -> None:
    """Raise the `InputError` that saving would, as far as it can be known before the work is done."""
    check_is_path(path)
    target = Path(path)
    if target.suffix.lower() in MESH_FORMATS:
        check_target(target, tuple(MESH_FORMATS), (header.path, *header.files))
    elif target.name.lower().endswith(MASK_SUFFIXES):
        check_mask_output(target, header)
    else:
        raise InputError(
            f"{target}: the output must end in {', '.join(MASK_SUFFIXES)} for a mask, "
            f"or in {', '.join(MESH_FORMATS)} for a mesh"
        )


def write_segmentation(
    path: str | os.PathLike[str],
    segmentation: Segmentation,
    *,
    labels: Iterable[int] | None = None,
    space: str = "LPS",
    progress: Progress | None = None,
) -> tuple[str, ...]:
    """Save segments, whole or not at all, and never over a file that their volume came from.

    Parameters
    ----------
    path : path-like
        Ends in .seg.nrrd or a volume's suffix for a mask, and in .stl, .ply or .obj for a watertight mesh.
    labels : several int, optional
        Which segments; all by default. In a mesh they make one solid.
    space : "LPS" or "RAS"
        A mesh's coordinate system.
    progress : callable, optional
        Called with (steps done, steps). What it raises stops the work.

    Returns
    -------
    tuple of str
        Notices for the user, such as that a mesh is not in millimetres.
    """
    check_segmentation(segmentation)
    header = segmentation.header
    check_segmentation_output(path, header)
    if space not in SPACES:
        raise InputError(f"the space must be {' or '.join(SPACES)}, not {space!r}")
    target = Path(path)
    if target.suffix.lower() not in MESH_FORMATS:
        return write_mask(target, segmentation if labels is None else _only(segmentation, labels), progress)
    try:
        mesh = segment_surface(segmentation, labels, progress=progress)
    except InputError:
        with errors_prefixed(str(target)):  # Not round the call: it would reword what `progress` raises.
            raise
    write_mesh(target, mesh, space, "mm" if header.calibrated else "voxels")
    return () if header.calibrated else (_IN_VOXELS,)


def _only(segmentation: Segmentation, labels: Iterable[int]) -> Segmentation:
    segments = tuple(map(segmentation.segment, dict.fromkeys(labels)))
    kept = np.zeros(256, np.uint8)
    for segment in segments:
        kept[segment.label] = segment.label
    return replace(segmentation, labels=kept[segmentation.labels], segments=segments)
