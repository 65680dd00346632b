import contextlib
import sqlite3
from dataclasses import replace

import numpy as np
import pytest

from echolume.errors import InputError
from echolume.formats.volume import Volume
from echolume.study import forget_all
from echolume.study.database_file import DatabaseSetAside, database_path
from echolume.study.volume_parts import MEASUREMENTS, SEGMENTS, VIEW, View
from echolume.study.volume_work import KeptVolume, volume_fingerprint
from echolume.volume_view.appearance import Appearance, ClipPlane, Lighting
from echolume.volume_view.camera import Camera
from echolume.volume_view.measurements import VolumeMeasurement
from support.masks import NAMED, two_blocks

SCAN, OTHER = (Volume.from_array(np.random.default_rng(n).random((9, 11, 13), "f4")) for n in (0, 1))
BLOCKS = two_blocks(SCAN.header)
WIDTH = (VolumeMeasurement("Width é", ((0.0, 1.5, 2.0), (3.0, 4.0, 5.25))),)
TURNED = View(
    camera=Camera().orbited(0.3, 0.1),
    lighting=Lighting(ambient=0.5),
    appearance=Appearance(mode="maximum", clip=ClipPlane((0.0, 1.0, 0.0), 0.2), level=np.float32(0.25)),
    window=(3.0, 7.5),
    cursor=(1, 2, 3),
    hidden=(7,),
)


def opened(volume=SCAN):
    kept = KeptVolume()
    return kept, kept.load(volume, volume_fingerprint(volume.data))


def keep(kept, **parts):
    kept.change(parts)
    return kept.write()


def execute(statement):
    with contextlib.closing(sqlite3.connect(database_path())) as connection, connection:
        return connection.execute(statement).fetchall()


def test_every_part_comes_back_exactly_and_only_for_its_volume():
    kept, parts = opened()
    assert not parts and not database_path().exists()
    keep(kept, view=TURNED, segments=BLOCKS, measurements=WIDTH)
    parts = opened()[1]
    assert (parts[VIEW], parts[MEASUREMENTS], parts[SEGMENTS].segments) == (TURNED, WIDTH, NAMED)
    np.testing.assert_array_equal(parts[SEGMENTS].labels, BLOCKS.labels, strict=True)
    assert not opened(OTHER)[1]
    keep(kept, segments=replace(BLOCKS, labels=BLOCKS.labels * 0), measurements=())
    parts = opened()[1]
    assert parts.keys() == {VIEW, SEGMENTS} and not parts[SEGMENTS].labels.any()


def test_the_fingerprint_follows_every_voxel_and_not_the_layout():
    changed = SCAN.data.copy()
    changed[4, 5, 6] += 1
    same = {
        volume_fingerprint(data)
        for data in (SCAN.data, np.asfortranarray(SCAN.data), SCAN.data.astype(">f4"))
    }
    assert len(same) == 1 and not same & {*map(volume_fingerprint, (changed, SCAN.data.reshape(11, 9, 13)))}


def test_two_windows_overwrite_only_the_same_part_and_say_so():
    one, other = opened()[0], opened()[0]
    assert not keep(one, segments=BLOCKS, view=TURNED)
    assert not keep(other, view=replace(TURNED, window=None), measurements=WIDTH)
    assert opened()[1].keys() == {VIEW, SEGMENTS, MEASUREMENTS}
    assert keep(other, segments=replace(BLOCKS, segments=NAMED[:2])) == [SEGMENTS]


def test_time_points_share_their_work_whichever_is_opened():
    kept = opened()[0]
    kept.load(OTHER, volume_fingerprint(OTHER.data))
    keep(kept, measurements=WIDTH)
    later, parts = opened(OTHER)
    assert parts[MEASUREMENTS] == WIDTH
    keep(later, segments=BLOCKS)
    assert SEGMENTS in opened()[1]
    later.forget()
    assert not execute("SELECT * FROM volume_work")


@pytest.mark.parametrize(
    ("change", "cause"),
    [("version = 2", "newer Echolume"), ("content = substr(content, 1, 200)", "damaged")],
)
def test_an_entry_that_cannot_be_read_stays_until_it_is_forgotten(change, cause):
    keep(opened()[0], segments=BLOCKS)
    execute(f"UPDATE volume_work SET {change}")
    before = execute("SELECT * FROM volume_work")
    kept = KeptVolume()
    with pytest.raises(InputError, match=cause):
        kept.load(SCAN, volume_fingerprint(SCAN.data))
    with pytest.raises(InputError, match=cause):
        keep(kept, segments=BLOCKS)
    assert execute("SELECT * FROM volume_work") == before
    kept.forget()
    keep(kept, measurements=WIDTH)
    assert opened()[1] == {MEASUREMENTS: WIDTH}


def test_all_the_open_work_goes_into_the_database_that_follows_a_damaged_one():
    kept = opened()[0]
    keep(kept, segments=BLOCKS)
    database_path().write_bytes(b"damaged" * 1000)
    with pytest.raises(DatabaseSetAside):
        keep(kept, view=TURNED)
    kept.write()
    assert opened()[1].keys() == {VIEW, SEGMENTS}


def test_forgetting_all_work_covers_volumes():
    keep(opened()[0], measurements=WIDTH)
    assert b"Width" in database_path().read_bytes()
    forget_all()
    assert not opened()[1] and b"Width" not in database_path().read_bytes()
