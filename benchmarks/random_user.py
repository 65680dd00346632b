"""Seeded random clicks, keys, drags and commands in the real window.

It reads and writes only in the folder that it is given. It types no address, serves nothing and opens no
capture device: those dialogs are closed unanswered. It can reach only the saved PACS servers.
"""

import collections
import random
import sys
from collections.abc import Iterator
from pathlib import Path

from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QAction, QKeySequence, QMouseEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSlider,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QFileDialog,
    QLineEdit,
    QTabBar,
    QWidget,
)
from user_driver import Driver, give_path

from echolume.app.tab_list import TABS
from echolume.app.ultrasound.live.dialogs import CaptureDialog, ConnectDialog, ServeDialog
from echolume.app.ultrasound.pacs.receiving import ReceiveDialog
from echolume.app.ultrasound.pacs.servers import ServersDialog
from echolume.app.ultrasound.save.batch_dialog import BatchDialog

_BUTTON, _KEY = Qt.MouseButton, Qt.KeyboardModifier
_BUTTONS = (*[_BUTTON.LeftButton] * 4, _BUTTON.RightButton, _BUTTON.MiddleButton)
_MODIFIERS = (*[_KEY.NoModifier] * 4, _KEY.ShiftModifier, _KEY.ControlModifier)
_KEYS = ("Left", "Right", "Up", "Down", "Home", "End", "PgUp", "PgDown", "Tab", "Return", "Esc", "Del", "O")
_TYPED = ("0", "1", "2", "7", "12", "40", "0.3", "0,5", "-1", "662", "7%", "", "x")
_NEVER = ("Ctrl+Q", "F11")
_UNANSWERED = (CaptureDialog, ConnectDialog, ServeDialog, ReceiveDialog, ServersDialog)
_CONTROLS = (QAbstractButton, QAbstractSlider, QAbstractSpinBox, QComboBox, QLineEdit, QTabBar)
_LEAST_VIEW = 100  # Pixels a side.


def _shown_in(parent: QWidget) -> Iterator[QWidget]:
    """`findChildren` would leak: PySide keeps its wrapper of each widget found for as long as `parent`."""
    for child in parent.children():
        if isinstance(child, QWidget) and child.isVisible() and not child.isWindow():
            yield child
            yield from _shown_in(child)


class RandomUser:
    """`avoided` widgets and their children are left alone. `done` counts the actions of each kind."""

    def __init__(self, driver: Driver, seed: int, inputs: list[Path]) -> None:
        self._driver = driver
        self._window = driver.window
        self._inputs = inputs
        self._random = random.Random(seed)
        self.avoided: list[QWidget] = []
        self.done: collections.Counter[str] = collections.Counter()

    def act(self) -> None:
        ways = {
            self._command: 20,
            self._key: 20,
            self._control: 27,
            self._mouse: 27,
            self._tab: 4,
            self._open: 2,
        }
        way = (
            self._answer
            if self._driver.front_dialog()
            else self._random.choices(list(ways), list(ways.values()))[0]
        )
        self.done[way.__name__.strip("_")] += 1
        try:
            way()
        except Exception:  # Qt hands an event handler's exception to whoever sent the event.
            sys.excepthook(*sys.exc_info())
        if popup := QApplication.activePopupWidget():
            popup.close()
        if not (self._driver.front_dialog() or self._window.isActiveWindow()):
            self._window.activateWindow()  # There may be no window manager to do it.

    def _answer(self) -> None:
        dialog = self._driver.front_dialog()
        if isinstance(dialog, _UNANSWERED) or self._random.random() < 0.25:
            dialog.reject()
        elif isinstance(dialog, QFileDialog):
            self._choose_file(dialog)
        elif isinstance(dialog, BatchDialog):
            dialog.add([self._random.choice(self._inputs)])
            dialog.folder.setText(str(self._driver.outputs / "batch"))
            dialog.start.click()
            dialog.close()
        else:
            for box in dialog.findChildren(QComboBox):
                QTest.keyClick(box, self._random.choice((Qt.Key.Key_Up, Qt.Key.Key_Down)))
            dialog.accept()

    def _choose_file(self, dialog: QFileDialog) -> None:
        name = dialog.findChild(QLineEdit, "fileNameEdit")
        if dialog.acceptMode() is QFileDialog.AcceptMode.AcceptSave:
            path = self._driver.new_path(Path(name.text()).name)
        elif dialog.fileMode() is QFileDialog.FileMode.Directory:
            path = self._driver.outputs
        else:
            path = self._random.choice(self._inputs)
        give_path(dialog, path)

    def _commands(self) -> list[QAction]:
        return [it for it in self._driver.commands() if it.shortcut().toString() not in _NEVER]

    def _command(self) -> None:
        self._random.choice(self._commands()).trigger()

    def _key(self) -> None:
        shortcuts = [it.shortcut() for it in self._commands() if not it.shortcut().isEmpty()]
        key = self._random.choice(self._random.choice((shortcuts, list(map(QKeySequence, _KEYS)))))[0]
        target = QApplication.focusWidget()
        if target is None or not self._is_usable(target):
            target = self._window
        QTest.keyClick(target, key.key(), key.keyboardModifiers())

    def _tab(self) -> None:
        self._window.show_tab(self._random.choice(list(TABS)))

    def _open(self) -> None:
        self._window.open_path(self._random.choice(self._inputs))

    def _is_usable(self, widget: QWidget) -> bool:
        shunned = any(it is widget or it.isAncestorOf(widget) for it in self.avoided)
        return widget.isVisible() and widget.isEnabled() and widget.window() is self._window and not shunned

    def _control(self) -> None:
        widgets = filter(self._is_usable, _shown_in(self._window.centralWidget()))
        control = self._random.choice([it for it in widgets if isinstance(it, _CONTROLS)])
        control.setFocus()
        if isinstance(control, QComboBox):
            QTest.keyClick(control, self._random.choice((Qt.Key.Key_Up, Qt.Key.Key_Down)))
        elif isinstance(control, QAbstractSpinBox | QLineEdit):
            control.selectAll()
            QTest.keyClicks(control, self._random.choice(_TYPED))
            QTest.keyClick(control, Qt.Key.Key_Return)
        elif isinstance(control, QAbstractSlider):
            self._drag(control, 3, _BUTTON.LeftButton, _KEY.NoModifier)
        else:
            QTest.mouseClick(control, _BUTTON.LeftButton, pos=self._point(control).toPoint())

    def _mouse(self) -> None:
        """On one of the pictures, plots or tables."""
        tab, draw = self._window.tabs.current, self._random
        under = (tab.childAt(self._point(tab).toPoint()) for _ in range(20))
        large = (it for it in under if it and min(it.width(), it.height()) > _LEAST_VIEW)
        view = next(filter(self._is_usable, large), tab)
        button, keys, point = draw.choice(_BUTTONS), draw.choice(_MODIFIERS), self._point(view)
        if (chance := draw.random()) < 0.2:
            rest = (_BUTTON.NoButton, keys, Qt.ScrollPhase.NoScrollPhase, False)
            turn = QPoint(0, 120 * draw.randint(-4, 4))
            QApplication.sendEvent(view, QWheelEvent(point, view.mapToGlobal(point), QPoint(), turn, *rest))
        elif chance < 0.3:
            QTest.mouseDClick(view, button, keys, point.toPoint())
        else:
            self._drag(view, draw.randint(0, 4), button, keys)

    def _drag(self, widget: QWidget, moves: int, button: Qt.MouseButton, keys: Qt.KeyboardModifier) -> None:
        def send(kind: QEvent.Type, point: QPointF, changed: Qt.MouseButton, held: Qt.MouseButton) -> None:
            QApplication.sendEvent(
                widget, QMouseEvent(kind, point, widget.mapToGlobal(point), changed, held, keys)
            )

        point = self._point(widget)
        send(QEvent.Type.MouseMove, point, _BUTTON.NoButton, _BUTTON.NoButton)
        send(QEvent.Type.MouseButtonPress, point, button, button)
        for _ in range(moves):
            point = self._point(widget, beyond=0.1)
            send(QEvent.Type.MouseMove, point, _BUTTON.NoButton, button)
        send(QEvent.Type.MouseButtonRelease, point, button, _BUTTON.NoButton)

    def _point(self, widget: QWidget, beyond: float = 0) -> QPointF:
        return QPointF(
            *(side * self._random.uniform(-beyond, 1 + beyond) for side in widget.size().toTuple())
        )
