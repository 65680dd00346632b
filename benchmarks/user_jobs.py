"""Whole jobs that random clicks seldom finish. A job's `turn` chooses among formats and inputs."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QMessageBox
from user_driver import Driver, wait_for

from echolume.app.tab_list import TABS
from echolume.app.widgets.settings_form import SettingsModel
from echolume.errors import InputError
from echolume.parameters import Choice, Switch, parameters_of

Item = TypeVar("Item")
Job = Callable[[int], None]


def pick(items: Sequence[Item], turn: int) -> Item:
    return items[turn % len(items)]


def choose(box: QComboBox, turn: int) -> None:
    # Not through `item`: PySide would keep its wrapper after Qt has freed it, and mistake others for it.
    model = box.model()
    rows = [row for row in range(box.count()) if model.index(row, 0).flags() & Qt.ItemFlag.ItemIsEnabled]
    box.setCurrentIndex(pick(rows, turn))


def variants(model: SettingsModel) -> Iterator[None]:
    """Give a model each option of each list and each switch in turn, and then its settings back."""
    usual = model.settings
    for name, parameter in parameters_of(usual).items():
        options = parameter.options if isinstance(parameter, Choice) else ()
        for value in (True, False) if isinstance(parameter, Switch) else options:
            if value != getattr(usual, name):
                with contextlib.suppress(InputError):  # It does not go with the other settings.
                    model.set_settings(dataclasses.replace(usual, **{name: value}))
                    yield
    model.set_settings(usual)


class Jobs:
    def __init__(self, driver: Driver, inputs: dict[str, Path]) -> None:
        self._ui = driver
        self._inputs = inputs
        self._ultrasound, self._volume, self._spectrum, self._omp = map(driver.window.tab, TABS)

    def turns(self) -> dict[Job, int]:
        """Each job, with the number of turns after which it has used all its formats and kernels."""
        raise NotImplementedError

    def open(self, name: str, kind: str) -> None:
        """Open an input on a tab. Work that it would replace is given up."""
        self._ui.window.show_tab(name).open_path(self._inputs[kind])
        self._ui.finish()
        self.agree()

    def agree(self) -> None:
        while box := self._ui.front_dialog(QMessageBox):
            roles = (QMessageBox.ButtonRole.DestructiveRole, QMessageBox.ButtonRole.AcceptRole)
            buttons = [it for role in roles for it in box.buttons() if box.buttonRole(it) == role]
            buttons[0].click() if buttons else box.reject()
            self._ui.finish()

    def _freeze(self, kind: str) -> None:
        tab = self._ultrasound
        self.open("ultrasound", kind)
        wait_for(f"the {kind}", lambda: tab.view.picture and tab.view.picture.frame.clip is tab.session.clip)
        tab.session.seek(0)
        self._wait_for_picture()

    def _wait_for_picture(self) -> None:
        tab = self._ultrasound
        wait_for("the filtered picture", lambda: tab.view.picture.settings == tab.panel.filter.settings)
