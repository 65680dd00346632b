"""The key file, and what is made from a key."""

import json
import os
import pickle
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydicom.uid import UID

from echolume import InputError
from echolume.deidentification.key import Key, load_key


def test_a_missing_key_is_made_once_and_is_private(tmp_path):
    path = tmp_path / "keys" / "key.json"
    key = load_key(path)
    assert load_key(str(path)) == key != load_key(tmp_path / "other.json")
    assert json.loads(path.read_text())["version"] == 1
    assert list(path.parent.iterdir()) == [path]
    assert os.name != "posix" or path.stat().st_mode & 0o777 == 0o600


def test_runs_that_make_a_key_at_once_get_the_same_one(tmp_path):
    start = threading.Barrier(8)

    def load(path):
        start.wait()
        return load_key(path)

    with ThreadPoolExecutor(8) as pool:
        for attempt in range(10):
            assert len(set(pool.map(load, [tmp_path / f"{attempt}.json"] * 8))) == 1


def test_a_key_can_be_made_on_a_disk_without_links(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    assert load_key(tmp_path / "key.json") == load_key(tmp_path / "key.json")


@pytest.mark.parametrize("damage", ["empty", "cut", "digit", "short", "version", "list", "binary"])
def test_a_damaged_key_is_refused_and_left_alone(tmp_path, damage):
    path = tmp_path / "key.json"
    secret = load_key(path).secret.hex().encode()
    text = path.read_bytes()
    damaged = {
        "empty": b"",
        "cut": text[:90],
        "digit": text.replace(secret, (b"1" if secret[:1] == b"0" else b"0") + secret[1:]),
        "short": text.replace(secret, secret[:32]),
        "version": text.replace(b'"version": 1', b'"version": 2'),
        "list": b"[1]",
        "binary": bytes(range(256)),
    }[damage]
    path.write_bytes(damaged)
    with pytest.raises(InputError, match=r"key\.json: it is") as caught:
        load_key(path)
    assert path.read_bytes() == damaged
    assert secret[8:24].decode() not in str(caught.value)


@pytest.mark.parametrize("name", ["out/key.json", "out/deep/key.json", "other/../out/key.json"])
def test_a_key_is_never_made_in_the_output_folder(tmp_path, name):
    with pytest.raises(InputError, match="must not be in the output folder"):
        load_key(tmp_path / name, tmp_path / "out")
    assert not list(tmp_path.rglob("*.json"))


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_a_link_does_not_hide_that_the_key_is_in_the_output_folder(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "out")
    with pytest.raises(InputError, match="must not be in the output folder"):
        load_key(tmp_path / "link" / "key.json", tmp_path / "out")


def test_what_a_key_gives_never_changes():
    key = Key(bytes(range(32)))
    assert (key.pseudonym("a"), key.shift_days("a"), key.uid("1.2.3")) == (
        "ANON-68F3377904A5",
        1104,
        "2.25.79250463073284181515242099953363621676",
    )


def test_uids_are_valid_and_shifts_are_never_small():
    key = Key(bytes(32))
    uids = {key.uid(str(number)) for number in range(500)}
    assert len(uids) == 500
    assert all(UID(one).is_valid and uuid.UUID(int=int(one[5:])).variant == uuid.RFC_4122 for one in uids)
    assert all(365 <= key.shift_days(str(number)) <= 3652 for number in range(500))


def test_a_key_reaches_other_ranks_but_no_log():
    key = Key.random()
    assert pickle.loads(pickle.dumps(key)) == key
    assert repr(key) == "Key()"
