"""Echolume takes the speckle out of ultrasound, on the GPU or the CPU."""

from echolume import measure
from echolume.batch.api import despeckle_file, despeckle_files, recorded_settings
from echolume.errors import BackendError, EcholumeError, InputError
from echolume.formats import Clip, Region, Spectrum, read_clip, read_spectrum
from echolume.formats.volume import Volume
from echolume.formats.volumes.raw import RawLayout
from echolume.formats.volumes.reading import read_volume
from echolume.formats.volumes.writing import write_volume
from echolume.speckle.despeckler import Despeckler, despeckle
from echolume.speckle.masks import find_mask
from echolume.speckle.settings import SpeckleSettings
from echolume.speckle.settings_file import load_settings, save_settings
from echolume.tissue.marks import Outline
from echolume.volume.smooth import smooth_volume

__version__ = "0.1.0"

__all__ = [
    "BackendError",
    "Clip",
    "Despeckler",
    "EcholumeError",
    "InputError",
    "Outline",
    "RawLayout",
    "Region",
    "SpeckleSettings",
    "Spectrum",
    "Volume",
    "despeckle",
    "despeckle_file",
    "despeckle_files",
    "find_mask",
    "load_settings",
    "measure",
    "read_clip",
    "read_spectrum",
    "read_volume",
    "recorded_settings",
    "save_settings",
    "smooth_volume",
    "write_volume",
]
