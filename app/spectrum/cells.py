"""What the tab's tables share: numbers with their errors, and small read-only lists."""

import math
from collections.abc import Collection, Mapping, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QHeaderView, QSizePolicy, QTreeWidget, QTreeWidgetItem

from echolume.app.widgets.focus import focus_by_tab

Measured = tuple[float | None, float | None]

_MOST_DECIMALS = 8
_DIGIT_SPACE = "\u2007"
_POINT_SPACE = "\u2008"
_JOINER = "\u2060"  # Qt would ignore spaces at the end when it aligns the text.


def decimals_for(error: float) -> int:
    """Return the decimals that give an error one digit, or two if it starts with 1 or 2."""
    if not 0 < error < math.inf:
        return 0
    return min(max(-math.floor(math.log10(error / 2.95)), 0), _MOST_DECIMALS)


def with_errors(pairs: Sequence[Measured], separator: str = ",") -> list[tuple[str, str]]:
    """Format a column of values and errors, each rounded by its own error. The decimal points line up."""
    most = max((decimals_for(error) for _, error in pairs if error), default=0)
    texts = []
    for value, error in pairs:
        if value is None or error is None:
            texts.append(("", ""))
            continue
        decimals = decimals_for(error)
        padding = _POINT_SPACE * (decimals == 0 < most) + _DIGIT_SPACE * (most - decimals)
        style = f"z{separator}.{decimals}f"
        texts.append((f"{value:{style}}{padding and padding + _JOINER}", f"± {error:{style}}"))
    return texts


def rounded(value: float | None, error: float | None) -> Measured:
    """Round to the error's second digit, even if that lies before the point."""
    if value is None or not error or not error < math.inf:
        return value, error
    decimals = 1 - math.floor(math.log10(error))
    return round(value, decimals), round(error, decimals)


def plain_number(text: str) -> str:
    return text.replace("± ", "").replace(",", "").rstrip(_JOINER).strip()


def copy_rows(rows: Sequence[Sequence[str]]) -> None:
    QApplication.clipboard().setText("".join("\t".join(row) + "\n" for row in rows))


class SmallTable(QTreeWidget):
    """A list whose columns fit their contents. `columns` maps each heading to its tip."""

    def __init__(self, name: str, columns: Mapping[str, str], numbers: Collection[int] = ()) -> None:
        super().__init__()
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setAllColumnsShowFocus(True)
        self._numbers = numbers
        self.setAccessibleName(name)
        self.setHeaderLabels([heading.strip() for heading in columns])
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setMinimumHeight(5 * self.fontMetrics().height() + 20)
        self.header().setSectionsMovable(False)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.header().setDefaultSectionSize(20)  # The last column is at least this wide.
        self._align(self.headerItem())
        for column, tip in enumerate(columns.values()):
            self.headerItem().setToolTip(column, tip)
        focus_by_tab(self)

    def add_row(self, cells: Sequence[str], parent: QTreeWidgetItem | None = None) -> QTreeWidgetItem:
        item = QTreeWidgetItem(list(cells))
        self._align(item)
        (parent or self.invisibleRootItem()).addChild(item)
        return item

    def _align(self, item: QTreeWidgetItem) -> None:
        for column in self._numbers:
            item.setTextAlignment(column, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
