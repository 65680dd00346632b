"""`echolume unfold` with efficiencies, regions, edits and a saved spectrum."""

import csv
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from echolume import Calibration, load_efficiency, read_spectrum, write_spectrum
from echolume.spectrum.settings_file import save_calibration
from support.known_sources import measured, true_efficiency
from support.released import FIRST_RELEASE


def rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(autouse=True)
def files(tmp_path):
    sample = measured({"Cs-137": 8000, "Co-60": 3000}, fwhm=8, channels=1024)
    write_spectrum(tmp_path / "sample.spe", sample)
    write_spectrum(tmp_path / "untimed.spe", replace(sample, live_time=None, start=None))
    write_spectrum(tmp_path / "room.spe", measured({}, channels=1024, live_time=4000))
    lines = [f"{energy},{true_efficiency(energy)}" for energy in (100, 300, 600, 700, 1000, 1500)]
    (tmp_path / "curve.csv").write_text("\n".join(["energy (keV),efficiency", *lines]))


def test_a_curve_fitted_to_a_source_gives_another_spectrums_activities(run):
    write_spectrum("standard.spe", measured({"Eu-152": 5e4}, fwhm=8, channels=1024))
    line = "unfold standard.spe -o p.csv --save-efficiency e.json --source"
    assert run([*line.split(), "Eu-152 100 kBq ± 2% 2010-08-28"])[0] == 0
    assert load_efficiency("e.json").at(662) == pytest.approx(true_efficiency(662), rel=0.02)
    status, said = run("unfold sample.spe -o p.csv --efficiency e.json --nuclides n.csv")
    assert (status, "Cs-137, confidence" in said, " kBq" in said) == (0, True, True)
    found = {row["nuclide"]: float(row["activity_Bq"]) for row in rows("n.csv")}
    assert found == pytest.approx({"Cs-137": 8000, "Co-60": 3000}, rel=0.03)
    assert [float(row["activity_Bq"]) for row in rows("p.csv")] == pytest.approx([8000, 3000, 3000], rel=0.04)
    assert np.genfromtxt("p.csv", delimiter=",", names=True, encoding="utf-8-sig")["area"].shape == (3,)


def test_the_table_records_how_it_was_made(run):
    save_calibration(Calibration(channels=1024, energy=(1, 1.953)), "c.json")
    assert (
        run("unfold sample.spe -o p.csv --background room.spe --calibration c.json --significance 5")[0] == 0
    )
    row = rows("p.csv")[0]
    expected = {
        "live_time_s": "1000.0",
        "start": "2024-03-05T14:30:15",
        "calibration": "user",
        "version": "2",
    }
    expected |= {
        "background_file": "room.spe",
        "background_scale": "0.25",
        "kind": "gamma",
        "origin": "found",
    }
    assert {name: row[name] for name in expected} == expected
    assert (row["calibration_keV"], "; significance=5; " in row["settings"]) == ("c0=1; c1=1.953", True)
    run("unfold sample.spe -o p.csv")
    row = rows("p.csv")[0]
    terms = [float(term.partition("=")[2]) for term in row["calibration_keV"].split(";")]
    energy = np.polyval(terms[::-1], float(row["channel"]))
    assert energy == pytest.approx(float(row["energy_keV"]))


def test_every_table_may_be_replaced_and_so_may_a_released_one(run):
    shutil.copy(FIRST_RELEASE / "peaks.csv", "p.csv")
    for _ in range(2):
        assert run("unfold sample.spe -o p.csv --nuclides n.csv --regions r.csv --region 640-680keV")[0] == 0
    (region,) = rows("r.csv")
    assert float(region["net"]) == pytest.approx(8e6 * 0.8505 * true_efficiency(661.66), rel=0.015)
    assert float(region["centroid_keV"]) == pytest.approx(661.66, abs=0.1)


def test_peaks_are_added_deleted_and_named(run):
    assert (
        run("unfold sample.spe -o p.csv --delete-peak 1.173MeV --add-peak 460ch --name-peak 662keV==mine")[0]
        == 0
    )
    peaks = rows("p.csv")
    assert [float(row["energy_keV"]) for row in peaks] == pytest.approx([662, 899, 1332], abs=8)
    assert (peaks[0]["label"], peaks[0]["named_by"], peaks[1]["origin"]) == ("'=mine", "user", "added")
    assert [edit.split()[0] for edit in peaks[0]["edits"].split(";")] == ["delete", "add"]


def test_peaks_are_merged(run):
    assert run("unfold sample.spe -o p.csv --merge-peaks 1100-1400keV")[0] == 0
    assert [row["origin"] for row in rows("p.csv")] == ["found", "merged"]


def test_the_saved_spectrum_has_the_calibration_and_the_times_given(run):
    save_calibration(Calibration(channels=1024, energy=(10, 3)), "c.json")
    flags = "--calibration c.json --live-time 77 --start 2020-01-31 --save-spectrum new.spe"
    assert run(f"unfold untimed.spe -o p.csv {flags}")[0] == 0
    saved = read_spectrum("new.spe")
    assert (saved.edges[0], saved.live_time, saved.start.year) == (8.5, 77, 2020)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "untimed.spe --source Cs-137:8kBq",
            "no live time, which activity and efficiency need; give it with",
        ),
        ("untimed.spe --live-time 9e3 --source Cs-137:8kBq@2020-01-31", "give it with --start"),
        ("sample.spe --source Cs-137:8", "needs its unit"),
        ("sample.spe room.spe --save-spectrum a.spe", "one spectrum at a time"),
        ("sample.spe --save-spectrum sample.spe", "it is an input"),
        ("sample.spe --efficiency curve.csv --nuclides curve.csv", "it is an input"),
        ("sample.spe --nuclides p.csv", "different names"),
        ("sample.spe --region 600-700", "end it with keV or ch"),
        ("sample.spe --region 700-600keV", "lower end"),
        ("sample.spe --region 3-4MeV", "no region from"),
        ("sample.spe --regions r.csv", "need --region"),
        ("sample.spe --delete-peak 900keV", "no peak for --delete-peak 900keV"),
        ("sample.spe --add-peak 1,332keV", "not written as"),
        ("sample.spe --add-peak 5000ch", "outside the spectrum"),
        ("sample.spe --merge-peaks 600-700keV", "not two peaks"),
    ],
)
def test_bad_input_gives_one_line_and_writes_nothing(run, tmp_path, line, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, said = run(f"unfold {line} -o p.csv")
    assert (status, said.count("\n")) == (2, 1)
    assert message in said
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
