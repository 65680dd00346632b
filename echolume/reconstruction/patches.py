"""Cutting a picture into overlapping patches, and adding them up again. Arrays may be on the GPU."""

from echolume.array_types import Array
from echolume.backends import backend_of


def windows(picture: Array, side: int, stride: int) -> Array:
    """A view of the patches, as (down, across, side, side)."""
    counts = [(length - side) // stride + 1 for length in picture.shape]
    steps = (*(stride * step for step in picture.strides), *picture.strides)
    return backend_of(picture).xp.lib.stride_tricks.as_strided(picture, (*counts, side, side), steps)


def add_patches(picture: Array, patches: Array, stride: int) -> None:
    """The reverse, from the top left on. Patches a whole `stride` apart go in together."""
    down, across, side, _ = patches.shape
    for top in range(0, side, stride):
        for left in range(0, side, stride):
            part = patches[:, :, top : top + stride, left : left + stride]
            targets = windows(picture[top:, left:], stride, stride)
            targets[:down, :across, : part.shape[2], : part.shape[3]] += part
