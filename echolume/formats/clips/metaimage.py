"""MetaImage as a clip, PLUS sequences included."""

from pathlib import Path

from echolume.formats.clip import Clip
from echolume.formats.clips.from_array import CHANNEL, SPACE, clip_from_array, frame_axes
from echolume.formats.header_fields import millimetres_in, positive
from echolume.formats.parsers.metaimage import open_data, read_header
from echolume.formats.parsers.plus import frame_times, sequence_spacing, spacing_from_steps


def open_clip(path: Path) -> Clip:
    header = read_header(path)
    fields = header.fields
    axes = frame_axes([header.channels, *header.sizes], [CHANNEL, *[SPACE] * len(header.sizes)])
    steps = (fields.get("elementspacing") or fields.get("elementsize", "")).split()
    unit = millimetres_in(fields.get("distanceunits")) or 1.0
    lengths = [positive(step.rstrip(",").replace(",", ".")) or 0 for step in steps]
    spacing = spacing_from_steps([length * unit for length in lengths])
    notices: list[str] = []
    if not spacing:
        spacing, notices = sequence_spacing(fields)
    data = open_data(path, header)
    notices = [*header.notices, *notices]
    return clip_from_array(path, data, axes, times=frame_times(fields), spacing=spacing, notices=notices)
