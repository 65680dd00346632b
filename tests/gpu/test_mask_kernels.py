"""The GPU finds the very mask that the CPU does."""

import numpy as np
import pytest

from echolume import find_mask
from echolume.tissue.user_masks import Outline
from support.phantoms import lettering
from support.screens import SHAPE, glaring_scan, with_bright_rim

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("outlined", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_likely_and_certain_ink_are_told_apart_as_on_the_cpu(seed, outlined):
    random = np.random.default_rng(seed)
    frame = with_bright_rim(*glaring_scan(seed), 232)
    places = random.integers((40, 40), (320, 250), (4, 2)).tolist()
    ink = lettering(SHAPE, places, size=10 + seed, smooth=seed % 2 == 1)
    frame = frame * (1 - ink) + random.choice([170, 215, 255]) * ink + random.normal(0, seed % 3, SHAPE)
    frame = np.rint(frame).clip(0, 255).astype(np.uint8)[5 * seed :, : 400 - 13 * seed]
    if seed >= 4:
        frame = np.dstack([frame] * 3)
        frame[120:140, 150:190] = (220, 40, 0)
    mask = Outline([(20, 10), (390, 30), (300, 290), (0, 250)], frame.shape) if outlined else "auto"
    on_cpu, on_gpu = (find_mask(frame, preset="light", mask=mask, backend=name) for name in ("cpu", "cuda"))
    np.testing.assert_array_equal(on_gpu, on_cpu)
