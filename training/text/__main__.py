"""python -m training.text WEIGHTS.npz: train the network that finds text, on one core of a CPU."""

import argparse
import math
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from echolume.deidentification.network import CELL, LAYERS, inputs_of
from training.text.echoes import SIDE, Random
from training.text.scenes import scene

_BATCH = 12
_HARD = 2  # Of a batch.
_MOST_HARD = 600
_CROP = (80, 112)
_FIRST_SCENES = 250
_MOST_SCENES = 3000
_TEXT_WEIGHT = 2.0  # A missed name is worse than blanked tissue.


class Network(nn.Module):
    """The layers of `echolume.deidentification.network`, with batch normalisation that `arrays` folds in."""

    def __init__(self) -> None:
        super().__init__()
        inputs = [3, *(layer.channels for layer in LAYERS)]
        self.convolutions = nn.ModuleList(
            nn.Conv2d(
                count, layer.channels, layer.size, layer.stride, layer.padding, layer.dilation, bias=False
            )
            for count, layer in zip(inputs, LAYERS, strict=False)
        )
        self.norms = nn.ModuleList(nn.BatchNorm2d(layer.channels) for layer in LAYERS)
        self.head = nn.Conv2d(inputs[-1], 2, 1)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        for layer, convolution, norm in zip(LAYERS, self.convolutions, self.norms, strict=True):
            result = functional.relu(norm(convolution(values)))
            values = values + result if layer.residual else result
        return self.head(values)

    def arrays(self) -> dict[str, np.ndarray]:
        state = {name: value.numpy() for name, value in self.state_dict().items()}
        arrays = {"head": state["head.weight"][:, :, 0, 0].T, "head_bias": state["head.bias"]}
        for number in range(len(LAYERS)):
            norm = f"norms.{number}"
            gain = state[f"{norm}.weight"] / np.sqrt(state[f"{norm}.running_var"] + 1e-5)
            arrays[f"weights{number}"] = state[f"convolutions.{number}.weight"].transpose(2, 3, 1, 0) * gain
            arrays[f"bias{number}"] = state[f"{norm}.bias"] - gain * state[f"{norm}.running_mean"]
        return {"version": np.array(1), **arrays}


def _batch(rng: Random, scenes: list[np.ndarray]) -> tuple[torch.Tensor, torch.Tensor]:
    crops = []
    for scene_pixels in scenes:
        top, left = (rng.integers(SIDE - side + 1) for side in _CROP)
        crop = scene_pixels[top : top + _CROP[0], left : left + _CROP[1]]
        crops.append(crop[:, :: rng.choice([1, 1, -1])])
    pictures = torch.from_numpy(np.stack([inputs_of(crop[..., :3]) for crop in crops])).permute(0, 3, 1, 2)
    truth = torch.from_numpy(np.stack(crops)[..., 3:].astype(np.float32)).permute(0, 3, 1, 2)
    return pictures, functional.avg_pool2d(truth, CELL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path, help="the file to write; a checkpoint goes beside it")
    parser.add_argument("--steps", type=int, default=12000)
    parser.add_argument(
        "--minutes", type=float, default=math.inf, help="end sooner, if the steps take longer"
    )
    parser.add_argument("--rate", type=float, default=0.006)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--start", type=Path, help="a checkpoint to train further")
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(options.seed)
    rng = np.random.default_rng(options.seed)
    network = Network()
    if options.start:
        network.load_state_dict(torch.load(options.start))
    optimiser = torch.optim.AdamW(network.parameters(), options.rate, weight_decay=0.02)
    scenes = [scene(rng) for _ in range(_FIRST_SCENES)]
    hard = list(scenes)
    losses = []
    started = time.monotonic()
    for step in range(1, options.steps + 1):
        done = max(step / options.steps, (time.monotonic() - started) / 60 / options.minutes)
        optimiser.param_groups[0]["lr"] = options.rate * max(min(step / 100, 1 - done), 0)
        if step % 2:
            scenes = [*scenes[-_MOST_SCENES:], scene(rng)]
        chosen = [scenes[index] for index in rng.integers(len(scenes), size=_BATCH - _HARD)]
        chosen += [hard[index] for index in rng.integers(len(hard), size=_HARD)]
        pictures, truth = _batch(rng, chosen)
        logits = network(pictures)
        errors = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
        # Text that is seen far from any costs more than a loose outline, and its scene comes up again.
        false = (functional.max_pool2d(truth[:, 0], 5, 1, 2) == 0) * logits[:, 0].detach().sigmoid()
        hard = [*hard[-_MOST_HARD:], chosen[int((false[:-_HARD] ** 3).sum((1, 2)).argmax())]]
        text_loss = (errors[:, 0] * (1 + (_TEXT_WEIGHT - 1) * truth[:, 0] + 4 * false)).mean()
        echo_loss = errors[:, 1].mean()
        optimiser.zero_grad()
        (text_loss + 0.15 * echo_loss).backward()
        optimiser.step()
        losses.append((text_loss.item(), echo_loss.item()))
        if step % 250 == 0 or done >= 1:
            print(step, np.mean(losses[-250:], axis=0).round(4), flush=True)
            torch.save(network.state_dict(), options.weights.with_suffix(".pt"))
            np.savez(options.weights, allow_pickle=False, **network.arrays())
        if done >= 1:
            break


if __name__ == "__main__":
    main()
