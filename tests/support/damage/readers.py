"""Reading a file to its end, and checking that what comes of it can be used and saved."""

import contextlib
import io
import math

import numpy as np

from echolume import InputError, RawLayout, read_clip, read_volume, write_volume
from echolume.batch.api import recorded_settings
from echolume.cluster.checkpoint import Checkpoint
from echolume.cluster.split import Split
from echolume.formats import read_response, read_spectrum
from echolume.formats.clip_output import Excerpt, Record
from echolume.formats.clips.writing import FORMATS, write_frames
from echolume.formats.igtl.reader import ImageReader
from echolume.formats.lines.reading import read_lines
from echolume.formats.matrices.arrays import DICTIONARY_NAMES, read_arrays
from echolume.formats.tab_choice import tabs_for
from echolume.formats.volume import spans_space
from echolume.formats.volumes.raw import LayoutNeeded
from echolume.live.address import Address
from echolume.ranks import Ranks
from echolume.spectrum.energy_axis import EnergyAxis
from echolume.spectrum.settings_file import load_calibration, load_unfold_settings
from echolume.spectrum.width_text import widths_from_text

CHECKPOINT_JOB = {"steps": 6, "precision": "float64", "voxels": "0123", "spacing": [1.0, 1.0, 1.0]}
_SMALL = 100_000  # Values. Larger results are not saved again, to keep the rounds quick.


def _output(path, suffixes):
    """Return a path to save to. The file's content picks the format, so that all are tried."""
    return path.parent / "saved" / f"copy{suffixes[sum(path.read_bytes()) % len(suffixes)]}"


def clip(path):
    tabs_for(path)
    with read_clip(path) as opened:
        assert all(0 < length < math.inf for length in (opened.aspect, *(opened.spacing or ())))
        assert opened.times is None or (len(opened.times) == len(opened) and np.isfinite(opened.times).all())
        frames = [opened[index] for index in range(min(len(opened), 4))]
        assert opened[-1].shape == opened.shape
        black, white = opened.value_range
        assert black < white
        if frames[0].size < _SMALL:
            box = (0, 0, opened.shape[1] - 1, opened.shape[0] - 1)
            excerpt = Excerpt(opened, range(len(frames)), box, opened.value_range)
            suffixes = [known.suffixes[0] for known in FORMATS.values() if known.holds(opened)]
            write_frames(iter(frames), _output(path, suffixes), excerpt, Record("test"))
    return np.stack(frames)


def lines(path, config=None):
    tabs_for(path)
    with read_lines(path, config) as opened:
        assert opened[-1].shape == opened.shape and np.isfinite(opened[0]).all()
        if not opened.geometry.missing:
            assert 0 < opened.scan.sample_step < math.inf and 0 < opened.scan.line_step < math.inf
        return opened[0]


def volume(path, raw=None):
    tabs_for(path)
    opened = read_volume(path, raw=raw)
    assert opened.data.shape == opened.header.shape and spans_space(opened.affine)
    if opened.choices:
        read_volume(path, len(opened.choices) - 1)
    if opened.data.size < _SMALL:
        write_volume(_output(path, (".nii.gz", ".nrrd", ".mrc", ".tif", ".npy")), opened)
    return opened.data


def raw_volume(path):
    try:
        return volume(path)
    except LayoutNeeded as needed:
        return volume(path, needed.guess or RawLayout((3, 4, 5), "int16"))


def spectrum(path):
    tabs_for(path)
    first = read_spectrum(path)
    others = [read_spectrum(path, record) for record in ("sum", len(first.records) - 1) if first.records]
    for one in (first, *others):
        assert np.isfinite(one.counts.sum()) and one.counts.min() >= 0
        assert one.edges is None or (len(one.edges) == len(one.counts) + 1 and np.diff(one.edges).min() > 0)
        assert all(time is None or 0 < time < math.inf for time in (one.live_time, one.real_time))
    return first.counts


def response(path):
    matrix = read_response(path)
    assert matrix.ndim == 2 and np.isfinite(matrix).all()
    return matrix


def arrays(path):
    tabs_for(path)
    found = read_arrays(path)
    assert all(array.dtype.kind in "uifbc" for array in found.named.values())
    return found.only(DICTIONARY_NAMES, "dictionary")


def speckle_settings(path):
    settings = recorded_settings(path)
    if not isinstance(settings.mask, str):
        assert settings.mask.pixels().shape == settings.mask.shape
    return settings.iterations


def unfold_settings(path):
    return load_unfold_settings(path)[0].significance


def calibration(path):
    loaded = load_calibration(path)
    assert loaded.energy is None or np.isfinite(loaded.axis.energy(np.arange(loaded.channels))).all()
    assert loaded.widths is None or np.isfinite(loaded.widths.at(np.arange(loaded.channels))).all()
    return loaded.energy


def checkpoint(path):
    output = path.parent.with_suffix("")
    step, values = Checkpoint(output, Ranks(), Split((3, 4, 5), (1, 1, 1))).load(CHECKPOINT_JOB)
    assert 0 <= step <= CHECKPOINT_JOB["steps"] and values.shape == (3, 4, 5)
    return values


def messages(path):
    """Read a stream to its end, and then raise its first error. The reader goes on after one."""
    stream, results = io.BytesIO(path.read_bytes()), []

    def read_into(view):
        if count := stream.readinto(view):
            return count
        raise ConnectionError

    with contextlib.suppress(ConnectionError):
        for result in ImageReader(read_into):
            results.append(result)
    for result in results:
        if isinstance(result, InputError):
            raise InputError(f"{path}: {result}")
        assert np.isfinite(result.pixels).all() and all(map(math.isfinite, result.pose.spacing or ()))
    return [result.pixels for result in results]


@contextlib.contextmanager
def _typed(path):
    try:
        yield path.read_bytes().decode(errors="surrogateescape")[:100]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def widths(path):
    with _typed(path) as text:
        model = widths_from_text(text, EnergyAxis(np.arange(1025) * 2.0), 1024)
    assert model is None or np.isfinite(model.at(np.arange(1024))).all()
    return model and model.a


def address(path):
    """Parse an address. Nothing connects to it."""
    with _typed(path) as text:
        parsed = Address.parse(text)
    assert Address.parse(str(parsed)) == parsed
    return parsed.port
