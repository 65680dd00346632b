"""Standard output and error that cannot stop a command. Its work is its files, and these only report."""

import codecs
import contextlib
import errno
import io
import os
import sys
from collections.abc import Iterator
from typing import Any, TextIO

from echolume.cli.terminal import tell

_READER_LEFT = (errno.EPIPE, errno.EINVAL, errno.ECONNRESET)  # Windows gives EINVAL for a closed pipe.
_PLAIN_SIGNS = {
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


def _replace_character(error: Any) -> tuple[str, int]:
    character = error.object[error.start]
    return _PLAIN_SIGNS.get(character, ascii(character)[1:-1]), error.start + 1


codecs.register_error("echolume", _replace_character)


class _Stream:
    """Once a write fails, all further text is discarded."""

    def __init__(self, stream: TextIO, sink: TextIO) -> None:
        self._stream = stream
        self._sink = sink
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="echolume")

    def __getattr__(self, name: str) -> Any:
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
            failed, self._stream = self._stream, self._sink
            # Python flushes it again at exit, and would turn that failure into status 120.
            with contextlib.suppress(OSError):
                os.dup2(self._sink.fileno(), failed.fileno())
            if error.errno not in _READER_LEFT:
                tell(f"the printed output cannot be written: {error.strerror}; the work goes on")


@contextlib.contextmanager
def tolerant_streams() -> Iterator[None]:
    """A closed pipe loses the text, and a character that the encoding lacks is spelt out or escaped."""
    with open(os.devnull, "w") as sink:  # noqa: PTH123
        # Python gives None for a stream that was closed from the start.
        output, errors = (_Stream(stream or sink, sink) for stream in (sys.stdout, sys.stderr))
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
            try:
                yield
            finally:
                output.flush()
                errors.flush()
