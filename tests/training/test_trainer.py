"""The simulator and the training loop, on the CPU with a small network."""

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from training.draws import RandomDraws  # noqa: E402
from training.model import UNet  # noqa: E402
from training.overlays import add_overlays  # noqa: E402
from training.simulator import simulate  # noqa: E402
from training.trainer import Trainer  # noqa: E402


@pytest.fixture(scope="module")
def pool():
    return simulate(6, seed=0)[..., :48, :48]


@pytest.fixture(scope="module")
def start():
    torch.manual_seed(0)
    return UNet((0, 1, 0), (16, 16, 32)).to_network()


def values(network):
    return np.concatenate([part.ravel() for layer in network.layers for part in (layer.weights, layer.bias)])


def test_a_seed_decides_the_frames():
    assert torch.equal(simulate(2, seed=1), simulate(2, seed=1))
    assert not torch.equal(simulate(2, seed=1), simulate(2, seed=2))


def test_a_rim_counts_as_noise_only_under_a_mask():
    torch.manual_seed(0)
    tissue = torch.full((300, 64, 64), 100.0)
    frame, truth, mask = add_overlays(RandomDraws(300, 64), tissue, tissue)
    rim = frame - truth > 40
    assert 0 < rim.any((1, 2)).sum() < 50
    assert truth[rim].median() == 100
    unmasked = mask.all((1, 2))
    assert torch.equal(frame[unmasked], truth[unmasked])


def test_training_begins_with_the_given_weights_and_lowers_the_error(pool, start):
    trainer = Trainer(pool, start, rate=8)  # High, for so few steps.
    assert np.array_equal(values(trainer.network.to_network()), values(start))
    before, _ = Trainer(pool, start, rate=0).advance(3, 3)
    trainer.advance(25, 25)
    after, _ = Trainer(pool, trainer.network.to_network(), rate=0).advance(3, 3)
    assert after < before - 0.1


def test_a_run_that_resumes_ends_as_an_unbroken_one(pool, start, tmp_path):
    unbroken, resumed = Trainer(pool, start), Trainer(pool, start)
    unbroken.advance(2, 5)
    unbroken.save(tmp_path / "checkpoint.pt")
    resumed.restore(tmp_path / "checkpoint.pt")
    for trainer in (unbroken, resumed):
        trainer.advance(3, 5)
    found, expected = (values(trainer.network.to_network()) for trainer in (resumed, unbroken))
    assert found == pytest.approx(expected, abs=1e-6)
