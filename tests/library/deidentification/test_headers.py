"""What de-identifying does to a header, against the standard's table, a search of the bytes and dciodvfy."""

import datetime
import os
import struct

import pydicom
import pytest
from dicomanonymizer.dicom_anonymization_databases import dicomfields_2026c as table
from pydicom import uid
from pydicom.datadict import dictionary_has_tag, dictionary_VM, dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.sr.codedict import codes
from pydicom.tag import Tag

from echolume import despeckle_files
from echolume.batch.api import deidentify
from echolume.deidentification.key import Key
from support import dicom, patients
from support.patients import found_in, item

KEY = Key(bytes(range(32)))


@pytest.fixture(autouse=True)
def quick_blanking(monkeypatch):
    patients.blank_the_border(monkeypatch)


def copies(tmp_path, output="out", key=KEY, filtered=False):
    """De-identify the folder "in". Return the headers by their sources' names."""
    if filtered:
        outcomes = despeckle_files(tmp_path / "in", tmp_path / output, preset="classic", key=key)
    else:
        outcomes = deidentify(tmp_path / "in", tmp_path / output, key=key)
    assert [outcome.error for outcome in outcomes if outcome.error] == []
    return {outcome.source.name: pydicom.dcmread(outcome.paths[0]) for outcome in outcomes}


def day(text):
    return datetime.date.fromisoformat(text[:8])


def plant_the_table(data):
    """Give every element of the table a value of its own. Return those that can be searched for."""
    planted = []
    for number, entry in enumerate(table.ALL_TAGS):
        if len(entry) > 2 or entry[0] < 8 or entry[0] > 0x7FE0 or not dictionary_has_tag(entry):
            continue
        vr = dictionary_VR(entry)
        text = f"SECRET{number:04}"
        if vr == "UI":
            value = text = f"1.2.826.0.1.3680043.9.7777.{number}.5"
        elif vr in ("DA", "DT"):
            value = text = "20210607"
        elif vr == "SQ":
            value = [item(PatientName=text) if entry in table.X_Z_U_STAR_TAGS else item(CodeMeaning=text)]
        elif vr in ("OB", "UN"):
            value = text.encode()
        elif (
            vr in ("AE", "CS", "LO", "LT", "PN", "SH", "ST", "UC", "UR", "UT")
            and dictionary_VM(entry)[0] == "1"
        ):
            value = "F" if entry == (0x0010, 0x0040) else text
        else:
            value = {"TM": "101500", "AS": "064Y", "DS": "71", "IS": "71", "US": 4}.get(vr)
            value = value if dictionary_VM(entry)[0] == "1" else None
        data.add_new(entry, vr, value)
        planted.append(text)
    return planted


@pytest.mark.parametrize("filtered", [False, True])
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_no_element_of_the_table_keeps_its_value_at_any_depth(tmp_path, syntax, filtered):
    data = patients.image(syntax=syntax)
    planted = plant_the_table(data)
    nested = item(CodeValue="T-62000", CodingSchemeDesignator="SRT", CodeMeaning="Liver")
    plant_the_table(nested)
    data.AnatomicRegionSequence = [item(CodeMeaning="Abdomen", AnatomicRegionModifierSequence=[nested])]
    (tmp_path / "in").mkdir()
    dicom.save(data, tmp_path / "in" / "a")
    result = copies(tmp_path, filtered=filtered)["a"]
    assert len(planted) > 600
    assert found_in(tmp_path / "out", planted) == []
    assert result.AnatomicRegionSequence[0].AnatomicRegionModifierSequence[0].CodeMeaning == "Liver"
    removed = {Tag(entry) for entry in table.X_TAGS if len(entry) == 2}
    left = {element.keyword for element in result.iterall() if element.tag in removed}
    assert left == ({"SeriesDescription"} if filtered else set())
    assert (result.PatientSex, result.PatientBirthDate, result.AccessionNumber) == ("", "", "")


@pytest.mark.parametrize("filtered", [False, True])
def test_nothing_survives_where_the_table_does_not_look(tmp_path, filtered):
    def name_as_unknown(text):
        element = struct.pack("<HHI", 0x0010, 0x0010, len(text)) + text
        return struct.pack("<HHI", 0xFFFE, 0xE000, len(element)) + element

    view = item(CodeValue="G-A138", CodingSchemeDesignator="SRT", CodeMeaning="Coronal")
    view.private_block(0x0029, "SECRET maker", create=True).add_new(1, "LO", "SECRET nested")
    view.EvaluatorName = "SECRET^Evaluator"
    data = patients.image(
        ViewCodeSequence=[view],
        StageName="Quillfeather 2",
        ViewName="Apical",
        RetrieveURL="https://SECRET.invalid/1",
        PatientDeathDateInAlternativeCalendar="SECRET",
        IssuerOfAccessionNumberSequence=[item(LocalNamespaceEntityID="SECRET hospital")],
        EncryptedAttributesSequence=[item(EncryptedContent=b"SECRET")],
        IconImageSequence=[item(Rows=1, Columns=6)],
        WaveformSequence=[item(WaveformOriginality="SECRET")],
        TransducerData=["C5-2", "SECRET serial"],
        DeidentificationMethod="SECRET script",
        DataSetTrailingPadding=b"SECRET",
    )
    data.IconImageSequence[0].add_new("PixelData", "OB", b"SECRET")
    data.private_block(0x0019, "ACME", create=True).add_new(2, "SQ", [item(PatientName="SECRET^Private")])
    data.private_block(0x7FE1, "ACME", create=True).add_new(1, "OB", b"SECRET")
    data.add_new(0x0018_0FFE, "LO", "SECRET unknown")
    for group in (0x5000, 0x5002, 0x6000, 0x601E):
        data.add_new((group, 0x0022), "LO", "SECRET description")
        data.add_new((group, 0x3000), "OW", b"SECRET")
    data.preamble = b"SECRET".ljust(128)
    data.file_meta.SourceApplicationEntityTitle = "SECRET"
    data.file_meta.ImplementationVersionName = "SECRET"
    folder = tmp_path / "in" / "Quillfeather"
    folder.mkdir(parents=True)
    path = dicom.save_with_raw(
        data,
        folder / "SECRET.dcm",
        AnatomicRegionSequence=("UN", name_as_unknown(b"SECRET^Unknown")),
        ManufacturerModelName=("OB", b"SECRET"),
    )
    assert path.read_bytes().count(b"SECRET") > 24
    result = copies(tmp_path, filtered=filtered)["SECRET.dcm"]
    assert (
        found_in(tmp_path / "out", ["SECRET", "Quillfeather", "Zebedee", "774411", "7777.1", "19570314"])
        == []
    )
    assert not [element for element in result.iterall() if element.tag.is_private]
    assert (result.ViewName, result.ViewCodeSequence[0].CodeMeaning) == ("Apical", "Coronal")


@pytest.mark.parametrize("filtered", [False, True])
def test_labels_lose_the_patient_the_staff_the_site_and_true_dates(tmp_path, filtered):
    patients.save(
        tmp_path / "in" / "a",
        PatientName="Quillfeather^Philip",
        Manufacturer="Philips",
        OperatorsName="Brightwater^Tam",
        InstitutionName="St Judith",
        DeviceSerialNumber="SN99120034",
        StationName="LOGIQE9",
        ManufacturerModelName="LOGIQE9",
        SoftwareVersions=["LOGIQE9 R5", "", "SN99120034"],
        ProcessingFunction="Tam's OB",
        StageName="QuillfeatherZ",
        ViewName="Tamponade",
        BodyPartExamined="QUILLFEATHER",
        EventTimerNames=["scan 20210607", "MRN774411a"],
        ProcedureCodeSequence=[item(CodeValue="1", CodingSchemeDesignator="99L", CodeMeaning="US ST JUDITH")],
        TimeSource="ntp.clinic",
    )
    result = copies(tmp_path, filtered=filtered)["a"]
    planted = ["Tam's", "Judith", "99120034", "Quillfeather", "20210607", "774411", "ntp.clinic"]
    assert found_in(tmp_path / "out", planted) == []
    assert (result.ManufacturerModelName, result.ViewName) == ("LOGIQE9", "Tamponade")
    assert result.Manufacturer == "Philips"
    assert result.SoftwareVersions == ["LOGIQE9 R5", "", "REMOVED"]


@pytest.mark.parametrize("filtered", [False, True])
def test_it_is_declared_and_valid_and_keeps_calibration_and_timing(tmp_path, filtered):
    trace = dicom.region((50, 182, 189, 198), deltas=(0.004, -1.5), units=(4, 7), layout=3)
    trace.ReferencePixelX0 = 0
    trace.ReferencePixelY0 = 11
    trace.ReferencePixelPhysicalValueY = 0.0
    regions = [dicom.region(patients.SCAN), trace]
    for region in regions:
        region.RegionFlags = 0
    source = patients.save(
        tmp_path / "in" / "a",
        patients.scan(3),
        SequenceOfUltrasoundRegions=regions,
        HeartRate=61,
        InstitutionName="General",
        ReferencedStudySequence=[item(ReferencedSOPClassUID="1.2.3", ReferencedSOPInstanceUID="1.2.3.4")],
        PatientSexNeutered="",
    )
    result = copies(tmp_path, filtered=filtered)["a"]
    assert (result.PatientIdentityRemoved, result.BurnedInAnnotation) == ("YES", "NO")
    assert result.LongitudinalTemporalInformationModified == "MODIFIED"
    declared = {(code.CodeValue, code.CodeMeaning) for code in result.DeidentificationMethodCodeSequence}
    known = codes.DCM
    methods = (
        known.BasicApplicationConfidentialityProfile,
        known.CleanPixelDataOption,
        known.RetainLongitudinalTemporalInformationModifiedDatesOption,
    )
    assert declared == {(code.value, code.meaning) for code in methods}
    assert list(result.SequenceOfUltrasoundRegions) == regions
    assert (result.FrameTime, result.HeartRate, result.StudyTime) == (33.25, 61, "101500")
    assert result.file_meta.MediaStorageSOPInstanceUID == result.SOPInstanceUID
    assert dicom.errors_in(result.filename) <= dicom.errors_in(source)


def test_a_key_gives_the_same_patient_in_every_run_and_no_key_gives_another(tmp_path):
    patients.save(tmp_path / "in" / "a")
    fields = ("PatientID", "PatientName", "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
    first, again = (copies(tmp_path, name, tmp_path / "key.json")["a"] for name in "12")
    assert first == again
    assert os.path.relpath(first.filename, tmp_path / "1") == os.path.relpath(again.filename, tmp_path / "2")
    runs = [first, copies(tmp_path, "3", None)["a"], copies(tmp_path, "4", None)["a"]]
    for field in fields:
        assert len({str(run.get(field)) for run in runs}) == 3


def test_a_patients_dates_move_together(tmp_path):
    patients.save(tmp_path / "in" / "a", ContentDate="20210608", AcquisitionDateTime="20210608000102.5+0200")
    patients.save(
        tmp_path / "in" / "b", StudyDate="20240229", StudyInstanceUID="1.2.3", SeriesDate="19700101"
    )
    patients.save(tmp_path / "in" / "c", PatientID="other", AcquisitionDateTime="202106")
    a, b, c = copies(tmp_path).values()
    shift = day("20210607") - day(a.StudyDate)
    assert shift.days >= 365
    assert day("20210608") - day(a.ContentDate) == day("20240229") - day(b.StudyDate) == shift
    assert a.AcquisitionDateTime == f"{a.ContentDate}000102.5"
    assert b.SeriesDate == "19000101"  # Moved, an unset clock's date would show the shift.
    assert c.StudyDate != a.StudyDate
    assert len(c.AcquisitionDateTime) == 6 and c.AcquisitionDateTime < "202007"


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ({}, {"PatientName": "Married^Zebedee"}, True),
        ({}, {"PatientID": "MRN774412"}, False),
        ({"IssuerOfPatientID": "North"}, {"IssuerOfPatientID": "South"}, False),
        ({"PatientID": ""}, {"PatientID": "", "PatientName": "QUILLFEATHER^ZEBEDEE^^^"}, True),
        ({"PatientID": ""}, {"PatientID": "", "PatientName": "Other^Zebedee"}, False),
        ({"PatientID": ""}, {"PatientID": "", "PatientBirthDate": "19900101"}, False),
        ({"PatientID": "UNKNOWN"}, {"PatientID": "UNKNOWN", "PatientName": "Other^Zebedee"}, False),
        ({"PatientID": "", "PatientName": ""}, {"PatientID": "", "PatientName": ""}, False),
        (
            {"PatientID": "0", "PatientName": "Anonymous"},
            {"PatientID": "0", "PatientName": "Anonymous"},
            False,
        ),
    ],
)
def test_patients_are_neither_merged_nor_split(tmp_path, one, other, is_same):
    patients.save(tmp_path / "in" / "a", **one)
    patients.save(tmp_path / "in" / "a2", **one)
    patients.save(tmp_path / "in" / "b", StudyInstanceUID="1.2.3", **other)
    a, same_study, b = copies(tmp_path).values()
    assert a.PatientID == same_study.PatientID
    assert (a.PatientID == b.PatientID) == is_same


def test_one_id_with_two_birth_dates_is_reported(tmp_path):
    patients.save(tmp_path / "in" / "a")
    patients.save(tmp_path / "in" / "b", PatientBirthDate="19900101")
    a, b = deidentify(tmp_path / "in", tmp_path / "out")
    assert ["another birth date" in " ".join(outcome.notices) for outcome in (a, b)] == [False, True]


@pytest.mark.parametrize("instance", ["1.2.3.44", "1.2.03.ill-formed"])
def test_references_between_files_hold(tmp_path, instance):
    def raw_uid(keyword):
        return RawDataElement(Tag(keyword), "UI", len(stored), stored, 0, False, True)

    stored = instance.encode() + b"\0" * (len(instance) % 2)
    reference = item(ReferencedSOPClassUID=uid.UltrasoundMultiFrameImageStorage)
    reference["ReferencedSOPInstanceUID"] = raw_uid("ReferencedSOPInstanceUID")
    first = patients.image(FrameOfReferenceUID="1.2.3.9")
    first["SOPInstanceUID"] = raw_uid("SOPInstanceUID")
    patients.save(tmp_path / "in" / "b", ReferencedImageSequence=[reference], FrameOfReferenceUID="1.2.3.9")
    dicom.save(first, tmp_path / "in" / "a")
    a, b = copies(tmp_path, key=None).values()
    (reference,) = b.ReferencedImageSequence
    assert (reference.ReferencedSOPClassUID, reference.ReferencedSOPInstanceUID) == (
        a.SOPClassUID,
        a.SOPInstanceUID,
    )
    assert a.SOPInstanceUID not in (instance, b.SOPInstanceUID)
    for shared in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"):
        assert a.get(shared) == b.get(shared) != first.get(shared)


def test_a_filtered_copy_has_its_own_uids_and_refers_to_the_unfiltered_one(tmp_path):
    patients.save(tmp_path / "in" / "a")
    plain = copies(tmp_path)["a"]
    filtered, again = (copies(tmp_path, name, filtered=True)["a"] for name in "12")
    assert (filtered.PatientID, filtered.StudyInstanceUID) == (plain.PatientID, plain.StudyInstanceUID)
    assert again.SOPInstanceUID == filtered.SOPInstanceUID != plain.SOPInstanceUID
    assert again.SeriesInstanceUID == filtered.SeriesInstanceUID != plain.SeriesInstanceUID
    assert filtered.SourceImageSequence[0].ReferencedSOPInstanceUID == plain.SOPInstanceUID


def test_images_without_uids_get_their_own(tmp_path):
    for seed, name in enumerate("ab"):
        data = patients.image(patients.scan(seed=seed))
        (tmp_path / "in").mkdir(exist_ok=True)
        blank = dict.fromkeys(("SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID"), ("UI", b""))
        dicom.save_with_raw(data, tmp_path / "in" / name, **blank)
    a, b = copies(tmp_path).values()
    assert a.StudyInstanceUID == b.StudyInstanceUID
    assert a.SOPInstanceUID != b.SOPInstanceUID
    assert all(one.is_valid for one in (a.StudyInstanceUID, a.SeriesInstanceUID, a.SOPInstanceUID))
