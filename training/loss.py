"""What the training lowers."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

CROPS, SHIFTED = 26, 6  # In a batch. The first few are also filtered after a shift.
_FLOOR = 8.0  # Squared grey levels. An error far below this is not worth lowering.
_STEADINESS = 2.5  # How much a change under a shift counts, beside the error itself.
_MARGIN = 16


def _shifted(planes: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """Each crop of (rows, crops, columns) moves down and right by its own amount. Zeros come in."""
    rows, _, columns = planes.shape
    planes = functional.pad(planes, (_MARGIN, 0, 0, 0, _MARGIN, 0))
    from_row = torch.arange(rows)[:, None, None] + _MARGIN - down
    planes = planes.gather(0, from_row.expand(rows, -1, columns + _MARGIN))
    return planes.gather(2, (torch.arange(columns) + _MARGIN - across).expand(rows, -1, -1))


def loss_of(filter_: Callable[[Tensor, Tensor], Tensor], batch: Tensor) -> tuple[Tensor, Tensor]:
    """For a batch from the simulator: the logarithm of each crop's error, and the change under a shift."""
    down, across = torch.randint(_MARGIN // 2, (2, SHIFTED, 1))
    frames, truth, weight = (
        torch.cat([planes, _shifted(planes[:, :SHIFTED], down, across)], 1)
        for planes in batch.float().permute(1, 2, 0, 3)
    )
    tissue = (weight > 0).float()
    result = filter_(frames, tissue)
    error = (weight * (result - truth) ** 2).sum((0, 2)) / (weight.sum((0, 2)) + 1) + _FLOOR
    change = tissue[:, -SHIFTED:] * (result[:, -SHIFTED:] - _shifted(result[:, :SHIFTED], down, across))
    change = change[_MARGIN:-_MARGIN, :, _MARGIN:-_MARGIN].square().mean((0, 2))
    return error.log().mean(), _STEADINESS * (change / error[:SHIFTED].detach()).mean()
