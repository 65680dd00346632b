"""Reading and writing files: a module per format. Each format's library loads on first use."""

from echolume.formats.clip import Clip, Region
from echolume.formats.reading import read_clip

__all__ = ["Clip", "Region", "read_clip"]
