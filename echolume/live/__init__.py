"""Playing clips and receiving streams, and filtering their frames for display."""

import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from echolume.live.igtl_stream import IgtlStream
    from echolume.live.recorder import Recorder
    from echolume.live.server import IgtlServer
else:
    _MODULES = {"IgtlServer": "server", "IgtlStream": "igtl_stream", "Recorder": "recorder"}

    def __getattr__(name: str) -> object:
        """Import a name on first use. The server needs asyncio and ssl, which playing a clip does not."""
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return pkgutil.resolve_name(f"{__name__}.{_MODULES[name]}:{name}")

    def __dir__() -> list[str]:
        return __all__


__all__ = ["IgtlServer", "IgtlStream", "Recorder"]
