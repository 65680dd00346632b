"""Against Debian's Orthanc."""

import dataclasses

import numpy as np
import pydicom
import pytest
from pydicom import uid

from echolume import read_clip
from echolume.pacs import PacsError, Query, Receiver, Tls, echo, find, get, send
from support import pacs
from support.orthanc import in_namespace, running_orthanc

SYNTAXES = (
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.RLELossless,
    uid.JPEGBaseline8Bit,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.MPEG4HP41,
)


def contents(datasets):
    return {
        data.get("SOPInstanceUID") or data.file_meta.MediaStorageSOPInstanceUID: (
            data.file_meta.TransferSyntaxUID,
            data.get("PixelData"),
        )
        for data in datasets
    }


def read_all(paths):
    return [pydicom.dcmread(path) for path in paths]


@pytest.fixture(scope="class")
def shared(tmp_path_factory):
    with running_orthanc(tmp_path_factory.mktemp("orthanc")) as orthanc:
        yield orthanc


@pytest.fixture
def orthanc(shared):
    shared.clear()
    return shared


@in_namespace
class TestOrthanc:
    def test_every_syntax_and_a_report_go_and_come_back_as_they_were(self, orthanc, tmp_path):
        datasets = [pacs.compressed(number, syntax)[0] for number, syntax in enumerate(SYNTAXES)]
        paths = pacs.save_all(tmp_path / "in", [*datasets, pacs.report()])
        echo(orthanc.server)
        sent = send(orthanc.server, tmp_path / "in")
        assert (sent.problems, sent.notes, sent.paths) == ([], [], paths)
        assert contents(orthanc.datasets()) == contents(read_all(paths))
        got = get(orthanc.server, pacs.STUDY, tmp_path / "out")
        assert got.problems == []
        assert contents(read_all(got.paths)) == contents(read_all(paths))

    def test_a_deflated_file_goes_plain_since_it_would_be_stored_cut_short(self, orthanc, tmp_path):
        data, frames = pacs.compressed(1, uid.DeflatedExplicitVRLittleEndian)
        sent = send(orthanc.server, pacs.save_all(tmp_path / "in", [data]))
        assert sent.complete
        assert "sent as Explicit VR Little Endian" in sent.notes[0]
        np.testing.assert_array_equal(orthanc.datasets()[0].pixel_array, frames)

    def test_the_samples_go_and_come_back(self, orthanc, tmp_path, sample):
        folder = sample("ob_palette_rle.dcm").parent
        sent = send(orthanc.server, folder)
        assert sent.problems == []
        assert len(sent.paths) >= 9
        got = get(orthanc.server, find(orthanc.server).studies, tmp_path)
        assert got.problems == []
        assert contents(read_all(got.paths)) == contents(read_all(sent.paths))

    def test_a_study_of_more_classes_than_one_association_holds(self, orthanc, tmp_path):
        classes = [f"1.2.840.10008.5.1.4.1.1.{end}" for end in ("6.1", "3.1", "7", "7.2", "2", "4", "12.1")]
        datasets = [pacs.compressed(number, uid.JPEG2000Lossless)[0] for number in range(len(classes))]
        for data, class_uid in zip(datasets, classes, strict=True):
            data.SOPClassUID = class_uid
        for path in pacs.save_all(tmp_path / "in", datasets):
            orthanc.upload(path)
        got = get(orthanc.server, pacs.STUDY, tmp_path / "out")
        assert got.problems == []
        assert contents(read_all(got.paths)) == contents(datasets)

    def test_searching_as_people_type(self, orthanc, tmp_path):
        patients = {"Müller^Jürgen": "20240325", "山田^太郎": "20240401", "van der Berg^Anna": "20231231"}
        datasets = [
            pacs.image(
                number,
                SpecificCharacterSet="ISO_IR 192",
                PatientName=name,
                PatientID=f"P{number}",
                StudyDate=date,
                StudyInstanceUID=f"2.25.{number}",
                StudyDescription=f"Left kidney {number}",
            )
            for number, (name, date) in enumerate(patients.items(), 1)
        ]
        for path in pacs.save_all(tmp_path / "in", datasets):
            orthanc.upload(path)

        def names(**fields):
            found = find(orthanc.server, Query(**fields))
            assert found.problems == []
            return [study.identity.patient_name for study in found.studies]

        mueller, yamada, berg = patients
        assert names() == names(modality="us") == [yamada, mueller, berg]
        for typed in ("müll", "Müller, J", "Jürgen Müller", "Mu\u0308ller", "*ller*"):
            assert names(patient_name=typed) == [mueller]
        assert (
            names(patient_name="山田") == names(patient_id="P2") == names(description="kidney 2") == [yamada]
        )
        assert names(patient_name="Anna van der Berg") == names(date="..2023") == [berg]
        assert names(date="25 March 2024") == names(date="2024-03") == [mueller]
        assert names(modality="CT") == []
        (study,) = find(orthanc.server, Query(patient_id="P1")).studies
        assert (study.uid, study.modalities, study.files) == ("2.25.1", ("US",), 1)
        got = get(orthanc.server, Query(date="2024"), tmp_path / "out")
        assert {data.PatientID for data in read_all(got.paths)} == {"P1", "P2"}

    def test_its_refusals_are_explained(self, orthanc, tmp_path):
        unlisted = dataclasses.replace(orthanc.server, calling_ae="STRANGER")
        for ask in (find, lambda server: get(server, pacs.STUDY, tmp_path)):
            with pytest.raises(PacsError, match=r"^Orthanc \(ORTHANC@.*does not list .* STRANGER"):
                ask(unlisted)
        with pytest.raises(PacsError, match="rejected the AE title OTHER"):
            echo(dataclasses.replace(orthanc.server, ae_title="OTHER"))
        with pytest.raises(PacsError, match=r"no (such )?study"):
            get(orthanc.server, "2.25.404", tmp_path)
        with pytest.raises(PacsError, match="TLS"):
            echo(dataclasses.replace(orthanc.server, tls=Tls(), timeout=2))

    def test_it_sends_to_the_receiver(self, orthanc, tmp_path):
        datasets = [pacs.compressed(1, uid.JPEG2000Lossless)[0], pacs.image(2), pacs.report()]
        for path in pacs.save_all(tmp_path / "in", datasets):
            orthanc.upload(path)
        problems = []
        with Receiver(tmp_path / "out", 11112, on_problem=problems.append):
            for _ in range(2):
                orthanc.rest("/modalities/echolume/store", orthanc.rest("/studies"))
        assert problems == []
        assert len(pacs.everything_in(tmp_path / "out")) == 3
        assert contents(read_all(pacs.everything_in(tmp_path / "out"))) == contents(datasets)

    def test_tls_both_ways_and_a_server_that_takes_no_compression(self, tmp_path):
        keys = pacs.make_certificates(tmp_path)
        settings = {
            "DicomTlsEnabled": True,
            "DicomTlsCertificate": str(keys / "server.pem"),
            "DicomTlsPrivateKey": str(keys / "server.key"),
            "DicomTlsTrustedCertificates": str(keys / "ca.pem"),
            "AcceptedTransferSyntaxes": [uid.ImplicitVRLittleEndian],
        }
        data, frames = pacs.compressed(1, uid.JPEG2000Lossless)
        with running_orthanc(tmp_path, **settings) as orthanc:
            tls = Tls(keys / "ca.pem", keys / "client.pem", keys / "client.key")
            server = dataclasses.replace(orthanc.server, tls=tls)
            assert send(server, pacs.save_all(tmp_path / "in", [data])).complete
            np.testing.assert_array_equal(orthanc.datasets()[0].pixel_array, frames)
            (path,) = get(server, pacs.STUDY, tmp_path / "out").paths
            with pytest.raises(PacsError, match="TLS"):
                echo(orthanc.server)
        with read_clip(path) as clip:
            np.testing.assert_array_equal(list(clip), frames)

    def test_only_a_receiver_that_was_asked_to_listens_beyond_its_own_address(self, orthanc, tmp_path):
        with Receiver(tmp_path, 0) as private, Receiver(tmp_path, 0, host="0.0.0.0") as public:
            assert (private.is_public, public.is_public) == (False, True)
            echo(f"ECHOLUME@127.0.0.2:{public.port}")
            with pytest.raises(PacsError, match="refused"):
                echo(f"ECHOLUME@127.0.0.2:{private.port}")
