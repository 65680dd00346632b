"""`./run train FOLDER` trains the network. Run it again to go on from the checkpoint in that folder."""

import time
from pathlib import Path
from typing import Annotated

import torch
import typer

from echolume.network import read_network, write_network
from training.simulator import SIDE, simulate
from training.trainer import Trainer


def train(
    folder: Annotated[Path, typer.Argument(help="Gets the checkpoint, and in the end the weights.")],
    steps: Annotated[int, typer.Option(min=1)] = 125_000,
    scenes: Annotated[int, typer.Option(min=1, help="Each takes 0.2 MB of memory.")] = 50_000,
    seed: int = 0,
    start: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Weights to train further.")
    ] = None,
    rate: Annotated[float, typer.Option(min=0, help="Scales the learning rates.")] = 1,
) -> None:
    """Train the steered method's network on simulated frames, on an NVIDIA GPU if there is one."""
    started, on_gpu = time.monotonic(), torch.cuda.is_available()
    if on_gpu:
        torch.set_default_device("cuda")
        torch.backends.cudnn.benchmark = True
    else:
        print("PyTorch finds no GPU. The CPU takes several hundred times as long.", flush=True)
        torch.set_flush_denormal(True)
    scenes_at_once, between_checkpoints = (200, 5000) if on_gpu else (20, 100)
    pool = torch.empty(scenes, 3, SIDE, SIDE, dtype=torch.float16)
    for index, part in enumerate(pool.split(scenes_at_once)):
        part.copy_(simulate(len(part), seed * scenes + index))
    trainer = Trainer(pool, read_network(start) if start else None, rate)
    checkpoint = folder / "checkpoint.pt"
    folder.mkdir(parents=True, exist_ok=True)
    if checkpoint.exists():
        trainer.restore(checkpoint)
    while trainer.steps_done < steps:
        error, change = trainer.advance(min(between_checkpoints, steps - trainer.steps_done), steps)
        trainer.save(checkpoint)
        elapsed = time.monotonic() - started
        print(
            f"step {trainer.steps_done}, {elapsed:.0f} s: error {error:.4f}, shift {change:.4f}", flush=True
        )
    print(write_network(trainer.network.exported(), folder))


if __name__ == "__main__":
    typer.run(train)
