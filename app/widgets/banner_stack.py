"""The banners of a tab, which float over its view so that they never move or resize it."""

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, QSize, Qt
from PySide6.QtWidgets import QStyle, QWidget

from echolume.app.widgets.banner import Banner
from echolume.app.widgets.layout import fill_column

BOTTOM = Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignHCenter
TOP_RIGHT = Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignRight
_MARGIN = 8
_WIDEST = 110  # Characters.


class BannerStack(QWidget):
    """A column of banners at one edge of `view`.

    It is not a child of the view, so a picture of the view does not show it.
    """

    def __init__(self, parent: QWidget, view: QWidget, edge: Qt.AlignmentFlag) -> None:
        super().__init__(parent)
        self._view = view
        self._edge = edge
        self._clearance = 0
        self._column = fill_column(self, spacing=2)
        self._column.setSizeConstraint(self._column.SizeConstraint.SetNoConstraint)
        while view is not parent:  # The view also moves when what holds it does.
            view.installEventFilter(self)
            view = view.parentWidget() or parent

    def add(self, banner: Banner) -> None:
        """Add a banner below the others, or move it here from another stack."""
        shown = not banner.isHidden()
        self._column.addWidget(banner)
        banner.installEventFilter(self)
        banner.setVisible(shown)

    def set_clearance(self, pixels: int) -> None:
        """Leave this much of the view's edge uncovered, for what the user must read or click there."""
        self._clearance = pixels
        self._place()

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.LayoutRequest, QEvent.Type.Show):
            self._place()
        return super().event(event)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        # A banner gets its place as it is shown, so that it can be clicked at once.
        events = [QEvent.Type.Show] if isinstance(watched, Banner) else [QEvent.Type.Move, QEvent.Type.Resize]
        if event.type() in events:
            self._place()
        return False

    def _place(self) -> None:
        if (parent := self.parentWidget()) is None:
            return
        area = QRect(self._view.mapTo(parent, QPoint()), self._view.size())
        width = min(area.width() - 2 * _MARGIN, _WIDEST * self.fontMetrics().averageCharWidth())
        height = 0 if self._column.isEmpty() else self._column.totalHeightForWidth(width)
        # Where the view is too low for both, the clearance gives way.
        gap = max(min(_MARGIN + self._clearance, area.height() - height), 0)
        room = area.adjusted(_MARGIN, gap, -_MARGIN, -gap)
        size = QSize(width, min(height, area.height()))
        self.setGeometry(QStyle.alignedRect(Qt.LayoutDirection.LeftToRight, self._edge, size, room))
        self.raise_()
