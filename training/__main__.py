"""`./run train FOLDER` trains the network. Run it again to go on from the checkpoint in that folder."""

import time
from pathlib import Path
from typing import Annotated

import torch
import typer

from echolume.network import write_network
from training.simulator import SIDE, simulate

_SCENES_AT_ONCE, _STEPS_BETWEEN_CHECKPOINTS = 200, 5000


def train(
    folder: Annotated[Path, typer.Argument(help="Gets the checkpoint, and in the end the weights.")],
    steps: Annotated[int, typer.Option(min=1)] = 125_000,
    scenes: Annotated[int, typer.Option(min=1, help="Each takes 0.2 MB of the GPU's memory.")] = 50_000,
    seed: int = 0,
) -> None:
    """Train the steered method's network on simulated frames. It needs an NVIDIA GPU."""
    if not torch.cuda.is_available():
        raise SystemExit("training needs an NVIDIA GPU, and PyTorch finds none")
    from training.trainer import REPEATS, Trainer  # It needs CuPy.

    started = time.monotonic()
    torch.set_default_device("cuda")
    torch.backends.cudnn.benchmark = True
    pool = torch.empty(scenes, 3, SIDE, SIDE, dtype=torch.float16)
    for index, part in enumerate(pool.split(_SCENES_AT_ONCE)):
        part.copy_(simulate(len(part), seed * scenes + index))
    trainer, checkpoint = Trainer(pool), folder / "checkpoint.pt"
    folder.mkdir(parents=True, exist_ok=True)
    if checkpoint.exists():
        trainer.restore(checkpoint)
    while trainer.steps_done < steps:
        trainer.advance(min(_STEPS_BETWEEN_CHECKPOINTS, steps - trainer.steps_done), steps)
        trainer.save(checkpoint)
        error, change = trainer.losses.tolist()
        elapsed = time.monotonic() - started
        print(
            f"step {trainer.steps_done}, {elapsed:.0f} s: error {error:.4f}, shift {change:.4f}", flush=True
        )
    print(write_network(trainer.network.exported(REPEATS), folder))


if __name__ == "__main__":
    typer.run(train)
