"""PySide hands out the wrapper of a freed item for whatever Qt next puts at its address."""

from PySide6.QtGui import QStandardItem
from shiboken6 import Shiboken


def wrapped_items():
    return [it for it in Shiboken.getAllValidWrappers() if isinstance(it, QStandardItem)]


def test_the_table_holds_only_items_whose_end_pyside_learns_of(ui, source):
    ui.open(source)
    ui.tab.session.select(0)
    ui.trigger("Delete the Peak")  # Its row has blank cells.
    ui.settle()
    assert wrapped_items() and all(map(Shiboken.createdByPython, wrapped_items()))
