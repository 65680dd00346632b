"""The training's network and gradients, against the reference that the back ends are tested with."""

import numpy as np
import pytest

from support.frames import speckled
from support.steered_reference import NEIGHBOURS, steer, system

torch = pytest.importorskip("torch", reason="needs the train extra")

from training.model import (  # noqa: E402
    Diffusion,
    UNet,
    solve_on_cpu,
)

LEVELS = (0, 1, 2, 2, 1, 0)
OUTPUTS = (16, 32, 16, 32, 16, 32)


def plain_solve(u, links, direction):
    """Crops lie side by side, as they do for the product's solver."""
    wide = links.flatten(1).numpy(force=True).astype(float)
    factors = system(wide, np.ones(wide.shape, bool), *NEIGHBOURS[direction])
    return torch.tensor(factors.solve(u.numpy(force=True).ravel().astype(float)), dtype=u.dtype).view_as(u)


def within(rows, columns):
    """1 for each link that has both ends in the frame."""
    padded = np.pad(np.ones((rows, columns)), 1)
    return torch.tensor(np.array([padded[1 + y :, 1 + x :][:rows, :columns] for y, x in NEIGHBOURS]))


def test_the_cpu_solver_matches_the_reference():
    torch.manual_seed(0)
    u = 255 * torch.rand(9, 3, 14)
    links = (256 * torch.rand(4, 9, 3, 14) ** 4 * within(9, 14)[:, :, None]).float()
    for direction, along in enumerate(links):
        expected = plain_solve(u, along, direction).numpy()
        assert solve_on_cpu(u, along, direction).numpy() == pytest.approx(expected, abs=5e-3)


def test_the_exported_network_filters_as_the_trained_one_did():
    torch.manual_seed(0)
    network = UNet(LEVELS, OUTPUTS)
    torch.nn.init.normal_(network.layers[-1].weight, std=0.3)
    frames = np.stack([speckled((32, 48), np.float32, seed) for seed in range(2)], 1)
    tissue = np.random.default_rng(0).random(frames.shape) > 0.1
    links = network(torch.tensor(frames), torch.tensor(tissue).float())
    result = Diffusion.apply(torch.tensor(frames), links, plain_solve).detach().numpy()
    for crop in range(2):
        expected = steer(frames[:, crop], network.to_network(), tissue[:, crop])
        assert result[:, crop] == pytest.approx(expected, abs=1e-3)


def test_the_links_gradient_matches_differences():
    torch.manual_seed(0)
    u = torch.rand(3, 1, 4, dtype=torch.float64)
    links = (3 * torch.rand(2, 4, 3, 1, 4, dtype=torch.float64)).requires_grad_()
    assert torch.autograd.gradcheck(
        lambda links: Diffusion.apply(u, links * within(3, 4)[:, :, None], plain_solve), links
    )
