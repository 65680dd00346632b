"""Every control can be reached and used without a mouse, and the tabs share their keys."""

import itertools
import re
from collections import Counter

import numpy as np
from PySide6.QtCore import QPoint, QRect
from PySide6.QtGui import QAccessible
from PySide6.QtWidgets import QApplication, QMenu

from echolume.app.tab_list import TABS
from echolume.app.widgets.focus import FocusRing
from support.tour import controls_of, dialogs, pages
from support.window import pixels_of


def round_trip(ui, key):
    """The widgets that the key goes through until it is back."""
    start = QApplication.focusWidget()
    for _ in range(100):
        ui.press(key)
        yield (focused := QApplication.focusWidget())
        if focused is start:
            return
    raise AssertionError("the focus is trapped")


def spoken_name(widget):
    interface = QAccessible.queryAccessibleInterface(widget)
    if interface.role() == QAccessible.Role.ComboBox:  # On Linux, Qt gives the chosen entry as the name.
        labels = interface.relations(QAccessible.RelationFlag.Label)
        return widget.accessibleName() or "".join(label.text(QAccessible.Text.Name) for label, _ in labels)
    return interface.text(QAccessible.Text.Name)


def shows_focus(widget, window):
    ring = window.findChild(FocusRing)
    if ring.isVisible():
        return ring.geometry() == QRect(widget.mapTo(ring.parentWidget(), QPoint()), widget.size())
    focused = pixels_of(widget.grab().toImage())
    widget.clearFocus()
    plain = pixels_of(widget.grab().toImage())
    widget.setFocus()
    return np.count_nonzero(np.abs(focused.astype(int) - plain).max(-1) > 30) > 40


def menus_of(window):
    menus = [QMenu.menuInAction(action) for action in window.menuBar().actions()]
    for menu in menus:
        menus += filter(None, map(QMenu.menuInAction, menu.actions()))
    return menus


def repeated(items):
    return [item for item, count in Counter(items).items() if count > 1]


def test_tab_goes_through_every_control_and_back(make_window, tmp_path):
    ui = make_window()
    window, faults = ui.window, []
    for page in pages(ui, tmp_path):
        window.tabs.current.setFocus()
        stops = []
        for stop in round_trip(ui, "Tab"):
            stops.append(stop)
            checks = {
                "has no name": re.search(r"\w", spoken_name(stop)),
                "is out of sight": stop.property("needs_focus_ring")
                or stop.visibleRegion().contains(stop.rect().center()),
                "shows no focus": shows_focus(stop, window),
            }
            faults += [(page, stop, spoken_name(stop), fault) for fault, sound in checks.items() if not sound]
        faults += [
            (page, it, "is not reached") for it in controls_of(window.centralWidget()) if it not in stops
        ]
        assert list(round_trip(ui, "Shift+Backtab"))[:-1] == stops[-2::-1], page
        panel = window.tabs.current.widget(1)
        places = [stop.mapTo(panel, stop.rect().center()) for stop in stops if panel.isAncestorOf(stop)][1:]
        faults += [(page, a, b, "goes back up") for a, b in itertools.pairwise(places) if b.y() < a.y() - 8]
    assert not faults


def test_dialogs_are_reached_through_and_close_on_escape(make_window, tmp_path):
    ui, faults = make_window(), []
    for dialog in dialogs(ui, tmp_path):
        stops, title = list(round_trip(ui, "Tab")), dialog.windowTitle()
        faults += [(title, it, "is not reached") for it in controls_of(dialog) if it not in stops]
        faults += [(title, it, "has no name") for it in stops if not spoken_name(it)]
        ui.press("Esc")
        assert not dialog.isVisible(), title
    assert not faults


def test_no_key_has_two_meanings_and_shared_commands_have_the_same(make_window):
    window, keys_by_tab, faults = make_window().window, [], []
    for name in TABS:
        window.show_tab(name)
        actions = {action for menu in menus_of(window) for action in menu.actions()}
        faults += [
            (name, key) for key in repeated(key.toString() for it in actions for key in it.shortcuts())
        ]
        for menu in (window.menuBar(), *menus_of(window)):
            texts = [action.text().lower() for action in menu.actions()]
            twice = repeated(re.findall(r"&(\w)", " ".join(texts)))
            faults += [(name, text) for text in texts for letter in twice if f"&{letter}" in text]
        keys_by_tab.append({it.shortcut().toString(): it.text().replace("&", "") for it in actions})
    assert not faults
    for key in ("Ctrl+O", "Ctrl+Shift+S", "+", "-", "F", "Shift+Left", "C", "F1"):
        assert len({keys[key] for keys in keys_by_tab}) == 1, key
    assert all(keys["Ctrl+S"].startswith("Save") for keys in keys_by_tab)
    assert all(keys_by_tab[0][key] == keys_by_tab[1][key] for key in "2345[]")


def test_a_focused_control_keeps_its_keys_and_escape_leaves_it(make_window, cine):
    ui = make_window()
    ui.open(cine)
    ui.freeze_on(2)
    ui.tab_to(ui.tab.panel.advanced)
    ui.press("Space")
    assert ui.tab.panel.advanced.isChecked() and not ui.session.playing
    ui.press("Return")
    assert not ui.tab.panel.advanced.isChecked()
    ui.tab_to(ui.tab.pages.tabBar())
    ui.press("Right")
    assert ui.tab.pages.currentIndex() == 1 and ui.session.index == 2
    ui.tab_to(ui.window.tabs.tabBar())
    ui.type("Right", "Left")
    ui.wait_until(lambda: len(ui.window.tabs.existing) > 1)
    assert ui.window.tabs.current is ui.tab and len(ui.window.tabs.existing) == 2

    ui.tab.banner.show_error("Something to read.")
    ui.press("Esc")
    assert ui.view.hasFocus() and ui.error()
    ui.press("Esc")
    assert not ui.error()
    ui.press("Space")
    assert ui.session.playing
