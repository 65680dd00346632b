"""The notice that the filter is too slow for the source."""

import math

from PySide6.QtCore import QTimer

from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.widgets.banner import OfferBanner
from echolume.live.statistics import Load, LoadMeter
from echolume.speckle.settings import SpeckleSettings, with_preset

_QUICK_PRESET = "balanced"
_TOO_SLOW = 1.1  # The filter's time over the time between frames.
_QUICK_ENOUGH = 0.95  # Lower, so that the banner does not flicker.
_MIN_CHANGE = 0.25  # A smaller change leaves the text as it is, so that it can be read.
_SILENT_SECONDS = 2.0
_REFRESH_MS = 250
PREPARING = "Preparing the first picture…"


def _could_be_quicker(settings: SpeckleSettings) -> bool:
    quick = SpeckleSettings.from_preset(_QUICK_PRESET)
    return settings.method != quick.method or settings.iterations > quick.iterations or settings.fill > 0


def _rounded(rate: float) -> str:
    return f"{rate:.0f}" if rate >= 10 else f"{rate:.2g}"


def _describe(load: Load, backend: str, *, live: bool) -> str:
    device = "GPU" if backend == "cuda" else "CPU"
    source = "the source sends" if live else "the clip plays at"
    return (
        f"The {device} cannot keep up: {source} {_rounded(load.source_rate)} frames a second, and the filter "
        f"manages {_rounded(1 / load.filter_seconds)} ({load.filter_seconds * 1000:.0f} ms each). "
        f"{_QUICK_PRESET.capitalize()} is quicker."
    )


class SlowFilterOffer(Feature):
    """Offers a quicker preset. It has its own banner, so that it and an error cannot hide each other."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.banner = OfferBanner(f"Use {_QUICK_PRESET.capitalize()}")
        self.tab.banners.append(self.banner)
        self.banner.offer.clicked.connect(self._accept)
        self.banner.button.clicked.connect(self._decline)
        self._meter = LoadMeter()
        self._shown_load: Load | None = None
        self._source = -1  # A value of `Session.sources_opened`.
        self._declined_source: int | None = None
        self._timer = QTimer(self, interval=_REFRESH_MS)
        self._timer.timeout.connect(self._refresh)
        self._timer.start()
        self.session.picture_ready.connect(lambda picture: self._meter.record(picture))
        self.session.state_changed.connect(self._refresh)
        self.filter.changed.connect(self._refresh)

    def stop(self) -> None:
        self._timer.stop()

    def _accept(self) -> None:
        self.filter.set_settings(with_preset(self.filter.settings, _QUICK_PRESET))

    def _decline(self) -> None:
        self._declined_source = self._source

    def _applies(self) -> bool:
        latest = self.session.stream.latest if self.session.stream and self.session.live else None
        silent = latest is not None and latest.age > _SILENT_SECONDS
        wanted = self._source != self._declined_source and _could_be_quicker(self.filter.settings)
        return wanted and self.session.playing and not silent

    def _refresh(self) -> None:
        load = self._meter.load()
        if self.session.sources_opened != self._source or not self._applies():
            self._source = self.session.sources_opened
            self._meter = LoadMeter()
            self._hide()
        elif load and load.ratio < _QUICK_ENOUGH:
            self._hide()
        elif load and load.ratio > _TOO_SLOW and self._differs_from_shown(load):
            self._shown_load = load
            self.banner.show_offer(_describe(load, self.session.pipeline.backend, live=self.session.live))

    def _differs_from_shown(self, load: Load) -> bool:
        pairs = zip(load, self._shown_load or (0, 0), strict=True)
        return not all(math.isclose(new, old, rel_tol=_MIN_CHANGE) for new, old in pairs)

    def _hide(self) -> None:
        self._shown_load = None
        self.banner.hide()
