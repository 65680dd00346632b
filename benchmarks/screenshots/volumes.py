"""The Volume tab: smoothing, segments, measurements and a sweep."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from screenshots.window import capture, open_dialog
from support import sweeps
from support.segment_page import SegmentDriver
from support.window import Driver


def _open_phantom(window: Driver) -> SegmentDriver:
    ui = SegmentDriver(window.window, window.qtbot)
    ui.trigger("Noisy Phantom")
    ui.settle()
    return ui


def _grow(ui: SegmentDriver, voxel: tuple[int, int, int], name: str) -> None:
    ui.trigger("New Segment")
    ui.slices.set_tool(ui.segmenting.seed)
    ui.click(voxel)
    ui.finish()
    ui.model.restyle(replace(ui.model.find(ui.model.current), name=name))
    ui.figures()


def _capture(ui: SegmentDriver, path: Path) -> None:
    ui.pixels_3d()
    capture(ui, path)


def draw_volume(window: Driver, folder: Path) -> None:
    ui = _open_phantom(window)
    ui.press_and_settle("End", "4")
    _capture(ui, folder / "volume.jpg")


def draw_segment(window: Driver, folder: Path) -> None:
    ui = _open_phantom(window)
    _grow(ui, (64, 64, 98), "Ring")
    _grow(ui, (60, 60, 60), "Block")
    ui.model.change(volume_shown=False)
    _capture(ui, folder / "segment.jpg")


def _spine(points: np.ndarray) -> np.ndarray:
    """Grey levels of a bright slab, and under it an arch of bone that casts a shadow."""
    x, depth, along = np.moveaxis(points, -1, 0)
    across = x - 20
    half_width = 9 + 2.5 * np.cos(along / 3)
    below_bone = depth - (15 + across**2 / 14 + np.cos(along / 3))
    is_over_bone = np.abs(across) < half_width
    levels = np.where(depth < 7 + 0.6 * np.sin(x / 3), 190, 80)
    levels = np.where(is_over_bone & (below_bone > 0), 35, levels)
    return np.where(is_over_bone & (np.abs(below_bone) < 1.1), 205, levels)


def draw_sweep(window: Driver, folder: Path) -> None:
    poses = sweeps.poses_along(np.linspace(0, 30, 76), np.linspace(-4, 4, 76))
    levels = sweeps.frames_of(_spine, poses, (160, 200))
    frames = np.clip(levels - 128.0 + sweeps.speckle(levels.shape, 0, level=128), 8, 255).astype(np.uint8)
    window.open(sweeps.write_sequence(Path.home() / "simulated.igs.mha", frames, poses))
    dialog = open_dialog(window, "Send to Volume Tab")
    window.wait_until(lambda: not window.tab.sending.checker.busy and dialog.confirm.isEnabled())
    dialog.confirm.click()
    window.refocus()
    ui = SegmentDriver(window.window, window.qtbot)
    ui.settle()
    ui.press("4")
    _capture(ui, folder / "sweep.jpg")

    ui.press("1")
    seed = np.linalg.solve(ui.session.volume.affine, (-20, -15 - np.cos(5), 15, 1))
    _grow(ui, tuple(round(index) for index in seed[2::-1]), "Bone")
    _capture(ui, folder / "solid.jpg")
