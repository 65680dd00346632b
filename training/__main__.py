"""`./run train FOLDER` trains the network. Run it again to resume from the checkpoint in that folder."""

import time
from pathlib import Path
from typing import Annotated

import torch
import typer

from echolume.network import read_network, write_network
from training.simulator import SIDE, simulate
from training.trainer import Trainer


def train(
    folder: Annotated[Path, typer.Argument(help="For the checkpoint and the final weights.")],
    steps: Annotated[int, typer.Option(min=1)] = 125_000,
    scenes: Annotated[int, typer.Option(min=1, help="Frames, at 0.2 MB of memory each.")] = 50_000,
    seed: int = 0,
    start: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Weights to train further.")
    ] = None,
    rate: Annotated[float, typer.Option(min=0, help="Scales the learning rates.")] = 1,
) -> None:
    """Train the steered method's network on simulated frames, on an NVIDIA GPU if there is one."""
    started = time.monotonic()
    on_gpu = torch.cuda.is_available()
    if on_gpu:
        torch.set_default_device("cuda")
        torch.backends.cudnn.benchmark = True
    else:
        print("PyTorch finds no GPU. The CPU takes several hundred times as long.", flush=True)
        torch.set_flush_denormal(True)
    frames_per_batch = 200 if on_gpu else 20
    steps_per_checkpoint = 5000 if on_gpu else 100
    pool = torch.empty(scenes, 3, SIDE, SIDE, dtype=torch.float16)
    for index, part in enumerate(pool.split(frames_per_batch)):
        part.copy_(simulate(len(part), seed * scenes + index))
    trainer = Trainer(pool, read_network(start) if start else None, rate)
    checkpoint = folder / "checkpoint.pt"
    folder.mkdir(parents=True, exist_ok=True)
    if checkpoint.exists():
        trainer.restore(checkpoint)
    while trainer.steps_done < steps:
        error, change = trainer.advance(min(steps_per_checkpoint, steps - trainer.steps_done), steps)
        trainer.save(checkpoint)
        position = f"step {trainer.steps_done}, {time.monotonic() - started:.0f} s"
        print(f"{position}: error {error:.4f}, shift {change:.4f}", flush=True)
    print(write_network(trainer.network.to_network(), folder))


if __name__ == "__main__":
    typer.run(train)
