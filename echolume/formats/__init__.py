"""Reading and writing files. Each format's library loads on first use.

`clips`, `volumes`, `spectra` and `matrices` have a module per format. `array_files` has the formats that
open as both clips and volumes from one array, and `igtl` has OpenIGTLink's messages. They build on `dicom`,
`parsers` and `tables`, and on the types and checks at this level.
"""

from echolume.formats.clip import Clip
from echolume.formats.clips.reading import read_clip
from echolume.formats.frame_scale import Region
from echolume.formats.spectra.reading import read_spectrum
from echolume.formats.spectra.response import read_response
from echolume.formats.spectrum import Spectrum

__all__ = ["Clip", "Region", "Spectrum", "read_clip", "read_response", "read_spectrum"]
