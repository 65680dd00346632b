"""The CSV table."""

import csv

import numpy as np
import pytest

from echolume import Clip, InputError, despeckle
from echolume.measure import Distance, Measurement, Polygon, Worksheet, write_csv
from echolume.speckle.settings_file import settings_from_json
from support.frames import stack

FRAMES = stack(3, (40, 50))
CLIP = Clip("cine.dcm", 3, FRAMES.__getitem__, spacing=(0.4, 0.3))
LINE = Distance((1, 2), (11, 12))


def box(left, top):
    return Polygon([(left, top), (left + 10, top), (left + 10, top + 20), (left, top + 20)])


def table(folder, sheets):
    write_csv(folder / "table.csv", sheets, preset="classic", backend="cpu")
    with (folder / "table.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_each_row_is_of_its_own_frame(tmp_path):
    measurements = [
        Measurement("Gap", LINE),
        Measurement("Läsion", box(5, 5), frame=2),
        Measurement("Liver", box(30, 10), frame=1, background=True),
        Measurement("Bow", Polygon([(0, 0), (9, 9), (9, 0), (0, 9)])),
    ]
    line, lesion, liver, bow = table(tmp_path, Worksheet(CLIP, measurements, truth=FRAMES[0]))
    assert (tmp_path / "table.csv").read_bytes().startswith(b"\xef\xbb\xbffile,name,")
    expected = {"length": "5.0", "length_unit": "mm", "area": "", "points": "(1, 2) (11, 12)", "frame": "1"}
    assert expected.items() <= line.items() and line["mean_before"] == line["psnr_before"] == ""
    expected = {"name": "Läsion", "area": "24.0", "area_unit": "mm²", "frame": "3", "pixels": "200"}
    expected |= {"scale_source": "file", "mm_per_pixel_x": "0.3", "background": "Liver", "preset": "classic"}
    assert expected.items() <= lesion.items()
    filtered = despeckle(FRAMES[2], preset=settings_from_json(lesion["settings"]))
    for when, image in (("before", FRAMES[2]), ("after", filtered)):
        inside, outside = image[5:25, 5:15], image[10:30, 30:40]
        contrast = abs(inside.mean() - outside.mean()) / np.sqrt(inside.var() + outside.var())
        psnr = 10 * np.log10(255**2 / np.mean((image - FRAMES[0].astype(float)) ** 2))
        written = [float(lesion[f"{figure}_{when}"]) for figure in ("mean", "std", "cnr", "psnr")]
        assert written == pytest.approx([inside.mean(), inside.std(), contrast, psnr])
    assert liver["cnr_before"] == "" and "background" in liver["note"]
    assert bow["area"] == "" and "crosses itself" in bow["note"]


def test_pixels_and_calibration_by_hand_are_marked(tmp_path):
    plain = Clip("still.png", 1, FRAMES.__getitem__)
    ruler = Measurement("Ruler", Distance((0, 0), (20, 0)), known_length=10)
    area = Measurement("Area", box(0, 0))
    bare, _, scaled = table(tmp_path, [Worksheet(plain, [area]), Worksheet(plain, [ruler, area])])
    assert (bare["area"], bare["area_unit"], bare["scale_source"]) == ("200.0", "px²", "none")
    assert (scaled["area"], scaled["area_unit"], scaled["scale_source"]) == ("50.0", "mm²", "hand")


@pytest.mark.parametrize(
    "text", ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\tx", "0012", "3/4", "1e5", "TRUE"]
)
def test_what_a_spreadsheet_would_change_stays_text(tmp_path, text):
    (row,) = table(tmp_path, Worksheet(CLIP, [Measurement(text, LINE)], title=text))
    assert row["name"] == row["file"] == f"'{text}"


@pytest.mark.parametrize("text", ["E1", "2 cysts", 'a,"b";=c\nd', "12.dcm", "肝"])
def test_other_names_are_written_as_they_are(tmp_path, text):
    assert table(tmp_path, Worksheet(CLIP, [Measurement(text, LINE)]))[0]["name"] == text


def test_nothing_is_lost_when_it_cannot_be_written(tmp_path):
    with (tmp_path / "scan.csv").open("wb") as file:
        np.save(file, FRAMES)
    (tmp_path / "old.csv").write_text("kept")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    sheet = Worksheet(CLIP, [Measurement("A", LINE), Measurement("B", LINE, frame=3)])
    for name, cause in (("scan.csv", "holds pictures"), ("scan.raw", "end in .csv"), ("old.csv", "no frame")):
        with pytest.raises(InputError, match=cause):
            write_csv(tmp_path / name, sheet, preset="classic")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
