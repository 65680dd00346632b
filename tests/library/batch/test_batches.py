"""Many inputs into a folder."""

import errno
import os
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from echolume import SpeckleSettings, despeckle_file, despeckle_files, read_clip
from echolume.batch.plan import Job, Plan, plan_batch
from echolume.batch.recipe import Recipe
from echolume.batch.runner import Batch
from echolume.formats.clips.writing import output_paths
from echolume.formats.staging import remove_abandoned_staging
from support import dicom
from support.frames import speckled, stack
from support.outputs import filtered, frames_of, in_memory, tree


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Make inputs by name: .npy is a cine, .txt is text, .png a still, and no extension a DICOM still."""
    monkeypatch.chdir(tmp_path)

    def make_files(*names, shape=(24, 34)):
        for seed, path in enumerate(map(Path, names)):
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix == ".npy":
                np.save(path, stack(3, shape) + seed)
            elif path.suffix == ".png":
                Image.fromarray(speckled(shape, seed=seed)).save(path)
            elif path.suffix:
                path.write_text("notes")
            else:
                dicom.save(dicom.dataset(stack(1, shape) + seed), path)

    return make_files


def states(*arguments, **options):
    return [outcome.state for outcome in despeckle_files(*arguments, **options)]


def test_a_tree_is_mirrored_and_a_bad_file_stops_nothing(make, backend):
    make(
        "in/a.npy",
        "in/bad.dcm",
        "in/c.png",
        "in/notes.txt",
        "in/.hidden.png",
        "in/deep/er/IM1",
        "in/deep/er/IM2",
    )
    if os.name == "posix":  # On Windows, links need a privilege.
        Path("in/deep/loop").symlink_to(Path("in").absolute())
    outcomes = despeckle_files("in", "out", format="npy", backend=backend)
    assert [outcome.state for outcome in outcomes] == ["written", "failed", "written", "written", "written"]
    assert outcomes[1].error.startswith(f"in{os.sep}bad.dcm: it is not DICOM")
    assert tree(Path("out")) == ["a.npy", "c.npy", "deep/er/IM1.npy", "deep/er/IM2.npy"]
    for outcome in outcomes[:1] + outcomes[2:]:
        np.testing.assert_array_equal(frames_of(outcome.paths[0]), filtered(outcome.source, backend=backend))


@pytest.mark.parametrize(
    ("names", "options", "written"),
    [
        (["patient1.png", "patient2.png"], {}, ["patient1.png", "patient2.png"]),
        (["IM1", "IM2", "f1.npy"], {}, ["IM1.dcm", "IM2.dcm", "f1.tif"]),
        (["liver.png", "kidney.png", "notes.txt"], {"folders": "clip"}, ["in.tif"]),
        (["a/1.png", "a/2.png", "b/c/IM1", "b/c/IM2"], {"folders": "clip"}, ["a.tif", "b/c.dcm"]),
    ],
)
def test_a_folder_is_one_clip_only_on_request(make, names, options, written):
    make(*(f"in/{name}" for name in names))
    despeckle_files("in", "out", **options)
    assert tree(Path("out")) == written


def test_a_video_beside_a_clips_frames_is_not_forgotten(make):
    pytest.importorskip("av")
    make("in/f1.png", "in/f2.png", "cine.npy")
    despeckle_file("cine.npy", "in/talk.mp4", preset="classic")
    despeckle_files("in", "out", folders="clip", preset="classic")
    assert [len(frames_of(path)) for path in ("out/in.tif", "out/talk.tif")] == [2, 3]


def test_a_calibrated_still_keeps_its_scale_unless_told_otherwise(make):
    despeckle_file(in_memory(stack(1), spacing=(0.3, 0.2)), "in/scan.tif", preset="classic")
    (outcome,) = despeckle_files("in", "out", preset="classic")
    with read_clip(outcome.paths[0]) as clip:
        assert clip.spacing == pytest.approx((0.3, 0.2))


def test_the_frames_of_another_input_are_never_written_over(make):
    make("f1.png", "frames/f1.png", "frames/f2.png")
    original = Path("frames/f1.png").read_bytes()
    plan = Plan([Job(Path("f1.png"), Path("frames/f1")), Job(Path("frames"), Path("clip"))])
    refused, written = Batch(plan, Recipe(SpeckleSettings())).run()
    assert "never written over" in refused.error and written.state == "written"
    assert Path("frames/f1.png").read_bytes() == original


def test_a_folder_that_may_be_listed_but_not_entered_stops_nothing(make, monkeypatch):
    make("in/closed/a.png", "in/open/b.png")

    def stat(path, real=os.stat, **options):  # Permissions would not hold against an administrator.
        if "closed" in Path(str(path)).parent.parts:
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path, **options)

    monkeypatch.setattr(os, "stat", stat)
    assert states("in", "out") == ["failed", "written"]
    remove_abandoned_staging(Path("in/closed/out"))


def test_damage_half_way_names_the_files_path(make):
    make("in/deep/z.png")
    np.save("in/deep/a.npy", np.array([[[1.0] * 8] * 8, [[np.nan] * 8] * 8]))
    bad, good = despeckle_files("in", "out", value_range=(0, 255))
    assert bad.error.startswith(f"{Path('in/deep/a.npy')}, frame 2: ")
    assert good.state == "written" and tree(Path("out")) == ["deep/z.png"]


def test_a_mask_that_fits_only_some_files_names_the_others(make):
    make("in/fits.npy")
    make("in/other.npy", shape=(30, 30))
    fits, other = despeckle_files("in", "out", mask=np.ones((24, 34), bool))
    assert fits.state == "written" and other.error.startswith(f"{Path('in/other.npy')}: ")


def test_several_folders_keep_their_names_and_an_empty_one_is_reported(make):
    make("a/x.png", "b/x.png", "c/notes.txt")
    outcomes = despeckle_files(["a", "b", "c", "a/x.png"], "out")
    assert [outcome.error for outcome in outcomes] == ["", "", "c: the folder holds no pictures"]
    assert tree(Path("out")) == ["a/x.png", "b/x.png"]


def test_results_inside_the_input_folder_are_no_inputs_but_its_own_files_are(make):
    make("in/a.npy", "in/b.png")
    for _ in range(2):
        assert states("in", "in/out") == ["written"] * 2
    make("in/out/b.png")
    original = Path("in/out/b.png").read_bytes()
    assert states("in", "in/out") == ["written", "failed", "written"]
    assert Path("in/out/b.png").read_bytes() == original


@given(
    st.lists(
        st.tuples(
            st.sampled_from("xy"),
            st.sampled_from(["a", "A", "a_0001", "a_png", "x_a", "a-2"]),
            st.sampled_from([".png", ".npy"]),
        ),
        unique=True,
    )
)
def test_no_two_inputs_share_an_output(tmp_path, parts):
    sources = [tmp_path / folder / (stem + suffix) for folder, stem, suffix in parts]
    jobs = plan_batch(sources, tmp_path / "out", "png").jobs
    names = [
        path.name.casefold()
        for job in jobs
        for count in (1, 2)
        for path in output_paths(job.stem.with_name(job.stem.name + job.suffix), count)
    ]
    assert len(set(names)) == 3 * len(set(sources))  # On Windows, a.png and A.png are one input.


@pytest.mark.parametrize("file_format", ["dicom", "mp4", "tiff", "png", "npy"])
def test_resuming_skips_only_what_is_whole_and_made_from_the_same(make, file_format):
    if file_format == "mp4":
        pytest.importorskip("av")
    make(*(f"in/{name}.npy" for name in "abcde"))
    options = {"format": file_format, "resume": True}
    _, cut, gone, foreign, edited = despeckle_files("in", "out", **options)
    cut.paths[-1].write_bytes(cut.paths[-1].read_bytes()[:-40])
    gone.paths[-1].unlink()
    foreign.paths[-1].write_bytes(edited.paths[-1].read_bytes())
    before = edited.source.stat()
    np.save(edited.source, 255 - np.load(edited.source))
    os.utime(edited.source, ns=(before.st_atime_ns, before.st_mtime_ns))
    os.utime("in/a.npy", (0, 0))
    assert states("in", "out", **options) == ["skipped", *["written"] * 4]
    assert set(states("in", "out", **options)) == {"skipped"}
    changes = [{"resume": False}, {"crop": True}, {"crop": True, "blend": 0.77}]
    for change in (*changes, {}, {"sharpen": 1}, {}, {"method": "steered"}):
        assert set(states("in", "out", **options | change)) == {"written"}


def test_the_next_file_is_filtered_while_the_last_is_still_being_written(make):
    make("in/a.png", "in/b.png")
    second_began = threading.Event()

    def writing(source, done, total):
        if source.name == "b.png":
            second_began.set()
        assert second_began.wait(60)

    assert states("in", "out", progress=writing) == ["written"] * 2
