"""The formats of spectrometers, through SandiaSpecUtils."""

import contextlib
import dataclasses
import functools
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from echolume.errors import BackendError, InputError
from echolume.formats.clip import cut_short, positive
from echolume.formats.memory import check_fits
from echolume.formats.spectra.records import BACKGROUND, FOREGROUND, OTHER, Record, counts_from_text
from echolume.formats.spectrum import Spectrum, check_channel_count

# Left to guess, the library tries every parser, prints their complaints and finds spectra in any text.
_PARSERS = {
    "SPE": "SpeIaea",
    "CHN": "Chn",
    "CNF": "Cnf",
    "N42": "N42_2012",  # It reads the 2006 schema too.
    "RadiaCode XML": "RadiaCode",
}
_KINDS = {"Background": BACKGROUND, "Calibration": OTHER, "IntrinsicActivity": OTHER}
_CHN_HEADER = 32
_MOST_ZEROS = 500_000_000


def read_records(path: Path, kind: str) -> list[Record]:
    try:
        import SpecUtils
    except ImportError as error:
        raise BackendError(
            f"{path}: {kind} files need SandiaSpecUtils, which is missing or has no build for this machine. "
            "Install it with pip, or save the spectrum as CSV, MCA, TKA or NPES JSON."
        ) from error
    counts = _CHECKS[kind](path.read_bytes()) if kind in _CHECKS else None
    file = SpecUtils.SpecFile()
    try:
        with _name_in_utf8(path) as name:
            file.loadFile(name, getattr(SpecUtils.ParserType, _PARSERS[kind]))
    except RuntimeError as error:
        raise InputError(f"it begins as {kind} does, but is damaged, cut short or holds no counts") from error
    # Neutron and dose records have a channel or none.
    measurements = [each for each in file.measurements() if each.numGammaChannels() > 1]
    if counts is not None and len(measurements) == 1:
        return [Record("", functools.partial(_with_own_counts, measurements[0], counts))]
    several_detectors = len({_text(each.detectorName) for each in measurements}) > 1
    return [_record(each, several_detectors) for each in measurements]


@contextlib.contextmanager
def _name_in_utf8(path: Path) -> Iterator[str]:
    """The library takes no other, and a name from an old system may be in any encoding."""
    if str(path).encode(errors="replace").decode() == str(path):
        yield str(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        yield str(shutil.copyfile(path, Path(folder, "spectrum")))


def _spe_counts(content: bytes) -> np.ndarray:
    block = re.search(r"(?i)\$DATA:\s+(\d+)[ \t]+(\d+)([^$\x1a]*)", content.decode("latin-1"))
    if block is None:
        raise InputError("it has no $DATA block that starts with its first and last channel")
    counts, first, last = counts_from_text(block[3]), int(block[1]), int(block[2])
    # Some programs give the number of channels in place of the last.
    if len(counts) < last - first + (last.bit_count() > 1):
        raise InputError(f"it is cut short: it has {len(counts):,} of its {last - first + 1:,} channels")
    return counts


def _check_chn(content: bytes) -> None:
    channels = int.from_bytes(content[_CHN_HEADER - 2 : _CHN_HEADER], "little")
    if len(content) < (needed := _CHN_HEADER + 4 * channels):
        raise cut_short(len(content), needed)
    check_channel_count(channels)


def _check_xml(content: bytes) -> None:
    if not re.search(rb"</(\w+:)?(RadInstrumentData|N42InstrumentData|ResultDataFile)\s*>", content):
        raise InputError("it is cut short: its XML does not end")
    if b"CountedZeroes" in content:
        _check_runs(content)
    for block in re.finditer(rb"<(?:\w+:)?(?:ChannelData|DataPoint)\b[^>]*>([^<]*)", content):
        if word := re.search(rb"[^-+.,\deE\s]\S{0,19}", re.sub(rb"&#\w+;", b" ", block[1])):
            raise InputError(f"counts must be finite numbers, and it holds {word[0].decode('latin-1')!r}")


def _check_runs(content: bytes) -> None:
    """A zero is followed by how many zeros it stands for, and the library unpacks every record at once."""
    blocks = re.finditer(rb"CountedZeroes[^<>]{0,999}>([^<]*)", content)
    runs = (run for block in blocks for run in re.findall(rb"(?<![^\s,])0[.0]*[\s,]+([\d.eE+]+)", block[1]))
    if (zeros := sum(map(float, runs))) > _MOST_ZEROS:
        raise InputError(f"its records unpack to {zeros:,.0f} channels, past the limit of {_MOST_ZEROS:,}")
    check_fits(int(8 * zeros), "unpacking its records")


# The library skips what is no number, and reads what there is of half a file.
_CHECKS: dict[str, Callable[[bytes], np.ndarray | None]] = {
    "SPE": _spe_counts,
    "CHN": _check_chn,
    "N42": _check_xml,
    "RadiaCode XML": _check_xml,
}


def _with_own_counts(measurement: Any, counts: np.ndarray) -> Spectrum:
    spectrum = _spectrum(measurement)
    if len(counts) != len(spectrum.counts):
        raise InputError(f"it declares {len(spectrum.counts):,} channels and holds {len(counts):,}")
    if spectrum.edges is not None and np.array_equal(spectrum.edges, np.arange(len(counts) + 1)):
        notice = "The stored calibration is 1 keV to the channel from 0, as uncalibrated analysers write."
        return dataclasses.replace(
            spectrum, counts=counts, edges=None, notices=(f"{notice} It is not used.",)
        )
    return dataclasses.replace(spectrum, counts=counts)


def _record(measurement: Any, name_detector: bool) -> Record:
    source = measurement.sourceType().name
    kind = OTHER if measurement.derivedDataProperties() else _KINDS.get(source, FOREGROUND)
    parts = [
        {"UnknownSourceType": "Measurement", "IntrinsicActivity": "Intrinsic"}.get(source, source),
        f"sample {measurement.sampleNumber()}",
        _text(measurement.detectorName) if name_detector else "",
        _text(measurement.title),
    ]
    label = ", ".join(filter(None, parts))
    return Record(label, functools.partial(_spectrum, measurement), kind, _text(measurement.detectorName))


def _text(getter: Any) -> str:
    try:
        return " ".join(getter().split())
    except UnicodeDecodeError as error:  # The library takes every file for UTF-8.
        return " ".join(error.object.decode(errors="replace").split())


def _spectrum(measurement: Any) -> Spectrum:
    check_channel_count(measurement.numGammaChannels())
    counts = np.array(measurement.gammaCounts(), float)
    model = measurement.energyCalibrationModel().name
    edges = None
    if model in ("Polynomial", "FullRangeFraction", "LowerChannelEdge"):  # Else it invents 0 to 3000 keV.
        edges = np.array(measurement.channelEnergies(), float)[: len(counts) + 1]
    return Spectrum(
        counts=counts,
        edges=edges,
        live_time=_seconds(measurement.liveTime()),
        real_time=_seconds(measurement.realTime()),
    )


def _seconds(time: float) -> float | None:
    """The library keeps single precision: 811.2 comes back as 811.2000122."""
    return positive(str(np.float32(time)))
