"""`echolume sweep`."""

import numpy as np
import pytest

from echolume import read_volume, sweep
from support.sweeps import clip_of, poses_along, speckle, write_config, write_uncalibrated

FRAMES = speckle((8, 41, 51), 0)
POSES = poses_along(np.arange(8) / 2)
POSES[2] = np.nan


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    write_uncalibrated(tmp_path / "probe.igs.mha", FRAMES, POSES)
    write_config(tmp_path / "plus.xml")
    np.save(tmp_path / "plain.npy", FRAMES)


def test_it_writes_what_the_function_gives(run, backend):
    status, said = run(
        f"sweep probe.igs.mha --config plus.xml -o out.mha --preset strong --backend {backend}"
    )
    assert status == 0
    assert "probe.igs.mha: Skipped 1 of 8 frames" in said
    expected = sweep(clip_of(FRAMES, POSES), despeckle="strong", backend=backend)
    np.testing.assert_array_equal(read_volume("out.mha").data, expected.data)


def test_a_typed_length_is_said_to_be_assumed(run):
    status, said = run("sweep plain.npy -o out.nii.gz --length 14 --pixel-size 0.1 --spacing 1")
    assert (status, read_volume("out.nii.gz").shape) == (0, (15, 5, 6))
    assert "14 mm is assumed" in said


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("probe.igs.mha -o out.mha", "probe.igs.mha: it is tracked, but"),
        ("plain.npy -o out.mha", "plain.npy: its frames are not tracked"),
        ("probe.igs.mha --config plain.npy -o out.mha", "plain.npy: it is not a PLUS configuration"),
        ("probe.igs.mha --config plus.xml -o probe.igs.mha", "it is an input"),
        ("probe.igs.mha --config plus.xml -o out.png", "out.png: the output must end in"),
        ("probe.igs.mha --config plus.xml -o out.mha --spacing 0.001", "past the limit"),
        ("probe.igs.mha --config plus.xml -o out.mha --spacing 0", "spacing must be"),
    ],
)
def test_bad_input_gets_one_line(run, tmp_path, arguments, cause):
    status, said = run(f"sweep {arguments}")
    assert (status, said.count("\n")) == (2, 1)
    assert cause in said
    assert not list(tmp_path.glob("out*"))
