"""The address of an OpenIGTLink server."""

import urllib.parse
from dataclasses import dataclass

from echolume.errors import InputError
from echolume.formats.file_errors import one_line

SCHEME = "igtl://"
LOOPBACK = "127.0.0.1"
SCANNER_PORT = 18944
SERVING_PORT = 18945  # So that it does not take the port of a PLUS server on the same machine.


@dataclass(frozen=True)
class Address:
    """A host and port. `device` selects one of several image senders; by default, the first is used."""

    host: str
    port: int = SCANNER_PORT
    device: str = ""

    def __post_init__(self) -> None:
        try:
            encoded = self.host.encode("idna")
        except UnicodeError:
            encoded = b""
        usable = encoded and self.host.isprintable() and not set(self.host) & set(" /@")
        if not usable or self.host.count(":") == 1:
            raise InputError(f"{self.host!r} is not a host's name or address")
        if not (isinstance(self.port, int) and 0 < self.port < 2**16):
            raise InputError(f"the port must be a number from 1 to 65535, not {self.port!r}")

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Read `igtl://HOST[:PORT][/DEVICE]`."""
        try:
            if not text.lower().startswith(SCHEME):
                raise ValueError
            authority, _, device = text[len(SCHEME) :].partition("/")
            parts = urllib.parse.urlsplit(f"//{authority}")
            port = SCANNER_PORT if parts.port is None else parts.port
            return cls(parts.hostname or "", port, device)
        except ValueError as error:
            form = f"{SCHEME}HOST:PORT, with a port from 1 to 65535"
            raise InputError(f"{one_line(text)}: it must be {form}") from error

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host  # IPv6 needs brackets.
        device = f"/{self.device}" if self.device else ""
        return f"{SCHEME}{host}:{self.port}{device}"
