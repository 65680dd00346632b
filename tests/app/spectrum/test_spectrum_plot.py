import numpy as np
import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QApplication

from echolume.app.spectrum.peak_table import AREA, CHANNEL, ENERGY, NAME, RATE

LINES = [330.3, 440, 448, 586.1, 665.7]


def test_the_example_is_offered_and_its_doublets_are_resolved(make_tab, backend):
    ui = make_tab(backend)
    assert ui.tab.welcome.isVisible()
    ui.tab.welcome.example.click()
    ui.settle()
    energies = ui.numbers(ENERGY)
    for line in (279.2, 320.1, 1063.7, 1099.2, 1770.2, 1836.1):
        assert min(abs(np.array(energies) - line)) < 2
    assert len(energies) == 11 and ui.session.analysis.unfolding.backend == backend


def test_a_spectrum_opens_on_this_tab_with_its_table(make_window, source):
    ui = make_window()
    ui.window.open_path(source)
    ui.wait_until(
        lambda: ui.window.tabs.current_name == "spectrum" and ui.window.tabs.current.session.analysis
    )
    assert ui.window.windowTitle() == "source.spe — Echolume"


def test_the_table_gives_energies_areas_rates_and_nuclides(opened):
    assert opened.numbers(ENERGY) == pytest.approx([2 * line + 1 for line in LINES], abs=1.2)
    assert opened.numbers(AREA) == pytest.approx([8e4, 5e4, 5e4, 4e4, 3.5e4], rel=0.05)
    assert opened.numbers(RATE) == pytest.approx([800, 500, 500, 400, 350], rel=0.05)
    assert [opened.cells(NAME)[row].split()[0] for row in (0, 3, 4)] == ["Cs-137", "Co-60", "Co-60"]
    opened.trigger("Copy the Table")
    rows = [row.split("\t") for row in QApplication.clipboard().text().splitlines()]
    assert [float(row[rows[0].index("Net area")]) for row in rows[1:]] == opened.numbers(AREA)


@pytest.mark.parametrize("key", ["G", "Shift+G"])
def test_the_curves_are_drawn_where_their_values_lie(opened, counts, key):
    opened.press(key)
    opened.press("L")
    assert opened.tab.view.log_scale == (key == "G")
    unfolding = opened.session.analysis.unfolding
    assert opened.chart.values["measured"].tolist() == counts.tolist()
    for curve, values, channel in (("refolded", counts, 330), ("continuum", unfolding.continuum, 444)):
        point = opened.chart.pixel_of(channel, values[channel]).toPoint()
        assert opened.coloured(curve)[point.y() - 4 : point.y() + 5, point.x() - 2 : point.x() + 3].any()
    heights = [opened.chart.pixel_of(0, value).y() for value in (100, 1000, 10_000)]
    assert (heights[1] - heights[2]) / (heights[0] - heights[1]) == pytest.approx(1 if key == "G" else 10)
    opened.press("4")
    assert not opened.coloured("refolded").any()


def test_the_read_out_follows_the_cursor(opened, counts):
    opened.tab.view.show_span(300, 360)
    opened.mouse(opened.view, QEvent.Type.MouseMove, opened.spot(331), Qt.MouseButton.NoButton)
    assert opened.tab.legend.readout.text().startswith(f"662.0 keV · channel 331 · {counts[331]:,} counts")


def test_the_table_and_the_plot_select_each_other(opened):
    table = opened.tab.table
    opened.click(587)
    assert table.currentIndex().row() == 3
    opened.press("Z")
    table.setCurrentIndex(table.model().index(0, AREA))
    low, high = opened.tab.view.span
    assert opened.session.selected == 0 and low < 330 < high < 500
    table.sortByColumn(AREA, Qt.SortOrder.AscendingOrder)
    assert table.currentIndex().row() == 4


def test_the_wheel_zooms_about_the_cursor_and_a_drag_pans(opened):
    spot = opened.spot(440)
    opened.wheel(opened.view, spot, 4)
    low, high = opened.tab.view.span
    assert high - low < 400 and opened.spot(440).x() == pytest.approx(spot.x(), abs=1)
    opened.drag_on(opened.view, opened.spot(400), spot)
    assert opened.spot(400).x() == pytest.approx(spot.x(), abs=1)
    opened.press("F")
    assert opened.tab.view.span == (-0.5, 1023.5)


def test_a_range_is_dragged_and_reset(opened):
    opened.drag_on(opened.view, opened.spot(380), opened.spot(520), keys=Qt.KeyboardModifier.ShiftModifier)
    opened.settle()
    assert opened.positions() == pytest.approx([440, 448], abs=0.5)
    assert [box.value() for box in opened.panel.ends] == [760, 1040]
    opened.press("Shift+Y")
    opened.settle()
    assert opened.positions() == pytest.approx(LINES, abs=0.5)


def test_no_energy_is_invented(ui, uncalibrated):
    ui.open(uncalibrated)
    ui.press("Shift+E")
    assert ui.chart.below.getAxis("bottom").labelText == "Channel"
    assert ui.tab.table.isColumnHidden(ENERGY) and ui.tab.table.isColumnHidden(RATE)
    assert ui.tab.table.columnAt(5) == CHANNEL
    assert (
        ui.tab.status.fields["calibration"].text() == "Uncalibrated" and "keV" not in ui.panel.widths.text()
    )


def test_an_overflow_channel_does_not_set_the_scale(ui, counts, tmp_path):
    tallest = counts.max()
    counts[[0, -1]] = 100 * tallest
    (tmp_path / "overflow.txt").write_text("\n".join(map(str, counts)))
    ui.open(tmp_path / "overflow.txt")
    ui.press("Shift+G")
    assert tallest < ui.chart.main.viewRange()[1][1] < 4 * tallest
