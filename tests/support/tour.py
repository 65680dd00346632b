"""A walk through every page and dialog of the window, on generated data."""

import numpy as np
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QComboBox,
    QDialog,
    QLineEdit,
    QSlider,
    QTabBar,
    QWidget,
)

from echolume.app.widgets.panels import Expander
from echolume.volume.phantom import noisy_phantom
from support.frames import stack
from support.omp_tab import OmpDriver
from support.spectrum_tab import SpectrumDriver
from support.volume_tab import VolumeDriver

_CONTROLS = (QAbstractButton, QAbstractItemView, QAbstractSpinBox, QComboBox, QLineEdit, QSlider, QTabBar)


def controls_of(parent):
    """What the mouse can use. The parts of a control, such as a list's own field, are left out."""
    for child in parent.children():
        if isinstance(child, QWidget) and child.isVisible() and child.isEnabled() and not child.isWindow():
            yield from [child] if isinstance(child, _CONTROLS) else controls_of(child)


def _unfolded(ui, name):
    for fold in ui.tab.findChildren(Expander):
        fold.setChecked(True)
    ui.idle(30)
    return name


def pages(ui, folder):
    """Show each in turn, at its fullest, and yield its name."""
    import nibabel

    window = ui.window
    np.save(folder / "cine.npy", stack(3, (101, 150)))
    ui.open(folder / "cine.npy")
    ui.freeze_on(0)
    ui.tab.banner.show_error("A message that is too long for one line of a small window. " * 3)
    yield _unfolded(ui, "Filter")
    ui.type("Esc", "Esc", "E", "Left", "Return", "Right", "Right", "Return")
    ui.wait_until(lambda: ui.tab.measuring.page.readout.plot)
    yield _unfolded(ui, "Measure")

    volume = VolumeDriver(window, ui.qtbot)
    yield _unfolded(volume, "no volume")
    series = np.stack([noisy_phantom(16).data] * 2, -1)
    nibabel.Nifti1Image(series, np.eye(4)).to_filename(folder / "series.nii")
    volume.open(folder / "series.nii")
    volume.pixels_3d()
    yield _unfolded(volume, "Smooth")
    volume.tab.pages.setCurrentIndex(1)
    yield _unfolded(volume, "3D View")

    spectrum = SpectrumDriver(window, ui.qtbot)
    yield _unfolded(spectrum, "no spectrum")
    spectrum.tab.opening.open_example()
    spectrum.settle()
    yield _unfolded(spectrum, "Unfold")
    spectrum.type("Esc", "Right", "K", "I")
    spectrum.settle()
    yield _unfolded(spectrum, "Calibrate")

    omp = OmpDriver(window, ui.qtbot)
    omp.settle()
    yield _unfolded(omp, "Signals")
    np.save(folder / "still.npy", stack(1, (40, 56))[0])
    omp.tab.show_job(omp.images)
    omp.open(folder / "still.npy")
    yield _unfolded(omp, "Images")
    omp.tab.show_job(omp.rf)
    omp.settle()
    yield _unfolded(omp, "RF Lines")


def dialogs(ui, folder):
    """Open each in turn, and yield it."""

    def shown():
        dialog = ui.dialog(QDialog)
        dialog.activateWindow()
        ui.wait_until(dialog.isActiveWindow)
        ui.idle(30)
        yield dialog
        if dialog.isVisible():
            dialog.reject()
        ui.refocus()

    np.save(folder / "cine.npy", stack(3, (24, 34)))
    ui.open(folder / "cine.npy")
    live = ("Connect to a Scanner…", "Capture from a Card or Camera…", "Serve the Filtered Stream…")
    for command in ("Save…", "Batch…", *live, "Keyboard and Mouse", "About Echolume"):
        ui.trigger(command)
        yield from shown()
    ui.type("K", "Left", "Return", "Right", "Right", "Return")
    yield from shown()
    volume = VolumeDriver(ui.window, ui.qtbot)
    volume.open(folder / "cine.npy")
    for command in ("Save…", "Keyboard and Mouse"):
        volume.trigger(command)
        yield from shown()
    (folder / "cube.raw").write_bytes(bytes(range(216)))
    volume.tab.opening.open_raw(folder / "cube.raw")
    yield from shown()
