"""What a tracker recorded for each frame, and the poses that follow from it and a calibration."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from echolume.formats.transforms import Link, ends_of, find_chain, format_matrix, is_usable, multiply_chain

IMAGE = "Image"
WORLDS = ("Reference", "Tracker", "Ras", "World")  # The first that the image can be placed in is used.
IMAGE_STATUS = "ImageStatus"
TIMESTAMP = "Timestamp"
# A tracker's rotations are not quite orthonormal, so the steps' lengths vary as the probe turns.
TRACKING_ERROR = 3e-3
_NOT_PROBES = (*(world.lower() for world in WORLDS), "stylus", "needle", "phantom")


def status_field(transform: str) -> str:
    return f"{transform}TransformStatus"


@dataclass(frozen=True, eq=False)
class Calibration:
    """Transforms that are the same in every frame, and the coordinate frames that a pose leads from and to.

    An empty name leaves the choice open.
    """

    transforms: Mapping[str, np.ndarray] = field(default_factory=dict)
    image: str = ""
    reference: str = ""


@dataclass(frozen=True, eq=False)
class Tracking:
    """The transforms and other fields of a PLUS sequence's frames, or of a stream's.

    Attributes
    ----------
    count : the number of frames.
    transforms : (count, 4, 4) by name, such as "ProbeToTracker". They are as recorded, whatever their status;
        NaN where there is none.
    fields : each frame's other fields by name, as arrays of text; "" where there is none. Among them are
        "Timestamp", "ImageStatus" and "ProbeToTrackerTransformStatus".
    own : the calibration in the sequence's header.
    applied : the calibration from a configuration, which goes before the sequence's.
    orientation, image_type : PLUS's names for how the pixels are stored. Transforms always start from "MF".
    spacing : (row, column) in mm, if the header states it.
    """

    count: int
    transforms: Mapping[str, np.ndarray] = field(default_factory=dict)
    fields: Mapping[str, np.ndarray] = field(default_factory=dict)
    own: Calibration = field(default_factory=Calibration)
    applied: Calibration = field(default_factory=Calibration)
    orientation: str = "MF"
    image_type: str = ""
    spacing: tuple[float, float] | None = None

    @classmethod
    def from_poses(cls, poses: np.ndarray) -> Self:
        name = f"{IMAGE}To{WORLDS[0]}"
        valid = np.isfinite(poses).all(axis=(1, 2))
        matrices = np.where(valid[:, None, None], poses, np.eye(4))
        statuses = np.where(valid, "OK", "INVALID").astype(object)
        return cls(len(poses), {name: matrices}, {status_field(name): statuses})

    @classmethod
    def joined(cls, frames: Sequence["Tracking | None"]) -> "Tracking | None":
        """Join the tracking of single frames. The last one's calibration applies to all."""
        known = {index: frame for index, frame in enumerate(frames) if frame}
        if not known:
            return None
        transforms: dict[str, np.ndarray] = {}
        fields: dict[str, np.ndarray] = {}
        for index, frame in known.items():
            for name, matrices in frame.transforms.items():
                if name not in transforms:
                    transforms[name] = np.full((len(frames), 4, 4), np.nan)
                transforms[name][index] = matrices[0]
            for name, texts in frame.fields.items():
                if name not in fields:
                    fields[name] = np.full(len(frames), "", object)
                fields[name][index] = texts[0]
        return replace(known[max(known)], count=len(frames), transforms=transforms, fields=fields)

    def __getitem__(self, frames: slice) -> Self:
        return replace(
            self,
            count=len(range(self.count)[frames]),
            transforms={name: matrices[frames] for name, matrices in self.transforms.items()},
            fields={name: texts[frames] for name, texts in self.fields.items()},
        )

    @property
    def image(self) -> str:
        return self.applied.image or self.own.image or IMAGE

    @property
    def reference(self) -> str:
        """The coordinate frame that the poses lead to; "" if there are none."""
        return self._solution[0]

    @property
    def holds_lines(self) -> bool:
        """Whether the pixels are RF or IQ. A calibration is for the picture that is made from them."""
        return self.image_type.upper().startswith("RF")

    @property
    def is_tracked(self) -> bool:
        """Whether the probe was tracked, though its calibration may be unknown."""
        pairs = (ends for ends in map(ends_of, self.transforms) if self.image.lower() not in ends)
        return bool(self.reference) or any(not end.startswith(_NOT_PROBES) for pair in pairs for end in pair)

    @property
    def problem(self) -> str:
        """Why there are no poses, as a clause for a message; "" if there are."""
        if not self.is_tracked:
            return "its frames are not tracked"
        if self.holds_lines:
            return "it holds raw lines, which must be turned into B-mode first"
        if self.reference:
            return ""
        wanted = self.applied.reference or self.own.reference
        names = [*self.transforms, *self.own.transforms, *self.applied.transforms]
        if wanted and any(find_chain(names, self.image, world) for world in WORLDS):
            return f"no chain of its transforms leads from {self.image} to {wanted}"
        where = "neither it nor the configuration has" if self.applied.transforms else "it does not have"
        return f"it is tracked, but {where} the probe's calibration ({self.image}ToProbe)"

    @property
    def overrides_own(self) -> bool:
        """Whether the configuration's calibration takes the place of another in the sequence."""
        chain = self._solution[1]
        is_applied = bool(chain) and chain[0].name in self.applied.transforms
        return is_applied and bool(replace(self, applied=Calibration()).reference)

    @property
    def probe_calibration(self) -> np.ndarray | None:
        """The chain's first matrix in the first frame, if it leads to the probe. It has the scale."""
        _, chain, matrices = self._solution
        if len(chain) < 2 or chain[0].is_inverted or ends_of(chain[0].name)[1].title() in WORLDS:
            return None
        return matrices[chain[0].name].reshape(-1, 4, 4)[0]

    def is_ok(self, name: str) -> np.ndarray:
        """Return whether a status field is OK in each frame. One that is not given counts as OK."""
        if name not in self.fields:
            return np.ones(self.count, bool)
        return np.array([text.upper() in ("OK", "") for text in self.fields[name]], bool)

    def never_valid(self) -> list[str]:
        """Return the statuses that a pose needs, and that are OK in no frame."""
        names = [IMAGE_STATUS, *(status_field(link.name) for link in self._solution[1])]
        return [name for name in names if not self.is_ok(name).any()]

    def poses(self, shape: Sequence[int]) -> np.ndarray | None:
        """Return `Clip.poses` for frames of this shape."""
        _, chain, matrices = self._solution
        if not chain or self.holds_lines:
            return None
        valid = self.is_ok(IMAGE_STATUS)
        for link in chain:
            if matrices[link.name].ndim == 3:
                valid &= self.is_ok(status_field(link.name))
        poses = multiply_chain(chain, matrices, valid)
        turn = to_marked_far(self.orientation, shape)
        if self.spacing and np.allclose(step_lengths(poses), 1, atol=TRACKING_ERROR):
            # The transforms start from millimetres, as 3D Slicer's do, and the header has the scale.
            turn[:2] *= np.abs(turn[:2, :2]) @ np.reshape(self.spacing[::-1], (2, 1))
        return poses @ turn

    def self_contained(self) -> Self:
        """Return tracking that gives the same poses without the configuration."""
        _, chain, matrices = self._solution
        fixed = {link.name: matrices[link.name] for link in chain if matrices[link.name].ndim == 2}
        if not chain or not (self.applied.transforms or self.applied.image or self.applied.reference):
            return self
        own = {name: matrix for name, matrix in self.own.transforms.items() if name in matrices}
        moving = {name: self.transforms[name] for name in matrices if matrices[name].ndim == 3}
        dropped = set(map(status_field, self.transforms.keys() - moving.keys()))
        return replace(
            self,
            transforms=moving,
            fields={name: texts for name, texts in self.fields.items() if name not in dropped},
            own=Calibration(own | fixed, self.image, self.applied.reference or self.own.reference),
            applied=Calibration(),
        )

    def only_statuses(self) -> Self:
        """Return it without timestamps, which can date an examination, or a device's own fields."""
        kept = {IMAGE_STATUS, *map(status_field, self.transforms)}
        return replace(self, fields={name: texts for name, texts in self.fields.items() if name in kept})

    def frame_fields(self, index: int) -> dict[str, str]:
        """Return a frame's fields as a sequence's header has them."""
        texts = {name: texts[index] for name, texts in self.fields.items() if texts[index]}
        entries = {}
        for name, matrices in self.transforms.items():
            # For a transform that is left out, PLUS would use the previous frame's.
            is_known = np.isfinite(matrices[index]).all()
            status = texts.pop(status_field(name), "OK")
            entries[f"{name}Transform"] = format_matrix(matrices[index] if is_known else np.eye(4))
            entries[status_field(name)] = status if is_known or status.upper() != "OK" else "MISSING"
        return entries | texts

    @functools.cached_property
    def _solution(self) -> tuple[str, list[Link], dict[str, np.ndarray]]:
        """Return the reference, the chain to it, and the transforms among which that was found."""
        recorded = {**self.own.transforms, **self.transforms}
        from_image = {name for name in recorded if self.image.lower() in ends_of(name)}
        choices = [{**self.applied.transforms, **recorded}]
        # One matrix cannot replace a calibration that follows the scanner's depth.
        if self.applied.transforms and not any(_changes_scale(recorded[name]) for name in from_image):
            others = {name: matrix for name, matrix in recorded.items() if name not in from_image}
            choices.insert(0, {**self.applied.transforms, **others})
        wanted = self.applied.reference or self.own.reference or WORLDS[0]
        for world in WORLDS if wanted.lower() == WORLDS[0].lower() else [wanted]:
            for matrices in choices:
                names = sorted(matrices, key=lambda name: name not in self.transforms)  # Measured ones first.
                chain = find_chain(names, self.image, world) or []
                if any(matrices[link.name].ndim == 3 for link in chain):
                    return world, chain, matrices
        return "", [], {}


def to_marked_far(orientation: str, shape: Sequence[int]) -> np.ndarray:
    """Return the matrix from a stored pixel to the same pixel once the picture is turned to MF.

    The letters say where the columns and the rows lead: to the Marked or Unmarked side, and Far or Near.
    """
    letters = orientation[:2].upper()
    matrix = np.eye(4)
    if set(letters) & set("MU") and set(letters) & set("FN"):
        matrix[:2] = 0
        for axis, letter in enumerate(letters):
            row = int(letter in "FN")
            matrix[row, axis] = 1 if letter in "MF" else -1
            matrix[row, 3] = 0 if letter in "MF" else shape[1 - axis] - 1
    return matrix


def step_lengths(poses: np.ndarray) -> np.ndarray:
    """Return the (row, column) spacing of each valid pose."""
    return np.linalg.norm(poses[np.isfinite(poses[:, 0, 0])][:, :3, 1::-1], axis=1)


def _changes_scale(matrices: np.ndarray) -> bool:
    if matrices.ndim == 2:
        return False
    placeholders = (matrices == np.eye(4)).all(axis=(1, 2))  # PLUS writes these where tracking failed.
    steps = step_lengths(matrices[is_usable(matrices, may_be_flat=True) & ~placeholders])
    return not np.allclose(steps, steps[:1], rtol=2 * TRACKING_ERROR, atol=0)
