"""Simulated ultrasound frames with their truth. They are all that the network learns from."""

import random

import torch
from torch import Tensor

from training.anatomy import random_anatomy
from training.draws import RandomDraws
from training.echoes import echoes
from training.overlays import overlaid
from training.scanner import displayed, stored

SIDE = 192
_BEAM_SIDE = 256
_BORDER = 8  # Filters wrap round the edges, so these are cut off.


def simulate(count: int, seed: int) -> Tensor:
    """(count, 3, SIDE, SIDE) on PyTorch's default device: the frame, its truth, and the weight of an error.

    The weight is 0 at the pixels that the mask leaves out.
    """
    random.seed(seed)
    torch.manual_seed(seed)
    beams, screen = RandomDraws(count, _BEAM_SIDE), RandomDraws(count, SIDE + 2 * _BORDER)
    scene = random_anatomy(beams)
    frame, truth, weight = displayed(beams, screen, echoes(beams, scene), scene.weight)
    frame, truth, tissue = overlaid(screen, frame, truth)
    return torch.stack([stored(screen, frame), truth, weight * tissue], 1)[
        ..., _BORDER:-_BORDER, _BORDER:-_BORDER
    ]
