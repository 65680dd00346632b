"""The live path from a source to a picture that is ready to draw."""

from echolume.live.igtl_stream import IgtlStream
from echolume.live.recorder import Recorder
from echolume.live.server import IgtlServer

__all__ = ["IgtlServer", "IgtlStream", "Recorder"]
