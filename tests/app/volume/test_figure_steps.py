"""A figure's slices are painted between events, and still show one moment."""

import pytest

from echolume.app.volume.figures.canvas import paint_canvas, paint_canvas_in_steps
from echolume.app.volume.figures.options import ViewOptions


@pytest.mark.parametrize("moves", [False, True])
def test_the_steps_give_the_slices_as_they_are_at_the_end(ui, noisy_file, moves):
    ui.open(noisy_file)
    options = ViewOptions(size="720p")
    before = paint_canvas(ui.tab.grid, options)
    found = []
    paint_canvas_in_steps(ui.tab.grid, options, found.append)
    assert not found
    if moves:
        ui.slices.set_cursor((1, 2, 3))
    ui.wait_until(lambda: found)
    assert found == [paint_canvas(ui.tab.grid, options)]
    assert (found == [before]) != moves
