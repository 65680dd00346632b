"""What both back ends need to find the echoes along lines. Times are in samples.

An echo is a row of three numbers: its position, and how much it has of the pulse and of the pulse a quarter
turn on. A line of IQ is its real and imaginary parts in turn, so both kinds of line are real numbers here.
"""

from typing import NamedTuple, Protocol

from echolume.array_types import Array

DELAYS = 64  # The table's steps in a sample.
MOST_FITTED = 7  # Echoes that are fitted together.
MIN_GAP = 0.2  # Between two echoes, in pulse widths.


class EchoPlan(NamedTuple):
    parts: int  # Numbers in a sample: 1 for RF, 2 for IQ.
    reach: int  # Of the pulse, on either side of its peak.
    width: float  # Of its envelope, at −6 dB.
    energy: float  # Of an echo of amplitude 1.
    spacing: int  # Between the places at which echoes are looked for.
    pairs: bool  # Whether to try splitting and merging echoes, outside speckle.


def most_echoes(samples: int, plan: EchoPlan) -> int:
    return int(samples / (MIN_GAP * plan.width)) + 2 * MOST_FITTED


class EchoKernels(Protocol):
    def find_echoes(
        self, lines: Array, table: Array, min_gains: Array, plan: EchoPlan
    ) -> tuple[Array, Array]:
        """Return the echoes in order, as (lines, `most_echoes`, 3), and how many each line has.

        `lines` has a line in each row, and is overwritten with what the echoes leave. An echo must take its
        line's `min_gains` from the squared residual. `table` is (DELAYS + 1, 4, taps): for each fraction of
        a sample, the two pulses from `reach` samples before it, and their changes with the position.
        """
