"""OMP at its defaults against cubic interpolation, in the scan region of the samples' first frames."""

import os
from pathlib import Path

from common import report

from echolume.reconstruction.images import restore
from echolume.reconstruction.settings import ImageSettings
from echolume.reconstruction.source_image import example_image, read_image

NAMES = ("thyroid_ybrfull_rle.dcm", "muscle_linear.png", "convex_bk.igs.mha", "node_power_doppler_j2k.dcm")
CASES = {
    "50% of the pixels": ImageSettings(),
    "the same, with learnt atoms": ImageSettings(atoms="learnt"),
    "25% of the pixels": ImageSettings(keep=0.25),
    "50% of the scan lines": ImageSettings(sampling="lines"),
    "50% as sensed blocks": ImageSettings(sampling="blocks"),
}

folder = os.environ.get("ECHOLUME_SAMPLES")
for original in (
    [read_image(Path(folder, "ultrasound", name)) for name in NAMES] if folder else [example_image()]
):
    print(original.name)
    result = None
    for case, settings in CASES.items():
        result = restore(original, settings, earlier=result)
        report(
            case, "; ".join(f"{name} {it.psnr:.1f} dB, {it.ssim:.3f}" for name, it in result.scores.items())
        )
