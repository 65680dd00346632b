"""Files that the first release wrote open whole, and its settings give its results."""

import csv
import shutil
import signal

import numpy as np
import pytest

from echolume import SpeckleSettings, despeckle, load_settings, read_clip, recorded_settings
from echolume.cli.main import main
from echolume.measure import Distance, Ellipse, Measurement, Worksheet, speckle_phantom, write_csv
from echolume.speckle.settings_file import settings_from_json
from echolume.spectrum.settings import UnfoldSettings
from echolume.spectrum.settings_file import load_calibration, load_unfold_settings
from echolume.volume.flow import Flow
from support.outputs import filtered, frames_of
from support.released import FIRST_RELEASE

SETTINGS = SpeckleSettings.from_preset("balanced", strength=1.5, threshold=5, mask="off")


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIRST_RELEASE, tmp_path / "copy"))


def run(line):
    with pytest.raises(SystemExit) as stopped:
        main(line.split())
    return stopped.value.code


def assert_within_rounding(found, expected):
    """Another processor may round a few pixels the other way."""
    difference = np.abs(found.astype(int) - expected)
    assert difference.max() <= 1 and difference.mean() < 0.002


def table(path):
    with open(path, encoding="utf-8-sig", newline="") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def assert_same_table(found, expected):
    """Later columns may follow the released ones."""
    for row, old in zip(table(found), table(expected), strict=True):
        assert list(row)[: len(old)] == list(old)
        for column, text in old.items():
            if column == "settings":
                assert settings_from_json(row[column]) == settings_from_json(text)
            elif column == "version":
                assert int(row[column]) >= int(text)
            elif text.replace(".", "").isdecimal():
                # Errors now allow for the peak's shape, which the released ones left out.
                tolerance = 0.05 if column in ("channel_error", "area_error") else 1e-3
                assert float(row[column]) == pytest.approx(float(text), rel=tolerance), column
            else:
                assert row[column] == text, column


@pytest.mark.parametrize("preset", ["classic", "light", "balanced", "strong", "flat", None])
def test_the_presets_and_the_default_give_the_same_pixels(backend, preset):
    result = despeckle(np.load("clip.npy")[0], backend=backend, **({"preset": preset} if preset else {}))
    assert_within_rounding(result, np.load("presets.npz")[preset or "balanced"])


def test_speckle_settings_give_the_same_clip(backend):
    assert load_settings("speckle.json") == SETTINGS
    assert_within_rounding(filtered("clip.npy", SETTINGS, backend), np.load("clip_out.npy"))


@pytest.mark.parametrize("name", ["clip.dcm", "clip.tif", "clip_out.npy", "still.png", "clip.mp4"])
def test_an_output_keeps_its_pixels_and_its_record(name):
    if name == "clip.mp4":
        pytest.importorskip("av")
    frames, expected = frames_of(name), np.load("clip_out.npy")
    assert len(frames) == (1 if name == "still.png" else 3)
    if name == "clip.mp4":
        assert np.abs(frames[..., 0].astype(int) - expected).mean() < 2
    else:
        np.testing.assert_array_equal(frames, expected[: len(frames)])
    assert recorded_settings(name) == SETTINGS


@pytest.mark.parametrize("name", ["clip.dcm", "clip.tif"])
def test_a_finished_output_is_not_made_again(name, capsys):
    assert run(f"despeckle clip.npy -o {name} --settings speckle.json --resume") == 0
    assert "done already" in capsys.readouterr().out


def test_a_recording_keeps_its_frames_scale_and_times():
    with read_clip("recording.igs.mhd") as clip:
        assert (clip.spacing, clip.notices) == ((0.2, 0.3), ())
        assert clip.times == pytest.approx([0, 0.001776, 0.002645], abs=1e-6)
        assert np.stack(list(clip)).tobytes() == np.fromfile("recording.igs.raw", np.uint8).tobytes()


def test_the_table_of_measurements_keeps_its_columns_and_values():
    measurements = [
        Measurement("Width", Distance((35, 95), (125, 95))),
        Measurement("Lesion", Ellipse((160, 95), (240, 95), (200, 125))),
    ]
    write_csv("new.csv", Worksheet(speckle_phantom(), measurements), backend="cpu")
    assert_same_table("new.csv", "measurements.csv")


def test_unfolding_settings_give_the_same_table_of_peaks():
    assert load_unfold_settings("unfold.json") == (UnfoldSettings(significance=5), "9.4")
    assert run("unfold counts.txt --settings unfold.json -o new.csv") == 0
    assert_same_table("new.csv", "peaks.csv")


def test_a_calibration_gives_its_energies():
    assert load_calibration("calibration.json").channels == 512
    assert run("unfold counts.txt --settings unfold.json --calibration calibration.json -o new.csv") == 0
    assert float(table("new.csv")[0]["energy_keV"]) == pytest.approx(5 + 3 * 200, abs=0.01)


def test_an_omp_export_is_solved_again_with_the_same_result():
    assert run("reconstruct problem.npz -o new.npz") == 0
    with np.load("new.npz") as new, np.load("problem.npz") as old:
        for name in ("coefficients", "support", "residuals"):
            np.testing.assert_allclose(new[name], old[name], atol=1e-12, err_msg=name)


def test_a_checkpoint_is_resumed_from_its_values(monkeypatch, capsys):
    met = []

    def stop(flow, dt):
        met.append(flow.values.copy())
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Flow, "step", stop)
    assert run("smooth volume.npy -o smooth.npy --time 3000 --resume --backend cpu") == 130
    assert "resuming after step 1 of 23953" in capsys.readouterr().err
    np.testing.assert_array_equal(met, [np.load("smooth.npy.checkpoint/step-1-block-0.npy")])
