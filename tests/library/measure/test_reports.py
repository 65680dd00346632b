"""DICOM reports and CSV tables: what other programs read in them, and what Echolume reads back."""

import csv
import re
from pathlib import Path

import highdicom
import numpy as np
import pydicom
import pytest

from echolume import despeckle, read_clip
from echolume.errors import InputError
from echolume.formats import Clip
from echolume.formats.reports import is_report
from echolume.formats.tab_choice import tabs_for
from echolume.measure import (
    SHAPES,
    Distance,
    Ellipse,
    Envelope,
    Marker,
    Measurement,
    Polygon,
    Worksheet,
    speckle_phantom,
    write_csv,
)
from echolume.measure.merging import with_reported
from echolume.measure.report import read_measurements, write_report
from support import doppler
from support.dicom import errors_in
from support.frames import stack
from support.kept import EVERY_KIND, line, save_cine

RELEASED = Path(__file__).parents[2] / "released" / "d28f76d" / "measurements.csv"
RETIRED_STILL = "1.2.840.10008.5.1.4.1.1.6"  # highdicom does not know this class.
both_formats = pytest.mark.parametrize("name", ["out.dcm", "out.csv"])


@pytest.fixture
def clip(tmp_path):
    with read_clip(save_cine(tmp_path / "cine.dcm")) as clip:
        yield clip


@pytest.fixture
def duplex(tmp_path):
    regions = [doppler.spectral_region()]
    with read_clip(
        save_cine(tmp_path / "pw.dcm", doppler.frame()[None], SequenceOfUltrasoundRegions=regions)
    ) as clip:
        shapes = [Envelope(doppler.envelope()), Marker((100, 440)), Distance((100, 360), (150, 300))]
        yield Worksheet(clip, [Measurement(shape.kind, shape) for shape in shapes])


def write(path, sheets):
    if path.suffix == ".dcm":
        write_report(path, sheets)
    else:
        write_csv(path, sheets, preset="classic", backend="cpu")
    return path


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def save_rows(path, rows, encoding="utf-8", **options):
    with path.open("w", encoding=encoding, errors="replace", newline="") as file:
        csv.writer(file, **options).writerows(rows)
    return path


def groups_of(path):
    """The report's groups by name, as highdicom finds them."""
    content = highdicom.sr.srread(path).content
    groups = [*content.get_planar_roi_measurement_groups(), *content.get_image_measurement_groups()]
    return {group.tracking_identifier: group for group in groups}


def values_of(group):
    return {each.name.value: (each.value, each.unit.value) for each in group.get_measurements()}


@both_formats
def test_every_kind_is_read_back_with_nothing_lost(clip, tmp_path, name):
    assert {each.shape.kind for each in EVERY_KIND} == set(SHAPES)
    path = write(tmp_path / name, Worksheet(clip, EVERY_KIND))
    (part,) = read_measurements(path)
    assert part.worksheet(clip).measurements == EVERY_KIND
    assert tabs_for(path) == ("ultrasound",)


@both_formats
def test_the_longest_outline_is_read_back(clip, tmp_path, name):
    turn = np.linspace(0, 6.28, 10_000)
    shape = Envelope((np.column_stack([20 * turn, 50 + 40 * np.sin(turn)])).round(3))
    path = write(tmp_path / name, Worksheet(clip, [line("short"), Measurement("long", shape)]))
    assert read_measurements(path)[0].measurements == (line("short"), Measurement("long", shape))
    assert name.endswith(".csv") or not errors_in(path)


def test_the_report_is_valid_and_lies_in_the_clips_study(clip, tmp_path):
    assert write_report(tmp_path / "out.dcm", Worksheet(clip, EVERY_KIND)) == []
    report = pydicom.dcmread(tmp_path / "out.dcm")
    assert (report.PatientName, report.PatientID, report.StudyInstanceUID) == (
        "Müller^Anna",
        "0042",
        "1.2.3.4",
    )
    assert report.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    (series,) = report.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence
    assert [item.ReferencedSOPInstanceUID for item in series.ReferencedSOPSequence] == ["1.2.3.4.5"]
    assert len(groups_of(tmp_path / "out.dcm")) == len(EVERY_KIND)
    assert not errors_in(tmp_path / "out.dcm")


def test_another_reader_finds_the_values_the_frames_and_the_coordinates(clip, tmp_path):
    tall = Measurement("tall", Ellipse.around((50, 40), (10, 20)), frame=3)
    groups = groups_of(write(tmp_path / "out.dcm", Worksheet(clip, [tall, line("D1", frame=1)])))
    assert values_of(groups["D1"]) == {"410668003": (pytest.approx(10), "mm")}
    assert values_of(groups["tall"])["42798000"] == (pytest.approx(np.pi * 2 * 4), "mm2")
    (place,) = groups["D1"].get_measurements()[0].referenced_coordinates
    assert place.GraphicData == [10.5, 10.5, 60.5, 10.5]
    outline = groups["tall"].roi
    major, minor = outline.value.reshape(2, 2, 2).tolist()
    assert (sorted(major), sorted(minor)) == ([[50.5, 20.5], [50.5, 60.5]], [[40.5, 40.5], [60.5, 40.5]])
    frames = [
        each.ContentSequence[0].ReferencedSOPSequence[0].ReferencedFrameNumber for each in (place, outline)
    ]
    assert frames == [2, 4]


def test_doppler_values_have_their_standard_codes(duplex, tmp_path):
    groups = groups_of(write(tmp_path / "out.dcm", duplex))
    assert values_of(groups["envelope"]) == {
        "11726-7": (pytest.approx(doppler.PEAK), "cm/s"),
        "11653-3": (pytest.approx(doppler.END), "cm/s"),
        "20354-7": (pytest.approx(doppler.VTI, rel=1e-3), "cm"),
        "12023-8": (pytest.approx(doppler.RESISTIVE_INDEX), "{ratio}"),
        "103335007": (pytest.approx(doppler.BEAT), "s"),
    }
    assert list(values_of(groups["point"]).values()) == [(-20, "cm/s")]
    assert list(values_of(groups["distance"]).values()) == [(0.2, "s"), (30, "cm/s"), (150, "cm/s2")]
    assert not errors_in(tmp_path / "out.dcm")


def test_the_table_has_the_patient_the_uids_and_the_doppler_values(duplex, tmp_path):
    heading, *rows = rows_of(write(tmp_path / "out.csv", duplex))
    envelope, point, interval = (dict(zip(heading, row, strict=True)) for row in rows)
    who = ["patient_name", "patient_id", "study_date", "study_uid", "series_uid", "instance_uid", "version"]
    expected = ["Müller, Anna", "'0042", "2024-02-29", "1.2.3.4", "1.2.3.4.1", "1.2.3.4.5", "2"]
    assert [point[column] for column in who] == expected
    assert (point["velocity"], point["velocity_unit"], point["length_unit"]) == ("-20.0", "cm/s", "")
    assert [interval[column] for column in ("dx", "dx_unit", "dy", "dy_unit")] == ["0.2", "s", "30.0", "cm/s"]
    found = [float(envelope[column]) for column in ("peak_velocity", "vti", "resistive_index")]
    assert found == pytest.approx([doppler.PEAK, doppler.VTI, doppler.RESISTIVE_INDEX], rel=1e-3)


@pytest.mark.filterwarnings("ignore:Invalid value")
@pytest.mark.parametrize(
    ("elements", "notice"),
    [
        ({"PatientID": ""}, "no Patient ID"),
        ({"StudyInstanceUID": ""}, "starts a new one"),
        ({"SeriesInstanceUID": ""}, "cannot refer to it"),
        ({"PatientSex": "W"}, "malformed: Patient's Sex"),
        (None, "not a DICOM image"),
    ],
)
def test_an_incomplete_source_gives_a_valid_report_and_says_what_it_lacks(tmp_path, elements, notice):
    np.save(tmp_path / "cine.npy", stack(4, (101, 150)))
    with read_clip(
        save_cine(tmp_path / "cine.dcm", **elements) if elements else tmp_path / "cine.npy"
    ) as clip:
        assert notice in " ".join(write_report(tmp_path / "out.dcm", Worksheet(clip, EVERY_KIND)))
        assert read_measurements(tmp_path / "out.dcm")[0].worksheet(clip).measurements == EVERY_KIND
    has_evidence = "CurrentRequestedProcedureEvidenceSequence" in pydicom.dcmread(tmp_path / "out.dcm")
    assert has_evidence == ("Patient" in notice)
    assert not errors_in(tmp_path / "out.dcm")


def test_a_folder_of_stills_is_referred_to_file_by_file(tmp_path):
    for number, frame in enumerate(stack(3, (101, 150))):
        still = {"SOPClassUID": RETIRED_STILL}
        save_cine(tmp_path / "run" / f"{number}.dcm", frame[None], instance=f"1.2.{number + 1}", **still)
    with read_clip(tmp_path / "run") as clip:
        path = write(tmp_path / "out.dcm", Worksheet(clip, [line("D1", frame=2)]))
    referred = [
        each for each in pydicom.dcmread(path).iterall() if re.match("ReferencedSOP.*UID", each.keyword)
    ]
    assert {each.value for each in referred} == {RETIRED_STILL, "1.2.3"} and not errors_in(path)


def test_a_report_holds_one_study_and_replaces_no_image(clip, tmp_path):
    with read_clip(save_cine(tmp_path / "other.dcm", patient="77")) as other:
        sheets = [Worksheet(each, [line("D1")]) for each in (clip, other)]
        for path, given, cause in (
            (tmp_path / "out.dcm", sheets, "several patients or studies"),
            (tmp_path / "out.dcm", Worksheet(clip), "no measurements"),
            (other.path, sheets[0], "is not replaced"),
        ):
            with pytest.raises(InputError, match=cause):
                write_report(path, given)
    assert not (tmp_path / "out.dcm").exists()


@both_formats
def test_each_part_accepts_only_its_own_clip(clip, tmp_path, name):
    with read_clip(save_cine(tmp_path / "b" / "cine.dcm", instance="1.2.7")) as second:
        path = write(tmp_path / name, [Worksheet(clip, [line("a")]), Worksheet(second, [line("b")])])
        one, two = read_measurements(path)
        assert two.worksheet(second).measurements == (line("b"),)
    for changes, cause in (
        ({"patient": "77"}, "another patient's"),
        ({"frames": stack(4, (101, 150))[::-1]}, "other pixels"),
        ({"instance": "1.2.7"}, "not the clip"),
    ):
        with (
            read_clip(save_cine(tmp_path / "x.dcm", **changes)) as other,
            pytest.raises(InputError, match=cause),
        ):
            one.worksheet(other)


def test_the_released_table_is_checked_by_its_scale_and_its_greys():
    (part,) = read_measurements(RELEASED)
    phantom = speckle_phantom()
    assert part.worksheet(phantom).measurements == (
        Measurement("Width", Distance((35, 95), (125, 95))),
        Measurement("Lesion", Ellipse((160, 95), (240, 95), (200, 125))),
    )
    filtered = despeckle(phantom[0], preset="classic", backend="cpu")
    for other, cause in (
        (speckle_phantom(1), "greys"),
        (Clip(phantom.name, 1, lambda _: filtered, spacing=phantom.spacing), "greys"),
        (Clip(phantom.name, 1, lambda _: phantom[0]), "scale"),
    ):
        with pytest.raises(InputError, match=cause):
            part.worksheet(other)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("separator", [";", "\t"])
def test_a_table_that_a_spreadsheet_has_saved_gives_the_same(clip, tmp_path, separator, version):
    measurements = (
        line("Known", known_length=12.345),
        Measurement("P1", Polygon([(5, 5), (60.5, 9), (30, 70)]), 2, True),
    )
    heading, *rows = rows_of(write(tmp_path / "out.csv", Worksheet(clip, measurements)))
    if version == 1:
        end = heading.index("version")
        heading, rows = heading[: end + 1], [[*row[:end], "1"] for row in rows]
    rows = [[re.sub(r"^(\d+)\.(\d+)$", r"\1,\2", cell) for cell in row] for row in rows]
    rows = [["Liver study, May"], [], [cell.upper() for cell in heading], rows[0], [""] * 9, rows[1], []]
    rows = [row[::-1] for row in rows]
    (part,) = read_measurements(save_rows(tmp_path / "saved.txt", rows, delimiter=separator))
    assert part.worksheet(clip).measurements == measurements


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("points", "(10, 10) (60, 1", "line 2: its points are cut short"),
        ("points", "(10, 10)", "line 2: the distance needs 2 points"),
        ("frame", "1.5", "line 2: its frame"),
        ("shape", "star", "line 2: its shape"),
        ("known_length", "12345", "line 2: its known length"),
        ("known_length", "", "has lost that length"),
        ("version", "3", "a newer Echolume"),
        ("version", "", "line 2 has no version"),
        ("name", "Lésion", "CSV in UTF-8"),
    ],
)
def test_a_damaged_table_is_refused_with_the_cause(clip, tmp_path, column, cell, cause):
    heading, row = rows_of(write(tmp_path / "out.csv", Worksheet(clip, EVERY_KIND[:1])))
    row[heading.index(column)] = cell
    with pytest.raises(InputError, match=f"bad.csv: .*{cause}"):
        read_measurements(save_rows(tmp_path / "bad.csv", [heading, row], "cp1252"))


def test_a_report_that_is_cut_short_is_refused(clip, tmp_path):
    data = write(tmp_path / "out.dcm", Worksheet(clip, EVERY_KIND)).read_bytes()
    for length in range(200, len(data) - 10, 397):
        (tmp_path / "cut.dcm").write_bytes(data[:length])
        with pytest.raises(InputError, match=r"cut\.dcm: "):
            read_measurements(tmp_path / "cut.dcm")


def test_other_files_are_not_reports(clip, tmp_path):
    (tmp_path / "empty").touch()
    others = [*RELEASED.parent.iterdir(), clip.path, tmp_path / "empty", tmp_path / "missing", tmp_path]
    assert [path for path in others if is_report(path)] == [RELEASED]


def test_a_report_adds_only_what_is_missing_and_takes_no_name_in_use(clip):
    rounded = Measurement("renamed", Distance((10.0004, 10), (60, 10)))
    sheet = Worksheet(clip, [rounded, line("D1", 30), line("Liver", 50)])
    reported = [line("D2"), line("D1", 20), line("Liver", 40)]
    once = with_reported(sheet, reported)
    assert [each.name for each in once.measurements] == ["renamed", "D1", "Liver", "D3", "Liver (2)"]
    assert with_reported(once, reported).measurements == once.measurements
