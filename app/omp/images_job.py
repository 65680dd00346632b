"""The second job: putting a picture together again from some of its samples."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtCore import Signal

from echolume.app.files import ALL_FILES
from echolume.app.omp.images_view import ImagesView, Panel, image_of
from echolume.app.omp.job import PICTURES, Export, Job
from echolume.app.omp.scrubber import Scrubber
from echolume.app.tab import Tab
from echolume.app.threads import Task
from echolume.app.widgets.layout import even_row, heading, note
from echolume.app.widgets.settings_form import SettingsModel, SwitchControl
from echolume.backends import get_backend
from echolume.live.frame import Frame
from echolume.parameters import Switch
from echolume.reconstruction import exports, source_image
from echolume.reconstruction.images import Restoration, restore
from echolume.reconstruction.settings import ImageSettings
from echolume.reconstruction.source_image import SourceImage
from echolume.sparse.engine import Progress

_MISSING = (16, 38, 74)
_ERROR_GAIN = 4


def waiting_panels(original: SourceImage) -> tuple[Panel, ...]:
    later = (Panel(title, "…", None) for title in ("Sampled", "OMP", "Cubic"))
    return Panel("Original", "", image_of(_levels(original.picture, original))), *later


def panels_of(result: Restoration) -> tuple[Panel, ...]:
    original, sampled = result.original, _levels(result.sampled, result.original)
    if result.known is None:
        how = f"{result.settings.keep:.0%} as sums, projected back"
    else:
        how = (
            f"{result.known.mean():.0%} kept"
            if result.missing is None
            else f"{result.missing.sum():,} pixels missing"
        )
        sampled = np.where(result.known[..., None], sampled[..., None], np.array(_MISSING, np.uint8))
    panels = [waiting_panels(original)[0], Panel("Sampled", how, image_of(sampled))]
    cubic = "Cubic" if result.known is not None else "Cubic, from a grid"
    for name, title, picture in (("omp", "OMP", result.omp), ("cubic", cubic, result.cubic)):
        if picture is None:
            panels.append(Panel(title, "…", None))
        elif (score := result.scores.get(name)) is None:
            panels.append(Panel(title, "no truth to score by", image_of(_levels(picture, original))))
        else:
            errors = _levels(
                sum(original.value_range) / 2 + _ERROR_GAIN * (picture - original.picture), original
            )
            best = any(score.psnr > other.psnr + 0.005 for other in result.scores.values())
            detail = f"PSNR {score.psnr:.2f} dB, SSIM {score.ssim:.3f}"
            panels.append(Panel(title, detail, image_of(_levels(picture, original)), image_of(errors), best))
    return tuple(panels)


def _levels(values: np.ndarray, original: SourceImage) -> np.ndarray:
    black, white = original.value_range
    return np.clip(np.rint((values - black) * (255 / (white - black))), 0, 255).astype(np.uint8)


_ERRORS = Switch(
    label="Show the errors", help="Each result less the original, times 4. Mid-grey is no error."
)


class Shown(NamedTuple):
    panels: tuple[Panel, ...]
    original: SourceImage
    result: Restoration | None = None
    device: str = ""


class ImagesJob(Job):
    frame_requested = Signal()

    title = "I&mages"
    view: ImagesView

    def __init__(self, tab: Tab, backend: str) -> None:
        super().__init__(tab, backend)
        self.view, self.settings = ImagesView(), SettingsModel(self, ImageSettings())
        self.original: SourceImage | None = None
        self.result: Restoration | None = None
        self._missing: np.ndarray | None = None
        self._mask_path: Path | None = None
        self.frame, self.errors, self.verdict = Scrubber("Frame"), SwitchControl(_ERRORS), note()
        self.frame.slider.setTracking(False)
        self._sampling = self.form(self.settings, "sampling", "keep", "seed")
        self.mask_button = self.button(
            "", "A picture that is white where pixels really are missing.", self._toggle_mask
        )
        sources = (
            self.button("Example", "A frame of the simulated scanner.", self.open_example),
            self.button(
                "Open…",
                "A picture or a clip.",
                lambda: self.files.choose_input("Open a picture", self.open_path, (ALL_FILES, PICTURES)),
            ),
            self.button(
                "Ultrasound Frame", "The frame on show in the Ultrasound tab.", self.frame_requested.emit
            ),
        )
        self.panel.fill(
            (
                (heading("PICTURE"), even_row(*sources), self.frame),
                (heading("SAMPLES"), self._sampling, self.mask_button),
                (heading("RECONSTRUCTION"), self.form(self.settings, "atoms", "patch", "detail")),
                (self.errors, self.verdict),
            ),
            growing=(),
        )
        self.settings.changed.connect(lambda _: self.run())
        self.errors.changed.connect(self.view.show_errors)
        self.frame.moved.connect(
            lambda index: self.original and self.original.path and self.open_path(self.original.path, index)
        )
        self.runner.produced.connect(self._show)
        self._use_mask(None, None)

    def open_example(self) -> None:
        self._read("the example", source_image.example_image)

    def open_path(self, path: Path, index: int = 0) -> None:
        self._read(path.name, functools.partial(source_image.read_source_image, path, index))

    def open_frame(self, frame: Frame) -> None:
        self._read(frame.clip.name, functools.partial(source_image.source_image_at, frame))

    def take(self, original: SourceImage) -> None:
        """A mask stays for the other frames of its clip."""
        same = (
            self.original
            and original.path
            and self.original.path == original.path
            and self.original.picture.shape == original.picture.shape
        )
        self.original, self.result = original, None
        self.frame.offer(original.frames if original.path else 1, original.index)
        self.announce(original.name, original.path, () if same else original.notices)
        self.runner.cancel()
        self._use_mask(*(self._missing, self._mask_path) if same else (None, None))

    def run(self) -> None:
        if (original := self.original) is None:
            return
        settings, missing, earlier = self.settings.settings, self._missing, self.result

        def shown(result: Restoration) -> Shown:
            return Shown(panels_of(result), original, result, get_backend(result.backend).device_name())

        def work(task: Task, backend: str) -> Shown:
            preview = functools.partial(task.post, self.runner.produced.emit)
            if earlier is None:
                preview(Shown(waiting_panels(original), original))
            return shown(
                restore(
                    original,
                    settings,
                    missing,
                    backend=backend,
                    progress=task.progress,
                    earlier=earlier,
                    preview=lambda early: preview(shown(early)),
                )
            )

        self.runner.request(work)

    def export(self) -> Export | None:
        if self.result is None:
            return None
        write = functools.partial(exports.write_restoration, result=self.result, inputs=[self._mask_path])
        return Export("omp", exports.PICTURES, write)

    def step(self, count: int) -> None:
        self.frame.move_by(count)

    def zoomable(self) -> list[Any]:
        return [self.view]

    def _read(self, name: str, read: Callable[[Progress], SourceImage]) -> None:
        self.started = True
        self.files.open(name, lambda task: read(task.progress), self.take)

    def _toggle_mask(self) -> None:
        def read(path: Path) -> None:
            if original := self.original:
                self.files.open(
                    path.name,
                    lambda _: source_image.read_missing(path, original),
                    lambda missing: self._use_mask(missing, path),
                )

        if self._missing is None:
            self.files.choose_input("Open a mask of the missing pixels", read, (ALL_FILES, PICTURES))
        else:
            self._use_mask(None, None)

    def _use_mask(self, missing: np.ndarray | None, path: Path | None) -> None:
        self._missing, self._mask_path = missing, path
        self._sampling.setEnabled(missing is None)
        self.mask_button.setText("Load a Mask of Missing Pixels…" if missing is None else "Remove the Mask")
        self.mask_button.setEnabled(self.original is not None)
        self.run()

    def _show(self, shown: Shown) -> None:
        self.result, original = shown.result, shown.original
        self.view.show_panels(shown.panels, original.picture.shape, original.aspect)
        self.verdict.setText(_verdict(shown.result) if shown.result else "")
        took = f" · OMP took {1000 * shown.result.seconds:,.0f} ms" if shown.result else ""
        self.describe("{1} × {0}".format(*original.picture.shape) + took, shown.device)


def _verdict(result: Restoration) -> str:
    lines = []
    if len(result.scores) == 2:
        lead = result.scores["omp"].psnr - result.scores["cubic"].psnr
        where = "" if result.original.scan.all() else " in the scan region"
        lines.append(
            f"OMP is {abs(lead):.2f} dB {'ahead of' if lead > 0 else 'behind'} cubic interpolation{where}."
            if abs(lead) > 0.005
            else "The two are level."
        )
    if result.settings.atoms == "learnt":
        teacher = "the clip's other frames" if result.original.others else "these samples alone"
        lines.append(f"The atoms were learnt from {teacher}.")
    return " ".join(lines)
