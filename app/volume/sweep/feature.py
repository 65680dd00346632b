"""Making a volume from a clip's sweep, and showing a stream's while it is being built."""

import functools
from dataclasses import replace

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QMenu, QWidget

from echolume.app.threads import Task
from echolume.app.volume.feature import Feature, Workspace
from echolume.app.volume.raycast.panel import AppearancePanel
from echolume.app.volume.sweep.growing_views import GrowingViews
from echolume.app.widgets.actions import fill_menu, make_action
from echolume.app.widgets.banner import OfferBanner
from echolume.error_messages import explain
from echolume.formats import Clip
from echolume.formats.clips.reading import reopen
from echolume.formats.file_errors import counted
from echolume.formats.plus.calibration import apply_config
from echolume.formats.volume import Volume
from echolume.freehand.api import build, plan_named
from echolume.freehand.live import LiveSweep
from echolume.freehand.request import SweepRequest
from echolume.gpu_memory_errors import with_cpu_fallback

_POLL_MS = 100
_MAKING = "Making the volume…"


class Sweeping(Feature):
    """While a stream's volume grows, its grid changes. So nothing may be drawn on it, or made from it."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.live: LiveSweep | None = None
        self.banner = OfferBanner("Stop")
        self.tab.banners.append(self.banner)
        self.tab.threads.add(self)
        self.action = make_action(self.tab, "Stop the Swee&p", self._toggle, "Ctrl+G")
        self.action.setAutoRepeat(False)
        self.banner.offer.clicked.connect(self._toggle)
        self.suspended: list[QWidget] = []  # The bars and menus that are off while a volume grows.
        self._views = GrowingViews(workspace)
        self._request: SweepRequest | None = None  # The last stream's, to start again.
        self._unsaved: Volume | None = None  # A stream's volume, which cannot be made again.
        self._finishing = False
        self._abandoned: list[LiveSweep] = []
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)
        self._refresh()

    def receive(self, item: object) -> None:
        """Take a `SweepRequest`, or a clip to stack. The sender still owns the clip or the stream."""
        if isinstance(item, Clip):
            self.workspace.opening.open_clip(item)
            return
        assert isinstance(item, SweepRequest)
        if isinstance(item.source, Clip):
            self.workspace.opening.open_built(
                item.source.name, functools.partial(self._build, item, item.source)
            )
        else:
            self._start(item)

    def fill_menu(self, menu: QMenu) -> None:
        fill_menu(menu, [self.action])

    def note_saved(self, volume: Volume) -> None:
        if self._is_from_unsaved(volume):
            self._unsaved = None

    def show_volume(self, same_grid: bool) -> None:
        if not self._is_from_unsaved(self.session.volume):
            self._unsaved = None
        if self.tab.banner.text == _MAKING:
            self.tab.banner.end_busy()
        if not self._views.is_showing:  # Another volume has been opened.
            self._abandon()
            self._request = None
            self.banner.hide()
            self._refresh()

    def unfinished_work(self) -> list[str]:
        if self.live and self.live.placed:
            return ["A sweep is being built, and would be lost."]
        return [f"The volume from {self._unsaved.name} is not saved."] if self._unsaved else []

    def lost_on_leaving(self) -> str:
        return " ".join(self.unfinished_work())

    def stop(self) -> None:
        self._abandon()

    def join(self) -> None:
        for live in self._abandoned:
            live.join()

    def _is_from_unsaved(self, volume: Volume | None) -> bool:
        """Return whether it is that volume or a crop of it, which shares its record."""
        return bool(volume and self._unsaved and volume.header.record is self._unsaved.header.record)

    def _build(self, request: SweepRequest, clip: Clip, task: Task) -> Volume:
        task.post(self.tab.banner.show_busy, _MAKING, self.tab.files.cancel)
        notices: list[str] = []
        config = request.config
        with reopen(clip) as own:  # The player's copy is in use, and closes when another file opens.
            plan = plan_named(apply_config(own, config) if config else own, request.settings, config)
            work = functools.partial(
                build, own, plan, config, despeckle=request.despeckle, keep_raw=True, progress=task.progress
            )
            volume = with_cpu_fallback(
                lambda name: work(backend=name), self.workspace.backend, notices.append
            )
        return replace(volume, header=replace(volume.header, notices=(*volume.notices, *notices)))

    def _start(self, request: SweepRequest) -> None:
        self._abandon()
        self.tab.files.cancel()  # A file that is still opening would replace the sweep.
        self.tab.banner.end_busy()
        self.live = LiveSweep(request, self.workspace.backend)
        self._request = request
        self._finishing = False
        self._timer.start()
        self._refresh()
        self._show_counts(self.live)

    def _toggle(self) -> None:
        if self.live is not None:
            self._finishing = True
            self.live.finish()
            self._refresh()
        elif self._request is not None:
            self._start(self._request)

    def _abandon(self) -> None:
        self._timer.stop()
        self._views.forget()
        self._abandoned = [live for live in self._abandoned if not live.join(0)]
        if self.live is not None:
            self.live.stop()
            self._abandoned.append(self.live)
            self.live = None

    def _poll(self) -> None:
        live = self.live
        assert live is not None
        if live.join(0):
            self._end(live)
            return
        self._show_counts(live)
        if self._views.is_ready and (preview := live.previews.take()):
            self._views.show(preview)

    def _end(self, live: LiveSweep) -> None:
        if live.result:
            self._views.finish(live.result)
            self._unsaved = live.result.volume
        self._abandon()
        if live.stream.join(0):  # It was disconnected, and cannot be started again.
            self._request = None
        text = "The sweep has stopped" if live.result else "The sweep has stopped, without a volume"
        advice = " Starting again replaces this volume." if live.result and self._request else ""
        self.banner.show_offer(f"{text}: {_counts(live)}.{advice}")
        if live.error:
            self.tab.banner.add_error(f"The sweep ended early. {explain(live.error, window=True)}")
        self._refresh()

    def _show_counts(self, live: LiveSweep) -> None:
        if self._finishing:
            state = "Filling the holes"
        elif live.preparing:
            state = "Preparing"
        elif live.placed:
            state = f"Building from {live.stream.name}"
        else:
            state = f"Waiting for tracked frames from {live.stream.name}"
        self.banner.show_offer(f"{state}: {_counts(live)}.")

    def _refresh(self) -> None:
        running = self.live is not None
        self.action.setText("Start the Swee&p Again" if self._request and not running else "Stop the Swee&p")
        self.action.setEnabled(not self._finishing if running else self._request is not None)
        self.banner.offer.setText("Stop" if running else "Start Again")
        self.banner.offer.setEnabled(self.action.isEnabled())
        self.banner.button.setVisible(not running)
        pages = [self.workspace.pages.widget(n) for n in range(self.workspace.pages.count())]
        for widget in (*self.suspended, *pages):
            if widget is not None and not isinstance(widget, AppearancePanel):
                widget.setEnabled(not running)
        if running:
            self.slices.set_tool(None)
            self.workspace.view.set_tool(None)


def _counts(live: LiveSweep) -> str:
    return f"{counted(live.placed, 'frame')} placed, {live.skipped:,} skipped, {live.dropped:,} dropped"
