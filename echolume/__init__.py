"""Echolume despeckles ultrasound, smooths volumes, unfolds spectra and recovers sparse signals."""

import functools
from typing import TYPE_CHECKING

from echolume.lazy_names import import_name as _import_name
from echolume.version import __version__ as __version__

# Each name is imported on first use, from the module that this block gives for it.
if TYPE_CHECKING:
    from echolume import live, measure, pacs, study
    from echolume.batch.api import deidentify, despeckle_file, despeckle_files, recorded_settings
    from echolume.batch.bmode import bmode_file
    from echolume.deidentification.key import Key, load_key
    from echolume.errors import BackendError, EcholumeError, InputError
    from echolume.formats import Clip, Region, Spectrum, read_clip, read_spectrum
    from echolume.formats.lines.geometry import Geometry, GeometryNeeded
    from echolume.formats.lines.raw_lines import RawLines
    from echolume.formats.lines.reading import read_lines
    from echolume.formats.masks.reading import read_segmentation
    from echolume.formats.segmentation import Segment, Segmentation
    from echolume.formats.volume import Volume
    from echolume.formats.volumes.raw import RawLayout
    from echolume.formats.volumes.reading import read_volume
    from echolume.formats.volumes.writing import write_volume
    from echolume.freehand.api import sweep
    from echolume.freehand.builder import VolumeBuilder
    from echolume.freehand.settings import SweepSettings
    from echolume.reconstruction.echoes import Echoes, separate_echoes
    from echolume.reconstruction.inpainting import inpaint
    from echolume.reconstruction.learning import learn_dictionary
    from echolume.scanlines.api import bmode
    from echolume.scanlines.converter import BmodeConverter
    from echolume.scanlines.settings import BmodeSettings
    from echolume.segmentation.api import segment
    from echolume.segmentation.files import write_segmentation
    from echolume.segmentation.settings import LevelSetSettings
    from echolume.segmentation.statistics import segment_statistics
    from echolume.segmentation.surface import segment_surface
    from echolume.sparse.coder import SparseCode, SparseCoder, omp
    from echolume.sparse.doubts import AlikeAtomsWarning, Doubt
    from echolume.speckle.despeckler import Despeckler, despeckle
    from echolume.speckle.masks import find_mask
    from echolume.speckle.settings import SpeckleSettings
    from echolume.speckle.settings_file import load_settings, save_settings
    from echolume.spectrum.activity import Activities, Activity, activities, fit_efficiency
    from echolume.spectrum.api import unfold
    from echolume.spectrum.calibration import Calibration
    from echolume.spectrum.edits import PeakEdits
    from echolume.spectrum.efficiency import Efficiency, EfficiencyPoint
    from echolume.spectrum.efficiency_file import load_efficiency, save_efficiency
    from echolume.spectrum.identity import Identification
    from echolume.spectrum.known_source import KnownSource
    from echolume.spectrum.nuclide_api import analyse_spectrum, calibrate, identify
    from echolume.spectrum.regions import RegionSum, net_spectrum, sum_region
    from echolume.spectrum.result import Peak, Unfolding
    from echolume.spectrum.saving import write_spectrum
    from echolume.spectrum.settings import UnfoldSettings
    from echolume.spectrum.single_peak import fit_peak
    from echolume.spectrum.width_search import estimate_widths
    from echolume.spectrum.widths import WidthModel
    from echolume.tissue.user_masks import Outline
    from echolume.volume.smooth import smooth_volume

__all__ = [
    "Activities",
    "Activity",
    "AlikeAtomsWarning",
    "BackendError",
    "BmodeConverter",
    "BmodeSettings",
    "Calibration",
    "Clip",
    "Despeckler",
    "Doubt",
    "Echoes",
    "EcholumeError",
    "Efficiency",
    "EfficiencyPoint",
    "Geometry",
    "GeometryNeeded",
    "Identification",
    "InputError",
    "Key",
    "KnownSource",
    "LevelSetSettings",
    "Outline",
    "Peak",
    "PeakEdits",
    "RawLayout",
    "RawLines",
    "Region",
    "RegionSum",
    "Segment",
    "Segmentation",
    "SparseCode",
    "SparseCoder",
    "SpeckleSettings",
    "Spectrum",
    "SweepSettings",
    "UnfoldSettings",
    "Unfolding",
    "Volume",
    "VolumeBuilder",
    "WidthModel",
    "activities",
    "analyse_spectrum",
    "bmode",
    "bmode_file",
    "calibrate",
    "deidentify",
    "despeckle",
    "despeckle_file",
    "despeckle_files",
    "estimate_widths",
    "find_mask",
    "fit_efficiency",
    "fit_peak",
    "identify",
    "inpaint",
    "learn_dictionary",
    "live",
    "load_efficiency",
    "load_key",
    "load_settings",
    "measure",
    "net_spectrum",
    "omp",
    "pacs",
    "read_clip",
    "read_lines",
    "read_segmentation",
    "read_spectrum",
    "read_volume",
    "recorded_settings",
    "save_efficiency",
    "save_settings",
    "segment",
    "segment_statistics",
    "segment_surface",
    "separate_echoes",
    "smooth_volume",
    "study",
    "sum_region",
    "sweep",
    "unfold",
    "write_segmentation",
    "write_spectrum",
    "write_volume",
]

if not TYPE_CHECKING:  # A type checker that saw it would accept any misspelt name.
    __getattr__ = functools.partial(_import_name, __name__)


def __dir__() -> list[str]:
    return sorted({*__all__, "__version__"})
