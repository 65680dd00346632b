"""Cutting a picture into overlapping patches, and adding them up again. Arrays may be on the GPU."""

from typing import Any

from echolume.backends import array_module, is_device_array


def module_of(array: Any) -> Any:
    return array_module("cuda" if is_device_array(array) else "cpu")


def windows(picture: Any, side: int, stride: int) -> Any:
    """A view of the patches, as (down, across, side, side)."""
    counts = [(length - side) // stride + 1 for length in picture.shape]
    steps = (*(stride * step for step in picture.strides), *picture.strides)
    return module_of(picture).lib.stride_tricks.as_strided(picture, (*counts, side, side), steps)


def add_patches(picture: Any, patches: Any, stride: int) -> None:
    """The reverse, from the top left on. Patches a whole `stride` apart go in together."""
    down, across, side, _ = patches.shape
    for top in range(0, side, stride):
        for left in range(0, side, stride):
            part = patches[:, :, top : top + stride, left : left + stride]
            targets = windows(picture[top:, left:], stride, stride)
            targets[:down, :across, : part.shape[2], : part.shape[3]] += part
