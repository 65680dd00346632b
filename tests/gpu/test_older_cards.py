"""The ways that a card before Hopper takes: plain launches, and teams instead of clusters."""

import pytest

from echolume import Despeckler, unfold
from support.frames import speckled
from support.reference import assert_same_pixels, reference
from support.unfolding import dense_response, noisy_lines, plain_iteration, rising_widths

pytestmark = pytest.mark.gpu


@pytest.fixture(autouse=True)
def turing(monkeypatch):
    for module in ("chain", "unfold"):
        monkeypatch.setattr(f"echolume.gpu.{module}.is_hopper_or_later", lambda: False)


@pytest.mark.parametrize("window", [5, 11])
def test_the_filter(window):
    frame = speckled((150, 170))
    assert_same_pixels(Despeckler("classic", window=window)(frame), reference(frame, window=window))


def test_unfolding():
    fwhm = rising_widths(1024, 8, 39)
    counts = noisy_lines(fwhm)
    wanted = plain_iteration(dense_response(fwhm), counts, 200)
    result = unfold(counts, fwhm=fwhm, iterations=200, accelerate=False, continuum=False, backend="cuda")
    assert result.lines == pytest.approx(wanted, rel=2e-4, abs=2e-5 * wanted.max())
