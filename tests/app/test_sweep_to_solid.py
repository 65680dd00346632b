"""The guide's worked example: a tracked sweep of a spine phantom becomes a solid."""

import numpy as np
import pytest
from PySide6.QtWidgets import QDialog
from scipy import ndimage

from echolume import read_volume
from echolume.app.volume.export.dialog import ExportDialog
from support.segment_page import SegmentDriver
from support.solids import read_stl, solid_of

BONE = (42, 46, 53)  # k, j, i


def send_to_volume_tab(ultrasound):
    ultrasound.trigger("Send to Volume Tab")
    dialog = ultrasound.dialog(QDialog)
    ultrasound.wait_until(lambda: not ultrasound.tab.sending.checker.busy and dialog.confirm.isEnabled())
    assert dialog.calibration.currentText() == "spine_config.xml"
    dialog.confirm.click()
    ultrasound.refocus()
    ui = SegmentDriver(ultrasound.window, ultrasound.qtbot)
    ui.settle()
    return ui


def roughness(data, where):
    return np.abs(ndimage.laplace(data.astype(float)))[where].mean()


def test_the_spine_sweep_becomes_a_watertight_bone_surface(make_window, backend, sample, tmp_path):
    ultrasound = make_window(backend, preset=None)
    ultrasound.open(sample("../raw/SpinePhantomFreehand.igs.mha"))
    ui = send_to_volume_tab(ultrasound)
    volume = ui.session.volume
    reference = read_volume(sample("spine_volume.mha"))
    swept = ndimage.binary_erosion(volume.raw > 0, iterations=2)
    assert ui.tab.captions.content.text() == "DESPECKLED"
    assert roughness(volume.data, swept) < 0.97 * roughness(volume.raw, swept)
    np.testing.assert_allclose(volume.affine, reference.affine, atol=0.01)

    ui.press("Q")
    ui.click(BONE)
    ui.finish()
    bone = ui.labels() == 1
    assert not ui.messages()
    # In the volume that PLUS made, the slab is the largest bright island, and the bone is another.
    islands, _ = ndimage.label(reference.data > 140)
    slab = islands == np.bincount(islands[islands > 0]).argmax()
    assert not slab[BONE] and not (bone & slab).any()
    assert bone[islands == islands[BONE]].mean() > 0.9
    millilitres = float(ui.figures()["Volume"].removesuffix(" mL"))
    assert millilitres == pytest.approx(bone.sum() * 0.5**3 / 1000, rel=0.001) and 0.5 < millilitres < 0.9

    ui.trigger("Save Surface…")
    ui.dialog(ExportDialog).save.click()
    ui.choose_file(tmp_path / "bone.stl")
    ui.settle()
    vertices, faces = read_stl(tmp_path / "bone.stl")
    centres = np.argwhere(bone)[:, ::-1] @ reference.affine[:3, :3].T + reference.affine[:3, 3]
    centres *= (-1, -1, 1)  # The file is in LPS.
    np.testing.assert_allclose(vertices.min(axis=0), centres.min(axis=0), atol=0.6)
    np.testing.assert_allclose(vertices.max(axis=0), centres.max(axis=0), atol=0.6)
    assert solid_of(vertices, faces).volume() == pytest.approx(1000 * millilitres, rel=0.01)
