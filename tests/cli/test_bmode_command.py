"""`echolume bmode`."""

import signal

import numpy as np
import pytest
from scipy.io import savemat

from echolume import read_clip
from echolume.formats.clips.writing import read_record
from echolume.scanlines.converter import BmodeConverter
from support.line_files import LINEAR, interleaved, plus_config, plus_sequence, speckle_iq


def test_a_reflector_lies_where_the_flags_put_it(run, tmp_path):
    iq = np.ones((400, 65), np.complex64)
    iq[298:303, 48] = 1000
    np.save("iq.npy", iq)
    flags = "--sampling-rate 7.7 --pitch 0.5 --pixel-size 0.1 --dynamic-range 40 --white 1000"
    status, text = run(f"bmode iq.npy -o out.tif {flags}")
    assert status == 0 and "400 samples × 65 lines" in text
    with read_clip("out.tif") as clip:
        assert clip.spacing == pytest.approx((0.1, 0.1))
        place = np.average(np.indices(clip.shape).reshape(2, -1), axis=1, weights=clip[0].ravel())
        assert place == pytest.approx([300, (clip.shape[1] - 1) / 2 + 80], abs=0.6)
    summary = read_record(tmp_path / "out.tif").summary
    assert all(word in summary for word in ("dynamic_range=40", "white=1000", "sampling_rate=7.7"))


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("-o a.png", "give --depth or --sampling-rate; and --width (linear), --radius and --angle"),
        ("-o a.png --depth 40 --radius 30", "give --angle or --pitch"),
        ("-o a.png --depth 40 --width 0", "width must be a number"),
        ("-o a.png --depth 40 --width 9 --variable rf", "no variable 'rf'"),
        ("-o a.png --config absent.xml", "absent.xml"),
        ("-o a.txt --depth 40 --width 9", "must end in"),
        ("-o iq.npy --depth 40 --width 9", "it is an input"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(run, tmp_path, flags, words):
    np.save("iq.npy", iq := speckle_iq((20, 64)))
    status, text = run(f"bmode iq.npy {flags}")
    assert (status, text.count("\n")) == (2, 1) and words in text
    assert [path.name for path in tmp_path.iterdir()] == ["iq.npy"] and np.array_equal(np.load("iq.npy"), iq)


def test_a_tracked_sequence_keeps_its_poses(run, tmp_path):
    moved = "ProbeToTrackerTransform = 1 0 0 5 0 1 0 6 0 0 1 7 0 0 0 1"
    frames = interleaved(speckle_iq((2, 20, 64)))
    (tmp_path / "iq.mha").write_bytes(plus_sequence(frames, "RF_IQ_LINE", "FM", moved))
    calibration = '<Transform From="Image" To="Probe" Matrix="0.25 0 0 1 0 0.4 0 0 0 0 1 0 0 0 0 1"/>'
    (tmp_path / "plus.xml").write_bytes(plus_config(calibration, **LINEAR))
    assert run("bmode iq.mha --config plus.xml -o out.igs.mha") == (0, "out.igs.mha\n")
    with read_clip("out.igs.mha") as clip:
        assert clip.poses[1] @ [4, 10, 0, 1] == pytest.approx([7, 10, 7, 1])
        assert clip.times.tolist() == [0, 0.25]


@pytest.mark.parametrize("suffix", [".mha", ".seq.nrrd", ".dcm", ".tif", ".png", ".npy"])
def test_the_bk_sample_is_the_picture_that_plus_makes(run, sample, suffix):
    raw = sample("../raw")
    line = [
        "bmode",
        raw / "BkCurvilinearRfData.igs.mhd",
        "--config",
        raw / "bk_config.xml",
        "-o",
        f"a{suffix}",
    ]
    assert run(line)[0] == 0
    with read_clip(f"a{suffix}") as ours, read_clip(sample("convex_bk.igs.mha")) as theirs:
        assert np.corrcoef(ours[0].ravel(), theirs[0].ravel())[0, 1] >= 0.98
        assert suffix in (".png", ".npy") or ours.spacing == pytest.approx((0.15, 0.15))


def test_the_other_samples_need_no_flags(run, sample):
    status, text = run(["bmode", sample("../raw/clarius_carotid_env.raw"), "-o", "carotid.tif"])
    assert status == 0 and "not calibrated" in text
    assert run(["bmode", sample("../raw/MouseLiverRF.mha"), "-o", "liver.tif"])[0] == 0
    with read_clip("carotid.tif") as carotid, read_clip("liver.tif") as liver:
        assert carotid.spacing is None
        assert np.multiply(liver.shape, liver.spacing) == pytest.approx([19.7, 12.8], abs=0.1)
        assert len(liver) == 4


def test_despeckle_points_to_it_when_it_writes_nothing(run, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "iq.mha").write_bytes(
        plus_sequence(interleaved(speckle_iq((1, 20, 64))), "RF_IQ_LINE", "FM")
    )
    status, text = run("despeckle in/iq.mha -o a.png")
    assert status == 2 and "`echolume bmode`" in text
    savemat("in/rf.mat", {"rf": np.ones((64, 20))})
    assert "rf.mat; if one holds raw lines" in run("despeckle in -o out")[1]


def test_despeckle_points_to_it(run, sample):
    status, text = run(["despeckle", sample("../raw/MouseLiverRF.mha"), "-o", "a.npy"])
    assert status == 0 and "`echolume bmode`" in text


def test_a_signal_leaves_no_output(run, tmp_path, monkeypatch):
    np.save("iq.npy", speckle_iq((40, 20, 64)))
    convert = BmodeConverter.__call__
    sent = []

    def interrupted(*arguments):
        if not sent:
            sent.append(signal.raise_signal(signal.SIGINT))
        return convert(*arguments)

    monkeypatch.setattr(BmodeConverter, "__call__", interrupted)
    status, text = run("bmode iq.npy -o out.tif --depth 40 --width 30")
    assert status == 130 and "nothing was written" in text
    assert not list(tmp_path.glob("*out*"))


def test_a_dynamic_range_acts_with_a_configuration_too(run, tmp_path):
    iq = np.full((1, 20, 64), 1000 + 0j)
    iq[..., 32:] = 100
    (tmp_path / "iq.mha").write_bytes(plus_sequence(interleaved(iq), "RF_IQ_LINE", "FM"))
    (tmp_path / "plus.xml").write_bytes(plus_config(**LINEAR))
    for flag, grey in (("", 63), ("--dynamic-range 60", 170), ("--dynamic-range 30", 85)):
        assert run(f"bmode iq.mha --config plus.xml -o out.npy {flag}")[0] == 0
        assert grey in np.load("out.npy")
