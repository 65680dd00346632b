"""The bar at the top of every tab."""

from collections.abc import Iterable

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QComboBox, QFrame, QHBoxLayout, QLayout, QWidget

from echolume.app.theme import styled
from echolume.app.widgets.actions import action_button
from echolume.app.widgets.focus import focus_by_tab
from echolume.app.widgets.layout import ElidedLabel, fill_row

_GAP = 10


class TabToolbar(QFrame):
    """Views on the left, what is open in the middle, and zoom on the right.

    On a narrow screen it hides optional groups, whose commands are in the menus too, rather than make the
    window wider than the screen.
    """

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("bar")
        self.title = styled(ElidedLabel(), "quiet")
        self.title.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._optional_groups: list[QWidget] = []
        self._row = QHBoxLayout(self)
        self._row.setContentsMargins(8, 4, 8, 4)
        self._row.setSpacing(_GAP)
        self._row.setSizeConstraint(QLayout.SizeConstraint.SetNoConstraint)

    def add_title(self) -> None:
        self._row.addWidget(self.title, 1)

    def add_list(self, name: str, tip: str, characters: tuple[int, int]) -> QComboBox:
        """Add a hidden list, for the items that a file holds. `characters` limit its width."""
        box = focus_by_tab(QComboBox())
        box.setAccessibleName(name)
        box.setToolTip(tip)
        box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        box.setMinimumWidth(self.fontMetrics().averageCharWidth() * min(characters))
        box.setMaximumWidth(self.fontMetrics().averageCharWidth() * max(characters))
        box.setStyleSheet("QComboBox { combobox-popup: 0; }")  # It scrolls, as there may be a thousand items.
        box.setMaxVisibleItems(20)
        box.hide()
        self._row.addWidget(box)
        return box

    def add_group(
        self, parts: Iterable[QAction | QWidget], style: str = "", *, optional: bool = False
    ) -> None:
        """Add buttons and widgets as one group. Optional groups are hidden in the order they were added."""
        group = QWidget()
        layout = fill_row(group, spacing=2)
        for part in parts:
            layout.addWidget(styled(action_button(part), style) if isinstance(part, QAction) else part)
        self._row.addWidget(group)
        if optional:
            self._optional_groups.append(group)

    def minimumSizeHint(self) -> QSize:
        whole = self._row.minimumSize()
        return whole - QSize(
            sum(_width_needed(group) for group in self._optional_groups if not group.isHidden()), 0
        )

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest, QEvent.Type.Show):
            remaining = self.width() - self.minimumSizeHint().width()
            for group in reversed(self._optional_groups):
                remaining -= _width_needed(group)
                group.setVisible(remaining >= 0)
        return super().event(event)


def _width_needed(group: QWidget) -> int:
    return group.minimumSizeHint().width() + _GAP
