"""Giving each image of a stream the transforms of its moment."""

import collections
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from echolume.errors import InputError
from echolume.formats.igtl.history import History
from echolume.formats.igtl.image import Image
from echolume.formats.igtl.transform import Transform
from echolume.formats.plus.scale import same_spacing
from echolume.formats.tracking import IMAGE, IMAGE_STATUS, WORLDS, Tracking, status_field
from echolume.formats.transforms import ends_of

LONGEST_WAIT = 0.25
MAX_TRANSFORMS = 32

_MOST_HELD = 32
_SILENT_SECONDS = 1.0
_WORLDS = {world.lower() for world in WORLDS}
_ON_THE_PROBE = {"probe", "transducer"}
_OWN_NAME = f"{IMAGE}To{WORLDS[0]}"


class _Held(NamedTuple):
    item: Image | InputError
    arrived: float


def _other_end(name: str) -> str:
    """Return what a transform joins the image to, or "" if it does not touch the image."""
    source, target = ends_of(name)
    return {source: target, target: source}.get(IMAGE.lower(), "")


class Matcher:
    """Holds a connection's images, in order, until their transforms have come or are overdue.

    Only the first image waits in a stream that has no transforms, since they may follow it.
    """

    def __init__(self) -> None:
        self._histories: dict[str, History] = {}
        self._held: collections.deque[_Held] = collections.deque()
        self._previous: Image | None = None
        self._is_first = True
        self._has_moved = False
        self._is_placed = False

    def add(self, item: Image | Transform | InputError) -> Iterator[Image | InputError]:
        """Take the next message, and yield the images that are now complete."""
        if not isinstance(item, InputError) and not item.timestamp:
            item = item._replace(timestamp=time.time())
        if isinstance(item, Transform):
            if item.name in self._histories or len(self._histories) < MAX_TRANSFORMS:
                self._histories.setdefault(item.name, History()).add(item)
        else:
            self._held.append(_Held(item, time.monotonic()))
        if isinstance(item, Image):
            self._watch_matrix(item)
        while self._held and self._is_complete():
            yield self._release()

    def patience(self) -> float:
        """Return the seconds until the oldest held image is overdue."""
        return self._held[0].arrived + LONGEST_WAIT - time.monotonic() if self._held else np.inf

    def overdue(self, *, all_held: bool = False) -> Iterator[Image | InputError]:
        """Yield the images that have waited too long. Call it only when nothing is left to read."""
        while self._held and (all_held or self.patience() <= 0 or self._is_complete()):
            yield self._release()

    def _is_complete(self) -> bool:
        image = self._held[0].item
        if isinstance(image, InputError) or len(self._held) > _MOST_HELD:
            return True
        if self._is_first and len(self._held) == 1:
            return False
        last = self._held[-1].item
        if isinstance(last, Image) and abs(last.timestamp - image.timestamp) > LONGEST_WAIT:
            return True
        return not any(self._is_awaited(name, image.timestamp) for name in self._histories)

    def _is_awaited(self, name: str, moment: float) -> bool:
        history = self._histories[name]
        is_paired = history.is_paired(moment)
        is_sent_once = len(history) == 1 and _other_end(name) not in ("", *_WORLDS)
        if history.reaches(moment) or is_sent_once or (is_paired and len(self._held) > 1):
            return False
        # A stylus that is out of view must not delay the picture.
        is_needed = ends_of(name)[0] in (*_ON_THE_PROBE, *_WORLDS, IMAGE.lower())
        return (is_paired and is_needed) or moment - history.newest.timestamp < _SILENT_SECONDS

    def _release(self) -> Image | InputError:
        image = self._held.popleft().item
        if isinstance(image, InputError):
            return image
        self._is_first = False
        found = {}
        for name, history in self._histories.items():
            transform = history.take(image.timestamp)
            if transform is None and _other_end(name) not in ("", *_WORLDS):  # A calibration stays valid.
                transform = history.last_before(image.timestamp)
            found[name] = transform or Transform(name, np.eye(4), image.timestamp, "MISSING")
        is_placed = any(_other_end(name) in _WORLDS for name in found)
        own = None if is_placed else self._own_transform(image)
        if own and own.name not in found:
            found[own.name] = own
        if not found:
            return image
        texts = {status_field(name): transform.status for name, transform in found.items()}
        texts[IMAGE_STATUS] = image.status or "OK"
        tracking = Tracking(
            1,
            {name: transform.matrix[None] for name, transform in found.items()},
            {name: np.array([text], object) for name, text in texts.items()},
            spacing=image.pose.spacing if image.pose and not (own or is_placed) else None,
        )
        return image._replace(tracking=tracking)

    def _watch_matrix(self, image: Image) -> None:
        """Note whether the images' own matrix moves. A change of size or depth is no movement."""
        previous = self._previous
        self._previous = image
        if self._has_moved or not (previous and previous.pose and image.pose):
            return
        spacings = [pose.spacing or (1, 1) for pose in (previous.pose, image.pose)]
        if previous.pixels.shape == image.pixels.shape and same_spacing(*spacings):
            change = np.abs(image.pose.vectors - previous.pose.vectors)
            self._has_moved = bool(change.max() > 1e-3) and (_is_shifted(image) or _is_shifted(previous))

    def _own_transform(self, image: Image) -> Transform | None:
        """Return the image's own matrix, unless it only gives the scale.

        PLUS names the device after the transform that it embeds, as in Image_Reference.
        """
        if image.pose is None:
            return None
        matrix = image.pose.matrix(image.pixels.shape)
        is_identity = np.allclose(matrix, np.eye(4), atol=1e-4)  # PLUS sends this when tracking fails.
        target = image.device.rpartition("_")[2].lower() if "_" in image.device else ""
        if target in _ON_THE_PROBE:
            name = f"{IMAGE}To{target.title()}"
            return None if is_identity else Transform(name, matrix, image.timestamp, "OK")
        if target in _WORLDS:
            self._is_placed |= _is_shifted(image)
        elif not self._histories:  # With others, it is more likely the calibration.
            self._is_placed |= _is_oblique(matrix)
        if not (self._is_placed or self._has_moved):
            return None
        name = f"{IMAGE}To{target.title()}" if target in _WORLDS else _OWN_NAME
        return Transform(name, matrix, image.timestamp, "INVALID" if is_identity else "OK")


def _is_oblique(matrix: np.ndarray) -> bool:
    steps = np.abs(matrix[:3, :2])
    return bool(np.count_nonzero(steps > 1e-6 * steps.max(axis=0)) > 2)


def _is_shifted(image: Image) -> bool:
    """Whether the image's matrix does more than scale it."""
    assert image.pose
    matrix = image.pose.matrix(image.pixels.shape)
    return _is_oblique(matrix) or bool(np.abs(matrix[:3, 3]).max() > 1e-3)
