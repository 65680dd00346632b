"""A key that several tabs use has one meaning on all of them."""

from collections import defaultdict

from PySide6.QtWidgets import QMenu

from echolume.app.tab_list import TABS

# Keys whose one meaning is worded differently from tab to tab. Any other must have the same words on each.
WORDINGS = {
    "Space": {"Freeze or Play", "Run or Pause", "Watch or Pause", "Run Again"},
    "Left": {"Previous Frame", "Step Back", "Previous Peak", "Previous Step, Frame or Line"},
    "Right": {"Next Frame", "Step On", "Next Peak", "Next Step, Frame or Line"},
    "PgUp": {"Previous Clip", "Ten Slices On"},
    "PgDown": {"Next Clip", "Ten Slices Back"},
    "Home": {"First Frame", "Reset to the Start"},
    "End": {"Last Frame", "Jump to the End", "Stop Automatically"},
    "Del": {"Delete", "Delete the Peak", "Remove the Peak"},
    "F2": {"Rename", "Rename the Peak…"},
    "K": {"Calibrate by Hand", "Calibrate"},
    "L": {"Show Measurements", "Peak Labels"},
    "Ctrl+S": {"Save…", "Save Peaks…"},
    "Ctrl+E": {"Export as CSV…", "Save Peaks…", "Save…"},
    "Ctrl+Shift+E": {"Export as DICOM Report…", "Save Curves…"},  # The fuller export.
}
VIEW_CHOICES = set("12345")  # They choose what is shown, in the order of the tab's buttons.


def commands_by_key(window):
    """For each key, the command's words and its menu on each tab."""
    found = defaultdict(dict)
    for name in TABS:
        window.show_tab(name)
        menus = [QMenu.menuInAction(action) for action in window.menuBar().actions()]
        for menu in menus:
            menus += filter(None, map(QMenu.menuInAction, menu.actions()))
            for action in menu.actions():
                for key in action.shortcuts():
                    found[key.toString()][name] = (action.text().replace("&", ""), menu.title())
    return found


def test_a_key_has_one_meaning_on_every_tab(make_window):
    found = commands_by_key(make_window().window)
    wordings = {key: {text for text, _ in tabs.values()} for key, tabs in found.items()}
    clashes = {
        key: texts
        for key, texts in wordings.items()
        if len(texts) > 1 and key not in VIEW_CHOICES and not texts <= WORDINGS.get(key, set())
    }
    assert not clashes
    assert {menu for key in VIEW_CHOICES for _, menu in found[key].values()} == {"&View"}
    assert wordings["D"] == {"Distance"} and found["5"]["volume"][0] == "Difference"
    assert "O" not in found  # It is held, on every tab, to see the original.
