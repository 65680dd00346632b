"""Cards before Hopper: plain launches, teams instead of clusters, and older tensor cores or none."""

import numpy as np
import pytest

from echolume import Despeckler, unfold
from echolume.speckle.settings import load_network, newest_weights
from support.frames import speckled
from support.reference import assert_same_pixels, reference
from support.steered_reference import steer
from support.unfolding import dense_response, noisy_lines, plain_iteration, rising_widths

pytestmark = pytest.mark.gpu


@pytest.fixture(autouse=True)
def turing(monkeypatch):
    for module in ("launch", "unfold"):
        monkeypatch.setattr(f"echolume.gpu.{module}.is_hopper_or_later", lambda: False)


@pytest.mark.parametrize("window", [5, 11])
def test_the_filter(window):
    frame = speckled((150, 170))
    assert_same_pixels(Despeckler("classic", window=window)(frame), reference(frame, window=window))


@pytest.mark.parametrize("card", [610, 750, 800])
def test_the_network(monkeypatch, card):
    monkeypatch.setattr("echolume.gpu.network.NEWEST_CARD", card)
    frame = speckled((150, 170), np.float32)
    result = Despeckler("clean", mask="off", value_range=(0, 255))(frame)
    assert result == pytest.approx(steer(frame, load_network(newest_weights())), abs=1)


def test_unfolding():
    fwhm = rising_widths(1024, 8, 39)
    counts = noisy_lines(fwhm)
    wanted = plain_iteration(dense_response(fwhm), counts, 200)
    result = unfold(counts, fwhm=fwhm, iterations=200, accelerate=False, continuum=False, backend="cuda")
    assert result.lines == pytest.approx(wanted, rel=2e-4, abs=2e-5 * wanted.max())
