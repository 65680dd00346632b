"""Tidying what a surface holds, and telling the user when it cannot be trusted."""

from collections.abc import Iterator

import numpy as np

from echolume.array_types import BoolArray
from echolume.formats.volume import Box, VolumeHeader
from echolume.segmentation.boxes import holds, starts_of
from echolume.segmentation.seeds import Voxel, seed_text
from echolume.segmentation.survey import Survey

NO_EDGE = (
    "No edge was found around the seed, so a surface would only leak to its limit. Nothing was segmented. "
    "Put the seed well inside a structure that is darker or brighter than its surroundings."
)
COLLAPSED = (
    "The surface collapsed, so nothing was segmented. Put the seed further inside the structure, "
    "lower the smoothness, or raise the tolerance."
)
UNSETTLED = "The surface did not settle, and was stopped. Check its edge."
_REMEDY = "lower the tolerance or raise the smoothness"
_SMALL_PIECE = 0.05  # Of the largest piece.
_FAR_BEYOND_SIGHT = 12  # Times the volume that can be seen from the seed.
_THIN_STACK = 8  # Slices.
_FEW_VOXELS = 50
_FEW_SPECKLES = 250  # With fewer, simulated nodules often have a Dice below 0.95.


def leak_notice(millilitres: float, header: VolumeHeader) -> str:
    voxels = millilitres / header.voxel_millilitres
    limit = f"{millilitres:.4g} mL" if header.calibrated else f"{voxels:,.0f} voxels"
    return (
        f"The surface leaked, and was stopped at the limit of {limit}. To hold it, {_REMEDY}. "
        "If the structure is that large, raise the limit."
    )


def main_pieces(mask: BoolArray, box: Box, seeds: list[Voxel]) -> BoolArray:
    """Drop the crumbs that split off while the surface moved, unless they hold a seed."""
    from scipy import ndimage

    pieces, count = ndimage.label(mask)
    if count < 2:
        return mask
    sizes = np.bincount(pieces[mask])
    kept = sizes >= _SMALL_PIECE * sizes.max()
    for seed in seeds:
        if holds(box, seed):
            kept[pieces[tuple(seed - starts_of(box))]] = True
    kept[0] = False
    return kept[pieces]


def doubts(
    mask: BoolArray, box: Box, shape: tuple[int, ...], seeds: list[Voxel], survey: Survey
) -> Iterator[str]:
    """What to say of a surface that came to rest."""
    voxels = np.count_nonzero(mask)
    is_solid = min(shape) > _THIN_STACK
    faces = 0
    for axis, (side, size) in enumerate(zip(box, shape, strict=True)):
        if size > _THIN_STACK:  # Any structure fills a thin stack of slices.
            faces += side.start == 0 and bool(mask.take(0, axis).any())
            faces += side.stop == size and bool(mask.take(-1, axis).any())
    # Bone may well run from face to face. What is dark or noisy seldom does.
    if (faces > 3 and (survey.sign < 0 or survey.width)) or (faces and voxels > np.prod(shape) / 4):
        yield f"The surface ran to the volume’s border, so it may have leaked. If so, {_REMEDY}."
    elif survey.width and voxels > _FAR_BEYOND_SIGHT * survey.in_sight * len(seeds):
        yield f"The surface grew far past the edges around the seed, so it may have leaked. If so, {_REMEDY}."
    elif voxels < _FEW_VOXELS and survey.noise.spread:
        yield "The segment is so small that it may be a speck of noise. Try another seed, or more tolerance."
    elif is_solid and survey.noise.is_speckle and voxels < _FEW_SPECKLES * survey.noise.grain_voxels:
        yield "The segment is only a few speckles wide, so its edge is rough and its volume may be 10% off."
    for seed in seeds:
        place = np.subtract(seed, starts_of(box))
        if not mask[tuple(slice(max(at - 2, 0), max(at + 3, 0)) for at in place)].any():
            yield f"The surface moved away from the seed {seed_text(seed)}, which is not in the segment."
