"""The base class of the window's tabs."""

from collections.abc import Iterator
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QMenu, QSplitter, QWidget

from echolume.app.files import Files, Saver
from echolume.app.preferences import Preferences
from echolume.app.threads import ThreadGroup
from echolume.app.widgets.banner import Banner
from echolume.app.widgets.banner_stack import BOTTOM, BannerStack
from echolume.app.widgets.layout import fill_column
from echolume.app.widgets.status_bar import StatusBar


class Tab(QSplitter):
    """Views beside a side panel, with the threads, files and banners that every tab needs.

    The window makes one, and then has it `build` itself. Only the current tab's menus and shortcuts work.
    """

    opened = Signal(str, object)  # The name of what it shows now, and its path if it has one.
    open_requested = Signal()  # Show the window's Open dialog.
    send_requested = Signal(str, object)  # Show the named tab, and pass the item to its `receive`.
    fetch_requested = Signal(str)  # Pass the named tab's `current_item` to this tab's `receive`.

    status: StatusBar
    banner_stack: BannerStack  # `lay_out` makes it.
    banner_edge: Qt.AlignmentFlag = BOTTOM  # Where the view has least to hide.
    file_filters: tuple[str, ...] = ()  # For the Open dialog, after "All files".
    gestures: tuple[tuple[str, str], ...] = ()  # For the help on keyboard and mouse.

    def __init__(self, preferences: Preferences) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=1)
        self.preferences = preferences
        self.threads = ThreadGroup(self)
        self.banner = Banner()
        self.solver_banner = Banner()  # Separate, so that moving a slider erases no other message.
        self.banners = [self.banner, self.solver_banner]
        self.files = Files(self, preferences, self.threads.opener(), self.banner)
        self._savers: list[Saver] = []
        self.saver = self.add_saver()
        self._dragged_sizes: dict[str, list[int]] = {}

    def build(self, backend: str) -> Iterator[None]:
        """Make the tab's parts. Yield after every 30 ms of work or so, for the window to handle its events.

        The tab is hidden until the end, but timers and queued signals of the parts made so far do run.
        """
        raise NotImplementedError

    def add_saver(self) -> Saver:
        """Make another saver, for long saves that must not delay the others. Call it before `lay_out`."""
        saver = Saver(self.files, self.threads.worker("save"), Banner())
        self._savers.append(saver)
        self.banners.append(saver.banner)
        return saver

    def lay_out(
        self, toolbar: QWidget, *parts: QWidget, view: QWidget, panel: QWidget, left: QWidget | None = None
    ) -> None:
        """Stack the toolbar and `parts` between `left` and the panel.

        `view` is one of the parts, or lies within one. That part grows, and the banners float over the view.
        """
        growing = next(part for part in parts if part.isAncestorOf(view))
        main = QWidget()  # It is placed before it is filled, because Qt restyles all within a moved widget.
        if left is None:
            self.insertWidget(0, main)
        else:
            inner = QSplitter(childrenCollapsible=False, handleWidth=1)
            self.insertWidget(0, inner)
            inner.addWidget(left)
            inner.addWidget(main)
            inner.setStretchFactor(1, 1)
        fill_column(main, toolbar, *parts, spacing=0, growing=growing)
        self.banner_stack = BannerStack(main, view, self.banner_edge)
        for banner in self.banners:
            self.banner_stack.add(banner)
        self.insertWidget(1, panel)
        self.setStretchFactor(0, 1)
        self.setFocusProxy(view)

    def clear_messages(self) -> None:
        """Remove what was said about the open file. Call it when another is shown, before its own notices.

        Work in progress and failed saves stay.
        """
        self.banner.clear()
        self.solver_banner.clear()
        for saver in self._savers:
            saver.clear_announcements()

    def remember_sizes(self, key: str, splitter: QSplitter) -> None:
        """Restore a splitter's sizes now, and have `save_layout` store them if the user drags it."""
        if sizes := self.preferences.splitter_sizes(key, splitter):
            splitter.setSizes(sizes)
        # Read after a drag and not on closing, because Qt gives a hidden part the size 0.
        splitter.splitterMoved.connect(lambda: self._dragged_sizes.update({key: splitter.sizes()}))

    def open_path(self, path: Path) -> None:
        raise NotImplementedError

    def accepts(self, path: Path, suitable: tuple[str, ...]) -> bool:
        """Return whether, as the current tab, it opens a file that would go to the `suitable` tabs."""
        return False

    def current_item(self) -> object:
        """Return what another tab gets when it fetches from this one."""
        return None

    def receive(self, item: object) -> None:
        """Open what another tab has sent."""
        raise NotImplementedError

    def fill_examples(self, menu: QMenu) -> None:
        """Add what the tab can show without a file. This and the next three methods are called once."""

    def fill_file_menu(self, menu: QMenu) -> None:
        """Add the commands between Open and Quit."""

    def make_menus(self) -> list[QMenu]:
        """Return the menus between File and Help. The first is View, to which the window adds commands."""
        raise NotImplementedError

    def restore_layout(self) -> None:
        """Apply the layout in the preferences."""

    def save_layout(self) -> None:
        """Store the layout in the preferences."""
        for key, sizes in self._dragged_sizes.items():
            self.preferences.set_splitter_sizes(key, sizes)

    def unfinished_work(self) -> list[str]:
        """Return a sentence for each thing that closing the window now would lose."""
        if any(saver.worker.busy for saver in self._savers):
            return ["A file is being saved, and would be lost."]
        return []

    def stop(self) -> None:
        """Ask the tab's threads to end, without blocking. The window is closing."""
        self.threads.stop()

    def join(self) -> None:
        """After `stop`, block until the tab's threads have ended."""
        self.threads.join()
