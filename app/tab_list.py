"""The window's tabs. This needs no Qt, and a tab's code loads when it is first shown."""

from typing import NamedTuple


class TabEntry(NamedTuple):
    title: str
    class_path: str  # As module:class.


TABS = {
    "ultrasound": TabEntry("Ultrasound", "echolume.app.ultrasound.tab:UltrasoundTab"),
    "volume": TabEntry("Volume", "echolume.app.volume.tab:VolumeTab"),
    "spectrum": TabEntry("Spectrum", "echolume.app.spectrum.tab:SpectrumTab"),
    "omp": TabEntry("OMP", "echolume.app.omp.tab:OmpTab"),
}
