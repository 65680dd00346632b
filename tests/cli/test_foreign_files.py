"""Under a name that the user did not type, only Echolume's own outputs are replaced."""

import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from echolume import InputError, despeckle_file, despeckle_files
from support import dicom
from support.frames import speckled, stack
from support.outputs import frames_of, tree

SUFFIXES = {"dicom": "dcm", "mp4": "mp4", "tiff": "tif", "png": "png", "npy": "npy"}


@pytest.fixture(autouse=True)
def inputs(run):
    Path("k").mkdir()
    Image.fromarray(speckled((24, 34))).save("k/scan.jpg")
    np.save("cine.npy", stack(3))


def save_foreign(path, kind):
    """A valid file of the format that its suffix names, or one that cannot be read."""
    if kind in ("text", "empty"):
        path.write_text("notes" if kind == "text" else "")
    elif path.suffix == ".dcm":
        dicom.save(dicom.dataset(stack(1)), path)
    elif path.suffix == ".npy":
        np.save(path, stack(1))
    elif path.suffix == ".mp4":
        despeckle_file("cine.npy", path, preset="classic")
        path.write_bytes(path.read_bytes().replace(b"echolume-record", b"another-program"))
    else:
        Image.fromarray(stack(1)[0]).save(path)
    if kind == "cut":
        path.write_bytes(path.read_bytes()[:150])
    return path.read_bytes()


@pytest.mark.parametrize("kind", ["sound", "cut", "text", "empty"])
@pytest.mark.parametrize("file_format", SUFFIXES)
def test_a_derived_name_keeps_another_programs_file(run, file_format, kind):
    theirs = Path(f"k/scan.{SUFFIXES[file_format]}")
    content = save_foreign(theirs, kind)
    status, message = run(
        f"despeckle k/scan.jpg cine.npy -o k --preset classic --format {file_format} --resume"
    )
    assert status == 2 and f"{theirs}: it exists" in message
    assert theirs.read_bytes() == content
    assert any(name.startswith("cine") for name in tree(Path("k")))


@pytest.mark.parametrize("file_format", SUFFIXES)
def test_an_earlier_output_is_replaced_whatever_it_was_made_from(run, file_format):
    ours = Path(f"k/scan.{SUFFIXES[file_format]}")
    despeckle_file("cine.npy", ours, frame=0, preset="classic")
    earlier = ours.read_bytes()
    assert run(f"despeckle k/scan.jpg -o k --preset classic --format {file_format}")[0] == 0
    assert ours.read_bytes() != earlier


@pytest.mark.parametrize("number", [1, 3])
def test_numbered_frames_spare_another_programs_file(run, number):
    line = "despeckle cine.npy -o n/f.png --preset classic"
    assert [run(line)[0], run(line)[0]] == [0, 0]
    save_foreign(theirs := Path(f"n/f_000{number}.png"), "sound")
    before = {path: path.read_bytes() for path in Path("n").iterdir()}
    status, message = run(f"{line} --iterations 1")
    assert status == 2 and f"{theirs}: it exists" in message
    assert {path: path.read_bytes() for path in Path("n").iterdir()} == before


def test_a_picture_that_only_quotes_a_record_is_kept(run):
    (ours,) = despeckle_file("cine.npy", "ours.png", frame=0, preset="classic").paths
    with Image.open(ours) as picture:
        picture.save("k/scan.tif", description=picture.info["Echolume"])
    assert "scan.tif: it exists" in run("despeckle k/scan.jpg -o k --preset classic --format tiff")[1]


def test_a_typed_name_is_replaced(run):
    save_foreign(Path("k/scan.png"), "text")
    assert run("despeckle k/scan.jpg -o k/scan.png --preset classic")[0] == 0
    assert frames_of("k/scan.png").shape == (1, 24, 34)


def test_a_file_that_comes_during_the_work_is_kept():
    theirs = Path("f_0002.png")
    with pytest.raises(InputError, match="it exists"):
        despeckle_file("cine.npy", "f.png", preset="classic", progress=lambda *_: theirs.write_text("notes"))
    assert theirs.read_text() == "notes" and not Path("f_0001.png").exists()


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_a_link_to_an_unmounted_disk_is_kept():
    Path("k/scan.png").symlink_to("away/scan.png")
    (outcome,) = despeckle_files("k/scan.jpg", "k", preset="classic")
    assert outcome.state == "failed" and Path("k/scan.png").is_symlink()


def test_a_damaged_picture_in_an_output_folder_among_the_inputs_is_reported():
    Path("k/out").mkdir()
    save_foreign(Path("k/out/mine.png"), "cut")
    outcomes = despeckle_files("k", "k/out", preset="classic")
    assert [(it.source.name, it.state) for it in outcomes] == [
        ("scan.jpg", "written"),
        ("mine.png", "failed"),
    ]


@pytest.mark.parametrize("content", ['{"patient": 7}', "[1]", "notes", ""])
def test_a_volumes_sidecar_keeps_another_programs_file(run, content):
    line = "smooth cine.npy -o smooth.npy --time 0.1"
    assert [run(line)[0], run(line)[0]] == [0, 0]
    earlier = Path("smooth.npy").read_bytes()
    Path("smooth.npy.json").write_text(content)
    status, message = run(f"{line} --time 0.2")
    assert status == 2 and "smooth.npy.json: it exists" in message
    assert (Path("smooth.npy.json").read_text(), Path("smooth.npy").read_bytes()) == (content, earlier)


def test_other_files_in_a_checkpoints_folder_are_kept(run):
    Path("smooth.npy.checkpoint").mkdir()
    np.save("smooth.npy.checkpoint/step-3-block-0-mine.npy", stack(1))
    assert run("smooth cine.npy -o smooth.npy --time 0.1")[0] == 0
    assert tree(Path("smooth.npy.checkpoint")) == ["step-3-block-0-mine.npy"]
