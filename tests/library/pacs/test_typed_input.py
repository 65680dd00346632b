"""Dates, addresses and saved servers."""

import datetime
import json
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from echolume.errors import InputError
from echolume.pacs import Query, Server, Tls, get, remove_server, save_server, saved_servers
from echolume.pacs.dates import dicom_dates
from echolume.pacs.saved import as_server, servers_path

TODAY = datetime.date(2024, 3, 2)


def test_dates_as_people_type_them():
    expected = {
        "20240325": [
            *("2024-03-25", "20240325", "2024/3/25", "25.3.2024", "03/25/2024", "25-03-2024"),
            *("25 March 2024", "Mar 25th, 2024", "25mar2024", "2024年3月25日", "２０２４０３２５"),
        ],
        "20240505": ["5/5/2024"],
        "20240305": ["2024-03-05", "5 mar 2024", "March 5 2024"],
        "20240201-20240229": ["2024-02", "feb 2024", "02/2024"],
        "20230101-20241231": ["2023..2024", "2023-2024", "from 2023 to 2024"],
        "20240101-20240325": ["20240101-20240325", "2024-01-01 - 2024-03-25", "jan 2024 to 25 mar 2024"],
        "20240301-": ["2024-03..", "since 2024-03", "20240301-"],
        "-20240331": ["..2024-03", "until March 2024"],
        "20240302": ["Today"],
        "20240301": ["yesterday"],
        "20240225-20240302": ["last 7 days"],
    }
    for result, texts in expected.items():
        assert {text: dicom_dates(text, TODAY) for text in texts} == dict.fromkeys(texts, result)


@pytest.mark.parametrize(
    ("cause", "texts"),
    [
        ("ambiguous", ["05/03/2024", "5.3.2024", "25/03/24", "25 March", "1/2/2024..2025"]),
        ("does not exist", ["2023-02-29", "13/13/2024", "2024-13"]),
        ("ends before", ["2024..2023"]),
        (
            "not understood",
            ["soon", "..", "-", "2024..2025..2026", "240325", "march april 2024", "0000", "²³¹"],
        ),
    ],
)
def test_other_dates_are_refused(cause, texts):
    for text in texts:
        with pytest.raises(InputError, match=cause):
            Query(date=text)


def test_addresses():
    assert Server.parse("MY@PACS@localhost:104") == Server("MY@PACS", "localhost", 104)
    assert Server.parse("A@[::1]:4242").address == "A@[::1]:4242"
    for text in ("A@host", "@host:1", "A@host:0", "A@host:65536", "A@ho st:1", "Ä@host:1", "A" * 17 + "@h:1"):
        with pytest.raises(InputError, match=f"^{text}: "):
            Server.parse(text)


def test_nothing_asks_for_a_whole_archive(tmp_path):
    for studies in (Query(), Query(patient_name="*"), "", "*", "1.2\\1.3", []):
        with pytest.raises(InputError):
            get("A@127.0.0.1:1", studies, tmp_path)


def test_servers_are_saved_for_the_user_alone():
    secure = Server("B", "localhost", 2762, "Süd", "ME", Tls(Path("ca.pem")), 7.5)
    save_server(secure)
    save_server(Server("A", "localhost", 1, "north", tls=Tls()))
    save_server(Server("A", "localhost", 2, "North", tls=Tls()))
    assert [(server.name, server.port) for server in saved_servers()] == [("North", 2), ("Süd", 2762)]
    assert as_server("north").tls == Tls()
    assert as_server("süd") == Server("B", "localhost", 2762, "Süd", "ME", Tls(Path.cwd() / "ca.pem"), 7.5)
    assert json.loads(servers_path().read_text())["version"] == 1
    assert sys.platform == "win32" or stat.S_IMODE(servers_path().stat().st_mode) == 0o600
    remove_server("north")
    with pytest.raises(InputError, match=r"^north: .*saved: Süd"):
        remove_server("north")


@pytest.mark.parametrize(
    "entries", ['"version": 2', '"version": 1, "servers": [{"port": 1}]', '"version": 1, "servers": [']
)
def test_a_newer_or_damaged_list_is_left_as_it_is(data_folder, entries):
    data_folder.mkdir(parents=True)
    text = f'{{"format": "echolume-pacs-servers", {entries}}}'
    servers_path().write_text(text)
    with pytest.raises(InputError, match=r"pacs-servers\.json: "):
        save_server(Server("A", "localhost", 1, "a"))
    assert servers_path().read_text() == text


def test_pynetdicom_waits_for_its_first_use():
    code = "import sys, echolume.cli.pacs; sys.exit(len({'ssl', 'pydicom', 'pynetdicom'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
