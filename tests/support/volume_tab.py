"""Driving the Volume tab as a user would."""

from echolume.backends import on_host
from support.window import MouseDriver, pixels_of


class VolumeDriver(MouseDriver):
    def __init__(self, window, qtbot):
        self.window, self.qtbot, self.tab = window, qtbot, window.show_tab("volume")
        self.view, self.session, self.slices = self.tab.view, self.tab.session, self.tab.slices
        self.axial, self.coronal, self.sagittal = self.tab.grid.slices

    def open(self, path):
        self.tab.open_path(path)
        self.settle()
        assert self.session.volume.header.path == path

    def wait(self):
        """Until nothing is being opened, smoothed or saved."""
        tab = self.tab
        self.wait_until(lambda: not (tab.files.opener.busy or self.session.working or tab.saver.worker.busy))

    def settle(self):
        self.wait()
        assert not self.error(), self.error()

    def press_and_settle(self, *keys):
        for key in keys:
            self.press(key)
            self.settle()

    def pixels_3d(self):
        """The 3D view's pixels, once it has the displayed step."""
        self.wait_until(lambda: self.session.snapshot.packed is not None and self.view.settled)
        return pixels_of(self.view.screenshot())

    def values(self):
        return on_host(self.session.snapshot.values)

    def pixels(self, view):
        return pixels_of(view.grab().toImage())

    def point_of(self, view, voxel, pane=0):
        return view.point_of(voxel, view.panes()[pane])

    def greys(self, view, voxels, pane=0):
        """What the screen shows in the middle of each voxel."""
        pixels, points = self.pixels(view), [self.point_of(view, voxel, pane) for voxel in voxels]
        return [int(pixels[int(point.y()), int(point.x()), 0]) for point in points]


def kept(ui):
    ui.wait()
    ui.wait_until(lambda: not ui.tab.keeping.busy)


def open_kept(ui, path):
    ui.open(path)
    ui.wait_until(lambda: not ui.tab.keeping.keeper.worker.busy)
