"""Get and send, against pynetdicom."""

import dataclasses
import tracemalloc

import numpy as np
import pydicom
import pydicom.examples
import pytest
from pydicom import uid
from pydicom.fileset import FileSet

from echolume import read_clip
from echolume.pacs import PacsError, Receiver, get, send
from echolume.pacs.contexts import MOST_CONTEXTS, likely_offers_to_get
from support import dicom, pacs

LOSSLESS = (
    *uid.UncompressedTransferSyntaxes,
    uid.RLELossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
)
SYNTAXES = (*LOSSLESS, uid.JPEGBaseline8Bit, uid.MPEG4HP41)
PLAIN = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)


def frames_of(path):
    with read_clip(path) as clip:
        return np.array(list(clip))


@pytest.fixture
def varied(tmp_path):
    datasets = [pacs.compressed(number, syntax)[0] for number, syntax in enumerate(SYNTAXES)]
    return pacs.save_all(tmp_path / "in", [*datasets, pacs.report()])


def test_files_are_sent_byte_for_byte(make_peer, varied):
    peer = make_peer()
    sent = send(peer.server, varied[0].parent)
    assert (sent.complete, sent.paths, sent.notes) == (True, varied, [])
    assert peer.raw == [pacs.data_set_bytes(path) for path in varied]
    assert [data.file_meta.TransferSyntaxUID for data in peer.stored[:-1]] == list(SYNTAXES)


@pytest.mark.parametrize("can_search", [True, False])
def test_every_syntax_comes_as_it_is_stored(make_peer, varied, tmp_path, can_search):
    peer = make_peer(map(pydicom.dcmread, varied), services=None if can_search else [pacs.GET])
    got = get(peer.server, pacs.STUDY, tmp_path / "out")
    assert (got.complete, got.total) == (True, len(varied))
    assert list(map(pacs.data_set_bytes, got.paths)) == list(map(pacs.data_set_bytes, varied))
    for path, original in zip(got.paths[:-1], varied, strict=False):
        np.testing.assert_array_equal(frames_of(path), frames_of(original))
    assert get(peer.server, pacs.STUDY, tmp_path / "out").paths == got.paths
    assert pacs.everything_in(tmp_path / "out") == sorted(got.paths)
    assert len(likely_offers_to_get()) < MOST_CONTEXTS


@pytest.mark.parametrize("plain", PLAIN)
def test_a_refused_syntax_goes_uncompressed_without_loss(make_peer, varied, tmp_path, plain):
    wide = pacs.pixels(dtype=np.uint16)
    odd = pacs.image(51, pacs.pixels(shape=(1, 5, 7, 3)), photometric="YBR_FULL")
    odd.compress(uid.RLELossless, encoding_plugin="pydicom", generate_instance_uid=False)
    odd.SpecificCharacterSet = "ISO_IR 192"
    odd.PatientName = "山田^太郎"
    odd.private_block(0x7FE1, "After the pixels", create=True).add_new(1, "OB", b"kept")
    paths = varied + pacs.save_all(
        tmp_path / "more", [pacs.image(50, wide, syntax=uid.ExplicitVRBigEndian), odd]
    )
    peer = make_peer(syntaxes=[plain])
    sent = send(peer.server, paths)
    assert (sent.problems, sent.paths) == ([], paths)
    assert all(f"sent as {plain.name}" in note for note in sent.notes)
    for number in range(len(LOSSLESS)):
        np.testing.assert_array_equal(peer.stored[number].pixel_array, pacs.pixels(number))
    for number in range(len(LOSSLESS), len(SYNTAXES)):
        assert peer.stored[number].LossyImageCompression == "01"
        copy = dicom.save(peer.stored[number], tmp_path / "copy.dcm")
        np.testing.assert_array_equal(frames_of(copy), frames_of(paths[number]))
    np.testing.assert_array_equal(peer.stored[-2].pixel_array, wide)
    last = peer.stored[-1]
    assert (last.PhotometricInterpretation, last.PatientName) == ("YBR_FULL", "山田^太郎")
    assert last[0x7FE1_1001].value == b"kept"
    assert last.PixelData[:105] == pacs.pixels(shape=(1, 5, 7, 3)).tobytes()


def test_the_samples_go_uncompressed_as_echolume_reads_them(make_peer, sample, tmp_path):
    peer = make_peer(syntaxes=[uid.ImplicitVRLittleEndian], classes=[*pacs.CLASSES, pacs.RETIRED])
    sent = send(peer.server, sample("ob_palette_rle.dcm").parent)
    assert sent.problems == []
    for path, data in zip(sent.paths, peer.stored, strict=True):
        with read_clip(path) as original, read_clip(dicom.save(data, tmp_path / "copy.dcm")) as copy:
            assert (len(copy), copy.spacing) == (len(original), original.spacing)
            np.testing.assert_array_equal(copy[len(copy) - 1], original[len(copy) - 1], err_msg=path.name)


@pytest.mark.parametrize("syntaxes", [None, [uid.ImplicitVRLittleEndian]])
def test_a_retired_class_goes_as_its_successor_only_if_it_must(make_peer, tmp_path, syntaxes):
    datasets = [pacs.compressed(number, syntax)[0] for number, syntax in enumerate(LOSSLESS)]
    for data in datasets:
        data.SOPClassUID = pacs.RETIRED
    paths = pacs.save_all(tmp_path, datasets)
    for class_uid, classes in ((uid.UltrasoundImageStorage, []), (pacs.RETIRED, [pacs.RETIRED])):
        peer = make_peer(syntaxes=syntaxes, classes=[*pacs.CLASSES, *classes])
        sent = send(peer.server, paths)
        assert sent.paths == paths
        assert sum("retired form" in note for note in sent.notes) == (0 if classes else len(paths))
        for number, data in enumerate(peer.stored):
            assert data.SOPClassUID == data.file_meta.MediaStorageSOPClassUID == class_uid
            copy = dicom.save(data, tmp_path / "copy")
            np.testing.assert_array_equal(frames_of(copy), pacs.pixels(number))


def test_a_dicomdir_sends_the_files_that_it_names(make_peer):
    dicomdir = pydicom.examples.get_path("dicomdir")
    named = FileSet(dicomdir)
    peer = make_peer(classes={file.SOPClassUID for file in named})
    assert send(peer.server, dicomdir).complete
    assert {data.SOPInstanceUID for data in peer.stored} == {file.SOPInstanceUID for file in named}


def test_more_kinds_of_file_than_one_association_holds(make_peer, tmp_path):
    classes = [f"1.2.840.10008.5.1.4.1.1.{end}" for end in ("6.1", "3.1", "7", "7.2", "2", "4", "12.1", "20")]
    syntaxes = uid.MPEGTransferSyntaxes
    datasets = [
        dicom.with_streams(pacs.image(100 * row + column, SOPClassUID=class_uid), syntax, [b"opaque"])
        for row, class_uid in enumerate(classes)
        for column, syntax in enumerate(syntaxes)
    ]
    assert len(datasets) >= MOST_CONTEXTS
    peer = make_peer(classes=classes)
    assert send(peer.server, pacs.save_all(tmp_path, datasets)).complete
    assert len(peer.stored) == len(datasets)


def test_one_bad_file_does_not_stop_the_others(make_peer, tmp_path):
    datasets = [pacs.image(number) for number in range(1, 8)]
    datasets[4].SOPClassUID = uid.CTImageStorage
    paths = pacs.save_all(tmp_path / "in", datasets)
    paths[5].write_bytes(paths[5].read_bytes()[:-10])
    (tmp_path / "picture.txt").write_text("no DICOM here")
    peer = make_peer()
    answers = {"2.25.100.2": 0xA700, "2.25.100.3": 0xB000}
    peer.on_store = lambda event: (
        pacs.drop(event)
        if event.dataset.SOPInstanceUID == "2.25.100.4"
        else answers.get(event.dataset.SOPInstanceUID, 0)
    )
    sent = send(peer.server, [*paths, paths[0], tmp_path / "picture.txt", tmp_path / "absent.dcm"])
    assert sent.paths == [paths[0], paths[2], paths[6]]
    assert sent.summary == f"Sent 3 of 9 files to {peer.server}, with 6 problems."
    assert "3.dcm" in sent.notes[0] and "stored it with a warning" in sent.notes[0]
    causes = {
        "6.dcm": "cut short",
        "picture.txt": "not DICOM",
        "absent.dcm": "No such file",
        "2.dcm": f"{peer.server} refused it: it is out of space",
        "4.dcm": f"not confirmed by {peer.server}: it dropped the connection",
        "5.dcm": "does not take CT Image Storage",
    }
    for problem, (name, cause) in zip(sent.problems, causes.items(), strict=True):
        assert f"{name}: " in problem
        assert cause in problem


def test_no_cut_of_a_file_is_sent(make_peer, tmp_path):
    data, _ = pacs.compressed(1, uid.RLELossless)
    data.SequenceOfUltrasoundRegions = [dicom.region((0, 0, 9, 9))]
    data["SequenceOfUltrasoundRegions"].is_undefined_length = True
    content = dicom.save(data, tmp_path / "whole").read_bytes()
    cuts = [*range(0, len(content), 13), *range(len(content) - 12, len(content) - 4)]
    for cut in cuts:
        (tmp_path / f"{cut}.dcm").write_bytes(content[:cut])
    sent = send(make_peer().server, tmp_path)
    assert (sent.paths, len(sent.problems)) == ([tmp_path / "whole"], len(set(cuts)))


def test_a_stalled_server_is_given_up_and_the_rest_is_listed(make_peer, tmp_path):
    peer = make_peer()
    peer.on_store = peer.stall
    sent = send(dataclasses.replace(peer.server, timeout=1), pacs.save_all(tmp_path, map(pacs.image, (1, 2))))
    assert "1 s, which is the timeout" in sent.problems[0]
    assert sent.problems[1].endswith(f"2.dcm: not sent to {peer.server}")


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ("drop", "dropped the connection"),
        ("omit", "reported success, but left out 1 file"),
        ("fail", "could not deliver 1 file"),
    ],
)
def test_a_partial_study_is_kept_and_reported(make_peer, tmp_path, trouble, cause):
    peer = make_peer([pacs.image(1), pacs.image(2)])

    def on_get(event):
        yield 1 if trouble == "omit" else 2
        yield 0xFF00, peer.datasets[0]
        if trouble == "drop":
            pacs.drop(event)
        yield 0xFF00, pacs.image(2, SOPClassUID=uid.CTImageStorage)

    peer.on_get = on_get
    got = get(peer.server, pacs.STUDY, tmp_path)
    assert got.summary == f"Got 1 of 2 files from {peer.server}, with 1 problem."
    assert cause in got.problems[0]
    assert pacs.everything_in(tmp_path) == got.paths


def test_an_unknown_study_is_an_error(make_peer, tmp_path):
    with pytest.raises(PacsError, match="has no study"):
        get(make_peer([pacs.image()]).server, "2.25.404", tmp_path)


def test_a_large_file_is_never_whole_in_memory(tmp_path):
    (path,) = pacs.save_all(tmp_path / "in", [pacs.image(frames=np.zeros((64, 1024, 1024), np.uint8))])
    with Receiver(tmp_path / "out", 0) as receiver:
        send(receiver.address, pacs.save_all(tmp_path / "small", [pacs.image(2)]))  # For the imports.
        tracemalloc.start()
        try:
            assert send(receiver.address, path).complete
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < 16 << 20
    assert pacs.data_set_bytes(path) in map(pacs.data_set_bytes, pacs.everything_in(tmp_path / "out"))
