"""The `pacs` commands."""

import csv
import re
import signal
import subprocess
import sys

import pytest

from support import pacs


@pytest.fixture
def peer():
    name = {
        "SpecificCharacterSet": "ISO_IR 192",
        "PatientName": "山田^太郎",
        "StudyDescription": "=1+1\x1b[2J",
    }
    peer = pacs.Peer([pacs.image(1, **name), pacs.image(2, **name)])
    yield peer
    peer.close()


def test_a_saved_server_is_searched_fetched_from_and_sent_to(run, peer, tmp_path):
    address = peer.server.address
    assert run(f"pacs save clinic {address} --calling-ae ME") == (0, f"Saved clinic ({address}).\n")
    assert run("pacs list")[1].splitlines()[1].split() == ["clinic", address, "ME", "no"]
    assert run("pacs echo clinic") == (0, f"clinic ({address}) answers.\n")
    status, table = run(
        ["pacs", "find", "clinic", "--name", "山田", "--date", "25 Mar 2024", "-o", "list.csv"]
    )
    assert (peer.queries[0].PatientName, peer.queries[0].StudyDate) == ("山田*", "20240325")
    assert status == 0
    assert re.search(r"山田, 太郎 +ID-4711 +2024-03-25 .* 2\.25\.1\n", table)
    assert "\x1b" not in table
    with (tmp_path / "list.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    assert (row["patient_name"], row["description"][:5]) == ("山田, 太郎", "'=1+1")
    for choice in (pacs.STUDY, "--patient-id ID-4711"):
        assert run(f"pacs get clinic {choice} -o out") == (0, f"Got 2 files from clinic ({address}).\n")
    assert run(f"pacs send {address} out") == (0, f"Sent 2 files to {address}.\n")
    assert len(peer.stored) == 2
    assert run("pacs remove clinic")[0] == 0
    assert run("pacs list") == (0, "No server is saved.\n")


def test_a_failure_is_one_line_and_status_2(run, peer, tmp_path):
    pacs.save_all(tmp_path / "in", [pacs.image()])
    peer.on_store = lambda event: 0xA700
    address = peer.server.address
    closed = f"A@127.0.0.1:{pacs.unused_port()}"
    causes = {
        f"echo {closed}": f"{closed}: the connection was refused",
        "echo nowhere": "nowhere: it is neither",
        f"echo {address} --timeout 0": "timeout must be",
        f"echo {address} --ca absent.pem": "absent.pem: No such file",
        f"find {address} --date 3/4/2024": "ambiguous",
        f"get {address} -o out": "say which studies",
        f"get {address} 1.2 --name A -o out": "not both",
        f"send {address} in": "refused it",
        f"send {address} absent.dcm": "absent.dcm: No such file",
        f"receive in --port {peer.server.port}": "another program uses this port",
    }
    for line, cause in causes.items():
        status, message = run(f"pacs {line}")
        assert (status, message.count("\n")) == (2, 1), line
        assert cause in message


def test_a_file_that_is_stored_with_a_warning_is_no_failure(run, peer, tmp_path):
    pacs.save_all(tmp_path / "in", [pacs.image()])
    peer.on_store = lambda event: 0xB000
    status, message = run(f"pacs send {peer.server.address} in")
    assert status == 0 and "stored it with a warning: it changed some elements" in message


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_receiving_until_ctrl_c(tmp_path):
    command = [sys.executable, "-m", "echolume", "pacs", "receive", tmp_path / "in", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            greeting = process.stderr.readline()
            port = int(re.search(r"ECHOLUME@127\.0\.0\.1:(\d+); only this computer", greeting)[1])
            assert pacs.store(port, pacs.image(), pacs.image()) == [0, 0]
        finally:
            process.send_signal(signal.SIGINT)
        printed = process.communicate(timeout=60)
    (path,) = pacs.everything_in(tmp_path / "in")
    assert (process.returncode, *printed) == (0, f"{path}\n", "echolume: received 1 file\n")
