"""The raw files of Clarius scanners."""

import shutil
import subprocess

import numpy as np
import pytest

from echolume import InputError
from echolume.formats.lines.reading import read_lines, variables_in
from support.line_files import clarius_raw, clarius_yml, lzop, speckle_iq, tar

IQ = speckle_iq((3, 20, 64)).round()
IQ[:, :8] = 0
FRAMES = {"iq": IQ, "rf": np.int16(IQ.real), "env": np.uint8(abs(IQ) // 16)}


def scan_file(folder, part="rf", **about):
    (folder / f"a_{part}.yml").write_bytes(clarius_yml(20, 64, **about))
    (folder / f"a_{part}.raw").write_bytes(clarius_raw(FRAMES[part]))
    return folder / f"a_{part}.raw"


@pytest.mark.parametrize(("part", "kind"), [("env", "brightness"), ("rf", "rf"), ("iq", "iq")])
def test_each_kind_has_its_frames_times_and_depths(tmp_path, part, kind):
    with read_lines(scan_file(tmp_path, part, probe="pitch: 0.26")) as lines:
        assert lines.kind == kind and np.array_equal(list(lines), FRAMES[part])
        assert lines.times == pytest.approx([0, 0.05, 0.1])
        scan = lines.scan
        assert scan.calibrated and not lines.notices
    assert (scan.start, scan.sample_step, scan.line_step) == pytest.approx((1.54, 0.77 / 15, 0.26 * 191 / 19))


def test_convex_and_phased_probes(tmp_path):
    with read_lines(scan_file(tmp_path, probe="pitch: 300 um\n  radius: 45 mm", frequency=3)) as lines:
        assert (lines.scan.radius, lines.scan.first_line) == pytest.approx((45, -0.3 * 191 / 45 / 2))
    with read_lines(scan_file(tmp_path, elements=(39.5, 39.5), angles=(-45, 45), frequency=2)) as lines:
        assert (lines.scan.radius, lines.scan.first_line) == pytest.approx((0, -np.pi / 4))


def test_a_width_that_is_assumed_is_no_calibration(tmp_path):
    path = scan_file(tmp_path)
    with read_lines(path) as lines:
        assert not lines.scan.calibrated and "is assumed" in lines.notices[0]
    with read_lines(path, width=50) as lines:
        assert (lines.scan.calibrated, lines.scan.line_step, lines.notices) == (True, 2.5, ())
    with read_lines(scan_file(tmp_path, frequency=3)) as lines:  # No linear probe sends so low a pulse.
        assert lines.geometry.missing == (("width", "pitch", "angle"),)


def test_a_yml_that_is_missing_foreign_or_of_doppler(tmp_path):
    path = scan_file(tmp_path, angles=(15, 15))
    with pytest.raises(InputError, match="steered"):
        read_lines(path)
    path.with_suffix(".yml").write_bytes(clarius_yml(21, 64))
    with pytest.raises(InputError, match="another file's"):
        read_lines(path)
    path.with_suffix(".yml").unlink()
    with read_lines(path) as lines:
        assert len(lines.geometry.missing) == 2 and "missing" in lines.notices[0]


def test_a_package_of_packed_files(tmp_path):
    files = {f"t_{part}.raw.lzo": lzop(clarius_raw(FRAMES[part]), 200) for part in ("env", "rf")}
    assert len(files["t_rf.raw.lzo"]) < FRAMES["rf"].nbytes
    path = tmp_path / "scan.tar"
    path.write_bytes(tar(files | {"t_rf.yml": clarius_yml(20, 64, probe="pitch: 0.2")}))
    assert variables_in(path) == ["env", "rf"]
    with read_lines(path) as rf, read_lines(path, variable="env") as env:
        assert np.array_equal(list(rf), FRAMES["rf"]) and rf.scan.calibrated
        assert np.array_equal(list(env), FRAMES["env"])


def test_damage_in_a_packed_file_is_found(tmp_path):
    packed = bytearray(lzop(clarius_raw(FRAMES["rf"])))
    packed[-20] ^= 1
    (tmp_path / "a_rf.raw.lzo").write_bytes(packed)
    with read_lines(tmp_path / "a_rf.raw.lzo") as lines, pytest.raises(InputError, match="checksum"):
        lines[-1]


@pytest.mark.skipif(not shutil.which("lzop"), reason="needs lzop")
@pytest.mark.parametrize("flag", ["-1", "-9", "--crc32", "--no-checksum"])
def test_a_file_that_lzop_packed(tmp_path, flag):
    frames = np.tile(FRAMES["rf"], (60, 1, 1))
    path = scan_file(tmp_path, probe="pitch: 0.2")
    path.write_bytes(clarius_raw(frames))
    subprocess.run(["lzop", flag, path], check=True)
    with read_lines(f"{path}.lzo") as lines:
        assert np.array_equal(list(lines), frames) and lines.scan.calibrated
