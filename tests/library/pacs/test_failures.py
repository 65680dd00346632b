"""Refusals, stalls, dropped connections, TLS and cancelling, against pynetdicom."""

import concurrent.futures
import dataclasses
import logging
import socket
import ssl
import threading

import pydicom
import pytest

from echolume.errors import Cancelled, InputError
from echolume.pacs import PacsError, Query, Server, Tls, echo, find, get, send
from support import pacs


def fails(server, cause, call=echo):
    with pytest.raises(PacsError, match=cause) as caught:
        call(server)
    assert str(caught.value).startswith(f"{server.address}: ")


def test_an_unknown_host(monkeypatch):
    def refuse(*arguments, **options):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    fails(Server("A", "pacs.invalid", 104), "host name is unknown")


def test_a_refused_connection(tmp_path):
    server = Server("A", "127.0.0.1", pacs.unused_port())
    paths = pacs.save_all(tmp_path / "in", [pacs.image()])
    for call in (echo, find, lambda it: get(it, pacs.STUDY, tmp_path), lambda it: send(it, paths)):
        fails(server, "connection was refused", call)


def test_rejected_ae_titles(make_peer):
    server = make_peer(require_calling_aet=["KNOWN"], require_called_aet=True).server
    fails(server, "rejected this computer's AE title, ECHOLUME")
    fails(dataclasses.replace(server, calling_ae="KNOWN", ae_title="X"), "rejected the AE title X")
    echo(dataclasses.replace(server, calling_ae="KNOWN"))


def test_services_that_are_not_offered(make_peer, tmp_path):
    server = make_peer(services=()).server
    fails(server, "C-ECHO")
    fails(server, "C-FIND", find)
    fails(server, "C-GET", lambda it: get(it, pacs.STUDY, tmp_path))


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (b"", r"did not answer for 0\.3 s"),
        (b"\2\0\0\0\1\0half", r"did not answer for 0\.3 s"),
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "not valid DICOM"),
        (b"\6\0\0\0\0\4\0\0\0\0", "not valid DICOM"),
        (b"\2\0\xff\0\0\0", "past the limit of 16 MiB"),
        (None, "dropped the connection"),
    ],
)
def test_a_port_with_something_else_behind_it(answer, cause):
    with socket.create_server(("127.0.0.1", 0)) as listener, concurrent.futures.ThreadPoolExecutor() as pool:
        server = Server("A", *listener.getsockname(), timeout=0.3 if "answer" in cause else 30)
        called = pool.submit(fails, server, cause)
        with listener.accept()[0] as connection:
            connection.recv(4096)
            connection.close() if answer is None else connection.sendall(answer)
            called.result()


def test_a_failure_status_a_drop_and_a_stall(make_peer):
    peer = make_peer()
    peer.on_echo = lambda event: 0x0122
    fails(peer.server, r"status 0122")
    peer.on_echo = pacs.drop
    fails(peer.server, "dropped the connection")
    peer.on_echo = peer.stall
    fails(dataclasses.replace(peer.server, timeout=0.5), r"0\.5 s, which is the timeout")


def test_a_search_that_is_cut_off_says_so(make_peer):
    peer = make_peer([pacs.image(n, StudyInstanceUID=f"2.25.{n}") for n in range(3)])
    assert find(peer.server, limit=3).complete
    found = find(peer.server, limit=2)
    assert (len(found.studies), found.complete) == (2, False)
    usual = peer.on_find
    peer.on_find = lambda event: iter([next(usual(event)), (0xA700, None)])
    found = find(peer.server)
    assert len(found.studies) == 1
    assert "status A700); the list is incomplete" in found.problems[0]
    fails(peer.server, "nothing was fetched", lambda it: get(it, Query(date="2024"), "unused"))
    peer.on_find = lambda event: iter([(0xC001, None)])
    fails(peer.server, "search failed.*C001", find)


def test_every_wait_can_be_cancelled(make_peer, tmp_path):
    peer = make_peer([pacs.image(1), pacs.image(2)])
    server = dataclasses.replace(peer.server, timeout=600)

    def cancelled(call, *arguments):
        cancel = threading.Event()
        peer.stalled.clear()
        with concurrent.futures.ThreadPoolExecutor() as pool:
            running = pool.submit(call, server, *arguments, cancel=cancel)
            assert peer.stalled.wait(60)
            cancel.set()
            return running.result(30)

    def stall_after_one_file(event):
        yield from (2, (0xFF00, peer.datasets[0]))
        peer.stall()

    peer.on_get = stall_after_one_file
    got = cancelled(get, pacs.STUDY, tmp_path / "out")
    assert (got.cancelled, got.complete, got.total) == (True, False, 2)
    assert pacs.everything_in(tmp_path / "out") == got.paths != []
    peer.on_echo = peer.on_store = peer.on_find = peer.stall
    assert cancelled(send, got.paths).summary.startswith("Cancelled. Sent 0 of 1 file")
    for call in (echo, find):
        with pytest.raises(Cancelled):
            cancelled(call)


@pytest.mark.parametrize("tls", [None, Tls()])
def test_a_silent_port_can_be_cancelled(tls):
    cancel = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener, concurrent.futures.ThreadPoolExecutor() as pool:
        running = pool.submit(echo, Server("A", *listener.getsockname(), tls=tls, timeout=600), cancel=cancel)
        with listener.accept()[0] as connection:
            connection.recv(1)
            cancel.set()
            assert isinstance(running.exception(30), Cancelled)


def test_tls(make_peer, keys, tmp_path):
    def secured(name, demands_certificate=False):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(keys / f"{name}.pem", keys / f"{name}.key")
        if demands_certificate:
            context.load_verify_locations(keys / "ca.pem")
            context.verify_mode = ssl.CERT_REQUIRED
        return dataclasses.replace(make_peer(tls=context).server, tls=Tls(keys / "ca.pem"))

    def using(server, *names):
        return dataclasses.replace(server, tls=Tls(*(keys / name for name in names)))

    server = secured("server")
    large = pacs.image(frames=pacs.pixels(shape=(8, 700, 700)))
    assert send(server, pacs.save_all(tmp_path, [large])).complete
    fails(using(server), "certificate is not trusted")
    fails(dataclasses.replace(server, tls=None), "TLS")
    fails(secured("stranger"), "certificate is not trusted")
    fails(secured("misnamed"), "another host name")
    fails(dataclasses.replace(make_peer().server, tls=Tls(), timeout=1), "TLS")
    strict = secured("server", demands_certificate=True)
    fails(strict, "wants a.* certificate")
    fails(using(strict, "ca.pem", "stranger.pem", "stranger.key"), "wants a.* certificate")
    echo(using(strict, "ca.pem", "client.pem", "client.key"))
    for names in (["absent.pem"], ["ca.key"], ["ca.pem", "client.pem", "server.key"]):
        with pytest.raises(InputError, match=r"(absent\.pem|ca\.key|client\.pem): "):
            echo(using(server, *names))


def test_no_log_or_message_holds_the_patient(make_peer, tmp_path, caplog, capfd, error_log):
    caplog.set_level(logging.DEBUG)
    peer = make_peer([pacs.image()])
    got = get(peer.server, Query(patient_name="Quixley", patient_id="ID-4711"), tmp_path)
    status = pydicom.Dataset()
    status.Status = 0xC000
    status.ErrorComment = "No room for Quixley"
    peer.on_store = lambda event: status
    sent = send(peer.server, got.paths)
    said = f"{caplog.text} {capfd.readouterr()} {got} {sent} {find(peer.server)}"
    assert "C000" in said
    assert "Quixley" not in said
    assert "ID-4711" not in said
    assert not error_log.exists()
