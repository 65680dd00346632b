"""Saying that the filter is too slow for the source, and offering a quicker preset."""

import math

from PySide6.QtCore import QTimer

from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.widgets.banner import OfferBanner
from echolume.live.pace import Load, Pace
from echolume.speckle.settings import SpeckleSettings, with_preset

_QUICK_PRESET = "balanced"
# Shares of a frame's time. The gap between them keeps the banner from coming and going.
_TOO_SLOW, _QUICK_ENOUGH = 1.1, 0.95
_NEW_FIGURES = 0.25  # A smaller change leaves the text as it is, so that it can be read.
_SILENT_SECONDS = 2.0
_WATCH_INTERVAL_MS = 250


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


class KeepingUp(Feature):
    """It has its own banner, so that the offer neither hides an error nor is hidden by one."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.banner = OfferBanner(f"Use {_QUICK_PRESET.capitalize()}")
        workspace.tab.banners.append(self.banner)
        self.banner.offer.clicked.connect(self._accept)
        self.banner.button.clicked.connect(self._decline)
        self._pace = Pace()
        self._told: Load | None = None
        self._source = self._declined = -1
        self._timer = QTimer(self, interval=_WATCH_INTERVAL_MS)
        self._timer.timeout.connect(self._refresh)
        self._timer.start()
        workspace.session.picture_ready.connect(lambda picture: self._pace.record(picture))
        workspace.session.state_changed.connect(self._refresh)
        workspace.filter.changed.connect(self._refresh)

    def stop(self) -> None:
        self._timer.stop()

    def _accept(self) -> None:
        model = self.workspace.filter
        model.set_settings(with_preset(model.settings, _QUICK_PRESET))

    def _decline(self) -> None:
        self._declined = self._source

    def _applies(self) -> bool:
        session = self.workspace.session
        latest = session.stream.latest if session.stream and session.live else None
        silent = latest is not None and latest.age > _SILENT_SECONDS
        wanted = self._source != self._declined and _could_be_quicker(self.workspace.filter.settings)
        return wanted and session.playing and not silent

    def _refresh(self) -> None:
        session, load = self.workspace.session, self._pace.load()
        if session.sources_opened != self._source or not self._applies():
            self._source, self._pace = session.sources_opened, Pace()
            self._withdraw()
        elif load and load.share < _QUICK_ENOUGH:
            self._withdraw()
        elif load and load.share > _TOO_SLOW and self._is_news(load):
            self._told = load
            self.banner.show_offer(_describe(load, session.pipeline.backend, live=session.live))

    def _is_news(self, load: Load) -> bool:
        return self._told is None or not all(
            math.isclose(now, told, rel_tol=_NEW_FIGURES) for now, told in zip(load, self._told, strict=True)
        )

    def _withdraw(self) -> None:
        self._told = None
        self.banner.hide()
