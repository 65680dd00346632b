"""Telling RF and IQ from pictures, and finding the axis of their samples, by the values alone."""

from typing import NamedTuple

import numpy as np

from echolume.formats.clip import Clip

LINE_SUFFIXES = (".raw", ".lzo", ".tar", ".mat")  # Such files may hold lines, and never open as pictures.
RAW_ADVICE = "save a B-mode clip of it first, with `echolume bmode` or File > Open Raw Lines"
LOOKS_RAW = f"It looks like raw RF or IQ lines, not a picture; {RAW_ADVICE}."

_LINES_TRIED = 24
_SAMPLES_TRIED = 2048
_LAGS = 20  # Half a cycle, at up to 40 samples a cycle.
_LEAST_LENGTH = 32
_CLEAR = 0.15  # A correlation of signs. RF has -0.3 to -0.7 at half a cycle, and a picture stays above 0.
_CHANCE = 5.0  # Standard deviations.


class Pattern(NamedTuple):
    """The axis along which an array oscillates like RF, or else alternates between I and Q."""

    axis: int
    is_interleaved: bool


def find_pattern(values: np.ndarray) -> Pattern | None:
    """Look at a few lines along each axis of a real array. None if no one axis stands out."""
    scores = {}
    for axis, length in enumerate(values.shape):
        if length < _LEAST_LENGTH:
            continue
        lines = some_lines(values, axis)
        # Signs, so that a few strong echoes do not decide. Each row is one sample of every line.
        signs = np.sign(lines - lines.mean(axis=1, keepdims=True)).T.astype(np.float32, order="C")
        lags = range(1, min(_LAGS, length // 4) + 1)
        found = [float(np.vdot(signs[lag:], signs[:-lag])) / signs[lag:].size for lag in lags]
        chance = _CHANCE / np.sqrt(signs.size)
        # I and Q are unrelated to each other, and each is like the one before it.
        alternation = found[1] - 3 * abs(found[0]) if found[1] > 2 * _CLEAR else 0.0
        scores[Pattern(axis, True)] = alternation - chance
        scores[Pattern(axis, False)] = -min(found) - chance
    if not scores:
        return None
    best = max(scores, key=scores.__getitem__)
    others = [score for pattern, score in scores.items() if pattern.axis != best.axis]
    return best if scores[best] > max(_CLEAR, 1.5 * max(others, default=0.0)) else None


def some_lines(values: np.ndarray, axis: int) -> np.ndarray:
    """Return the middles of a few lines along an axis, spread over the array, as finite floats."""
    moved = np.moveaxis(values, axis, -1)
    skipped = max(moved.shape[-1] - _SAMPLES_TRIED, 0) // 4 * 2
    moved = moved[..., skipped : skipped + _SAMPLES_TRIED]
    count = int(np.prod(moved.shape[:-1]))
    chosen = np.unique(np.linspace(0, count - 1, _LINES_TRIED + 2)[1:-1].round().astype(int))
    lines = moved[np.unravel_index(chosen, moved.shape[:-1])].astype(np.float64)
    return np.nan_to_num(lines, nan=0.0, posinf=0.0, neginf=0.0)


def is_centred(values: np.ndarray) -> bool:
    """Whether the values swing about zero."""
    if values.dtype.kind not in "if":
        return False
    lines = some_lines(values, int(np.argmax(values.shape)))
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(lines.min() < 0 and abs(lines.mean()) < 0.25 * lines.std())


def looks_raw(frame: np.ndarray) -> bool:
    """Whether a frame is RF, or I and Q in turn, and not a picture."""
    return frame.ndim == 2 and frame.size > 0 and is_centred(frame) and find_pattern(frame) is not None


def raw_notices(clip: Clip) -> tuple[str, ...]:
    """Return a notice if a clip's header or its first frame shows that it holds lines, and no picture."""
    tracking = clip.tracking
    if tracking and tracking.holds_lines:
        return (f"Its header says that it holds raw RF or IQ lines, not a picture; {RAW_ADVICE}.",)
    if clip.dtype.kind in "if" and len(clip.shape) == 2 and looks_raw(clip[0]):
        return (LOOKS_RAW,)
    return ()
