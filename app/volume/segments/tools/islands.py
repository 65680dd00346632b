"""The islands tool: parts of a segment that do not touch."""

import functools
from collections.abc import Callable

from echolume.app.volume.segments.tools.base import Tool, choice_control, on_best_device, panel_button
from echolume.app.widgets.layout import even_row
from echolume.array_types import Array
from echolume.parameters import Number
from echolume.segmentation.threshold import island_at, largest_island, remove_small_islands
from echolume.volume_view.slices import Voxel

_SMALL_VOXELS = 1000


class IslandsTool(Tool):
    text = "&Islands"
    icon = "islands"
    key = "Shift+Q"
    tip = "Keep or remove parts of the segment that do not touch"
    hint = "An island is a part of the segment that touches no other part."

    def show_volume(self) -> None:
        assert self.slices.volume is not None
        header = self.slices.volume.header
        self._per_voxel = header.voxel_millilitres if header.calibrated else 1.0
        voxels = max(self.slices.volume.data.size, _SMALL_VOXELS)
        small = Number(
            label="Small is under",
            help="Remove Small takes away the islands that are smaller than this.",
            unit="mL" if header.calibrated else "voxels",
            limits=(self._per_voxel, self._per_voxel * voxels),
            useful=(self._per_voxel * 2, self._per_voxel * _SMALL_VOXELS * 100),
            logarithmic=True,
        )
        self.small = self.number_control(small, float(f"{self._per_voxel * _SMALL_VOXELS:.1g}"))
        self.on_click = choice_control(
            "A click", "What a click on an island does.", remove="Removes it", keep="Keeps only it"
        )
        keep_largest = functools.partial(self._keep, "Keep Largest Island", largest_island)
        self.keep_largest = panel_button("Keep Largest", "Remove all other islands", keep_largest)
        self.remove_small = panel_button("Remove Small", "Remove the small islands", self._remove_small)
        self.set_options(self.on_click, self.small, even_row(self.keep_largest, self.remove_small))

    def click(self, voxel: Voxel) -> None:
        owner = self.editor.owner_of(voxel)
        if not owner or owner in self.model.hidden:
            self.editor.notify("There is no island there. Click on a segment.")
            return
        self.model.change(current=owner)
        if self.on_click.box.currentData() == "keep":
            self._keep("Keep Island", lambda mask: island_at(mask, voxel) if mask[voxel] else mask)
        else:
            self._keep("Remove Island", lambda mask: ~island_at(mask, voxel))

    def _remove_small(self) -> None:
        least = self.small.box.value() / self._per_voxel * (1 - 1e-9)  # One of just that size stays.
        self._keep("Remove Small Islands", lambda mask: remove_small_islands(mask, least))

    def _keep(self, text: str, find: Callable[[Array], Array]) -> None:
        self.editor.keep(text, lambda job, mask: on_best_device(job, mask, find))
