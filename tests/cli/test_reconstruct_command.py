import csv
import io
import shutil
import zipfile

import numpy as np
import pytest
from PIL import Image
from scipy import sparse
from scipy.io import loadmat, savemat
from scipy.signal import gausspulse

from support.named_library import save_library
from support.pursuit import sparse_problem

DICTIONARY, SIGNALS, TRUTH = sparse_problem(30, 50, 3, 2)
WAVES = (120 + 80 * np.cos(np.add.outer(np.arange(48) / 4, np.arange(60) / 3))).round().astype(np.uint8)
LINES = gausspulse((np.arange(500)[:, None] - [120, 300]) / 50e6, 4e6, 0.7)


def rows_of(name):
    with open(name, encoding="utf-8-sig") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def table(matrix, separator=",", decimal=".", head="", numbered=False):
    rows = [
        [str(n)] * numbered + [repr(value).replace(".", decimal) for value in row]
        for n, row in enumerate(matrix.tolist())
    ]
    return head + "".join(separator.join(row) + "\r\n" for row in rows)


@pytest.mark.parametrize("name", ["p.npz", "p.mat"])
def test_a_file_with_both_arrays_needs_no_option(run, name, backend):
    np.savez("p.npz", A=DICTIONARY, y=SIGNALS, x=TRUTH, note="text")
    savemat("p.mat", {"D": sparse.csc_array(DICTIONARY), "Y": SIGNALS.T, "note": "text"}, do_compression=True)
    assert run(f"reconstruct {name} -o out.npy --backend {backend}")[0] == 0
    np.testing.assert_allclose(np.load("out.npy"), TRUTH, atol=1e-12)


@pytest.mark.parametrize(
    "style",
    [
        {},
        {"separator": ";", "decimal": ",", "head": "\ufeffMy matrix\r\n\r\n"},
        {"separator": "\t", "numbered": True},
        {"numbered": True, "head": "," + ",".join(map(str, range(50))) + "\r\n"},
    ],
)
def test_tables_as_people_save_them(run, tmp_path, style):
    (tmp_path / "d.csv").write_text(table(DICTIONARY, **style), encoding="utf-8", newline="")
    (tmp_path / "y.csv").write_text(table(SIGNALS[:, :1].T))
    assert run("reconstruct y.csv --dictionary d.csv -o out.csv")[0] == 0
    found = {int(row["atom"]): float(row["coefficient"]) for row in rows_of("out.csv")}
    assert found == pytest.approx({atom: TRUTH[atom, 0] for atom in np.flatnonzero(TRUTH[:, 0])})


@pytest.mark.parametrize("in_rows", [False, True])
def test_a_library_of_spectra_keeps_its_names(run, tmp_path, in_rows):
    library = save_library(tmp_path, in_rows=in_rows)
    line = "reconstruct mixtures.csv --dictionary library.csv"
    assert "too alike" in run(f"{line} -o out.csv")[1]
    assert "too alike" not in run(f"{line} -o out.csv --nonnegative --sparsity 20 --until-noise")[1]
    rows = [row for row in rows_of("out.csv") if row["signal_name"] == "sample A"]
    expected = {name.replace("=", "'="): amount for name, amount in library.amounts.items()}
    assert {row["atom_name"]: float(row["coefficient"]) for row in rows} == pytest.approx(expected, abs=0.01)
    for name in ("out.npz", "out.mat"):
        run(f"{line} -o {name} --nonnegative")
        saved = loadmat(name, squeeze_me=True) if name == "out.mat" else dict(np.load(name))
        assert saved["atom_names"].tolist() == library.names
        np.testing.assert_array_equal(saved["axis"], library.wavelengths)
        np.testing.assert_allclose(saved["fitted"], library.signals, atol=1e-3)


@pytest.mark.parametrize(
    "spelling", ["({0.real!r}{0.imag:+}j)", "{0.real:e}{0.imag:+.12e}i", "{0.real} + {1}i"]
)
def test_complex_tables_are_read_and_written(run, tmp_path, spelling, backend):
    dictionary = DICTIONARY + 1j * DICTIONARY[::-1]
    for name, matrix in (("d.csv", dictionary), ("y.csv", (2 - 1j) * dictionary[:, 7:8])):
        rows = [[spelling.format(it, it.imag).replace("+ -", "- ") for it in row] for row in matrix.tolist()]
        text = "".join(",".join([str(400 + 5 * n), *row]) + "\n" for n, row in enumerate(rows))
        (tmp_path / name).write_text(text)
    assert run(f"reconstruct y.csv --dictionary d.csv -o out.csv --sparsity 1 --backend {backend}")[0] == 0
    (row,) = rows_of("out.csv")
    found = [float(row[name]) for name in ("atom", "coefficient_real", "coefficient_imag")]
    assert found == pytest.approx([7, 2, -1], abs=1e-5)


def test_a_scanners_lines_give_phases_and_depths_at_a_given_speed(run, sample):
    shutil.copy(sample("../raw/MouseLiverRF.mha"), "liver.mha")
    status, text = run("reconstruct liver.mha --frame 2 --sound-speed 1480 --dynamic-range 6 -o out.csv")
    assert status == 0 and "Frame 2 of its 4" in text
    row = rows_of("out.csv")[-1]
    assert float(row["depth_mm"]) == pytest.approx(0.74 * float(row["sample"]) / 60, rel=1e-3)
    assert (row["line"], row["sound_speed_m_s"], row["version"]) == ("127", "1480.0", "1")


def test_a_generated_problem_can_be_opened_again(run):
    assert "7 atoms" in run("reconstruct --m 64 --n 128 --k 7 --noise 0 --basis dct -o p.mat")[1]
    assert loadmat("p.mat")["version"] == 1
    assert "2 atoms" in run("reconstruct p.mat --sparsity 2 -o out.npy")[1]
    assert np.count_nonzero(np.load("out.npy")) == 2 and np.load("out.npy").shape == (128,)


def test_the_map_is_a_table(run):
    assert run("reconstruct --job map --matrix bernoulli -o map.csv")[0] == 0
    success = {(row["m_over_n"], row["k_over_m"]): float(row["success"]) for row in rows_of("map.csv")}
    assert len(success) == 400 and success["0.525", "0.075"] == 1 and success["0.525", "0.875"] == 0


def test_a_picture_is_sampled_and_scored(run, backend):
    Image.fromarray(WAVES).save("waves.png")
    status, text = run(f"reconstruct waves.png -o out.png --keep 0.4 --backend {backend}")
    assert status == 0 and "OMP" in text and "cubic" in text
    assert np.abs(np.asarray(Image.open("out.png"), int) - WAVES).mean() < 1


def test_a_mask_gives_the_pixels_that_are_missing(run):
    missing = np.broadcast_to(np.arange(60) % 9 == 4, WAVES.shape)
    np.save("frames.npy", np.stack([0 * WAVES, np.where(missing, 0, WAVES)]).astype(np.uint16) * 100)
    Image.fromarray(missing).save("mask.png")
    assert "336 pixels filled in" in run("reconstruct frames.npy --frame 2 --mask mask.png -o out.png")[1]
    assert np.abs(np.asarray(Image.open("out.png")) / 100 - WAVES)[missing].mean() < 2


def test_rf_lines_give_a_table_of_reflectors(run):
    savemat("scan.mat", {"rf": LINES, "Fs": 50e6})
    np.save("scan.npy", LINES.T)
    np.save("pulse.npy", LINES[:, 0])
    for line in ("scan.mat --frequency 4 --bandwidth 0.7", "scan.npy --sampling-rate 50 --pulse pulse.npy"):
        assert run(f"reconstruct {line} -o out.csv")[0] == 0
        found = [
            [float(row[name]) for name in ("line", "time_us", "depth_mm", "amplitude")]
            for row in rows_of("out.csv")
        ]
        np.testing.assert_allclose(found, [[0, 2.4, 1.848, 1], [1, 6, 4.62, 1]], atol=0.01)
    assert "6 reflectors" in run("reconstruct --job rf -o out.mat")[1]


def test_saved_reflectors_keep_their_five_columns_and_their_signs(run):
    savemat("scan.mat", {"rf": LINES * [2, -3], "Fs": 50e6})
    for name in ("out.npy", "out.mat", "out.csv"):
        assert run(f"reconstruct scan.mat --frequency 4 --bandwidth 0.7 -o {name}")[0] == 0
    expected = [[0, 120, 2.4, 1.848, 2], [1, 300, 6, 4.62, -3]]
    table = [[float(text) for text in row.values()] for row in rows_of("out.csv")]
    for found in (np.load("out.npy"), loadmat("out.mat")["reflectors"], np.array(table)[:, :5]):
        np.testing.assert_allclose(found, expected, atol=0.01)
    inverted = rows_of("out.csv")[1]
    assert np.abs([float(inverted["magnitude"]), float(inverted["phase_deg"])]) == pytest.approx(
        [3, 180], abs=0.1
    )


@pytest.mark.parametrize(("tint", "flag", "channels"), [(3, "", ()), (60, "", (3,)), (60, "--grey", ())])
def test_a_picture_stays_grey_if_its_tint_is_faint_or_on_request(run, tint, flag, channels):
    picture = np.dstack([WAVES // 2] * 3)
    picture[10:14, 10:14, 0] += tint
    Image.fromarray(picture).save("marked.png")
    assert run(f"reconstruct marked.png {flag} -o out.npy")[0] == 0
    assert np.load("out.npy").shape == (*WAVES.shape, *channels)


def claim(shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return header.getvalue()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("y.npy", "give --dictionary, --job image or --job rf"),
        (
            "y.npy --dictionary turned.npy",
            "30 samples, and the dictionary in turned.npy has 50 rows; its transpose",
        ),
        ("y.npy --dictionary nan.npy", "nan.npy: row 2, column 3 of the dictionary is not finite"),
        ("y.npy --dictionary several.npz", "any of its 2 arrays may be the dictionary"),
        ("y.npy --dictionary objects.npy", "no array of numbers"),
        ("y.npy --dictionary huge.npy", "cut short"),
        ("y.npy --dictionary huge.npz", "cut short"),
        ("y.npy --dictionary new.mat", "'-v7'"),
        ("y.npy --dictionary absent.npy", "absent.npy: No such file"),
        ("y.npy --job signals", "or give two files"),
        ("y.npy --job rf", "--sampling-rate"),
        ("y.npy --job rf --keep 0.3", "--keep is of no use"),
        ("y.npy --job rf --mask turned.npy", "--mask is of no use to the rf job with an INPUT"),
        ("waves.png --mask turned.npy", "the mask has 30 × 50 pixels, and the picture has 60 × 48"),
        ("waves.png --frame 2", "no frame 2"),
        ("--k 0", "k must be"),
    ],
)
def test_bad_input_gives_one_line_and_writes_nothing(run, tmp_path, line, message):
    np.save("y.npy", SIGNALS)
    np.save("turned.npy", DICTIONARY.T)
    np.save("nan.npy", np.where(DICTIONARY[1, 2] == DICTIONARY, np.nan, DICTIONARY))
    np.save("objects.npy", np.array([{}, 1]))
    np.savez("several.npz", one=DICTIONARY, other=DICTIONARY)
    Image.fromarray(WAVES).save("waves.png")
    (tmp_path / "huge.npy").write_bytes(claim((10**6, 10**6)))
    with zipfile.ZipFile("huge.npz", "w") as archive:
        archive.writestr("A.npy", claim((10**6, 10**6)))
    (tmp_path / "new.mat").write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(400))
    status, text = run(f"reconstruct {line} -o out.npy")
    assert status == 2 and message in text and text.count("\n") == 1
    assert not (tmp_path / "out.npy").exists()


def test_an_input_is_never_overwritten(run):
    np.savez("p.npz", A=DICTIONARY, y=SIGNALS)
    assert "never overwritten" in run("reconstruct p.npz -o p.npz")[1]
    assert np.load("p.npz").files == ["A", "y"]
