"""The four tabs behind one interface, so that a mishap can be tried on each."""

import functools

import numpy as np
from PySide6.QtWidgets import QDialog, QFileDialog

from echolume import SpeckleSettings, read_volume, smooth_volume
from echolume.app.omp.plots import FOUND
from echolume.app.threads import Worker
from echolume.app.widgets.banner import Banner
from echolume.volume.phantom import noisy_phantom
from support.frames import speckled
from support.omp_tab import OmpDriver
from support.outputs import frames_of
from support.pursuit import sparse_problem
from support.reference import assert_same_pixels, reference
from support.spectrum_files import peaked
from support.spectrum_tab import SpectrumDriver
from support.volume_tab import VolumeDriver
from support.window import Driver, pixels_of


def said(window, tone=None):
    """All that the banners in sight say."""
    banners = [it for it in window.findChildren(Banner) if it.isVisible()]
    return "\n".join(it.label.text() for it in banners if tone in (None, it.property("tone")))


@functools.cache
def _classic(seed):
    return reference(speckled((101, 150), seed=seed))


class Desk:
    """A `seed` stands for a file's content. `reader` and `solver` name the calls that open and work on it."""

    def __init__(self, window, qtbot):
        window.show_tab(self.name)
        self.window, self.ui = window, self.driver(window, qtbot)
        self.tab = self.ui.tab
        self.wait()

    def said(self, tone=None):
        return said(self.window, tone)

    def is_busy(self):
        return any(part.busy for part in self.window.findChildren(Worker))

    def wait(self):
        self.ui.idle(1)
        self.ui.wait_until(lambda: not self.is_busy())
        self.ui.idle(1)  # A failure is told a moment after the work has ended.

    def begin(self, path):
        """Open a file, and set the work going."""
        self.tab.open_path(path)
        self.ui.wait_until(lambda: self.window.windowTitle().startswith(path.name))

    def open(self, path):
        self.begin(path)
        self.wait()

    def ask_to_save(self, path, command=None):
        """Say yes to whatever is asked on the way."""
        self.ui.trigger(command or self.saving)
        dialog = self.ui.dialog(QDialog)
        if not isinstance(dialog, QFileDialog):
            self.choose_format(dialog, path)
            dialog.accept()
        self.ui.dialog(QFileDialog).setOption(QFileDialog.Option.DontConfirmOverwrite)
        self.ui.choose_file(path)
        self.ui.refocus()

    def save(self, path, command=None):
        self.ask_to_save(path, command)
        self.wait()

    def choose_format(self, dialog, path):
        """Where the name's ending does not decide it."""


class UltrasoundDesk(Desk):
    name, driver, saving, ending = "ultrasound", Driver, "Save…", ".npy"
    reader, solver = "echolume.app.ultrasound.tab.read_clip", "echolume.speckle.engine.Engine.submit"

    def __init__(self, window, qtbot):
        super().__init__(window, qtbot)
        self.tab.panel.filter.set_settings(SpeckleSettings.from_preset("classic"))

    def write(self, stem, seed):
        np.save(path := stem.with_suffix(".npy"), speckled((101, 150), seed=seed))
        return path

    def is_busy(self):
        session, picture = self.ui.session, self.ui.view.picture
        awaited = session.clip and not (picture and picture.frame.clip is session.clip)
        return super().is_busy() or (awaited and not self.said("error"))

    def choose_format(self, dialog, path):
        kind = {".dcm": "dicom", ".tif": "tiff"}.get(path.suffix, path.suffix[1:])
        dialog.output.format.setCurrentIndex(dialog.output.format.findData(kind))

    def assert_shows(self, seed):
        self.ui.view.set_zoom(1)
        assert_same_pixels(self.ui.shown(), _classic(seed))

    def assert_shows_no_result(self):
        assert not self.ui.framebuffer().any()

    def assert_saved(self, path, seed):
        assert_same_pixels(frames_of(path)[0], _classic(seed))


class VolumeDesk(Desk):
    name, driver, saving, ending = "volume", VolumeDriver, "Save…", ".npy"
    reader, solver = "echolume.app.volume.opening.read_volume", "echolume.volume_view.history.History.advance"

    def data(self, seed):
        return np.roll(noisy_phantom(20).data.astype(np.float64), 3 * seed, axis=2)

    def write(self, stem, seed):
        np.save(path := stem.with_suffix(".npy"), self.data(seed))
        return path

    def begin(self, path):
        super().begin(path)
        self.ui.session.finish()

    def is_busy(self):
        return super().is_busy() or self.ui.session.working

    def smoothed(self, seed):
        return smooth_volume(self.data(seed), time=self.ui.session.settings.settings.time, backend="cpu")

    def assert_shows(self, seed):
        ui, expected = self.ui, self.smoothed(seed)
        np.testing.assert_allclose(ui.values(), expected, atol=1e-4 * np.ptp(expected))
        ui.slices.change(crosshair=False)
        voxels = [(ui.slices.cursor[0], 7, column) for column in range(4, 16)]
        shares = (expected[tuple(np.transpose(voxels))] - ui.slices.level) / ui.slices.width + 0.5
        np.testing.assert_allclose(ui.greys(ui.axial, voxels), 255 * np.clip(shares, 0, 1), atol=2)

    def assert_shows_no_result(self):
        assert self.ui.slices.smoothed is self.ui.session.volume.data

    def assert_saved(self, path, seed):
        expected = self.smoothed(seed)
        np.testing.assert_allclose(read_volume(path).data, expected, atol=1e-4 * np.ptp(expected))


class SpectrumDesk(Desk):
    name, driver, saving, ending = "spectrum", SpectrumDriver, "Save Peaks…", ".csv"
    reader, solver = "echolume.app.spectrum.opening.read_spectrum", "echolume.app.spectrum.session.analyse"

    def lines(self, seed):
        """Return real nuclides' lines, at 2 keV a channel. Unknown ones would rightly give a notice."""
        mixtures = [(662, 1173, 1332), (511, 835, 1275), (662, 835, 1461), (511, 662, 1275)]
        return [energy / 2 for energy in mixtures[seed]]

    def write(self, stem, seed):
        path = stem.with_suffix(".txt")  # A GPU host may lack the library that reads instruments' files.
        counts = peaked(dict.fromkeys(self.lines(seed), 6e4))
        path.write_text("energy,counts\n" + "".join(f"{2 * at},{count}\n" for at, count in enumerate(counts)))
        return path

    def assert_shows(self, seed):
        np.testing.assert_allclose(self.ui.positions(), self.lines(seed), atol=0.3)
        drawn = self.ui.coloured("unfolded").any(axis=0)
        assert all(drawn[round(self.ui.spot(line).x())] for line in self.lines(seed))

    def assert_shows_no_result(self):
        assert not self.ui.cells(0) and not self.ui.coloured("unfolded").any()

    def assert_saved(self, path, seed):
        table = np.genfromtxt(path, delimiter=",", names=True, encoding="utf-8-sig")
        np.testing.assert_allclose(table["channel"], self.lines(seed), atol=0.3)


class OmpDesk(Desk):
    name, driver, saving, ending = "omp", OmpDriver, "Save…", ".npz"
    reader, solver = "echolume.app.omp.tab.read_arrays", "echolume.app.omp.signals_job.recover"

    def write(self, stem, seed):
        dictionary, signals, _ = sparse_problem(40, 70, 3, 1, seed)
        np.savez(path := stem.with_suffix(".npz"), A=dictionary, y=signals[:, 0])
        return path

    def assert_shows(self, seed):
        truth, signals = sparse_problem(40, 70, 3, 1, seed)[2][:, 0], self.ui.signals
        np.testing.assert_allclose(signals.shown.steps.coefficients(3), truth, atol=1e-9)
        plot = signals.view.coefficients
        assert plot.isVisible()
        assert all(self.ui.has_colour(plot, atom, truth[atom], FOUND) for atom in np.flatnonzero(truth))

    def assert_shows_no_result(self):
        amber = (
            np.abs(pixels_of(self.tab.widget(0).grab().toImage()) - np.array([230, 180, 90])).max(axis=2) < 5
        )
        assert not amber.any() and self.tab.job.export() is None

    def assert_saved(self, path, seed):
        truth = sparse_problem(40, 70, 3, 1, seed)[2]
        np.testing.assert_allclose(np.load(path)["coefficients"].ravel(), truth.ravel(), atol=1e-9)


DESKS = {desk.name: desk for desk in (UltrasoundDesk, VolumeDesk, SpectrumDesk, OmpDesk)}
