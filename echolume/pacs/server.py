"""A server's address, and how the connection to it is secured."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from echolume.errors import EcholumeError, InputError
from echolume.formats.file_errors import errors_prefixed, one_line

if TYPE_CHECKING:
    import ssl

OWN_AE_TITLE = "ECHOLUME"
LOOPBACK = "127.0.0.1"
EVERY_INTERFACE = "0.0.0.0"
USUAL_PORT = 11112
USUAL_TIMEOUT = 30.0
LONGEST_TIMEOUT = 3600

_ADDRESS = re.compile(r"(?P<title>.+)@(?:\[(?P<ipv6>[^\]]+)\]|(?P<host>[^:@]+)):(?P<port>[0-9]{1,9})")


class PacsError(EcholumeError):
    """A server cannot be reached, or did not do what was asked. The message names it."""


@dataclass(frozen=True)
class Tls:
    """The PEM files of a TLS connection.

    Attributes
    ----------
    ca : the authorities that may sign the other side's certificate. Without it, a client trusts the
        system's authorities, and a receiver asks for no certificate.
    certificate, key : this side's own. The key may be in the certificate's file.
    """

    ca: Path | None = None
    certificate: Path | None = None
    key: Path | None = None

    def __post_init__(self) -> None:
        if self.key and not self.certificate:
            raise InputError("a private key needs its certificate")

    def context(self, *, receiving: bool = False) -> "ssl.SSLContext":
        """Read the files. A client's context verifies the certificate and the host name."""
        import ssl

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if receiving else ssl.PROTOCOL_TLS_CLIENT)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        for path in filter(None, (self.ca, self.certificate, self.key)):
            with errors_prefixed(str(path)):
                Path(path).open("rb").close()
        if self.ca:
            try:
                context.load_verify_locations(self.ca)
            except ssl.SSLError as error:
                raise InputError(f"{self.ca}: it holds no certificate in PEM format") from error
            context.verify_mode = ssl.CERT_REQUIRED
        elif not receiving:
            context.load_default_certs()
        if self.certificate:
            try:
                context.load_cert_chain(self.certificate, self.key, password=self._refuse_password)
            except ssl.SSLError as error:
                cause = "a certificate and its own private key are needed, in PEM format"
                raise InputError(f"{self.certificate}: {cause}") from error
        elif receiving:
            raise InputError("a receiver needs a certificate and its private key for TLS")
        return context

    def _refuse_password(self) -> str:
        """OpenSSL would ask on the terminal, which the window's user does not see."""
        raise InputError(f"{self.key or self.certificate}: a private key with a password cannot be used")


@dataclass(frozen=True)
class Server:
    """A DICOM server.

    Attributes
    ----------
    name : what it is saved as.
    calling_ae : the AE title under which the server knows this computer.
    timeout : the seconds for which it may stay silent. A transfer that keeps moving has no limit.
    """

    ae_title: str
    host: str
    port: int
    name: str = ""
    calling_ae: str = OWN_AE_TITLE
    tls: Tls | None = None
    timeout: float = USUAL_TIMEOUT

    def __post_init__(self) -> None:
        check_ae_title(self.ae_title)
        check_ae_title(self.calling_ae)
        check_host(self.host)
        check_port(self.port)
        check_timeout(self.timeout)
        name = self.name
        if not isinstance(name, str) or "@" in name or not name.isprintable() or len(name) > 64:
            raise InputError("a server's name has at most 64 characters, and no @")

    @classmethod
    def parse(cls, text: str) -> "Server":
        """Read `AE@HOST:PORT`. An IPv6 address stands in brackets."""
        if not (parts := _ADDRESS.fullmatch(text.strip())):
            raise InputError(f"{one_line(text)}: it must be AE@HOST:PORT, such as PACS@localhost:104")
        with errors_prefixed(one_line(text)):
            return cls(parts["title"].strip(), parts["ipv6"] or parts["host"], int(parts["port"]))

    @property
    def address(self) -> str:
        return format_address(self.ae_title, self.host, self.port)

    def __str__(self) -> str:
        return f"{self.name} ({self.address})" if self.name else self.address


def format_address(ae_title: str, host: str, port: int) -> str:
    return f"{ae_title}@[{host}]:{port}" if ":" in host else f"{ae_title}@{host}:{port}"


def check_ae_title(title: str) -> None:
    if not (isinstance(title, str) and re.fullmatch(r"[ -\[\]-~]{1,16}", title) and title.strip()):
        raise InputError(f"an AE title has 1 to 16 ASCII characters and no backslash, unlike {title!r}")


def check_host(host: str) -> None:
    try:
        usable = host.encode("idna") and host.isprintable() and not set(host) & set(" /@")
    except (UnicodeError, AttributeError):
        usable = False
    if not usable or host.count(":") == 1:
        raise InputError(f"{host!r} is not a host's name or address")


def check_port(port: int, lowest: int = 1) -> None:
    if type(port) is not int or not lowest <= port < 2**16:
        raise InputError(f"the port must be a number from 1 to 65535, not {port!r}")


def check_timeout(seconds: float) -> None:
    if not (isinstance(seconds, int | float) and math.isfinite(seconds) and 0 < seconds <= LONGEST_TIMEOUT):
        raise InputError(f"the timeout must be above 0 and at most {LONGEST_TIMEOUT} s, not {seconds!r}")
