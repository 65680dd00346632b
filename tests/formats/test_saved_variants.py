"""Tables and JSON as spreadsheets and Windows save them give the clean file's values."""

import json

import numpy as np
import pytest

from echolume import InputError
from echolume.formats import read_clip, read_response, read_spectrum
from echolume.formats.matrices.arrays import read_arrays
from echolume.reconstruction.rf_lines import lines_from
from support.damage import specimens

MATRIX = np.random.default_rng(0).random((16, 4)).round(4)
COUNTS = np.random.default_rng(1).integers(0, 30_000, 16)
ENERGIES = 3.25 + 61.5 * np.arange(16)

STYLES = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "a byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "titles": lambda text: f"Run of 5 May 2024,,\n,,\n{text},,\n",
    "a line that names the separator": lambda text: "sep=;\n" + text.replace(",", ";"),
    "quotes": lambda text: '"' + text.strip().replace(",", '","').replace("\n", '"\n"') + '"',
}


def table(path, columns, heading="", style=str):
    rows = [heading] * bool(heading) + [
        ",".join(f"{cell:g}" for cell in row) for row in np.column_stack(columns)
    ]
    path.write_bytes(style("\n".join(rows) + "\n").encode())
    return path


@pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)
def test_every_kind_of_table_is_read_however_it_was_saved(tmp_path, style):
    spectrum = read_spectrum(table(tmp_path / "s.csv", [ENERGIES, COUNTS], "energy (keV),counts", style))
    assert spectrum.counts.tolist() == COUNTS.tolist()
    assert spectrum.edges[1:] == pytest.approx(ENERGIES + 61.5 / 2)
    assert np.array_equal(read_response(table(tmp_path / "r.csv", [MATRIX], style=style)), MATRIX)
    signed = (MATRIX - 0.5).round(4)
    assert np.array_equal(read_arrays(table(tmp_path / "d.csv", [signed], style=style)).named[""], signed)


@pytest.mark.parametrize(
    ("labels", "heading"),
    [
        (np.arange(16), ""),
        (np.arange(1, 17), "channel,100,200,300,400"),
        (ENERGIES, "Energy (keV),100 keV,200 keV,300 keV,400 keV"),
    ],
)
def test_the_labels_of_a_responses_rows_are_not_one_of_its_lines(tmp_path, labels, heading):
    assert np.array_equal(read_response(table(tmp_path / "r.csv", [labels, MATRIX], heading)), MATRIX)


@pytest.mark.parametrize("place", [0, 2, 4])
def test_times_are_no_rf_line_in_whichever_column_they_stand(tmp_path, place):
    columns = np.insert(MATRIX, place, np.arange(16) * 0.025, axis=1)
    lines = lines_from(read_arrays(table(tmp_path / "rf.csv", [columns])))
    assert np.array_equal(lines.values, MATRIX) and f"Column {place + 1} " in lines.notices[0]


@pytest.mark.parametrize(
    ("title", "seconds"),
    [
        ("Live time: 1,800.5 s", 1800.5),
        ("Live time: 1.800,5 s", 1800.5),
        ("Live time: 1\u202f800 s", 1800),
        ("Live time;300,25", 300.25),
        ("Live time,300.125,310.250", 300.125),
        ("Live time: 1,800 s", None),
        ("Live time;1.800", None),
    ],
)
def test_a_live_time_with_thousands_is_understood_or_else_not_used(tmp_path, title, seconds):
    spectrum = read_spectrum(table(tmp_path / "s.csv", [np.arange(16), COUNTS], f"{title}\nchannel,counts"))
    assert spectrum.live_time == seconds
    assert any("thousands" in notice for notice in spectrum.notices) == (seconds is None)


@pytest.mark.parametrize(
    "header",
    [
        specimens.metaimage().replace(b"0.5 0.6", b"0,5 0,6"),
        specimens.metaimage("DistanceUnits = cm").replace(b"0.5 0.6", b"0.05 0.06"),
        specimens.nrrd("spacings: 500 0.06 1", 'units: "um" "cm" "s"'),
        specimens.nrrd("space directions: (0.05,0,0) (0,0.06,0) (0,0,1)", 'space units: "cm" "cm" "cm"'),
    ],
    ids=["commas", "DistanceUnits", "units", "space units"],
)
def test_a_clips_spacing_is_in_millimetres_however_its_header_spells_it(tmp_path, header):
    pytest.importorskip("nrrd")
    (tmp_path / "clip").write_bytes(header + specimens.VOXELS.tobytes())
    with read_clip(tmp_path / "clip") as clip:
        assert clip.spacing == pytest.approx((0.6, 0.5))


def test_a_channel_that_is_no_number_is_named(tmp_path):
    with pytest.raises(InputError, match="line 1 has no finite channel"):
        read_spectrum(table(tmp_path / "s.csv", [np.r_[np.nan, 1:16], COUNTS]))


@pytest.mark.parametrize(
    "name", ["drawn.json", "masked.json", "unfold.json", "calibration.json", "npes.json"]
)
def test_json_is_read_as_windows_and_other_programs_save_it(tmp_path, name):
    specimen = next(one for one in (*specimens.documents(), *specimens.spectra()) if one.name == name)
    clean = specimen.read(specimen.save(tmp_path))
    text = json.dumps(json.loads(specimen.content, parse_int=float), indent="\t", sort_keys=True)
    saved = specimen.save(tmp_path, text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert np.array_equal(specimen.read(saved), clean)
