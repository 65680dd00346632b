"""The formats of spectrometers, through SandiaSpecUtils."""

import functools
import re
import struct
from pathlib import Path
from typing import Any

import numpy as np

from echolume.errors import BackendError, InputError
from echolume.formats.clip import cut_short, positive
from echolume.formats.spectra.records import BACKGROUND, FOREGROUND, OTHER, Record
from echolume.formats.spectrum import MAX_CHANNELS, Spectrum, check_channel_count

# Left to guess, the library tries every parser, prints their complaints and finds spectra in any text.
PARSERS = {
    "SPE": "SpeIaea",
    "CHN": "Chn",
    "CNF": "Cnf",
    "N42": "N42_2012",  # It reads the 2006 schema too.
    "MCA": "AmptekMca",
    "RadiaCode XML": "RadiaCode",
}
_KINDS = {"Background": BACKGROUND, "Calibration": OTHER, "IntrinsicActivity": OTHER}
_CHN_HEADER = 32


def read_records(path: Path, kind: str) -> list[Record]:
    try:
        import SpecUtils
    except ImportError as error:
        raise BackendError(
            f"{path}: {kind} files need SandiaSpecUtils, which is missing or has no build for this machine. "
            "Install it with pip, or save the spectrum as CSV, TKA or NPES JSON."
        ) from error
    channels = _declared_channels(path, kind)
    file = SpecUtils.SpecFile()
    try:
        file.loadFile(str(path), getattr(SpecUtils.ParserType, PARSERS[kind]))
    except RuntimeError as error:
        raise InputError(f"it begins as {kind} does, but is damaged, cut short or holds no counts") from error
    # Neutron and dose records have a channel or none.
    measurements = [each for each in file.measurements() if each.numGammaChannels() > 1]
    if channels and len(measurements) == 1 and (held := measurements[0].numGammaChannels()) < channels:
        raise InputError(f"it declares {channels:,} channels, and only {held:,} can be read")
    several_detectors = len({_text(each.detectorName) for each in measurements}) > 1
    return [_record(each, several_detectors) for each in measurements]


def _declared_channels(path: Path, kind: str) -> int | None:
    """The library reads what there is of a file that was cut short, and says nothing."""
    with path.open("rb") as file:
        head = file.read(1 << 16)
    channels = None
    if kind == "SPE" and (found := re.search(rb"\$DATA:\s+(\d+)[ \t]+(\d+)", head)):
        channels = int(found[2]) - int(found[1])  # Some programs give the count, not the last channel.
    elif kind == "CHN":
        (channels,) = struct.unpack_from("<H", head, _CHN_HEADER - 2)
        if (size := path.stat().st_size) < (needed := _CHN_HEADER + 4 * channels):
            raise cut_short(size, needed)
    if channels and channels > MAX_CHANNELS:
        check_channel_count(channels)
    return channels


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
