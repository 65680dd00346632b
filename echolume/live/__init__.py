"""Playing clips and receiving streams, and filtering their frames for display."""

from echolume.live.igtl_stream import IgtlStream
from echolume.live.recorder import Recorder
from echolume.live.server import IgtlServer

__all__ = ["IgtlServer", "IgtlStream", "Recorder"]
