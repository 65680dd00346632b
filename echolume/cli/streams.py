"""Standard output and error whose failure does not stop a command, since its real output is files."""

import codecs
import contextlib
import errno
import io
import os
import sys
from collections.abc import Iterator
from typing import TextIO

from echolume.cli.terminal import print_message

_PIPE_CLOSED = (errno.EPIPE, errno.EINVAL, errno.ECONNRESET)  # Windows gives EINVAL for a closed pipe.
_ASCII_SIGNS = {
    "−": "-",
    "–": "-",
    "×": "x",
    "·": "*",
    "…": "...",
    "₀": "0",
    "²": "^2",
    "σ": "sigma",
    "±": "+/-",
}


def _replace_character(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    character = error.object[error.start]
    return _ASCII_SIGNS.get(character, ascii(character)[1:-1]), error.start + 1


codecs.register_error("echolume", _replace_character)


class _Stream:
    """A stream that discards all further text once a write fails."""

    def __init__(self, stream: TextIO, sink: TextIO) -> None:
        self._stream = stream
        self._sink = sink
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="echolume")

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._discarding_on_error():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._discarding_on_error():
            self._stream.flush()

    @contextlib.contextmanager
    def _discarding_on_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            failed = self._stream
            self._stream = self._sink
            # Python flushes it again at exit, and would turn that failure into status 120.
            with contextlib.suppress(OSError):
                os.dup2(self._sink.fileno(), failed.fileno())
            if error.errno not in _PIPE_CLOSED:
                print_message(f"the printed output cannot be written: {error.strerror}; the work continues")


@contextlib.contextmanager
def tolerant_streams() -> Iterator[None]:
    """Drop the text for a closed pipe, and spell out or escape the characters that the encoding lacks."""
    with open(os.devnull, "w") as sink:  # noqa: PTH123
        # Python gives None for a stream that was closed from the start.
        output, errors = (_Stream(stream or sink, sink) for stream in (sys.stdout, sys.stderr))
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
            try:
                yield
            finally:
                output.flush()
                errors.flush()
