"""Damaged files, read in a process whose memory and time are capped.

ECHOLUME_FUZZ_ROUNDS raises the number of ways in which each file is damaged. To see a finding's file, give
its specimen and round to `support.damage.fuzzing.save_damaged`.
"""

import importlib.util
import os
import re

import numpy as np
import pytest

from echolume import InputError, read_clip
from support import dicom
from support.damage import oversized, specimens
from support.damage.confined import run_confined

ROUNDS = int(os.environ.get("ECHOLUME_FUZZ_ROUNDS", "40"))


def available(groups):
    return [group.__name__ for group, needs in groups.items() if all(map(importlib.util.find_spec, needs))]


def test_a_file_that_claims_a_huge_size_is_refused_before_memory_is_taken():
    results = run_confined("support.damage.oversized", *available(oversized.GROUPS))
    assert results
    assert not [
        (name, verdict, message)
        for name, verdict, message in results
        if verdict != "refused" or not re.search(name.partition(": ")[2], message.partition(": ")[2])
    ]


def test_a_damaged_file_is_read_or_else_refused_in_one_line():
    results = run_confined("support.damage.fuzzing", ROUNDS, *available(specimens.GROUPS))
    assert not [result for result in results if result[1] not in ("read", "refused")]
    assert {verdict for name, verdict, _ in results if name.endswith(" 0")} == {
        "read"
    }  # The undamaged files.
    assert 0.2 < sum(verdict == "refused" for _, verdict, _ in results) / len(results) < 0.8


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("crash", "crashed"),
        ("hang", "hung"),
        ("use_much_memory", "took"),
        ("raise_key_error", "KeyError"),
        ("refuse_unclearly", "unclear"),
    ],
)
def test_the_confined_process_reports_a_failure(name, verdict, verdicts):
    assert verdicts[name].startswith(verdict)


@pytest.fixture(scope="module")
def verdicts():
    return {name: verdict for name, verdict, _ in run_confined("support.damage.failing_cases")}


def test_the_error_about_a_damaged_dicom_element_does_not_quote_its_bytes(tmp_path):
    data = dicom.dataset(np.zeros((1, 4, 4), np.uint8))
    path = dicom.save_with_raw(data, tmp_path / "shifted.dcm", Rows=("UL", b"Okafor"))
    with pytest.raises(InputError, match="damaged") as caught:
        read_clip(path)
    assert "Okafor" not in str(caught.value)
