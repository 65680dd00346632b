"""Lines in bare arrays, and telling them from pictures."""

import itertools

import numpy as np
import pytest
from scipy import ndimage
from scipy.io import savemat

import echolume
from echolume import InputError
from echolume.formats.lines.reading import lines_from_array, read_lines, variables_in
from echolume.formats.rf_evidence import looks_raw
from echolume.formats.tab_choice import tabs_for
from support.line_files import clarius_raw, interleaved, plus_sequence, speckle_iq, speckle_rf

RF = np.float32(speckle_rf((3, 150, 100)))  # Its lines are shorter than it is wide.
IQ = np.complex64(speckle_iq((3, 40, 200)).round())


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("layout", ["C", "F"])
def test_the_axes_are_found_in_any_order(tmp_path, order, layout):
    for truth in (RF, IQ):
        np.save(tmp_path / "a.npy", np.asarray(truth.transpose(order), order=layout))
        with read_lines(tmp_path / "a.npy") as lines:
            assert np.array_equal(list(lines), truth)
            assert f"{truth.shape[2]} samples" in lines.notices[0]


def test_a_long_cine_from_matlab_has_its_frames_last(tmp_path):
    savemat(tmp_path / "a.mat", {"iq": np.ones((40, 20, 90), np.complex64)})
    with read_lines(tmp_path / "a.mat") as lines:
        assert (len(lines), lines.shape) == (90, (20, 40))


def test_axes_and_kind_can_be_given():
    lines = lines_from_array(IQ, axes="frames, samples, lines")
    assert np.array_equal(lines[2], IQ[2].T) and not lines.notices
    pairs = np.stack([IQ[0].real, IQ[0].imag], -1)
    assert np.array_equal(lines_from_array(pairs, axes="lines,samples,iq")[0], IQ[0])
    with pytest.raises(InputError, match="axes must name each axis"):
        lines_from_array(IQ, axes="lines,samples")
    with pytest.raises(InputError, match="cannot be RF"):
        lines_from_array(IQ, kind="rf")


def test_the_kind_follows_from_the_values():
    envelope = abs(IQ)
    decibels = 20 * np.log10((envelope + 1) / envelope.max())
    for values, kind in (
        (envelope, "envelope"),
        (np.uint8(envelope // 16), "brightness"),
        (decibels, "brightness"),
    ):
        assert lines_from_array(values).kind == kind
    assert np.array_equal(list(lines_from_array(interleaved(IQ))), IQ)
    unsigned = lines_from_array(np.uint16(RF + 32768))
    assert unsigned.kind == "rf" and np.corrcoef(unsigned[0].ravel(), RF[0].ravel())[0, 1] > 0.99
    assert abs(unsigned[0].mean()) < 0.01


def test_values_that_are_not_finite_are_no_echo():
    values = RF[0].copy()
    values[5, 5] = np.nan
    lines = lines_from_array(values)
    assert lines[0][5, 5] == 0 and "not finite" in lines.notices[-1]


@pytest.mark.parametrize(
    "numbers",
    [
        {"fs": 40e6, "fc": 5e6, "c": 1500, "pitch": 3e-4, "t0": 4e-6},
        {"Fs": 40, "f0": 5, "SoundSpeed": 1.5, "dx": 0.3, "start_depth": 3},
        {"z": 0.003 + np.arange(100) * 1.875e-5, "x": np.arange(150) * 3e-4, "fc": 5},
    ],
)
def test_the_numbers_beside_the_lines_are_used_in_any_unit(tmp_path, numbers):
    savemat(tmp_path / "a.mat", {"RF_data": RF.T, "mask": np.ones((4, 4)), **numbers})
    np.savez(tmp_path / "a.npz", rf=RF, **numbers)
    for name in ("a.mat", "a.npz"):
        with read_lines(tmp_path / name) as lines:
            scan = lines.scan
            assert np.array_equal(list(lines), RF)
            assert "frequency 5 MHz" in lines.notices[-1]
        assert (scan.start, scan.sample_step, scan.line_step) == pytest.approx((3, 0.01875, 0.3))


@pytest.mark.parametrize("packed", [False, True])
def test_the_fields_of_structs_are_read(tmp_path, packed):
    probe = {"name": "C5", "radius": 0.05, "pitch": 5e-4, "notes": np.array([1, "a"], object), "none": []}
    fields = {"scan": {"IQ": IQ.T, "fs": 7.7e6, "probe": probe, "c": 1540}, "c": 1450}
    savemat(tmp_path / "a.mat", fields, do_compression=packed)
    assert tabs_for(tmp_path / "a.mat")[0] == "ultrasound"
    with read_lines(tmp_path / "a.mat") as lines:
        assert lines.variable == "scan.IQ" and np.array_equal(list(lines), IQ)
        assert (lines.scan.radius, lines.scan.line_step, lines.scan.sample_step) == pytest.approx(
            (50, 0.01, 0.1)
        )
        assert "scan.c and c differ" in lines.notices[-1]


def test_one_of_several_arrays_is_chosen_by_name(tmp_path):
    savemat(path := tmp_path / "a.mat", {"before": IQ[0].T, "after": IQ[1].T, "fs": 5e6})
    assert variables_in(path) == ["before", "after"]
    for variable in (None, "fs"):
        with pytest.raises(InputError, match=r"before \(200, 40\), after \(200, 40\)"):
            read_lines(path, variable=variable)
    assert np.array_equal(read_lines(path, variable="after")[0], IQ[1])
    savemat(path, {"I": IQ[0].real, "Q": IQ[0].imag})
    assert np.array_equal(read_lines(path)[0], IQ[0])


@pytest.mark.parametrize(
    ("geometry", "words"),
    [
        ({"depth": -1}, "depth must be a number"),
        ({"depth": 5, "start_depth": 6, "width": 9}, "past the start"),
        ({"width": 30, "pitch": 0.2}, "either width or pitch"),
        ({"depth": 5, "radius": 1, "pitch": 5}, "would span"),
        ({"dept": 5}, "no field 'dept'"),
    ],
)
def test_impossible_geometry_is_refused(geometry, words):
    with pytest.raises(InputError, match=words):
        _ = lines_from_array(IQ, **geometry).scan


def test_lines_go_to_the_ultrasound_tab_and_signals_still_to_omp(tmp_path):
    np.save(tmp_path / "iq.npy", IQ)
    np.save(tmp_path / "rf.npy", speckle_rf((40, 40, 100)))
    np.save(tmp_path / "volume.npy", abs(speckle_iq((40, 40, 100))))
    savemat(tmp_path / "rf.mat", {"rf": RF[0]})
    savemat(tmp_path / "line.mat", {"rf": RF[0, 0]})
    savemat(tmp_path / "problem.mat", {"A": IQ[0], "y": IQ[0]})
    (tmp_path / "scan.raw").write_bytes(clarius_raw(IQ))
    (tmp_path / "voxels.raw").write_bytes(RF.tobytes())
    (tmp_path / "rf.mha").write_bytes(plus_sequence(interleaved(IQ), "RF_IQ_LINE", "FM"))
    assert {path.name: tabs_for(path) for path in tmp_path.iterdir()} == {
        "iq.npy": ("ultrasound", "volume"),
        "rf.npy": ("ultrasound", "volume"),
        "volume.npy": ("volume", "ultrasound"),
        "rf.mat": ("ultrasound", "omp"),
        "line.mat": ("omp",),
        "problem.mat": ("omp",),
        "scan.raw": ("ultrasound",),
        "voxels.raw": ("volume",),
        "rf.mha": ("ultrasound", "volume"),
    }


def test_the_samples_go_to_their_tabs(sample):
    for name in ("clarius_carotid_env.raw", "MouseLiverRF.mha", "BkCurvilinearRfData.igs.mhd"):
        assert tabs_for(sample(f"../raw/{name}"))[0] == "ultrasound"
    spine = sample("spine_volume.mha")
    assert tabs_for(spine) == ("volume", "ultrasound")
    volume = echolume.read_volume(spine)
    assert volume.affine[:3, 3] == pytest.approx([74.5217, -165.573, 29.072])
    assert volume.header.spacing == (0.5, 0.5, 0.5) and not volume.header.notices


@pytest.mark.parametrize("samples_per_cycle", [2.5, 3, 4, 8, 30])
def test_rf_is_recognised_at_any_sampling_rate(samples_per_cycle):
    rf = speckle_rf((64, 1000), samples_per_cycle) * np.exp(-np.arange(1000) / 200)
    assert looks_raw(rf) and looks_raw(rf.T)


def test_signed_pictures_are_not_taken_for_rf():
    noise = np.random.default_rng(0).normal(size=(200, 300))
    picture = np.log(abs(speckle_iq((200, 300))))
    for frame in (noise, noise[:32, :32], picture - picture.mean(), ndimage.laplace(noise), 0 * noise):
        assert not looks_raw(frame)


def test_no_sample_picture_or_slice_is_taken_for_rf(sample):
    frames = []
    for path in sample(".").iterdir():
        if path.suffix != ".tsv":
            with echolume.read_clip(path) as clip:
                assert not any("bmode" in notice for notice in clip.notices)
                frames.append(np.atleast_3d(clip[0]).mean(axis=2))
    for name in ("CT_pitch.nii.gz", "t1_head.nii.gz"):
        frames += list(np.float32(echolume.read_volume(sample(f"../volumes/{name}")).data[::7]))
    assert not any(looks_raw(frame - frame.mean()) for frame in frames)


def test_despeckle_says_that_rf_is_no_picture(tmp_path):
    with pytest.warns(UserWarning, match="raw RF.*bmode"):
        echolume.despeckle(RF[0], backend="cpu")
    with pytest.raises(InputError, match="bmode"):
        echolume.despeckle(IQ[0], backend="cpu")
    np.save(tmp_path / "rf.npy", RF[0])
    (tmp_path / "iq.mha").write_bytes(plus_sequence(interleaved(IQ[:1]), "RF_IQ_LINE", "FM"))
    for name in ("rf.npy", "iq.mha"):
        saved = echolume.despeckle_file(tmp_path / name, tmp_path / "out.npy", backend="cpu")
        assert "`echolume bmode`" in saved.notices[0]


def test_matlab_has_its_samples_first_even_if_the_lines_are_more(tmp_path):
    iq = speckle_iq((128, 100))
    savemat(tmp_path / "a.mat", {"IQ": iq.T})
    with read_lines(tmp_path / "a.mat") as lines:
        np.testing.assert_allclose(lines[0], iq, rtol=1e-6)


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((100, 400, 64), ("frames", "samples", "lines")), ((64, 400, 100), ("lines", "samples", "frames"))],
)
def test_a_clip_may_have_more_frames_than_lines(shape, axes):
    assert lines_from_array(np.ones(shape, np.complex64)).axes == axes
