"""Lines from an array that does not say what it holds, or which of its axes is which."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from echolume.errors import InputError
from echolume.formats.frame_limits import check_frame_count
from echolume.formats.lines.raw_lines import KINDS, check_line_counts, complex_from
from echolume.formats.rf_evidence import find_pattern, is_centred, some_lines

FIXED_AXES = "its header says what its axes are, so none can be given"
_FEWEST_LINES = 16  # A shorter axis of a stack is its frames.
_USUAL_LINES = 32  # Most probes have a multiple of this.
_ROLES = ("frames", "lines", "samples", "iq")


@dataclass(frozen=True)
class Layout:
    """What each axis of an array is. An axis "iq" holds I and Q; without it, real IQ has them in turn."""

    shape: tuple[int, ...]
    roles: tuple[str, ...]
    kind: str
    has_offset: bool = False  # RF about a level other than zero, as from an unsigned converter.
    notices: tuple[str, ...] = ()

    def size(self, role: str) -> int:
        return self.shape[self.roles.index(role)] if role in self.roles else 1

    def frame(self, values: np.ndarray, index: int) -> np.ndarray:
        """Return a copy of one frame, as (lines, samples)."""
        ordered = values.transpose([self.roles.index(role) for role in _ROLES if role in self.roles])
        frame = np.array(ordered[index] if "frames" in self.roles else ordered, order="C")
        if "iq" in self.roles:
            return complex_from(frame[..., 0], frame[..., 1])
        if self.kind == "iq" and frame.dtype.kind != "c":
            return complex_from(frame[:, 0::2], frame[:, 1::2])
        if self.has_offset:
            return frame - frame.mean(axis=1, keepdims=True)
        return frame


def find_layout(
    values: np.ndarray,
    kind: str | None,
    axes: str | Sequence[str] | None,
    *,
    frames_last: bool = False,
    hint: Callable[[], tuple[int, str] | None] = lambda: None,
) -> Layout:
    """Decide what the user has not given. `hint` gives the axis of the samples, and why, if RF does not."""
    shape = values.shape
    if values.dtype.kind not in "uifc":
        raise InputError(f"the array holds {values.dtype}, not numbers")
    if not 2 <= values.ndim <= 4 or not values.size:
        raise InputError(f"an array of shape {shape} is neither a frame of lines nor a stack of frames")
    is_real = values.dtype.kind != "c"
    pattern = find_pattern(values) if is_real and kind in (None, "rf", "iq") else None
    notices = []
    if axes is None:
        if pattern:
            samples, reason = pattern.axis, "the values oscillate along it"
        else:
            samples, reason = hint() or _likeliest_axis(shape, is_matlab=frames_last)
        roles = _roles_around(shape, samples, has_pairs=is_real and kind in (None, "iq"), last=frames_last)
        named = " × ".join(f"{size:,} {role}" for size, role in zip(shape, roles, strict=True))
        notices.append(f"It is read as {named}. That axis is taken as the samples because {reason}.")
    else:
        roles = _parse_axes(axes, shape)
    if "iq" in roles and (not is_real or kind not in (None, "iq") or shape[roles.index("iq")] != 2):
        raise InputError("the axis 'iq' must hold two real numbers, I and Q")
    centred = is_real and is_centred(values)
    if kind is None:
        if not is_real or "iq" in roles:
            kind = "iq"
        elif pattern and pattern.is_interleaved and centred:
            kind = "iq"
            notices.append("Its samples are taken as I and Q in turn.")
        else:
            kind = "rf" if centred or (pattern and not pattern.is_interleaved) else _detected_kind(values)
            notices.append(f"Its values are taken as {KINDS[kind]}.")
    layout = Layout(shape, roles, kind, kind == "rf" and not centred, tuple(notices))
    check_frame_count(layout.size("frames"))
    check_line_counts(layout.size("lines"), layout.size("samples"))
    return layout


def _likeliest_axis(shape: tuple[int, ...], *, is_matlab: bool) -> tuple[int, str]:
    if is_matlab and len(shape) <= 3 and min(shape[:2]) >= _FEWEST_LINES:
        if shape[1] <= 2 * shape[0]:
            return 0, "it is the first, as usual in MATLAB"
        return 1, "it is much the longer of the first two"
    return int(np.argmax(shape)), "it is the longest"


def _detected_kind(values: np.ndarray) -> str:
    """Return the kind of lines that do not oscillate. Negative values can only be decibels."""
    is_compressed = values.dtype == np.uint8 or some_lines(values, 0).min() < 0
    return "brightness" if is_compressed else "envelope"


def _roles_around(shape: tuple[int, ...], samples: int, *, has_pairs: bool, last: bool) -> tuple[str, ...]:
    roles = {samples: "samples"}
    others = [axis for axis in range(len(shape)) if axis != samples]
    if len(shape) == 4:
        pairs = [axis for axis in (3, 0) if axis in others and shape[axis] == 2]
        if not (has_pairs and pairs):
            raise InputError(f"an array of shape {shape} has an axis too many for frames of lines")
        roles[pairs[0]] = "iq"
        others.remove(pairs[0])
    if len(others) == 2:
        before, after = others
        if min(shape[before], shape[after]) < _FEWEST_LINES:
            frames = min(others, key=shape.__getitem__)
        elif before < samples < after and not last:  # Clarius's scripts put the frames last.
            frames = after if shape[after] % _USUAL_LINES and not shape[before] % _USUAL_LINES else before
        else:  # The lines are next to the samples.
            frames = after if samples < after else before
        roles[frames] = "frames"
        others.remove(frames)
    roles[others[0]] = "lines"
    return tuple(roles[axis] for axis in range(len(shape)))


def _parse_axes(axes: str | Sequence[str], shape: tuple[int, ...]) -> tuple[str, ...]:
    roles = tuple(re.findall(r"[^\s,;]+", axes.lower()) if isinstance(axes, str) else axes)
    is_valid = {"lines", "samples"} <= set(roles) <= set(_ROLES)
    if not is_valid or not len(set(roles)) == len(roles) == len(shape):
        example = ",".join(_ROLES[:3][-len(shape) :] + _ROLES[3 : len(shape)])
        raise InputError(f"axes must name each axis of its shape {shape} once, as in {example}; not {axes!r}")
    return roles
