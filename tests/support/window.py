"""Driving the real window as a user would."""

import numpy as np
from PySide6.QtCore import QEvent, QEventLoop, QPoint, QPointF, Qt, QTimer
from PySide6.QtGui import QImage, QKeySequence, QMouseEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QMenu

PATIENCE_MS = 180_000  # The first frame of a kind waits for the compiler.
LEFT, NO_KEY = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


def pixels_of(image):
    image = image.convertToFormat(QImage.Format.Format_RGBX8888)
    return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3]


class Driver:
    def __init__(self, window, qtbot):
        self.window, self.qtbot, self.tab = window, qtbot, window.ultrasound
        self.view, self.session = self.tab.view, self.tab.session

    def wait_until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def idle(self, milliseconds):
        loop = QEventLoop()
        QTimer.singleShot(milliseconds, loop.quit)
        loop.exec()

    def wait_for_clip(self, name):
        self.wait_until(
            lambda: self.error() or (self.view.picture and self.view.picture.frame.clip.name == name)
        )
        assert not self.error(), self.error()

    def open(self, path):
        self.window.open_path(path)
        self.wait_for_clip(path.name)

    def messages(self, tone=None):
        banners = [it for it in self.tab.banners if it.isVisible() and tone in (None, it.property("tone"))]
        return " ".join(it.label.text() for it in banners)

    def error(self):
        return self.messages("error")

    def press(self, key):
        combination = QKeySequence(key)[0]
        target = QApplication.focusWidget() or self.view
        QTest.keyClick(target, combination.key(), combination.keyboardModifiers())

    def type(self, *keys):
        for key in keys:
            self.press(key)

    def tab_to(self, widget):
        for _ in range(100):
            if widget.hasFocus():
                return
            self.press("Tab")
        raise AssertionError(f"Tab does not reach {widget}")

    def trigger(self, text):
        """Choose a command from the menus on show."""
        menus = [QMenu.menuInAction(action) for action in self.window.menuBar().actions()]
        for menu in menus:
            menus += filter(None, map(QMenu.menuInAction, menu.actions()))
        (action,) = (it for menu in menus for it in menu.actions() if it.text().replace("&", "") == text)
        assert action.isEnabled()
        action.trigger()

    def refocus(self):
        """Xvfb has no window manager to do this after a dialog."""
        self.window.activateWindow()
        self.wait_until(self.window.isActiveWindow)

    def dialog(self, kind):
        self.wait_until(lambda: any(found.isVisible() for found in self.window.findChildren(kind)))
        return next(found for found in self.window.findChildren(kind) if found.isVisible())

    def choose_file(self, path):
        """Answer the file dialog. Give the name that it offered."""
        dialog = self.dialog(QFileDialog)
        name = dialog.findChild(QLineEdit, "fileNameEdit")
        offered = name.text()
        dialog.setDirectory(str(path.parent))  # Qt may look the bare name up in the folder on show.
        name.setText(str(path))
        dialog.accept()
        return offered

    def freeze_on(self, index):
        self.session.seek(index)
        self.settle()

    def settle(self):
        """Wait until the frozen frame is on show with the panel's settings."""
        self.idle(30)
        self.wait_until(
            lambda: (
                self.view.picture.frame.index == self.session.index
                and self.view.picture.settings == self.tab.panel.filter.settings
            )
        )

    def type_number(self, control, text):
        control.box.setFocus()
        control.box.selectAll()
        QTest.keyClicks(control.box, text)
        QTest.keyClick(control.box, Qt.Key.Key_Return)

    def drag(self, start, end):
        left = Qt.MouseButton.LeftButton
        for kind, point in (
            (QEvent.Type.MouseButtonPress, start),
            (QEvent.Type.MouseMove, end),
            (QEvent.Type.MouseButtonRelease, end),
        ):
            point = QPointF(*point)
            QApplication.sendEvent(
                self.view, QMouseEvent(kind, point, point, left, left, Qt.KeyboardModifier.NoModifier)
            )

    def scroll(self, widget, point, notches):
        nothing = (
            Qt.MouseButton.NoButton,
            Qt.KeyboardModifier.NoModifier,
            Qt.ScrollPhase.NoScrollPhase,
            False,
        )
        QApplication.sendEvent(
            widget, QWheelEvent(point, point, QPoint(), QPoint(0, 120 * notches), *nothing)
        )

    def framebuffer(self):
        return pixels_of(self.view.grabFramebuffer())

    def shown(self, pane=0):
        """The framebuffer's pixels where the frame lies: grey if they all are, else RGB."""
        screen = self.framebuffer()
        left, top, width, height = map(round, self.view.frame_boxes()[pane])
        part = screen[top : top + height, left : left + width]
        return part[..., 0] if (part == part[..., :1]).all() else part


class MouseDriver(Driver):
    """For tabs that have several views."""

    def mouse(self, view, kind, point, button=LEFT, keys=NO_KEY):
        QApplication.sendEvent(view, QMouseEvent(kind, point, point, button, button, keys))

    def drag_on(self, view, start, end, button=LEFT, keys=NO_KEY):
        kinds = (QEvent.Type.MouseButtonPress, QEvent.Type.MouseMove, QEvent.Type.MouseButtonRelease)
        for kind, point in zip(kinds, (start, end, end), strict=True):
            self.mouse(view, kind, QPointF(point), button, keys)

    def wheel(self, view, point, notches, keys=NO_KEY):
        rest = (Qt.MouseButton.NoButton, keys, Qt.ScrollPhase.NoScrollPhase, False)
        QApplication.sendEvent(
            view, QWheelEvent(point, point, QPoint(), QPoint(0, round(120 * notches)), *rest)
        )
