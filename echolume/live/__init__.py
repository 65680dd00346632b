"""Playing clips and receiving streams, and filtering their frames for display."""

import functools
from typing import TYPE_CHECKING

from echolume.lazy_names import import_name as _import_name

# Each name is imported on first use. The server needs asyncio and ssl, which playing a clip does not.
if TYPE_CHECKING:
    from echolume.live.igtl_stream import IgtlStream
    from echolume.live.recorder import Recorder
    from echolume.live.server import IgtlServer
else:
    __getattr__ = functools.partial(_import_name, __name__)

__all__ = ["IgtlServer", "IgtlStream", "Recorder"]


def __dir__() -> list[str]:
    return __all__
