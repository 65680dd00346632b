"""`echolume smooth`, alone and under mpiexec."""

import json
import signal
import sys

import numpy as np
import pytest

from echolume import Volume, read_volume, smooth_volume, write_volume
from echolume.volume.flow import Flow
from echolume.volume.phantom import noisy_phantom

COMMAND = (sys.executable, "-m", "echolume", "smooth")
SPACING = (1.5, 1.0, 1.25)
IN_TURN = """
import sys
from echolume.cli.main import main
from echolume.ranks import Ranks

for line in sys.argv[1:]:
    try:
        main(line.split())
    except SystemExit as leaving:
        assert not leaving.code
    if Ranks().rank == 0:
        print("<end>", file=sys.stderr)
"""


@pytest.fixture
def values(tmp_path):
    """Noise, flat background and sizes that no count of ranks divides, in `in.nii`."""
    data = noisy_phantom(67).data.astype(float)[:43, :61]
    data[:, :25] = 0
    write_volume(tmp_path / "in.nii", Volume.from_array(data, spacing=SPACING))
    return data


def wrong(path, values, **options):
    """A file's error at each voxel, as a share of the range."""
    expected, result = (
        smooth_volume(values, spacing=SPACING, backend="cpu", **options),
        read_volume(path).data,
    )
    np.testing.assert_array_equal(np.isnan(result), np.isnan(expected))
    return np.nan_to_num(abs(result - expected)) / (np.nanmax(values) - np.nanmin(values))


def patched(code):
    """The command, with some code run first. `rank` is its rank."""
    start = "from echolume.ranks import Ranks; rank = Ranks().rank; from echolume.volume.flow import Flow"
    return sys.executable, "-c", f"{start}\n{code}\nfrom echolume.cli.main import main; main()", "smooth"


def run_in_one_launch(mpiexec, ranks, lines):
    """Return what each command line prints as errors or notices."""
    done = mpiexec(ranks, sys.executable, "-c", IN_TURN, *lines)
    assert done.returncode == 0, done.stderr
    return done.stderr.split("<end>")[:-1]


def test_a_file_is_smoothed_with_its_geometry_type_and_settings_kept(run, tmp_path, backend):
    data = (noisy_phantom(24).data > 100).astype(np.uint8) * 255
    affine = [[0, -2, 0.5, 10], [1, 0, 0, -4], [0, 0, 3, 7], [0, 0, 0, 1]]
    write_volume("in.nrrd", source := Volume.from_array(data, affine=affine))
    status, message = run(f"smooth in.nrrd -o out.nii.gz --time 0.5 --scheme cubic --backend {backend}")
    assert status == 0 and "Clipped" in message
    expected = smooth_volume(data, time=0.5, scheme="cubic", spacing=source.spacing, backend=backend)
    result = read_volume("out.nii.gz")
    assert result.data.dtype == np.uint8 and (result.data == np.rint(expected).clip(0, 255)).all()
    np.testing.assert_allclose(result.affine, affine, atol=1e-6)
    assert (result.header.record["time"], result.header.record["scheme"]) == (0.5, "cubic")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.nrrd", "out.nii.gz"]


def test_the_error_for_a_raw_file_names_the_flags_it_needs(run):
    data = (9 * np.indices((5, 6, 7)).prod(0)).astype(">u2")
    data.tofile("foot_7x6x5.raw")
    status, message = run("smooth foot_7x6x5.raw -o out.npy")
    flags = message.partition("perhaps ")[2]
    assert (status, flags) == (2, "--raw-shape 7 6 5 --raw-type uint16 --big-endian\n")
    assert run(f"smooth foot_7x6x5.raw -o out.npy --type float64 --spacing 1 1 2 {flags}") == (0, "out.npy\n")
    np.testing.assert_allclose(np.load("out.npy"), smooth_volume(data, spacing=(2, 1, 1)), atol=1e-9)


def test_one_volume_of_several_is_chosen(run):
    nibabel, data = pytest.importorskip("nibabel"), np.random.default_rng(0).random((6, 5, 4, 3))
    nibabel.Nifti1Image(data, np.eye(4)).to_filename("series.nii")
    assert "it holds 3 volumes" in run("smooth series.nii -o out.npy")[1]
    assert run("smooth series.nii -o out.npy --index 2") == (0, "out.npy\n")
    np.testing.assert_allclose(np.load("out.npy"), smooth_volume(data[..., 2].T), atol=1e-12)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("missing.nii -o out.nii", "missing.nii: No such file"),
        ("in.nii -o in.nii", "is an input"),
        ("in.nii -o out.jpg", "must end in"),
        ("in.nii -o out.mrc --type int32", "cannot hold int32"),
        ("in.nii -o out.nii --dt 0.5", "unstable"),
        ("in.nii -o out.nii --spacing 1 0 1", "spacing must be"),
        ("in.nii -o out.nii --split 2 1 1", "each of 1 ranks"),
        ("in.nii -o out.nii --raw-type uint8", "both --raw-shape"),
        ("in.nii -o out.nii --width -1", "width must be"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(run, tmp_path, values, line, cause):
    status, message = run(f"smooth {line}")
    assert (status, message.count("\n")) == (2, 1) and cause in message
    assert [path.name for path in tmp_path.iterdir()] == ["in.nii"]


@pytest.mark.parametrize(
    ("ranks", "flags"),
    [(2, ""), (3, ""), (4, "--split 2 1 2"), (3, "--split 1 3 1 --messaging naive"), (8, "--split 2 2 2")],
)
def test_ranks_get_what_one_gets(mpiexec, tmp_path, values, backend, ranks, flags):
    done = mpiexec(ranks, *COMMAND, "in.nii", "-o", "out.nii", "--backend", backend, *flags.split())
    assert (done.returncode, done.stdout) == (0, "out.nii\n"), done.stderr
    assert wrong(tmp_path / "out.nii", values).max() < 1e-9


def test_gaps_across_the_cuts_are_filled_as_on_one_rank(mpiexec, tmp_path, values, backend):
    values[:, :, :38], values[15:30, 20:40, 50:55] = np.nan, np.nan  # Two of the blocks hold no number.
    write_volume(tmp_path / "in.nii.gz", Volume.from_array(values, spacing=SPACING))
    done = mpiexec(4, *COMMAND, "in.nii.gz", "-o", "out.nrrd", "--split", "2", "2", "1", "--backend", backend)
    assert done.returncode == 0, done.stderr
    assert wrong(tmp_path / "out.nrrd", values).max() < 1e-9


def test_a_seam_appears_without_the_exchange_and_fades_with_its_width(mpiexec, tmp_path, values):
    widths = ("0", "4", "10")
    lines = [f"smooth in.nii -o {width}.nii --width {width} --split 2 1 1" for width in widths]
    errors = []
    for width, told in zip(widths, run_in_one_launch(mpiexec, 2, lines), strict=True):
        assert ("seams" in told) == (width == "0")
        errors.append(wrong(tmp_path / f"{width}.nii", values).max(axis=(0, 1)))
    seam, narrow, wide = errors
    assert seam.argmax() in (32, 33) and seam.max() > 0.01 and seam[:5].max() < 1e-6
    assert seam.max() > narrow.max() > 100 * wide.max() > 0


def test_no_rank_reads_more_than_its_block(mpiexec, values):
    spy = (
        "import os; from echolume.formats.volumes import reading; gather = reading._gather\n"
        "def spy(*given): block = gather(*given); os.write(1, b'%d ' % block.size); return block\n"
        "reading._gather = spy"
    )
    sizes = mpiexec(3, *patched(spy), "in.nii", "-o", "out.nii").stdout.replace("out.nii", "").split()
    assert len(sizes) == 3 and sum(map(int, sizes)) == values.size


def test_too_many_ranks_give_one_error_with_the_limit(mpiexec, tmp_path):
    np.save(tmp_path / "small.npy", np.zeros((30, 45, 30)))
    done = mpiexec(3, *COMMAND, "small.npy", "-o", "out.npy")
    assert (done.returncode, done.stderr.count("3 ranks are too many")) == (2, 1)
    assert "Use 2 or a smaller --width" in done.stderr


@pytest.mark.parametrize(
    ("failure", "told"), [("raise MemoryError('no room')", "rank 1 failed"), ("os.kill(os.getpid(), 9)", "")]
)
def test_one_ranks_failure_ends_the_job_and_another_count_resumes_it(
    mpiexec, tmp_path, values, failure, told
):
    code = (
        "import os; step, steps = Flow.step, []\n"
        "def failing(flow, dt):\n"
        f"    if rank == 1 and len(steps) == 2: {failure}\n"
        "    steps.append(step(flow, dt))\n"
        "Flow.step = failing"
    )
    line = ("in.nii", "-o", "out.nii", "--time", "0.8")
    failed = mpiexec(2, *patched(code), *line, "--checkpoint-every", "0")
    assert failed.returncode and told in failed.stderr and not (tmp_path / "out.nii").exists()
    resumed = mpiexec(3, *COMMAND, *line, "--resume")
    assert "resuming after step 2 of 6" in resumed.stderr
    assert wrong(tmp_path / "out.nii", values, time=0.8).max() < 1e-9
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.nii", "out.nii"]


def test_a_failed_ranks_message_gets_through_a_slow_launcher(mpiexec, values):
    code = (
        "import os, sys, threading\n"
        "def late(text): threading.Timer(0.3, os.write, (2, text.encode())).start()\n"
        "def failing(flow, dt): raise OSError(28, 'No space left on device')\n"
        "if rank == 1: sys.stderr.write, Flow.step = late, failing"
    )
    failed = mpiexec(2, *patched(code), "in.nii", "-o", "out.nii")
    assert failed.returncode == 2 and "rank 1 failed" in failed.stderr and "No space left" in failed.stderr


@pytest.fixture
def interrupted(run, values, monkeypatch, backend):
    """A command line that Ctrl+C stopped in its first step."""
    step, line = Flow.step, f"smooth in.nii -o out.nii --backend {backend}"
    with monkeypatch.context() as patch:
        patch.setattr(Flow, "step", lambda *given: (signal.raise_signal(signal.SIGINT), step(*given)))
        status, message = run(f"{line} --checkpoint-every 0")
    assert (status, message) == (
        130,
        "echolume: stopped after step 1 of 3; run it again with --resume to go on\n",
    )
    return line


def test_an_interrupted_run_resumes_bit_for_bit(run, values, interrupted, backend):
    assert run(f"{interrupted} --resume") == (0, "echolume: resuming after step 1 of 3\n")
    assert (read_volume("out.nii").data == smooth_volume(values, spacing=SPACING, backend=backend)).all()


def test_a_checkpoint_is_neither_overwritten_nor_taken_for_another_run(run, tmp_path, values, interrupted):
    index = tmp_path / "out.nii.checkpoint" / "checkpoint.json"
    kept = index.read_text()
    assert "add --resume" in run(interrupted)[1]
    assert "time 0.35, not 0.3" in run(f"{interrupted} --resume --time 0.3")[1]
    write_volume("mirrored.nii", Volume.from_array(values[::-1], spacing=SPACING))
    assert "another volume" in run("smooth mirrored.nii -o out.nii --resume")[1]
    assert index.read_text() == kept and json.loads(kept)["version"] == 1
    block = index.with_name("step-1-block-0.npy")
    block.write_bytes(block.read_bytes()[:999])
    assert run(f"{interrupted} --resume")[1].startswith(
        f"echolume: {block.relative_to(tmp_path)}: it is damaged"
    )
