"""The Images job: restoring a picture from some of its samples."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtGui import QImage

from echolume.app.files import ALL_FILES
from echolume.app.omp.images_view import ERROR_GAIN, ImagesView, Panel, image_of
from echolume.app.omp.job import PICTURE_FILES, Export, Job, Scrubber
from echolume.app.tab import Tab
from echolume.app.threads import Task
from echolume.app.widgets.layout import even_row, heading, note
from echolume.app.widgets.settings_form import SettingsModel, SwitchControl
from echolume.app.widgets.status_bar import duration_text
from echolume.backends import get_backend
from echolume.formats.luma import to_8_bits
from echolume.live.frame import Frame
from echolume.parameters import Switch
from echolume.reconstruction.exports import PICTURE_SUFFIXES, write_restoration
from echolume.reconstruction.images import Restoration, restore
from echolume.reconstruction.settings import ImageSettings
from echolume.reconstruction.source_image import (
    SourceImage,
    example_image,
    image_from_frame,
    read_image,
    read_mask,
)
from echolume.sparse.engine import Progress

_ERRORS = Switch(label="Show the errors", help="Each result minus the original, times 4. Mid-grey is zero.")
_MISSING_COLOUR = np.array((16, 38, 74), np.uint8)
_TIE_DB = 0.005


class _Update(NamedTuple):
    """What the runner sends to the view. The first has no `result` yet."""

    panels: tuple[Panel, ...]
    original: SourceImage
    result: Restoration | None = None
    device: str = ""


class _Mask(NamedTuple):
    missing: np.ndarray
    path: Path


class ImagesJob(Job):
    frame_requested = Signal()

    title = "I&mages"
    example_title = "Simulated &Frame"
    view: ImagesView

    def __init__(self, tab: Tab, backend: str) -> None:
        super().__init__(tab, backend)
        self.view = ImagesView()
        self.zoomable = [self.view]
        self.settings = SettingsModel(self, ImageSettings())
        self.original: SourceImage | None = None
        self.result: Restoration | None = None
        self._mask: _Mask | None = None
        self.scrubber = Scrubber("Frame")
        self.scrubber.slider.setTracking(False)
        self.errors = SwitchControl(_ERRORS)
        self.verdict = note()
        self._sampling = self.form(self.settings, "sampling", "keep", "seed")
        self.mask_button = self.button("", "White marks the missing pixels.", self._toggle_mask)
        sources = even_row(
            self.button("Example", "A frame of the simulated scanner.", self.open_example),
            self.button("Open…", "A picture or a clip.", self._choose_picture),
            self.button("Ultrasound Frame", "The Ultrasound tab's current frame.", self.frame_requested.emit),
        )
        groups = (
            (heading("PICTURE"), sources, self.scrubber),
            (heading("SAMPLES"), self._sampling, self.mask_button),
            (heading("RECONSTRUCTION"), self.form(self.settings, "atoms", "patch", "detail")),
            (self.errors, self.verdict),
        )
        self.panel.fill(groups, growing=())
        self.settings.changed.connect(lambda _: self.run())
        self.errors.changed.connect(self.view.show_errors)
        self.scrubber.moved.connect(self._go_to_frame)
        self.runner.produced.connect(self._show)
        self._set_mask(None)

    def open_example(self) -> None:
        self._open("the example", example_image)

    def open_path(self, path: Path, index: int = 0) -> None:
        self._open(path.name, functools.partial(read_image, path, index))

    def open_frame(self, frame: Frame) -> None:
        self._open(frame.clip.name, functools.partial(image_from_frame, frame))

    def load(self, original: SourceImage) -> None:
        """Restore a new picture. The mask is kept for another frame of the same clip."""
        same_clip = self.original is not None and _same_clip(self.original, original)
        self.original = original
        self.result = None
        self.scrubber.reset(original.frame_count if original.path else 1, original.index)
        self.set_source(original.name, original.path, () if same_clip else original.notices)
        self._set_mask(self._mask if same_clip else None)

    def run(self) -> None:
        if (original := self.original) is None:
            return
        settings = self.settings.settings
        missing = self._mask.missing if self._mask else None
        earlier = self.result

        def work(task: Task, backend: str) -> _Update:
            def preview(result: Restoration) -> None:
                task.post(self.runner.produced.emit, _make_update(result))

            if earlier is None:
                pending = (Panel(title, "…", None) for title in ("Sampled", "OMP", "Cubic"))
                task.post(self.runner.produced.emit, _Update((_original_panel(original), *pending), original))
            result = restore(
                original,
                settings,
                missing,
                backend=backend,
                progress=task.progress,
                earlier=earlier,
                preview=preview,
            )
            return _make_update(result)

        self.runner.request(work)

    def export(self) -> Export | None:
        if (result := self.result) is None:
            return None
        inputs = [self._mask.path] if self._mask else []
        return Export("omp", PICTURE_SUFFIXES, lambda path: write_restoration(path, result, inputs))

    def _open(self, name: str, read: Callable[[Progress], SourceImage]) -> None:
        self.started = True
        self.files.open(name, lambda task: read(task.progress), self.load)

    def _choose_picture(self) -> None:
        self.files.choose_input("Open a picture", self.open_path, (ALL_FILES, PICTURE_FILES))

    def _go_to_frame(self, index: int) -> None:
        if self.original and self.original.path:
            self.open_path(self.original.path, index)

    def _toggle_mask(self) -> None:
        def read(path: Path) -> _Mask | None:
            return _Mask(read_mask(path, self.original), path) if self.original else None

        if self._mask:
            self._set_mask(None)
        else:
            self.choose_file("Open a mask of the missing pixels", PICTURE_FILES, read, self._set_mask)

    def _set_mask(self, mask: _Mask | None) -> None:
        self._mask = mask
        self._sampling.setEnabled(mask is None)
        self.mask_button.setText("Remove the Mask" if mask else "Load a Mask of Missing Pixels…")
        self.mask_button.setEnabled(self.original is not None)
        self.run()

    def _show(self, update: _Update) -> None:
        self.result = update.result
        rows, columns = update.original.size
        self.view.show_panels(update.panels, (rows, columns), update.original.aspect)
        self.verdict.setText(_verdict(self.result) if self.result else "")
        timing = f" · OMP took {duration_text(self.result.seconds)}" if self.result else ""
        self.set_status(f"{columns} × {rows}{timing}", update.device)


def _same_clip(one: SourceImage, other: SourceImage) -> bool:
    return one.path is not None and one.path == other.path and one.size == other.size


def _verdict(result: Restoration) -> str:
    sentences = []
    if "cubic" in result.scores:
        lead = result.scores["omp"].psnr - result.scores["cubic"].psnr
        if abs(lead) > _TIE_DB:
            relation = "ahead of" if lead > 0 else "behind"
            where = "" if result.original.scan.all() else " in the scan region"
            sentences.append(f"OMP is {abs(lead):.2f} dB {relation} cubic interpolation{where}.")
        else:
            sentences.append("OMP and cubic interpolation score the same.")
    if result.settings.atoms == "learnt":
        source = "the clip's other frames" if result.original.other_frames else "these samples alone"
        sentences.append(f"The atoms were learnt from {source}.")
    return " ".join(sentences)


def _make_update(result: Restoration) -> _Update:
    """Render a restoration as four captioned pictures. This runs off the GUI thread."""
    cubic_title = "Cubic, from a grid" if result.known is None else "Cubic"
    panels = (
        _original_panel(result.original),
        _sampled_panel(result),
        _result_panel(result, "omp", "OMP", result.omp),
        _result_panel(result, "cubic", cubic_title, result.cubic),
    )
    return _Update(panels, result.original, result, get_backend(result.backend).device_name())


def _original_panel(original: SourceImage) -> Panel:
    return Panel("Original", "", _render(original.picture, original))


def _sampled_panel(result: Restoration) -> Panel:
    if result.known is None:
        detail = f"{result.settings.keep:.0%} as sums, projected back"
    elif result.missing is None:
        detail = f"{result.known.mean():.0%} kept"
    else:
        detail = f"{result.missing.sum():,} pixels missing"
    return Panel("Sampled", detail, _render(result.sampled, result.original, result.known))


def _result_panel(result: Restoration, method: str, title: str, picture: np.ndarray | None) -> Panel:
    original = result.original
    if picture is None:
        return Panel(title, "…", None)
    if (score := result.scores.get(method)) is None:
        return Panel(title, "no truth to score by", _render(picture, original))
    errors = sum(original.value_range) / 2 + ERROR_GAIN * (picture - original.picture)
    best = any(score.psnr > other.psnr + _TIE_DB for other in result.scores.values())
    detail = f"PSNR {score.psnr:.2f} dB, SSIM {score.ssim:.3f}"
    return Panel(title, detail, _render(picture, original), _render(errors, original), best)


def _render(values: np.ndarray, original: SourceImage, known: np.ndarray | None = None) -> QImage:
    levels = to_8_bits(values, original.value_range)
    if known is not None:
        levels = np.where(known[..., None], np.atleast_3d(levels), _MISSING_COLOUR)
    return image_of(levels)
