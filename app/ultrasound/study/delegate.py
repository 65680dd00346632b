"""Drawing the study panel's rows."""

import html

from PySide6.QtCore import QEvent, QObject, QRect, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QHelpEvent, QImage, QPainter
from PySide6.QtWidgets import QAbstractItemView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QToolTip

from echolume.app.theme import icon
from echolume.app.ultrasound.study.model import Index, StudyModel
from echolume.app.ultrasound.study.rows import Level, Row, describe
from echolume.app.ultrasound.study.thumbnails import Thumbnails, has_thumbnail
from echolume.formats.file_errors import printable
from echolume.study.entry import VOLUMES, Kind

OPEN_MARK = QColor("#4fb3d9")
_SELECTED = QColor("#24475a")
_TITLE = QColor("#dde3ea")
_QUIET = QColor("#9aa5b1")
_ERROR = QColor("#f08a8e")
_MARGIN = 4
_LINES = {Level.PATIENT: 2, Level.STUDY: 1, Level.FOLDER: 1, Level.FILE: 3}
_ICON_SIDE = 24
_MOVING = (Kind.CINE, Kind.VIDEO)


def row_heights(metrics: QFontMetrics) -> dict[Level, int]:
    return {level: lines * metrics.height() + 2 * _MARGIN for level, lines in _LINES.items()}


class RowDelegate(QStyledItemDelegate):
    """Draws plain text, so that nothing in a header can pass for markup."""

    def __init__(self, parent: QObject, model: StudyModel, thumbnails: Thumbnails) -> None:
        super().__init__(parent)
        self.open_row: Row | None = None
        self._model = model
        self._thumbnails = thumbnails
        self._icons = {name: icon(name) for name in ("play", "warning", "report", "volume")}

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        row = self._model.row_at(index)
        if row is None:
            return
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, _SELECTED)
        if option.state & QStyle.StateFlag.State_HasFocus:
            painter.setPen(QColor("#3b86a3"))
            painter.drawRect(option.rect.adjusted(0, 0, -1, -1))
        area = option.rect.adjusted(_MARGIN, _MARGIN, -_MARGIN, -_MARGIN)
        if row.level is Level.FILE:
            box = QRect(area.topLeft(), QSize(area.height() * 4 // 3, area.height()))
            self._draw_picture(painter, row, box)
            area.setLeft(box.right() + 2 * _MARGIN)
        self._draw_lines(painter, row, area, option.font)
        painter.restore()

    def helpEvent(
        self, event: QHelpEvent, view: QAbstractItemView, option: QStyleOptionViewItem, index: Index
    ) -> bool:
        row = self._model.row_at(index)
        if event.type() != QEvent.Type.ToolTip or row is None:
            return False
        QToolTip.showText(event.globalPos(), self.tool_tip(row), view, option.rect)
        return True

    def tool_tip(self, row: Row) -> str:
        """Return the row's lines in full, and where its files are."""
        lines = self._lines(row)
        if row.level in (Level.FILE, Level.FOLDER):
            is_one_file = row.level is Level.FILE and row.kind is not Kind.SLICE
            lines.append(printable(str(row.first.path if is_one_file else row.first.path.parent)))
        return f"<p>{'<br>'.join(map(html.escape, lines))}</p>"

    def _cause(self, row: Row) -> str:
        return (row.first.cause or self._thumbnails.cause(row.first.path)) if row.kind else ""

    def _lines(self, row: Row) -> list[str]:
        lines = describe(row, self._model.root)
        if cause := self._cause(row):
            return [lines[0], printable(cause[:1].upper() + cause[1:])]
        return lines

    def _draw_picture(self, painter: QPainter, row: Row, box: QRect) -> None:
        entry = row.first
        ratio = painter.device().devicePixelRatioF()
        picture = self._thumbnails.get(entry.path, box.size() * ratio) if has_thumbnail(entry) else ""
        painter.fillRect(box, Qt.GlobalColor.black if picture != "" else QColor("#171b20"))
        if isinstance(picture, QImage):
            size = QSizeF(picture.size()).scaled(QSizeF(box.size()), Qt.AspectRatioMode.KeepAspectRatio)
            target = QRectF(box.topLeft(), size)
            target.moveCenter(QRectF(box).center())
            painter.drawImage(target, picture)
            if entry.kind in _MOVING:
                self._icons["play"].paint(painter, QRect(box.right() - 15, box.bottom() - 15, 14, 14))
        elif picture is not None:
            name = "warning" if self._cause(row) else "volume" if entry.kind in VOLUMES else "report"
            place = QRect(0, 0, _ICON_SIDE, _ICON_SIDE)
            place.moveCenter(box.center())
            self._icons[name].paint(painter, place)
        if row is self.open_row:
            painter.setPen(OPEN_MARK)
            painter.drawRect(box.adjusted(0, 0, -1, -1))
            painter.drawRect(box.adjusted(-1, -1, 0, 0))

    def _draw_lines(self, painter: QPainter, row: Row, area: QRect, font: QFont) -> None:
        title, *others = self._lines(row)
        is_open = row is self.open_row
        title_font = QFont(font)
        title_font.setBold(is_open or row.level in (Level.PATIENT, Level.FOLDER))
        line = QRect(area.topLeft(), QSize(area.width(), QFontMetrics(font).height()))
        painter.setFont(title_font)
        painter.setPen(OPEN_MARK.lighter(120) if is_open else _TITLE)
        # The end of a file's name tells it from its neighbours.
        _draw_line(painter, line, title, is_name=row.first.identity is None or row.kind is Kind.DAMAGED)
        painter.setFont(font)
        if self._cause(row):
            painter.setPen(_ERROR)
            painter.drawText(area.adjusted(0, line.height(), 0, 0), Qt.TextFlag.TextWordWrap, others[0])
            return
        painter.setPen(_QUIET)
        for text in others:
            line.translate(0, line.height())
            _draw_line(painter, line, text, is_name=text == row.first.path.name)


def _draw_line(painter: QPainter, line: QRect, text: str, *, is_name: bool) -> None:
    mode = Qt.TextElideMode.ElideMiddle if is_name else Qt.TextElideMode.ElideRight
    painter.drawText(
        line, Qt.TextFlag.TextSingleLine, painter.fontMetrics().elidedText(text, mode, line.width())
    )
