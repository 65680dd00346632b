"""The chosen atoms and their coefficients, under the names that the dictionary's file gives them."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QHeaderView, QTreeWidget, QTreeWidgetItem

from echolume.app.omp.plots import FOUND, degrees
from echolume.app.widgets.focus import focus_by_tab
from echolume.app.widgets.layout import plain_tip
from echolume.formats.tables.spreadsheet import as_text
from echolume.reconstruction.problems import Problem
from echolume.reconstruction.signals import Steps
from echolume.sparse.doubts import Doubt

_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class CoefficientTable(QTreeWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setAllColumnsShowFocus(True)
        self.setAccessibleName("Coefficients")
        self.setMinimumHeight(6 * self.fontMetrics().height())
        self.header().setStretchLastSection(False)
        self._set_headings(["Atom", "Coefficient"])
        focus_by_tab(self)

    def show_step(self, problem: Problem, steps: Steps, step: int, doubts: list[Doubt]) -> None:
        """List the atoms after this step, the largest coefficient first. Those in doubt are marked."""
        self._set_headings(["Atom", "Magnitude", "Phase"] if problem.is_complex else ["Atom", "Coefficient"])
        rivals = {doubt.atom: doubt.rival for doubt in doubts}
        pairs = zip(steps.support[:step].tolist(), steps.values[step, :step].tolist(), strict=True)
        items = []
        for atom, value in sorted(pairs, key=lambda pair: -abs(pair[1])):
            name = problem.atom_name(atom)
            numbers = [f"{abs(value):#.5g}", degrees(value)] if problem.is_complex else [f"{value:#.5g}"]
            item = QTreeWidgetItem([name, *numbers])
            tip = name
            if atom in rivals:
                tip = f"The data do not tell {name} from {problem.atom_name(rivals[atom])}."
            for column in range(self.columnCount()):
                item.setToolTip(column, plain_tip(tip))
                if column:
                    item.setTextAlignment(column, _RIGHT)
                if atom in rivals:
                    item.setForeground(column, QColor(FOUND))
            items.append(item)
        self.clear()
        self.addTopLevelItems(items)

    def rows(self) -> list[list[str]]:
        items = map(self.invisibleRootItem().child, range(self.topLevelItemCount()))
        return [[item.text(column) for column in range(self.columnCount())] for item in items if item]

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not event.matches(QKeySequence.StandardKey.Copy):
            super().keyPressEvent(event)
            return
        lines = [[self.headerItem().text(column) for column in range(self.columnCount())]]
        for name, *numbers in self.rows():
            lines.append([as_text(name), *(text.replace("−", "-").removesuffix("°") for text in numbers)])
        QApplication.clipboard().setText("".join("\t".join(line) + "\n" for line in lines))

    def _set_headings(self, headings: list[str]) -> None:
        self.setColumnCount(len(headings))
        self.setHeaderLabels(headings)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for column in range(1, len(headings)):
            self.headerItem().setTextAlignment(column, _RIGHT)
