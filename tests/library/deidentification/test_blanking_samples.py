"""Blanking real scanners' pictures, with OCR as the judge. The benchmark reads every sample."""

import numpy as np
import pytest

import echolume
from echolume.deidentification.blanking import find_blanking
from support import ocr
from support.burned_text import burn, clip_of, compressed, sector

needs_ocr = pytest.mark.skipif(not ocr.is_available(), reason="needs rapidocr and onnxruntime")


def first_frame(path):
    with echolume.read_clip(path) as clip:
        return clip[0], find_blanking(clip_of(clip[0], regions=clip.regions))


@needs_ocr
def test_a_name_that_ocr_reads_over_tissue_cannot_be_read_afterwards():
    pixels = compressed(burn(sector().pixels, "ERIKA MUSTERMANN", (240, 130), size=18)[0], 70)
    assert "MUSTERMANN" in "".join(ocr.read_words(pixels))
    assert ocr.read_words(find_blanking(clip_of(pixels)).apply(pixels)) == []


@needs_ocr
@pytest.mark.parametrize(
    "name",
    ["thyroid_ybrfull_rle.dcm", "node_power_doppler_j2k.dcm", "ob_palette_rle.dcm", "elbow_ybr422_raw.dcm"],
)
def test_ocr_reads_nothing_in_a_blanked_sample(sample, name):
    frame, blanking = first_frame(sample(name))
    assert ocr.read_words(blanking.apply(frame)) == []


@pytest.mark.parametrize(
    ("name", "box"),
    [
        ("node_power_doppler_j2k.dcm", np.s_[145:297, 86:550]),  # The colour boxes.
        ("echo_doppler_cine_palette_rle", np.s_[110:290, 245:400]),  # Aliased flow.
        ("thyroid_ybrfull_rle.dcm", np.s_[50:350, 95:480]),
        ("bone_L14.igs.mha", np.s_[:, 180:640]),
        ("convex_bk.igs.mha", np.s_[80:300, 100:500]),
    ],
)
def test_tissue_and_flow_in_a_sample_stay(sample, name, box):
    frame, blanking = first_frame(sample(name))
    assert np.array_equal(blanking.apply(frame)[box], frame[box])


def test_a_real_ecg_stays_although_no_region_names_it(sample):
    frame, blanking = first_frame(sample("echo_doppler_cine_palette_rle"))
    strip = frame[360:].astype(int)
    green = strip[..., 1] - strip[..., 0] > 60
    assert green.sum() > 300
    assert not blanking.mask[360:][green].any()
