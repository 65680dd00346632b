"""Real files, against the values in their manifest."""

import csv
import re

import numpy as np
import pytest

from echolume import InputError, read_clip

NAMES = [
    "bone_L14.igs.mha",
    "convex_bk.igs.mha",
    "doppler_rgb_planar_aspect.dcm",
    "echo_cine_ybr422_jpeg.dcm",
    "echo_doppler_cine_palette_rle",
    "echo_mono_jpegll.dcm",
    "elbow_ybr422_raw.dcm",
    "eye_clarius.mp4",
    "muscle_linear.png",
    "node_power_doppler_j2k.dcm",
    "nwire.igs.nrrd",
    "ob_palette_rle.dcm",
    "phantom_butterfly.png",
    "phantom_cysts_2083px.dcm",
    "thyroid_ybrfull_rle.dcm",
]


@pytest.mark.parametrize("name", NAMES)
def test_a_sample_has_its_manifests_values(sample, name):
    with sample("MANIFEST.tsv").open(encoding="utf-8") as file:
        stated = next(row for row in csv.DictReader(file, delimiter="\t") if row["file"] == name)
    with read_clip(sample(name)) as clip:
        frames = [clip[0], clip[-1]]
    grey = stated["photometric"].startswith(("MONOCHROME", "uint8"))
    assert len(clip) == int(stated["frames"])
    assert {frame.shape for frame in frames} == {
        (int(stated["rows"]), int(stated["cols"]), *[3] * (not grey))
    }
    luma = frames[0] if grey else frames[0] @ [0.299, 0.587, 0.114]
    assert luma.mean() == pytest.approx(float(stated["mean_grey_frame0_bt601"]), abs=0.02)
    if stated["frame_ms"]:
        assert 1000 * np.diff(clip.times).mean() == pytest.approx(
            float(stated["frame_ms"].split()[0]), abs=0.01
        )
    else:
        assert clip.times is None
    if stated["spacing_mm"][:1].isdigit() and "stale" not in stated["note"]:
        assert clip.spacing == pytest.approx([float(mm) for mm in stated["spacing_mm"].split("x")], abs=1e-5)
    else:
        assert clip.spacing is None
    assert clip.aspect == pytest.approx(4 / 3 if "aspect=[4, 3]" in stated["detail"] else 1)
    boxes = [tuple(map(int, box.split(","))) for box in re.findall(r"box\((.*?)\)", stated["detail"])]
    assert [region.box for region in clip.regions] == boxes


@pytest.mark.parametrize("share", [0.02, 0.5, 0.97])
@pytest.mark.parametrize("name", NAMES)
def test_a_cut_sample_is_refused_when_it_is_opened(sample, tmp_path, name, share):
    data = sample(name).read_bytes()
    (tmp_path / name).write_bytes(data[: int(len(data) * share)])
    with pytest.raises(InputError, match=f"{re.escape(name)}: .*cut short"):
        read_clip(tmp_path / name)
