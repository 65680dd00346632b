"""M-modes, and regions' curves over time."""

import csv
import tracemalloc

import numpy as np
import pytest
from pytest import approx
from scipy import ndimage

from echolume import Clip, InputError, despeckle, read_clip
from echolume.formats.clip_output import Excerpt, Record
from echolume.formats.dicom.writer import save_clip
from echolume.measure import (
    Calibration,
    Distance,
    Marker,
    Polygon,
    m_mode,
    size_of,
    time_curve,
    write_curve_csv,
)
from support.dicom import errors_in
from support.doppler import save_duplex
from support.frames import stack
from support.kept import save_cine

DOWN = Distance((20, 10), (20, 110))
BOX = Polygon((9.5, 19.5), (39.5, 19.5), (39.5, 49.5), (9.5, 49.5))


def moving_wall(times, *, timed=True, spacing=(0.5, 0.25)):
    """A bright row that sinks by 40 pixels a second, from row 20."""

    def frame(index):
        profile = 250 * np.exp(-((np.arange(120) - 20 - 40 * times[index]) ** 2) / 8)
        return np.repeat(profile[:, None], 40, axis=1).astype(np.uint8)

    return Clip("wall.dcm", len(times), frame, times=times if timed else None, spacing=spacing)


def wall_of(still, first=0, last=-1):
    columns = np.arange(still.shape[1])[[first, last]]
    return Distance([(column, still[0][:, column].argmax()) for column in columns])


def test_the_pixels_are_those_along_the_line():
    frames = np.random.default_rng(0).integers(0, 256, (5, 40, 50, 3), np.uint8)
    still = m_mode(Clip("noise", 5, frames.__getitem__), Distance((3.5, 4), (21.5, 28)))
    x, y = np.linspace((3.5, 4), (21.5, 28), 31).T
    for index, channel in np.ndindex(5, 3):
        expected = ndimage.map_coordinates(frames[index, ..., channel].astype(float), [y, x], order=1)
        assert np.abs(still[0][:, index, channel] - expected).max() <= 0.5 + 1e-9


def test_a_walls_speed_and_depth_are_measured():
    still = m_mode(moving_wall(np.arange(41) / 20), DOWN)
    size = size_of(wall_of(still), still)
    assert (size.dx, size.dy, size.slope, size.dx_step) == approx((2, 40, 20, 0.05))
    assert size_of(Marker(wall_of(still).points[0]), still).depth == approx(5)
    assert not still.notices


def test_uneven_frames_are_placed_by_their_times():
    times = np.concatenate([np.arange(20) * 0.025, 0.5 + np.arange(16) * 0.1])
    still = m_mode(moving_wall(times), DOWN)
    seconds = np.arange(still.shape[1]) * still.regions[0].deltas[1]
    assert seconds[-1] == approx(2)
    assert np.abs(still[0].argmax(axis=0) - (10 + 40 * seconds)).max() <= 40 * 0.05 + 0.5
    assert "25 to 100 ms" in still.notices[0]


def test_what_the_cine_lacks_is_not_made_up():
    cine = moving_wall(np.arange(41) / 20, timed=False, spacing=None)
    still = m_mode(cine, DOWN)
    size = size_of(wall_of(still), still)
    assert (size.dx_unit, size.dy_unit, size.slope) == ("px", "px", None)
    assert "no timing" in still.notices[0] and "Depth is in pixels" in still.notices[1]
    still = m_mode(cine, DOWN, Calibration(DOWN, 30))
    size = size_of(wall_of(still), still)
    assert (size.dx_unit, size.dy, size.dy_unit) == ("px", approx(24), "mm")
    assert "no time scale" in size.note


def test_more_frames_than_columns_keep_their_duration():
    cine = Clip("long", 9000, lambda _: np.zeros((4, 4), np.uint8), times=np.arange(9000) / 100)
    still = m_mode(cine, Distance((1, 0), (1, 3)))
    assert size_of(Distance((0, 0), (still.shape[1] - 1, 0)), still).dx == approx(89.99)
    assert "left out" in still.notices[0]


def test_an_m_mode_saved_as_dicom_keeps_its_axes(tmp_path):
    still = m_mode(moving_wall(np.arange(41) / 20), DOWN)
    excerpt = Excerpt(still, range(1), (0, 0, 40, 100), (0, 255))
    save_clip(still, [tmp_path / "m.dcm"], excerpt, Record("test"))
    with read_clip(tmp_path / "m.dcm") as saved:
        assert saved.regions == still.regions and saved.aspect == approx(still.aspect, rel=1e-3)
    assert not errors_in(tmp_path / "m.dcm")


def test_an_m_mode_saved_as_dicom_is_a_new_series_in_its_cines_study(tmp_path):
    with read_clip(save_cine(tmp_path / "IM1")) as cine:
        still = m_mode(cine, Distance((20, 10), (20, 90)))
    excerpt = Excerpt(still, range(1), (0, 0, 3, 80), (0, 255))
    save_clip(still, [tmp_path / "m.dcm"], excerpt, Record("test"))
    with read_clip(tmp_path / "m.dcm") as saved:
        who = saved.identity
    assert (who.patient_name, who.patient_id, who.study_uid) == ("Müller^Anna", "0042", "1.2.3.4")
    assert who.study_date == "20240229" and who.series_uid != cine.identity.series_uid
    assert not errors_in(tmp_path / "m.dcm")


def test_what_cannot_be_followed_is_refused(tmp_path):
    cine = moving_wall(np.arange(3) / 20)
    with pytest.raises(InputError, match="one frame"):
        m_mode(moving_wall([0]), DOWN)
    with pytest.raises(InputError, match="within the frame"):
        m_mode(cine, Distance((20, 10), (20, 130)))
    with pytest.raises(InputError, match="no pixels"):
        time_curve(cine, Polygon((90, 0), (99, 0), (99, 9)))
    with (
        read_clip(save_duplex(tmp_path / "a.dcm", frames=2)) as clip,
        pytest.raises(InputError, match="trace"),
    ):
        m_mode(clip, Distance((100, 250), (100, 400)))


@pytest.mark.parametrize("times", [None, [0, 0.1, 0.15, 0.4]])
def test_a_curve_and_its_table(tmp_path, times):
    frames = stack(4, (101, 150))
    curve = time_curve(Clip("a", 4, frames.__getitem__, times=times), BOX, preset="classic", backend="cpu")
    filtered = despeckle(frames, preset="classic", backend="cpu")
    write_curve_csv(tmp_path / "curve.csv", curve, "=E1")
    with (tmp_path / "curve.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for column, images in (("mean_before", frames), ("mean_after", filtered)):
        assert [float(row[column]) for row in rows] == approx(images[:, 20:50, 10:40].mean(axis=(1, 2)))
    assert [row["time_s"] and float(row["time_s"]) for row in rows] == (times or [""] * 4)
    assert (rows[3]["name"], rows[3]["frame"], rows[3]["preset"]) == ("'=E1", "4", "classic")


def test_a_long_cine_is_not_held_in_memory():
    cine = Clip("long", 400, lambda index: np.full((128, 128), index % 256, np.uint8))
    time_curve(moving_wall([0, 1]), BOX, preset="classic", backend="cpu")  # Compiling takes memory too.
    tracemalloc.start()
    try:
        m_mode(cine, DOWN)
        time_curve(cine, BOX, preset="classic", backend="cpu")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 400 * 128 * 128 / 2
