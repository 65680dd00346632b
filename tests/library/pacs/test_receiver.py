"""The receiver, with pynetdicom as the scanner."""

import concurrent.futures
import errno
import io
import os
import re
import socket
import ssl
import stat
import subprocess
import sys
from pathlib import Path

import pydicom
import pytest
from pydicom import uid
from pynetdicom import _config
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.dimse_primitives import C_STORE

from echolume.errors import InputError
from echolume.pacs import PacsError, Receiver, Server, Tls, echo
from support import pacs


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "a" / "inbox"


@pytest.fixture
def start(folder):
    receivers = []

    def start(**options):
        arrivals, problems = [], []
        receiver = Receiver(folder, 0, on_file=arrivals.append, on_problem=problems.append, **options)
        receiver.arrivals, receiver.problems = arrivals, problems
        receivers.append(receiver)
        return receiver

    yield start
    for receiver in receivers:
        receiver.close()


def send_half(association, data):
    request = C_STORE()
    request.MessageID = 1
    request.AffectedSOPClassUID = data.SOPClassUID
    request.AffectedSOPInstanceUID = data.SOPInstanceUID
    request.DataSet = io.BytesIO(bytes(40_000))
    message = C_STORE_RQ()
    message.primitive_to_message(request)
    for pdu in list(message.encode_msg(3, 16_000))[:-1]:
        association.dul.send_pdu(pdu)


def test_it_stores_what_comes_as_it_came(start, tmp_path):
    retired = pacs.image(3, SOPClassUID=pacs.RETIRED)
    private = pacs.image(4, SOPClassUID="2.25.77")
    datasets = [pacs.compressed(1, uid.JPEGLSLossless)[0], pacs.report(), retired, private]
    receiver = start()
    assert (receiver.host, receiver.is_public) == ("127.0.0.1", False)
    echo(receiver.address)
    paths = pacs.save_all(tmp_path / "in", datasets)
    assert pacs.store(receiver.port, *map(pydicom.dcmread, paths)) == [0] * 4
    for arrival, path in zip(receiver.arrivals, paths, strict=True):
        assert pacs.data_set_bytes(arrival.path) == pacs.data_set_bytes(path)
        syntaxes = {pydicom.dcmread(it).file_meta.TransferSyntaxUID for it in (arrival.path, path)}
        assert len(syntaxes) == 1
    receiver.close()
    assert receiver.problems == []


def test_no_name_comes_from_the_sender(start, folder, tmp_path):
    uids = ("../../escaped", "CON", "1.2.3")
    datasets = [pacs.image(SOPInstanceUID=name, StudyInstanceUID=name, PatientID=name) for name in uids]
    assert pacs.store(start().port, *datasets, title="../up") == [0, 0, 0]
    files = [path for path in pacs.everything_in(tmp_path) if path not in (folder, folder.parent)]
    assert len(files) == 3
    assert all(path.parent == folder and re.fullmatch(r"[0-9a-f]{20}\.dcm", path.name) for path in files)


@pytest.mark.parametrize("has_links", [True, False])
def test_a_repeat_is_taken_once_and_another_file_of_that_uid_is_kept(start, folder, monkeypatch, has_links):
    def refuse(*arguments):
        raise PermissionError(errno.EPERM, "no links on this disk")

    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    first, other = pacs.image(1), pacs.image(1, pacs.pixels(2))
    receiver = start()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda title: pacs.store(receiver.port, first, title=title), "ABC")) == [[0]] * 3
    assert sorted(arrival.repeated for arrival in receiver.arrivals) == [False, True, True]
    later = start()
    assert pacs.store(later.port, other, first, other) == [0, 0, 0]
    assert [(it.conflicting, it.repeated) for it in later.arrivals] == [(True, False), *[(False, True)] * 2]
    stored = sorted(pydicom.dcmread(path).PixelData for path in pacs.everything_in(folder))
    assert stored == sorted([first.PixelData, other.PixelData])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot flush a folder")
def test_success_comes_only_after_the_file_and_its_name_are_flushed(start, folder, monkeypatch):
    receiver = start()
    flushed = []

    def flush(descriptor):
        flushed.append((stat.S_ISDIR(os.fstat(descriptor).st_mode), len(list(folder.glob("*.dcm")))))
        if len(flushed) > 2:
            raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(os, "fsync", flush)
    assert pacs.store(receiver.port, pacs.image(1), pacs.image(2)) == [0, 0xA700]
    assert flushed == [(False, 0), (True, 1), (False, 1)]
    assert len(pacs.everything_in(folder)) == 1


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_gives_a_failure_status(start, folder, monkeypatch):
    receiver = start()
    usual = Path.open
    large = pacs.image(frames=pacs.pixels(shape=(4, 400, 400)))
    with pacs.scanner(receiver.port, large) as association:
        with monkeypatch.context() as patch:
            patch.setattr(
                Path, "open", lambda it, *a, **k: usual(Path("/dev/full") if it.name == "0" else it, *a, **k)
            )
            assert association.send_c_store(large).Status == 0xA700
        assert pacs.everything_in(folder) == []
        assert association.send_c_store(large).Status == 0
    assert re.match(r"SCANNER@127.0.0.1: a file was not stored: .*No space left", receiver.problems[0])


def test_a_file_that_is_cut_short_or_mislabelled_is_refused(start, folder, tmp_path, monkeypatch):
    cut, mislabelled = pacs.save_all(tmp_path / "in", [pacs.image(1), pacs.image(2)])
    cut.write_bytes(cut.read_bytes()[:-100])
    mislabelled.write_bytes(mislabelled.read_bytes().replace(b"2.25.100.2", b"2.25.100.3", 1))
    monkeypatch.setattr(_config, "STORE_SEND_CHUNKED_DATASET", True)
    with pacs.scanner(start().port, pacs.image()) as association:
        assert [association.send_c_store(path).Status for path in (cut, mislabelled)] == [0xC000, 0xA900]
    assert pacs.everything_in(folder) == []


@pytest.mark.parametrize("ending", ["abort", "drop", "stall", "stop"])
def test_half_a_file_leaves_nothing(start, folder, ending):
    receiver = start(timeout=2 if ending == "stall" else 600)
    with pacs.scanner(receiver.port, pacs.image()) as association:
        send_half(association, pacs.image())
        pacs.wait_until(lambda: receiver.is_busy or receiver.problems)
        assert not list(folder.rglob("*.dcm"))
        if ending == "abort":
            association.abort()
        elif ending == "drop":
            association.dul.socket.socket.shutdown(socket.SHUT_RDWR)
        elif ending == "stop":
            receiver.close()
        pacs.wait_until(lambda: not association.is_established and (receiver.problems or ending == "stop"))
    assert pacs.everything_in(folder) == []
    if ending != "stop":
        assert "a file was not stored" in receiver.problems[0]
        assert pacs.store(receiver.port, pacs.image()) == [0]


def test_what_a_killed_receiver_left_is_removed(start, folder):
    command = [sys.executable, "-m", "echolume", "pacs", "receive", folder, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = int(re.search(r":(\d+);", process.stderr.readline())[1])
            with pacs.scanner(port, pacs.image()) as association:
                assert association.send_c_store(pacs.image(1)).Status == 0
                send_half(association, pacs.image(2))
                pacs.wait_until(lambda: any(path.stat().st_size for path in folder.glob(".*/0")))
                process.kill()
        finally:
            process.kill()
    start()
    (kept,) = pacs.everything_in(folder)
    assert pydicom.dcmread(kept).PixelData == pacs.image(1).PixelData


def test_only_the_allowed_may_send(start):
    receiver = start(callers=["SCANNER"])
    with pytest.raises(PacsError, match="rejected this computer's AE title"):
        echo(receiver.address)
    assert pacs.store(receiver.port, pacs.image()) == [0]
    pacs.wait_until(lambda: receiver.problems)
    assert "'ECHOLUME' is not among those allowed" in receiver.problems[0]


def test_tls_and_a_silent_caller_that_holds_nobody_up(start, keys):
    receiver = start(tls=Tls(keys / "ca.pem", keys / "server.pem", keys / "server.key"))
    context = ssl.create_default_context(cafile=keys / "ca.pem")
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.load_cert_chain(keys / "client.pem", keys / "client.key")
    with socket.create_connection(("127.0.0.1", receiver.port)):
        assert pacs.store(receiver.port, pacs.image(), tls=context) == [0]
        for tls in (None, Tls(keys / "ca.pem")):
            with pytest.raises(PacsError, match=r"TLS|certificate"):
                echo(Server("ECHOLUME", "127.0.0.1", receiver.port, tls=tls))
        receiver.close()
    assert len(receiver.problems) == 2


def test_what_keeps_it_from_starting(start, tmp_path):
    with pytest.raises(InputError, match="another program uses this port"):
        Receiver(tmp_path, start().port)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="file: it cannot be written"):
        Receiver(tmp_path / "file", 0)
    with pytest.raises(InputError, match="needs a certificate"):
        Receiver(tmp_path, 0, tls=Tls())
