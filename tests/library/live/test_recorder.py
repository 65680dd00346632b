"""Recording: every frame is either on disk or counted as lost."""

import threading

import numpy as np
import pytest

from echolume import InputError, read_clip
from echolume.formats.clips.sequence_writer import SequenceWriter
from echolume.live.cine import frame_cost
from echolume.live.recorder import Recorder
from support.frames import stack
from support.scanner import PATIENCE, SCALAR_TYPES, FedStream, room_for, wait_until


@pytest.fixture
def fed():
    with FedStream() as stream:
        yield stream


def assert_holds(path, frames):
    with read_clip(path) as clip:
        np.testing.assert_array_equal(list(clip), frames, strict=True)
    assert path.with_suffix(".raw").stat().st_size == frames.nbytes
    return clip


def frame_numbers(path):
    return [int(line.split()[-1]) for line in path.read_text().splitlines() if "_FrameNumber" in line]


@pytest.mark.parametrize(("shape", "kind"), [((6, 9, 3), "u1"), *(((6, 9), kind) for kind in SCALAR_TYPES)])
def test_frames_times_and_spacing_are_kept_exactly(fed, tmp_path, shape, kind):
    frames, stamps = stack(4, shape, np.dtype(kind)), 1.7e9 + np.array([0, 0.03, 0.07, 0.5])
    with Recorder(fed, tmp_path / "Zoë's scan") as recorder:
        for pixels, stamp in zip(frames, stamps, strict=True):
            fed.feed(pixels, stamp, (0.2, 0.35))
    assert (recorder.files, recorder.written, recorder.lost) == ([tmp_path / "Zoë's scan.igs.mhd"], 4, 0)
    clip = assert_holds(recorder.files[0], frames)
    np.testing.assert_allclose(clip.times, stamps - stamps[0], atol=1e-6)
    assert clip.spacing == (0.2, 0.35)
    assert b"Seq_Frame0001_Timestamp = 1700000000.030000\n" in recorder.files[0].read_bytes()
    assert len(list(tmp_path.iterdir())) == 2


def test_a_crash_would_leave_a_whole_recording_under_a_temporary_name(fed, tmp_path):
    frames = stack(3)
    with Recorder(fed, tmp_path / "scan") as recorder:
        for pixels in frames:
            fed.feed(pixels)
        wait_until(lambda: recorder.written == 3)
        assert not (tmp_path / "scan.igs.mhd").exists()
        np.testing.assert_array_equal(list(read_clip(tmp_path / "scan.igs.mhd.part")), frames)


def test_a_disk_with_no_room_for_one_frame_is_left_as_it_was(fed, tmp_path):
    with room_for(5000), pytest.raises(InputError, match="cannot be written"), Recorder(fed, tmp_path / "a"):
        fed.feed(stack(1, (100, 100))[0])
    assert not list(tmp_path.iterdir())


def test_a_change_begins_another_file_and_none_is_replaced(fed, tmp_path):
    (tmp_path / "scan-2.igs.raw").write_text("someone's")
    parts = [(stack(2), None), (stack(3, (9, 9)), None), (stack(1, (9, 9)), (0.5, 0.5))]
    with Recorder(fed, tmp_path / "scan.igs.mhd") as recorder:
        for frames, spacing in parts:
            for pixels in frames:
                fed.feed(pixels, spacing=spacing)
    assert [path.name for path in recorder.files] == ["scan.igs.mhd", "scan-3.igs.mhd", "scan-4.igs.mhd"]
    for path, (frames, spacing) in zip(recorder.files, parts, strict=True):
        assert assert_holds(path, frames).spacing == spacing
    assert (tmp_path / "scan-2.igs.raw").read_text() == "someone's"


def test_damaged_frames_and_breaks_are_counted_while_it_records(fed, tmp_path):
    frames = stack(3)
    fed.feed_damaged()
    with Recorder(fed, tmp_path / "scan") as recorder:
        fed.feed(frames[0])
        fed.feed_damaged()
        fed.feed(frames[1])
        fed.drop_out()
        fed.feed(frames[2])
        fed.feed_damaged()
    fed.feed_damaged()
    assert (recorder.written, recorder.lost, recorder.breaks) == (3, 2, 1)
    assert frame_numbers(recorder.files[0]) == [1, 3, 4]


def test_a_slow_disk_loses_frames_rather_than_holding_up_the_stream(fed, tmp_path, monkeypatch):
    frames, entered, released, append = stack(10), threading.Event(), threading.Event(), SequenceWriter.append

    def slow_append(*arguments):
        entered.set()
        assert released.wait(PATIENCE)
        append(*arguments)

    monkeypatch.setattr(SequenceWriter, "append", slow_append)
    with Recorder(fed, tmp_path / "scan") as recorder:
        monkeypatch.setattr("echolume.live.recorder.QUEUE_BYTES", 3 * frame_cost(fed.feed(frames[0])))
        assert entered.wait(PATIENCE)
        for pixels in frames[1:9]:
            fed.feed(pixels)
        assert recorder.lost == 5
        released.set()
        wait_until(lambda: recorder.written == 4)
        fed.feed(frames[9])
    assert (recorder.written, recorder.lost) == (5, 5)
    assert_holds(recorder.files[0], frames[[0, 1, 2, 3, 9]])
    assert frame_numbers(recorder.files[0]) == [0, 1, 2, 3, 9]


@pytest.mark.parametrize("shape", [(100, 100), (2, 2)], ids=["pixels overflow", "header overflows"])
def test_a_full_disk_keeps_what_was_written(fed, tmp_path, shape):
    frames = stack(400, shape)
    with room_for(35_000):
        recorder = Recorder(fed, tmp_path / "scan")
        for count, pixels in enumerate(frames, 1):
            fed.feed(pixels)
            wait_until(lambda count=count: recorder.written == count or recorder.error)
            if recorder.error:
                break
        recorder.stop()
        recorder.join()
    assert "scan.igs.mhd: it cannot be written" in str(recorder.error)
    assert (recorder.written, recorder.lost) == (count - 1, 1)
    assert len(assert_holds(recorder.files[0], frames[: count - 1]).times) == count - 1


def test_a_folder_that_cannot_be_written_is_an_error(fed, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot be written"), Recorder(fed, tmp_path / "file/a") as recorder:
        fed.feed(stack(1)[0])
    assert (recorder.files, recorder.written, recorder.lost) == ([], 0, 1)


@pytest.mark.parametrize("name", ["a\nNDims = 9", "100%", "LIST"])
def test_a_name_that_would_be_read_as_more_than_a_name_is_refused(fed, tmp_path, name):
    with pytest.raises(InputError, match="cannot name"):
        Recorder(fed, tmp_path / name)
