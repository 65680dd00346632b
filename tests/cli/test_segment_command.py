"""`echolume segment`."""

from pathlib import Path

import numpy as np
import pytest
import trimesh

from echolume import Volume, read_volume, write_volume
from support.nodules import dice, nodule

CASE = nodule((32, 48, 56), radii=(4, 4, 4), pulse=(0, 0, 0), offset=(1, 0, -2))
SEED = ",".join(map(str, CASE.seed))
VOXEL_ML = np.prod(CASE.spacing) / 1000


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    write_volume(tmp_path / "nodule.nrrd", Volume.from_array(CASE.data, spacing=CASE.spacing))
    bars = np.full((8, 9, 10), -1000, np.int16)
    bars[2:4, 2:5, 1:5] = bars[6, 2:5, 1:5] = -100
    np.save(tmp_path / "bars.npy", bars)
    np.save(tmp_path / "plain.npy", np.random.default_rng(0).rayleigh(size=(30, 30, 30)))


def test_it_writes_a_mask_and_a_mesh_and_prints_the_volume(run, backend):
    status, said = run(f"segment nodule.nrrd --seed {SEED} -o mask.nii.gz -o mesh.stl --backend {backend}")
    assert status == 0
    mask = read_volume("mask.nii.gz")
    assert dice(mask.data > 0, CASE.truth) > 0.95
    assert mask.spacing == pytest.approx(CASE.spacing)
    assert f"{mask.data.sum() * VOXEL_ML:.5g} mL" in said
    mesh = trimesh.load("mesh.stl")
    assert mesh.is_watertight
    assert mesh.volume / 1000 == pytest.approx(CASE.truth.sum() * VOXEL_ML, rel=0.05)


@pytest.mark.parametrize(
    ("arguments", "voxels"),
    [("--seed 1,2,3 --threshold -500,0", 24), ("--seed 1,2,3 --seed 4,4,6 --threshold -500,", 36)],
)
def test_a_threshold_takes_the_seeds_islands(run, arguments, voxels):
    status, said = run(f"segment bars.npy {arguments} -o mask.npy")
    assert (status, np.load("mask.npy").sum()) == (0, voxels)
    assert f"{voxels} voxels (the file gives no voxel size)" in said


def test_a_leak_is_saved_and_reported(run):
    status, said = run(f"segment nodule.nrrd --seed {SEED} --max-volume 0.1 -o mask.npy")
    assert status == 0
    assert "nodule.nrrd: The surface leaked, and was stopped at the limit of 0.1 mL" in said
    assert 0 < np.load("mask.npy").sum() * VOXEL_ML <= 0.1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nodule.nrrd --seed 56,0,0", "nodule.nrrd: the seed 56,0,0 is outside the volume"),
        ("nodule.nrrd --seed 1,2", "--seed takes three whole numbers"),
        ("plain.npy --seed 15,15,15", "plain.npy: No edge was found"),
        ("bars.npy --seed 0,0,0 --threshold -500,0", "bars.npy: the seed 0,0,0 has the value -1000"),
        ("bars.npy --seed 1,2,3 --threshold 5", "--threshold takes LOW,HIGH"),
        ("bars.npy --seed 1,2,3 --threshold 5,1", "the lower first"),
        ("bars.npy --seed 1,2,3 -o mask.txt", "mask.txt: the output must end in"),
        ("bars.npy --seed 1,2,3 -o bars.npy", "bars.npy"),
    ],
)
def test_bad_input_writes_nothing(run, arguments, cause):
    status, said = run(f"segment {arguments} -o mask.npy")
    assert status == 2
    assert cause in said
    assert len(said.strip().splitlines()) == 1
    assert not Path("mask.npy").exists()
