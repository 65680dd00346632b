"""A walk through every page and dialog of the window, on generated data."""

import numpy as np
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QDialog,
    QLineEdit,
    QSlider,
    QTabBar,
    QWidget,
)

from echolume.app.ultrasound.figures.boxes_dialog import BoxesDialog
from echolume.app.ultrasound.review.review_dialog import ReviewDialog
from echolume.app.widgets.panels import Expander
from echolume.pacs import Server, save_server
from echolume.volume.phantom import noisy_phantom
from support.echoes import speckle
from support.frames import stack
from support.omp_tab import OmpDriver
from support.spectrum_tab import SpectrumDriver
from support.studies import save_study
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


def _open_study(ui, folder):
    """List a patient's two cines, and freeze the first."""
    clips = save_study(folder / "study", "P-1001", clips=(2, 2))
    ui.window.open_path(folder / "study")
    ui.wait_for_clip(clips[0].name)
    ui.wait_until(lambda: not ui.tab.browsing.listing.busy)
    ui.freeze_on(0)
    return clips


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
    np.savez(folder / "rf.npz", rf=speckle(2, 24, 400), dz=0.05, dx=0.5)
    ui.open(folder / "rf.npz")
    ui.freeze_on(0)
    yield _unfolded(ui, "B-mode")
    ui.tab.pages.setCurrentIndex(0)
    clips = _open_study(ui, folder)
    yield _unfolded(ui, "study panel")
    ui.tab.comparing.compare_with(clips[1])
    ui.wait_until(ui.tab.comparing.swap_action.isEnabled)
    yield _unfolded(ui, "two clips beside the study panel")
    ui.trigger("Close Comparison")
    ui.trigger("Study Panel")

    volume = VolumeDriver(window, ui.qtbot)
    yield _unfolded(volume, "no volume")
    series = np.stack([noisy_phantom(16).data] * 2, -1)
    nibabel.Nifti1Image(series, np.eye(4)).to_filename(folder / "series.nii")
    volume.open(folder / "series.nii")
    volume.pixels_3d()
    yield _unfolded(volume, "Smooth")
    volume.tab.pages.setCurrentIndex(1)
    yield _unfolded(volume, "3D View")
    volume.tab.setFocus()
    for tool, key in (("Seed", "Q"), ("Threshold", "J"), ("Brush", "Shift+B"), ("Scissors", "Shift+T")):
        volume.type("Esc", key, "Return")
        volume.settle()
        yield _unfolded(volume, f"Segment: {tool}")
    volume.type("Esc", "D", "Return", "Up", "Return")
    yield _unfolded(volume, "measurements in a volume")

    spectrum = SpectrumDriver(window, ui.qtbot)
    yield _unfolded(spectrum, "no spectrum")
    spectrum.tab.opening.open_example()
    spectrum.settle()
    yield _unfolded(spectrum, "Unfold")
    spectrum.type("Esc", "Right", "K", "Insert")
    spectrum.settle()
    yield _unfolded(spectrum, "Calibrate")
    spectrum.fill_tab()
    yield _unfolded(spectrum, "Nuclides, with a region and an overlay")
    spectrum.trigger("Show the Activities")
    yield _unfolded(spectrum, "Activity")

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


def _shown(ui, dialog=None):
    """Yield a dialog, by default the only open one, with the keyboard in it. Then close it."""
    dialog = dialog or ui.dialog(QDialog)
    dialog.activateWindow()
    ui.wait_until(dialog.isActiveWindow)
    ui.idle(30)
    yield dialog
    if dialog.isVisible():
        dialog.reject()
    if not QApplication.activeModalWidget():
        ui.refocus()


def _study_dialogs(ui, folder):
    _open_study(ui, folder)
    ui.trigger("Tags…")
    yield from _shown(ui)

    ui.trigger("Figure or Movie…")
    figure = ui.dialog(QDialog)
    formats = figure.form.choices["format"]
    formats.setCurrentIndex(formats.findData("mp4"))
    ui.wait_until(lambda: not ui.tab.figures.previews.busy)
    figure.form.blank_more.click()
    yield from _shown(ui, ui.dialog(BoxesDialog))
    yield from _shown(ui, figure)

    ui.tab.browsing.panel.tree.selectAll()
    ui.trigger("De-identify…")
    batch = ui.tab.sharing.dialog
    batch.folder.setText(str(folder / "copies"))
    batch.start.click()
    review = ui.dialog(ReviewDialog)
    ui.wait_until(lambda: review.preview)
    review.view.add_button.click()
    yield from _shown(ui, review)
    ui.wait_until(batch.start.isEnabled)
    yield from _shown(ui, batch)

    ui.view.setFocus()
    ui.type("Esc", "E", "Left", "Return", "Right", "Right", "Return")
    ui.tab.measuring.over_time.show_curve.trigger()
    yield from _shown(ui)
    ui.type("W", "Up", "Return", "Down", "Down", "Return")
    yield from _shown(ui)
    ui.type("T", "Left", "Return")
    yield from _shown(ui)


def _pacs_dialogs(ui):
    """None of them is asked to connect. They are kept on closing."""
    pacs = ui.tab.pacs
    save_server(Server("ARCHIVE", "127.0.0.1", 11112, "Archive"))
    ui.trigger("Get from PACS…")
    ui.wait_until(pacs.search_dialog.search_button.isEnabled)
    yield from _shown(ui)
    ui.trigger("Send to PACS…")
    ui.wait_until(pacs.send_dialog.send_button.isEnabled)
    yield from _shown(ui)
    for command in ("Manage PACS Servers…", "Receive from a Scanner…"):
        ui.trigger(command)
        ui.wait_until(lambda: not pacs.servers.worker.busy)
        ui.dialog(QDialog).use_tls.setChecked(True)
        yield from _shown(ui)


def dialogs(ui, folder):
    """Open each in turn, and yield it."""
    np.save(folder / "cine.npy", stack(3, (24, 34)))
    ui.open(folder / "cine.npy")
    ui.freeze_on(0)
    live = ("Connect to a Scanner…", "Capture from a Card or Camera…", "Serve the Filtered Stream…")
    for command in ("Save…", "Batch…", "Send to Volume Tab", *live, "Keyboard and Mouse", "About Echolume"):
        ui.trigger(command)
        yield from _shown(ui)
    ui.type("K", "Left", "Return", "Right", "Right", "Return")
    yield from _shown(ui)
    ui.trigger("Send to Volume Tab")
    yield from _shown(ui)
    ui.window.show_tab("ultrasound")
    np.savez(folder / "rf.npz", rf=speckle(2, 24, 400))
    ui.tab.lines.open_path(folder / "rf.npz")
    yield from _shown(ui)
    yield from _study_dialogs(ui, folder)
    yield from _pacs_dialogs(ui)
    volume = VolumeDriver(ui.window, ui.qtbot)
    volume.open(folder / "cine.npy")
    for command in ("Save…", "Save View…", "Keyboard and Mouse"):
        volume.trigger(command)
        yield from _shown(ui)
    (folder / "cube.raw").write_bytes(bytes(range(216)))
    volume.tab.opening.open_raw(folder / "cube.raw")
    yield from _shown(ui)
    spectrum = SpectrumDriver(ui.window, ui.qtbot)
    spectrum.tab.opening.open_example()
    spectrum.settle()
    spectrum.fill_tab()
    spectrum.session.select(0)
    for command in ("Add a Peak…", "Rename the Peak…", "Sum a Region…", "Fit the Efficiency…"):
        spectrum.trigger(command)
        yield from _shown(ui)
