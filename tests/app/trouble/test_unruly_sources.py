"""A scanner on loopback that floods, stalls and changes its frames, while all that can be is going on."""

import contextlib
import itertools
import threading

import numpy as np
import pytest

from echolume import read_clip
from echolume.app.ultrasound.live.marks import State
from echolume.live.address import Address
from echolume.live.igtl_stream import IgtlStream
from support.frames import speckled
from support.live_rig import STALE, Rig
from support.measuring import Measurer
from support.reference import assert_same_pixels, reference
from support.scanner import Scanner, image

GREY, SMALL, COLOUR = speckled((60, 80)), speckled((31, 47), seed=1), speckled((60, 80, 3), seed=2)
DEEP, REAL = speckled((60, 80), np.uint16), speckled((60, 80), np.float32)


@pytest.fixture
def rig(make_window, backend, monkeypatch, tmp_path, error_log):
    """Measuring a region, recording, and serving a client."""
    monkeypatch.setattr(STALE, 1e9)
    with contextlib.closing(Scanner()) as scanner:
        rig = Rig(make_window(backend), scanner)
        rig.connect()
        rig.send(GREY)
        rig.measurer = Measurer(rig.app)
        rig.measurer.box(40, 30, 75, 55)
        rig.record_in(tmp_path)
        rig.live.serving.serve(0)
        server = rig.live.serving.relay.server
        with IgtlStream(Address("127.0.0.1", server.port, "Echolume")) as rig.client:
            rig.app.wait_until(lambda: server.clients == 1)
            yield rig
    assert not error_log.exists()


def recorded(rig, folder):
    rig.press("Ctrl+R")
    assert "none lost" in rig.notice()
    paths = sorted(folder.glob("*.mhd"), key=lambda path: (len(path.name), path.name))
    return [frame for path in paths for frame in read_clip(path)]


def assert_all_is_well(rig):
    """A last frame like the first is shown, served and measured."""
    last = speckled(GREY.shape, seed=9)
    rig.send(last)
    rig.wait_for(State.LIVE, last)
    rig.app.wait_until(lambda: rig.client.latest and rig.client.latest.timestamp == rig.stamp)
    assert_same_pixels(rig.client.latest.pixels, reference(last))
    mean = pytest.approx(last[30:55, 40:75].mean(), abs=0.06)
    rig.app.wait_until(
        lambda: any(float(it) == mean for it in rig.measurer.figures("mean")[:1] if it[:1].isdigit())
    )
    rig.press("L")
    rig.assert_shows(last)
    assert not rig.app.error()
    return last


@pytest.mark.parametrize("frozen", [False, True], ids=["live", "frozen"])
def test_every_change_of_size_and_type_is_followed(rig, frozen, tmp_path):
    changes = [SMALL, COLOUR, DEEP, GREY[:1, :1], REAL, SMALL]
    if frozen:
        rig.press("Space")
        rig.wait_for(State.FROZEN, GREY)
    for pixels in changes:
        rig.send(pixels)
        np.testing.assert_array_equal(rig.shown_frame().pixels, GREY if frozen else pixels)
    if frozen:
        rig.press("Space")
    rig.wait_for(State.LIVE, SMALL)
    rig.assert_shows(SMALL)
    assert "1 measurement had to be put aside" in rig.app.tab.banner.label.text()
    last = assert_all_is_well(rig)
    for kept, sent in zip(recorded(rig, tmp_path), [*changes, last], strict=True):
        np.testing.assert_array_equal(kept, sent, strict=True)


def test_a_flood_is_recorded_whole_while_the_window_answers_and_a_stall_is_marked(rig, tmp_path, monkeypatch):
    burst = [image(pixels, (0.25, 0.25)) for pixels in (GREY, SMALL, COLOUR)]
    enough, sent = threading.Event(), []

    def flood():
        for kind in itertools.cycle(range(3)):
            if enough.is_set():
                return
            rig.scanner.send(burst[kind] * 50)
            sent.extend([(GREY, SMALL, COLOUR)[kind].shape] * 50)

    thread = threading.Thread(target=flood)
    thread.start()
    try:
        for state in (State.FROZEN, State.LIVE, State.FROZEN, State.LIVE):
            rig.press("Space")
            rig.wait_for(state)
    finally:
        enough.set()
        thread.join()
    rig.send(GREY)
    with monkeypatch.context() as patch:
        patch.setattr(STALE, 0.05)
        rig.wait_for(State.STALLED)
        assert rig.painted(State.STALLED) > 1000
    assert_all_is_well(rig)
    assert len(sent) > 100 and [frame.shape for frame in recorded(rig, tmp_path)] == [
        *sent,
        *[GREY.shape] * 2,
    ]
