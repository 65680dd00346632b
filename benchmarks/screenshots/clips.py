"""Opening, filtering, saving and streaming a clip."""

import os
from pathlib import Path

import numpy as np
from PIL import Image
from PySide6.QtCore import QRect
from PySide6.QtWidgets import QAbstractButton, QMenu

import echolume
from echolume.live.server import IgtlServer
from echolume.live.simulator import simulated_clip
from screenshots.window import capture, choose, close, field, labelled, open_dialog
from support import echoes
from support.measuring import Measurer
from support.phantoms import lettering
from support.window import Driver


def _freeze_simulator(ui: Driver) -> None:
    ui.trigger("Simulated Scanner")
    ui.wait_for_clip("Simulated scanner")
    ui.freeze_on(0)


def draw_clip(ui: Driver, folder: Path) -> None:
    _freeze_simulator(ui)
    ui.trigger("Split")
    capture(ui, folder / "window.jpg")

    ui.trigger("Filtered")
    bar = ui.window.menuBar()
    bar.setActiveAction(bar.actions()[0])
    menu = QMenu.menuInAction(bar.actions()[0])
    menu.setActiveAction(next(it for it in menu.actions() if "Examples" in it.text()))
    capture(ui, folder / "open.jpg", part=QRect(0, 0, 640, 400))
    menu.close()
    ui.refocus()

    choose(ui, "Clean")
    ui.trigger("Side by Side")
    ui.settle()
    ui.type("+", "+", "+")
    capture(ui, folder / "compare.jpg")

    for command, name in (("Save…", "save.png"), ("Keyboard and Mouse", "keys.png")):
        dialog = open_dialog(ui, command)
        capture(ui, folder / name, dialog)
        close(ui, dialog)

    damaged = Path.home() / "liver.dcm"
    echolume.despeckle_file(_save_frames("liver.npy", 2), damaged, preset="classic")
    os.truncate(damaged, 5000)
    ui.window.open_path(damaged)
    ui.wait_until(ui.error)
    ui.tab.banner.show_error(ui.error().replace(str(Path.home()), "~"))
    capture(ui, folder / "error.jpg", ui.view, QRect(0, ui.view.height() - 220, ui.view.width(), 220))


def _save_frames(name: str, count: int) -> Path:
    path = Path.home() / name
    path.parent.mkdir(exist_ok=True)
    clip = simulated_clip()
    np.save(path, [clip[index] for index in range(count)])
    return path


def draw_batch(ui: Driver, folder: Path) -> None:
    study = Path.home() / "Study"
    study.mkdir()
    for name, count in (("kidney", 4), ("liver", 6), ("portal vein", 3)):
        echolume.despeckle_file(_save_frames("frames.npy", count), study / f"{name}.dcm", strength=0)
    dialog = open_dialog(ui, "Batch…")
    dialog.resize(760, 500)
    dialog.add([study])
    field(dialog, "Output folder").setText("~/Filtered")
    start = labelled(dialog, QAbstractButton, "Start")
    start.click()
    ui.wait_until(start.isVisible)
    capture(ui, folder / "batch.png", dialog)
    close(ui, dialog)


def draw_live(ui: Driver, folder: Path) -> None:
    clip = simulated_clip()
    frames = [clip[index] for index in range(20)]
    with IgtlServer(port=0) as scanner:

        def send() -> None:
            for pixels in frames:
                scanner.send(pixels, spacing=clip.spacing)
                ui.idle(200)

        dialog = open_dialog(ui, "Connect to a Scanner…")
        capture(ui, folder / "connect.png", dialog)
        field(dialog, "Host").setText("127.0.0.1")
        field(dialog, "Port").setValue(scanner.port)
        dialog.accept()
        ui.refocus()
        ui.wait_until(lambda: scanner.clients)
        send()
        ui.trigger("Record")
        ui.choose_file(Path.home())
        ui.refocus()
        send()
        ui.trigger("Freeze or Play")
        ui.wait_until(lambda: not ui.session.seeking)
        ui.type(*["Left"] * 8)
        capture(ui, folder / "live.jpg")
        ui.trigger("Disconnect")


def draw_mask(ui: Driver, folder: Path) -> None:
    frame = simulated_clip()[0]
    ink = lettering(frame.shape, [(40, 50), (250, 370)], size=20)
    path = Path.home() / "labelled.png"
    Image.fromarray(np.where(ink > 0, 255, frame).astype(np.uint8)).save(path)
    ui.open(path)
    ui.trigger("Show Tissue Mask")
    ui.idle(1000)
    capture(ui, folder / "mask.jpg")
    ui.trigger("Draw Scan Region")
    Measurer(ui).click(
        (298, 18), (400, 44), (502, 18), (782, 470), (600, 558), (400, 584), (200, 558), (18, 470)
    )
    ui.press("Return")
    ui.settle()
    capture(ui, folder / "mask-drawn.jpg", ui.view)


def draw_bmode(ui: Driver, folder: Path) -> None:
    geometry = {"depth": 60, "radius": 25, "angle": 65}
    x, z = echoes.sample_positions(geometry, 256, 3000)
    decibels = -0.1 * z + 4 * np.sin(z + 2 * np.sin(x / 7)) * (z < 12)
    for across, down, radius, change in ((-11, 28, 7, -35), (13, 36, 6, -10), (-3, 47, 4, 9)):
        decibels += change * (np.hypot(x - across, z - down) < radius)
    path = Path.home() / "simulated_rf.npz"
    rf = echoes.speckle(1, *x.shape)[0] * 10 ** (decibels / 20)
    theta = np.radians(np.linspace(-0.5, 0.5, len(rf)) * geometry["angle"])
    np.savez(path, rf=rf, theta=theta, depth=geometry["depth"], radius=geometry["radius"])
    ui.open(path)
    ui.type_number(ui.tab.lines.page.controls["gain"], "-12")
    ui.tab.banner.hide()
    ui.settle()
    capture(ui, folder / "bmode.jpg")
