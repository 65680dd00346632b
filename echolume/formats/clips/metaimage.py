"""MetaImage as a clip, PLUS sequences included."""

from pathlib import Path

from echolume.formats.clip import Clip, positive
from echolume.formats.clips.from_array import CHANNEL, SPACE, clip_in, frame_axes
from echolume.formats.header_fields import millimetres_in
from echolume.formats.parsers.metaimage import open_data, read_header
from echolume.formats.parsers.plus import calibration, frame_times, sequence_spacing


def open_clip(path: Path) -> Clip:
    header = read_header(path)
    fields = header.fields
    axes = frame_axes([header.channels, *header.sizes], [CHANNEL, *[SPACE] * len(header.sizes)])
    steps = (fields.get("elementspacing") or fields.get("elementsize", "")).split()
    unit = millimetres_in(fields.get("distanceunits")) or 1.0
    spacing = calibration([(positive(step.rstrip(",").replace(",", ".")) or 0) * unit for step in steps])
    spacing, notices = (spacing, []) if spacing else sequence_spacing(fields)
    data = open_data(path, header)
    return clip_in(
        path, data, axes, times=frame_times(fields), spacing=spacing, notices=[*header.notices, *notices]
    )
