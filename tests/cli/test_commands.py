import os
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image

from echolume import read_clip
from support import dicom
from support.frames import speckled, stack
from support.reference import assert_same_pixels, reference

FRAME = speckled((24, 34))


@pytest.fixture(autouse=True)
def in_png(tmp_path):
    Image.fromarray(FRAME).save(tmp_path / "in.png")


def test_a_still_to_png_with_flags(run, backend):
    flags = "--preset classic --iterations 2 --threshold 7.5 --diffusivity coherence --value-range 0 200"
    assert run(f"despeckle in.png -o out.png {flags} --backend {backend}") == (0, "out.png\n")
    expected = reference(FRAME, (0, 200), iterations=2, threshold=7.5, diffusivity="coherence")
    assert_same_pixels(np.array(Image.open("out.png")), expected)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(
    ("shape", "dtype"), [((24, 34), np.uint16), ((24, 34, 3), np.uint8), ((24, 34, 3), np.uint16)]
)
def test_a_cine_to_tiff_uses_the_files_range(run, tmp_path, shape, dtype, count):
    bits = 12 if dtype is np.uint16 else 8
    frames = stack(count, shape, dtype) >> (5 if bits == 12 else 0)
    data = dicom.dataset(frames, "RGB" if len(shape) == 3 else "MONOCHROME2", BitsStored=bits)
    dicom.save(data, tmp_path / "cine")
    assert run("despeckle cine -o out.tiff --preset classic --blend 0.25")[0] == 0
    for frame, result in zip(frames, tifffile.imread("out.tiff").reshape(frames.shape), strict=True):
        assert_same_pixels(result, reference(frame, (0, 2**bits - 1), blend=0.25))


def test_scale_timing_and_aspect_survive(run, tmp_path):
    dicom.save(dicom.dataset(stack(3), FrameTime=50, PixelSpacing=[0.3, 0.2]), tmp_path / "cine")
    assert run("despeckle cine -o out.tif")[0] == 0
    assert run("despeckle cine -o frames/f.png") == (0, f"frames{os.sep}f_0001.png to f_0003.png\n")
    with read_clip("out.tif") as tiff, read_clip("frames") as pngs:
        np.testing.assert_array_equal(list(tiff), list(pngs))
    assert tiff.spacing == pytest.approx((0.3, 0.2))
    assert tiff.times == pytest.approx([0, 0.05, 0.1])
    assert pngs.aspect == pytest.approx(1.5, abs=1e-3)


def test_several_inputs_go_to_a_folder_and_a_bad_one_does_not_stop_the_rest(run, tmp_path):
    np.save("deep.npy", stack(2, dtype=np.float32))
    (tmp_path / "bad.dcm").touch()
    status, told = run("despeckle bad.dcm in.png deep.npy -o out")
    assert status == 2
    assert told.startswith("echolume: bad.dcm: the file is empty\necholume: Finished: 2 written, 1 failed.\n")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["deep.tif", "in.png"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("despeckle missing.dcm -o out.png", "missing.dcm: No such file"),
        ("despeckle in.png -o ./in.png", "never written over"),
        ("despeckle in.png -o .", "never written over"),
        ("despeckle . -o out.tif", "among the frames"),
        ("despeckle in.png -o out.jpg", "must end in .png"),
        ("despeckle in.png in.png -o out.png", "need a folder"),
        ("despeckle in.png -o in.png/out.png", "cannot be written"),
        ("despeckle in.png -o out.png --window 4", "odd"),
        ("despeckle in.png -o out.png --preset best", "preset must be"),
        ("despeckle in.png -o out --format gif", "png or tiff"),
        ("despeckle in.png -o out.png --format tiff", "does not match"),
        pytest.param(f"despeckle in.png -o {'x' * 300}.png", "cannot be written", id="long name"),
        ("despeckle . -o .", "is an input folder"),
        ("despeckle in.png -o in.png/", "must be a folder"),
        ("despeckle in.png -o out --folders all", "files, clip"),
        ("despeckle in.png in.png -o out.v2", "end its name with"),
        ("despeckle in.png -o out.png --settings missing.json", "missing.json: No such file"),
        ("despeckle in.png -o out.png --settings in.png", "records no settings"),
        ("despeckle in.png -o out.png --settings in.png --preset classic", "not both"),
        ("despeckle in.png -o out.png --save-settings in.png", "not an input"),
        ("missing.dcm", "missing.dcm: No such file"),
        ("despekle in.png -o out.png", "did you mean despeckle?"),
        ("despeckle in.png", "see `echolume despeckle --help`"),
        ("despeckle in.png -o out.png --strenght 2", "--strength"),
        ("despeckle in.png -o out.png --strength much", "--strength"),
    ],
)
def test_bad_input_is_one_line_and_status_two(run, tmp_path, line, cause):
    status, message = run(line)
    assert (status, message.count("\n")) == (2, 1)
    assert cause in message
    assert [path.name for path in tmp_path.iterdir()] == ["in.png"]
    np.testing.assert_array_equal(Image.open("in.png"), FRAME)


def test_two_inputs_of_one_name_do_not_overwrite_each_other(run):
    Image.fromarray(FRAME.T).save("in.bmp")
    assert "same name" in run("despeckle in.png in.bmp -o out")[1]
    assert (Image.open("out/in.png").size, Image.open("out/in_bmp.png").size) == ((34, 24), (24, 34))


@pytest.mark.parametrize("output", ["out.tif", "out.png"])
def test_a_failure_half_way_leaves_the_old_output_and_no_temporary_files(run, tmp_path, output):
    (tmp_path / "frames").mkdir()
    for index in range(4):
        Image.fromarray(FRAME if index < 3 else FRAME.T).save(f"frames/{index}.png")
    (tmp_path / output).write_text("old")
    assert "frames, frame 4" in run(f"despeckle frames -o {output}")[1]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["frames", "in.png", output]
    assert (tmp_path / output).read_text() == "old"


def test_numbered_frames_are_not_mixed_with_an_older_clips(run):
    np.save("long.npy", stack(5))
    np.save("short.npy", stack(2))
    assert run("despeckle long.npy -o f.png")[0] == 0
    assert "f_0003.png" in run("despeckle short.npy -o f.png")[1]


def test_a_trailing_slash_means_a_folder(run, tmp_path):
    assert run("despeckle in.png -o new.v2/")[0] == 0
    assert (tmp_path / "new.v2" / "in.png").exists()


def test_floats_are_not_squeezed_into_png(run):
    np.save("deep.npy", FRAME / 3)
    assert "write .tif" in run("despeckle deep.npy -o out.png")[1]


def test_doctor_checks_everything(run):
    pytest.importorskip("av")
    status, report = run("doctor")
    assert status == 0, report
    lines = report.splitlines()
    drawing = ["OpenGL:"] if os.environ.get("DISPLAY") else []
    for subject in ("Filter (cpu)", "DICOM", "JPEG lossless", "Video", *drawing):
        assert any(line.startswith(f"ok      {subject}") for line in lines), report
    assert "Filter (cuda)" in report and "interop" in report and "MPI:" in report


def test_doctor_survives_a_qt_that_cannot_start(run, monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "broken")
    status, report = run("doctor")
    assert status == 1
    assert "FAILED  OpenGL" in report and "system libraries" in report


def test_doctor_names_what_qt_failed_to_import(run, monkeypatch, tmp_path):
    (tmp_path / "PySide6.py").write_text("raise ImportError('DLL load failed')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    assert "FAILED  OpenGL: ImportError: DLL load failed" in run("doctor")[1]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a screen")
def test_without_a_screen_the_window_reports_an_error(run, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    status, message = run("in.png")
    assert status == 2 and "no screen" in message


def test_the_command_line_loads_no_heavy_library_until_it_needs_it():
    code = "import sys, echolume.cli.main; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"PySide6", "numba", "cupy", "pydicom", "av", "scipy", "mpi4py"} & set(loaded)
