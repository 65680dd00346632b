import shutil

import numpy as np
import pydicom.examples
import pytest
from pydicom import Dataset, uid

from echolume import InputError, read_volume
from echolume.errors import Cancelled
from echolume.formats.tab_choice import tabs_for
from support.dicom import dataset, save, with_streams
from support.volume_files import FLIP, assert_reads, assert_refused, itk_affine, oblique, voxels

DATA = voxels()


def decimals(values):
    return [f"{value:.6f}" for value in values]


def placement(affine, k):
    lps = FLIP @ affine
    lengths = np.linalg.norm(lps[:3, :2], axis=0)
    return {
        "ImagePositionPatient": decimals((lps @ (0, 0, k, 1))[:3]),
        "ImageOrientationPatient": decimals((lps[:3, :2] / lengths).T.ravel()),
        "PixelSpacing": decimals(lengths[::-1]),
    }


def series(folder, data=DATA, affine=None, places=None, number=1, prefix="", each=lambda k: {}, **elements):
    """Neither the names nor the instance numbers follow the slices."""
    folder.mkdir(exist_ok=True, parents=True)
    common = {"Modality": "CT", "SOPClassUID": uid.CTImageStorage, "PatientName": "Doe^Jane"}
    common |= {"SeriesInstanceUID": f"1.2.{number}", "SeriesNumber": number, "SeriesDescription": "Doe head"}
    paths = []
    for k, name in enumerate(np.random.default_rng(3).permutation(len(data))):
        placed = placement(oblique() if affine is None else affine, k if places is None else places[k])
        fields = common | placed | {"InstanceNumber": int(name)} | elements | each(k)
        paths.append(save(dataset(data[k : k + 1], **fields), folder / f"{prefix}{number}-{name}"))
    return paths


def item(**elements):
    one = Dataset()
    one.update(elements)
    return [one]


def test_an_oblique_series_as_itk_reads_it(tmp_path):
    sitk = pytest.importorskip("SimpleITK")
    series(tmp_path, RescaleSlope=2, RescaleIntercept=-1000)
    image = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path)))
    header = assert_reads(tmp_path, sitk.GetArrayFromImage(image), itk_affine(image)).header
    assert (header.rescale, header.stored_dtype, header.modality) == ((2, -1000), np.int16, "CT")
    assert header.oriented and header.calibrated and not header.notices and not header.choices


def test_tilt_is_kept_and_any_slice_opens_the_series(tmp_path):
    paths = series(tmp_path, affine=oblique(shear=0.7))
    for path in (tmp_path, paths[3]):
        assert set(assert_reads(path, DATA, oblique(shear=0.7)).header.files) == set(paths)
        assert tabs_for(path)[0] == "volume"


@pytest.mark.parametrize(
    ("places", "count"),
    [([0, 1, 2, 4, 5], 6), ([0, 0.5, 1, 2, 3], 7), ([0, 1, 2, 3.4, 4.8], 6), ([0, 1, 1.02, 2, 3], 4)],
)
def test_uneven_slices_are_resampled(tmp_path, places, count):
    ramp = DATA[0] + np.multiply.outer(places, np.full((6, 7), 100))
    series(tmp_path, np.rint(ramp).astype("i2"), oblique(shear=0.7), places)
    volume = read_volume(tmp_path)
    heights = np.linspace(0, places[-1], count)
    np.testing.assert_allclose(volume.data, DATA[0] + 100 * heights[:, None, None], atol=1e-2)
    assert_reads(tmp_path, volume.data, oblique(shear=0.7) @ np.diag([1, 1, heights[1], 1]))
    assert f"resampled to {count}" in volume.notices[0]


def test_rounded_positions_are_not_uneven(tmp_path):
    data = voxels((17, 6, 7))
    series(tmp_path, data, FLIP, np.round(np.arange(17) * 0.625, 1))
    assert not assert_reads(tmp_path, data, FLIP @ np.diag([1, 1, 0.625, 1])).notices


def test_slices_that_drift_sideways_are_reported(tmp_path):
    series(tmp_path, affine=FLIP, each=lambda k: {"ImagePositionPatient": [3 * (k == 2), 0, k]})
    assert "3 mm to the side" in read_volume(tmp_path).notices[0]


def test_each_slice_has_its_own_rescale(tmp_path):
    series(tmp_path, each=lambda k: {"RescaleSlope": 0.5 + k, "RescaleIntercept": -k})
    k = np.arange(5)[:, None, None]
    header = assert_reads(tmp_path, DATA * (0.5 + k) - k).header
    assert (header.dtype, header.stored_dtype, header.rescale) == (np.float32, np.float32, (1, 0))


def test_a_disc_with_series_localisers_copies_and_other_files(tmp_path):
    small, folder = voxels((3, 4, 4), seed=1), tmp_path / "DICOM" / "0001"
    smaller = series(folder, small, FLIP, number=2)
    paths = series(folder, number=7)
    series(folder, DATA[:1], FLIP, number=7, prefix="reference")
    scout = series(folder, voxels((9, 4, 4)), number=1, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    shutil.copy(paths[0], folder / "copy")
    (folder / "readme.txt").write_text("A disc")
    (folder / "broken.dcm").write_bytes(paths[0].read_bytes()[:300])
    shutil.copy(pydicom.examples.get_path("dicomdir"), tmp_path / "DICOMDIR")
    for path in (tmp_path, tmp_path / "DICOMDIR", folder):
        volume = assert_reads(path, DATA, oblique())
        assert volume.choices == ("Series 7: CT, axial, 7 × 6 × 5", "Series 2: CT, axial, 4 × 4 × 3")
        assert [notice.rpartition(": ")[2] for notice in volume.notices] == [
            "10 images.",
            "1 DICOM file.",
            "1 slice.",
        ]
        assert tabs_for(path)[0] == "volume"
    assert_reads(tmp_path, small, FLIP, 1)
    assert_reads(smaller[1], small)
    assert_reads(smaller[1], DATA, index=1)
    assert read_volume(scout[0]).shape == (9, 4, 4)


@pytest.mark.parametrize(
    ("keyword", "values", "word"),
    [
        ("EchoTime", (9, 80), "echo"),
        ("TemporalPositionIdentifier", (2, 10), "time point"),
        ("AcquisitionNumber", (1, 2), "acquisition"),
        ("ImageType", (["ORIGINAL", "PRIMARY", "M"], ["ORIGINAL", "PRIMARY", "P"]), "image type"),
        ("InstanceNumber", (1, 2), "repeat"),
    ],
)
def test_volumes_at_the_same_places_are_choices(tmp_path, keyword, values, word):
    for n, value in enumerate(values):
        paths = series(tmp_path, DATA + n, prefix="ba"[n], **{keyword: value})
    for n in (0, 1):
        assert assert_reads(tmp_path, DATA + n, oblique(), n).choices[n].endswith(f"{word} {n + 1}")
    assert_reads(paths[2], DATA + 1)


def test_acquisitions_that_continue_each_other_are_one_volume(tmp_path):
    series(
        tmp_path, each=lambda k: {"AcquisitionNumber": k // 2, "SOPInstanceUID": "1.2.3", "InstanceNumber": 1}
    )
    assert not assert_reads(tmp_path, DATA).choices


def test_a_slice_exported_twice_is_used_once(tmp_path):
    series(tmp_path)
    series(tmp_path, DATA[:1], prefix="again")
    assert assert_reads(tmp_path, DATA).notices == ("Left out as duplicates: 1 slice.",)


def test_without_positions_the_numbers_give_the_order(tmp_path):
    unplaced = {"ImagePositionPatient": None, "ImageOrientationPatient": None, "SliceThickness": 3}
    series(tmp_path, each=lambda k: unplaced | {"InstanceNumber": k})
    volume = assert_reads(tmp_path, DATA, FLIP @ np.diag([0.5, 0.8, 3, 1]))
    assert "no positions" in volume.notices[0] and not volume.header.oriented


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEG2000Lossless, uid.JPEGLSLossless])
def test_compressed_series(tmp_path, syntax):
    codecs, data = pytest.importorskip("imagecodecs"), voxels((20, 32, 40), "u2")
    for path, plane in zip(series(tmp_path, data), data, strict=True):
        one = pydicom.dcmread(path)
        if syntax == uid.RLELossless:
            one.compress(syntax)
        else:
            encode = codecs.jpegls_encode if syntax == uid.JPEGLSLossless else codecs.jpeg2k_encode
            with_streams(one, syntax, [encode(plane)])
        save(one, path)
    assert_reads(tmp_path, data, oblique())

    def cancel(done, total):
        raise Cancelled

    with pytest.raises(Cancelled):
        read_volume(tmp_path, progress=cancel)


@pytest.mark.parametrize("syntax", uid.UncompressedTransferSyntaxes)
@pytest.mark.parametrize("dtype", ["i2", "u2"])
def test_spare_bits_are_ignored_in_every_plain_syntax(tmp_path, syntax, dtype):
    values = DATA.astype(int) * 30 - 1800 * (dtype == "i2")
    stored = (values & 0xFFF | 0x5000).astype(dtype)
    series(tmp_path, stored, syntax=syntax, BitsStored=12, RescaleSlope=-3, RescaleIntercept="-1024.0")
    assert assert_reads(tmp_path, values * -3 - 1024, oblique()).data.dtype == np.int16


def test_damaged_headers_raise_nothing_else(tmp_path):
    path, random = series(tmp_path, DATA[:3])[1], np.random.default_rng(0)
    content = np.frombuffer(path.read_bytes(), "u1")
    for _ in range(300):
        damaged = content.copy()
        damaged[random.integers(128, len(content), size=2)] = random.choice(list(b"\0\xff09-.e"), size=2)
        path.write_bytes(damaged)
        assert set(tabs_for(path)) <= {"ultrasound", "volume"}
        try:
            volume = read_volume(tmp_path)
        except InputError as error:
            assert "Doe" not in str(error)
        else:
            assert np.isfinite(volume.affine).all() and "Doe" not in str(volume.choices + volume.notices)


def test_a_slice_that_is_cut_short_is_named(tmp_path):
    path = series(tmp_path)[2]
    path.write_bytes(path.read_bytes()[:-20])
    assert "Doe" not in str(assert_refused(tmp_path, f"{path.name}: the file is cut short"))


def test_enhanced_frames_in_any_order(tmp_path):
    data, affine = voxels((2, 5, 6, 7)), oblique(shear=0.3)
    order = [divmod(n, 5) for n in np.random.default_rng(0).permutation(10).tolist()]
    shared = item(
        PlaneOrientationSequence=item(
            ImageOrientationPatient=placement(affine, 0)["ImageOrientationPatient"]
        ),
        PixelMeasuresSequence=item(PixelSpacing=[0.8, 0.5], SliceThickness=9),
    )
    frames = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=placement(affine, k)["ImagePositionPatient"]),
            FrameContentSequence=item(TemporalPositionIndex=t + 1),
            PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=-k),
        )[0]
        for t, k in order
    ]
    groups = {"SharedFunctionalGroupsSequence": shared, "PerFrameFunctionalGroupsSequence": frames}
    path = save(dataset(np.array([data[at] for at in order]), Modality="MR", **groups), tmp_path / "a.dcm")
    for t in (0, 1):
        volume = assert_reads(path, data[t] - np.arange(5)[:, None, None], affine, t)
    assert volume.choices[1] == "MR, axial, 7 × 6 × 5, time point 2" and tabs_for(path)[0] == "volume"


def test_an_ultrasound_volume_and_a_cine(tmp_path):
    frames = [
        item(PlanePositionVolumeSequence=item(ImagePositionVolume=[0, 0, 0.4 * k]))[0] for k in range(5)
    ]
    shared = item(PixelMeasuresSequence=item(PixelSpacing=[0.2, 0.3]))
    swept = dataset(DATA, SharedFunctionalGroupsSequence=shared, PerFrameFunctionalGroupsSequence=frames)
    volume = assert_reads(save(swept, tmp_path / "a"), DATA, FLIP @ np.diag([0.3, 0.2, 0.4, 1]))
    assert not volume.header.oriented and tabs_for(tmp_path / "a")[0] == "volume"
    cine = save(dataset(DATA, FrameTime=30, SliceThickness=4), tmp_path / "b")
    assert "is time" in assert_reads(cine, DATA).notices[0] and tabs_for(cine) == ("ultrasound", "volume")
    assert_refused(save(dataset(DATA[:1]), tmp_path / "c"), "one flat picture")


def test_a_dose_grid():
    path = pydicom.examples.get_path("rt_dose")
    dose, volume = pydicom.dcmread(path), read_volume(path)
    np.testing.assert_allclose(volume.data, dose.pixel_array * float(dose.DoseGridScaling))
    np.testing.assert_allclose((FLIP @ volume.affine)[:3, 3], dose.ImagePositionPatient)
    assert volume.spacing == (5, 10, 10)


def test_a_spect_volume_that_runs_backwards(tmp_path):
    detector = item(ImagePositionPatient=[1, 2, 3], ImageOrientationPatient=[1, 0, 0, 0, 1, 0])
    fields = {"PixelSpacing": [2, 2], "SpacingBetweenSlices": -4, "DetectorInformationSequence": detector}
    affine = FLIP @ [[2, 0, 0, 1], [0, 2, 0, 2], [0, 0, 4, -13], [0, 0, 0, 1]]
    assert_reads(save(dataset(DATA, Modality="NM", **fields), tmp_path / "a"), DATA[::-1], affine)
