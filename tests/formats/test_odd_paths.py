"""Every format, under names with spaces, other scripts and the signs that libraries give a meaning to."""

import dataclasses

import numpy as np
import pytest

from echolume import read_clip, read_volume
from support.commands import ODD_NAMES
from support.damage import specimens
from support.damage.specimens import VOXELS, metaimage, nrrd


@pytest.mark.parametrize("odd", ODD_NAMES, ids=ascii)
@pytest.mark.parametrize("group", specimens.GROUPS, ids=lambda group: group.__name__)
def test_a_file_is_read_and_saved_again_as_under_a_plain_name(tmp_path, group, odd):
    for library in specimens.GROUPS[group]:
        pytest.importorskip(library)
    for number, plain in enumerate(group()):
        renamed = plain if plain.beside else dataclasses.replace(plain, name=f"{odd} {plain.name}")
        expected = plain.read(plain.save(tmp_path / f"plain {number}"))
        assert np.array_equal(plain.read(renamed.save(tmp_path / f"{odd} {number}")), expected), plain.name


@pytest.mark.parametrize("odd", ODD_NAMES, ids=ascii)
@pytest.mark.parametrize("suffix", [".mhd", ".nhdr"])
def test_a_detached_header_finds_its_data(tmp_path, suffix, odd):
    pytest.importorskip("nrrd")
    (tmp_path / f"{odd}.raw").write_bytes(VOXELS.tobytes())
    header = metaimage(data="NAME") if suffix == ".mhd" else nrrd("data file: NAME")
    path = tmp_path / f"{odd}{suffix}"
    path.write_bytes(header.replace(b"NAME", f"{odd}.raw".encode(errors="surrogateescape")))
    with read_clip(path) as clip:
        assert np.array_equal(list(clip), VOXELS)
    assert np.array_equal(read_volume(path).data, VOXELS)
