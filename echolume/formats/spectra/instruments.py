"""The formats of spectrometers, through SandiaSpecUtils."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from echolume.errors import BackendError, InputError
from echolume.formats.memory import check_fits
from echolume.formats.spectra.calibrations import unused_notice
from echolume.formats.spectra.records import BACKGROUND, FOREGROUND, OTHER, Record, single_precision_seconds
from echolume.formats.spectrum import Spectrum, check_channel_count

if TYPE_CHECKING:
    import SpecUtils

# If it has to guess, the library tries every parser, prints their errors and finds spectra in any text.
_PARSERS = {
    "ASCII SPC": "Spc",
    "CNF": "Cnf",
    "N42": "N42_2012",  # It reads the 2006 schema too.
    "RadiaCode XML": "RadiaCode",
}
_KINDS = {"Background": BACKGROUND, "Calibration": OTHER, "IntrinsicActivity": OTHER}
# The start of a calibration in XML, if it has a number other than zero.
_STORED = re.compile(
    rb"<(\w+:)?(Coefficients?|CoefficientValues|EnergyBoundaryValues)\b[^<>]{0,999}>[^<1-9]*+[1-9]"
)
_MOST_ZEROS = 500_000_000


def read_records(path: Path, kind: str) -> list[Record]:
    try:
        import SpecUtils
    except ImportError as error:
        raise BackendError(
            f"{path}: {kind} files need SandiaSpecUtils, which is missing or has no build for this machine. "
            "Install it with pip, or save the spectrum as CSV, SPE, MCA, TKA or NPES JSON."
        ) from error
    content = path.read_bytes()
    if kind in ("N42", "RadiaCode XML"):
        _check_xml(content)
    file = SpecUtils.SpecFile()
    try:
        with _name_in_utf8(path) as name:
            file.loadFile(name, getattr(SpecUtils.ParserType, _PARSERS[kind]))
    except RuntimeError as error:
        raise InputError(f"it begins as {kind} does, but is damaged, cut short or holds no counts") from error
    # Neutron and dose records have a channel or none.
    measurements = [each for each in file.measurements() if each.numGammaChannels() > 1]
    stores_calibration = bool(_STORED.search(content)) or _warns_of_calibration(file)
    several_detectors = len({_text(each.detectorName) for each in measurements}) > 1
    return [_record(each, several_detectors, stores_calibration) for each in measurements]


@contextlib.contextmanager
def _name_in_utf8(path: Path) -> Iterator[str]:
    """Yield a name for the file in UTF-8, which the library needs. On Linux it may be in any encoding."""
    if str(path).encode(errors="replace").decode() == str(path):
        yield str(path)
        return
    with path.open("rb") as file:
        yield f"/dev/fd/{file.fileno()}"


def _warns_of_calibration(file: "SpecUtils.SpecFile") -> bool:
    try:
        return "calibration" in " ".join(file.parseWarnings()).lower()
    except UnicodeDecodeError as error:
        return b"calibration" in error.object.lower()


def _check_xml(content: bytes) -> None:
    """Raise for half a file or for counts that are not numbers, both of which the library would accept."""
    if not re.search(rb"</(\w+:)?(RadInstrumentData|N42InstrumentData|ResultDataFile)\s*>", content):
        raise InputError("it is cut short: its XML does not end")
    if b"CountedZeroes" in content:
        _check_runs(content)
    for block in re.finditer(rb"<(?:\w+:)?(?:ChannelData|DataPoint)\b[^>]*>([^<]*)", content):
        if word := re.search(rb"[^-+.,\deE\s]\S{0,19}", re.sub(rb"&#\w+;", b" ", block[1])):
            raise InputError(f"counts must be finite numbers, and it holds {word[0].decode('latin-1')!r}")


def _check_runs(content: bytes) -> None:
    """Raise if the runs of zeros are too long. The library unpacks every record at once."""
    blocks = re.finditer(rb"CountedZeroes[^<>]{0,999}>([^<]*)", content)
    runs = (run for block in blocks for run in re.findall(rb"(?<![^\s,])0[.0]*[\s,]+([\d.eE+]+)", block[1]))
    if (zeros := sum(map(float, runs))) > _MOST_ZEROS:
        raise InputError(f"its records unpack to {zeros:,.0f} channels, past the limit of {_MOST_ZEROS:,}")
    check_fits(int(8 * zeros), "unpacking its records")


def _record(measurement: "SpecUtils.Measurement", name_detector: bool, stores_calibration: bool) -> Record:
    source = measurement.sourceType().name
    kind = OTHER if measurement.derivedDataProperties() else _KINDS.get(source, FOREGROUND)
    parts = [
        {"UnknownSourceType": "Measurement", "IntrinsicActivity": "Intrinsic"}.get(source, source),
        f"sample {measurement.sampleNumber()}",
        _text(measurement.detectorName) if name_detector else "",
        _text(measurement.title),
    ]
    read = functools.partial(_spectrum, measurement, stores_calibration)
    return Record(", ".join(filter(None, parts)), read, kind, _text(measurement.detectorName))


def _text(getter: Callable[[], str]) -> str:
    try:
        return " ".join(getter().split())
    except UnicodeDecodeError as error:  # The library takes every file for UTF-8.
        return " ".join(error.object.decode(errors="replace").split())


def _spectrum(measurement: "SpecUtils.Measurement", stores_calibration: bool) -> Spectrum:
    check_channel_count(measurement.numGammaChannels())
    counts = np.array(measurement.gammaCounts(), float)
    model = measurement.energyCalibrationModel().name
    edges = None
    if model in ("Polynomial", "FullRangeFraction", "LowerChannelEdge"):  # Else it invents 0 to 3000 keV.
        edges = np.array(measurement.channelEnergies(), float)[: len(counts) + 1]
    notices = (unused_notice("is not valid for this record"),) if stores_calibration and edges is None else ()
    live = single_precision_seconds(measurement.liveTime())
    real = single_precision_seconds(measurement.realTime())
    return Spectrum(
        counts=counts,
        edges=edges,
        live_time=live,
        real_time=real,
        start=_start(measurement),
        title=_text(measurement.title),
        notices=notices,
    )


def _start(measurement: "SpecUtils.Measurement") -> datetime | None:
    """Return the start by the file's clock. The library moves it to the local zone, and 1970 is none."""
    with contextlib.suppress(ValueError, OverflowError, OSError):
        start = measurement.startTime()
        if start.year > 1970:
            return start.astimezone(UTC).replace(tzinfo=None)
    return None
