"""Reading and writing files: a module per format. Each format's library loads on first use."""

from echolume.formats.clip import Clip, Region
from echolume.formats.reading import read_clip
from echolume.formats.spectra.reading import read_spectrum
from echolume.formats.spectra.response import read_response
from echolume.formats.spectrum import Spectrum

__all__ = ["Clip", "Region", "Spectrum", "read_clip", "read_response", "read_spectrum"]
