"""What the Ultrasound tab asks the Volume tab to make."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from echolume.formats import Clip
from echolume.formats.plus.config import PlusConfig
from echolume.freehand.settings import SweepSettings
from echolume.speckle.settings import SpeckleSettings

if TYPE_CHECKING:
    from echolume.live.stream import Stream


@dataclass(frozen=True)
class SweepRequest:
    """The sender still owns the source."""

    source: "Clip | Stream"
    settings: SweepSettings
    config: PlusConfig | None = None
    despeckle: SpeckleSettings | None = None
