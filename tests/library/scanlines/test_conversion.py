import numpy as np
import pytest
from scipy import signal

from echolume import InputError, read_clip
from echolume.app.ultrasound.ruler.axes import depth_axes
from echolume.backends import get_backend, on_host
from echolume.contract.scanlines import analytic_taps
from echolume.formats.clips.reading import reopen
from echolume.formats.lines.reading import lines_from_array
from echolume.measure import Distance, size_of
from echolume.scanlines.api import bmode
from echolume.scanlines.converter import BmodeConverter
from echolume.scanlines.envelope import envelope_of, find_decimation
from echolume.speckle.despeckler import Despeckler
from echolume.speckle.masks import scan_region
from support.echoes import CYCLES, GEOMETRIES, point_targets, reference_picture, speckle, targets_in

LINEAR = GEOMETRIES["linear"]
EVEN = np.full((32, 400), 3 + 4j)


def envelope(rf, backend):
    return on_host(envelope_of(rf, "rf", get_backend(backend)))


def picture_of(frame, backend, geometry=LINEAR, **settings):
    return bmode(frame, geometry=geometry, axes="lines,samples", backend=backend, **settings)[0]


def test_the_envelope_is_that_of_scipys_analytic_signal(backend):
    rf = speckle(samples=1500)[0]
    expected = abs(signal.hilbert(rf))
    error = abs(envelope(rf, backend) - expected)
    assert error[:, 256:-256].max() < 1e-3 * expected.mean()
    assert error[:, 30:-30].max() < 0.1 * expected.mean()


@pytest.mark.parametrize("samples", [8, 100, 257, 1001])
def test_lines_of_any_length_are_mirrored_at_their_ends(backend, samples):
    rf = speckle(lines=70, samples=samples)[0]
    padded = np.pad(rf, ((0, 0), (256, 256)), "reflect")
    expected = abs(signal.convolve(padded, analytic_taps()[None], "valid"))
    np.testing.assert_allclose(envelope(rf, backend), expected, atol=1e-5 * expected.max())


def test_a_transmit_spike_and_an_offset_leave_deep_echoes_alone(backend):
    rf = speckle(samples=1500)[0] / 100
    spoiled = rf + 2000
    spoiled[:, :12] = 32767
    clean = envelope(rf, backend)
    assert abs(envelope(spoiled, backend) - clean)[:, 270:].max() < 0.01 * clean.mean()
    clips = [bmode(each, geometry=LINEAR, kind="rf", backend=backend) for each in (rf, spoiled)]
    assert abs(clips[1][0][120:].astype(int) - clips[0][0][120:]).mean() < 3


@pytest.mark.parametrize("scan", GEOMETRIES)
def test_small_pixels_match_a_float64_reference(backend, scan):
    rf = speckle(lines=32, samples=700)[0]
    settings = {"gain": -6, "dynamic_range": 45, "depth_gain": 2.5, "pixel_size": 0.05}
    clip = bmode(rf, geometry=GEOMETRIES[scan], backend=backend, **settings)
    converter = clip.converter
    expected, samples = reference_picture(
        rf, GEOMETRIES[scan], converter.grid, converter.white, 45, lambda depths: depths / 4 - 6
    )
    inner = np.isfinite(expected) & (abs(samples - 350) < 280)
    error = abs(clip[0] - expected)[inner]
    assert error.mean() < 0.3
    assert np.percentile(error, 99) < 1
    assert clip.scan_mask[inner].all()
    assert clip.scan_mask.sum() < 1.04 * np.isfinite(expected).sum()
    assert not clip[0][~clip.scan_mask].any()


@pytest.mark.parametrize("extra", [{}, {"start_depth": 6}, {"tilt": 10}])
@pytest.mark.parametrize("scan", GEOMETRIES)
def test_targets_are_measured_at_their_true_places(backend, scan, extra):
    geometry = GEOMETRIES[scan] | extra
    points = np.array([(0, 12), (-9, 24), (11, 33)])
    clip = bmode(point_targets(geometry, points), geometry=geometry, kind="rf", backend=backend)
    found = targets_in(clip[0])
    for first, second in ((0, 1), (1, 2), (0, 2)):
        size = size_of(Distance(found[first], found[second]), clip)
        assert size.unit == "mm"
        assert size.length == pytest.approx(np.hypot(*points[first] - points[second]), abs=0.02)
    assert found[1, 0] < found[0, 0] < found[2, 0]
    (ruler,) = depth_axes(clip)
    np.testing.assert_allclose((found[:, 1] - ruler.zero) * ruler.step, points[:, 1], atol=0.02)


def test_detail_finer_than_a_pixel_does_not_alias(backend):
    along = np.ones((64, 4000)) * (1 + np.cos(2 * np.pi * np.arange(4000) / 20.4))  # A pixel is 20 samples.
    across = np.ones((1, 400)) * (1 + np.cos(2 * np.pi * np.arange(512) / 3.25))[:, None]
    for ripple in (along, across):
        picture = picture_of(ripple, backend, kind="envelope", pixel_size=0.2, white=10)
        assert np.ptp(picture[2:-2, 2:-2]) <= 5
    stripes = np.ones((1, 400)) * (np.arange(256) % 2)[:, None]
    fan = picture_of(stripes, backend, GEOMETRIES["sector"], kind="envelope", pixel_size=0.2, white=10)
    apex = fan[3:30][fan[3:30] > 0]
    assert np.ptp(apex) <= 20  # The lines differ by 170.


def test_greys_follow_the_gain_and_the_dynamic_range(backend):
    def greys(**settings):
        return picture_of(EVEN, backend, white=50, pixel_size=0.1, **settings)[[0, 200, 399], 100].tolist()

    assert greys() == [170] * 3  # 20 dB below white.
    assert greys(gain=-4) == [153] * 3
    assert greys(dynamic_range=25) == [51] * 3
    assert greys(depth_gain=2) == [170, 187, 204]
    assert greys(near_gain=-4, middle_gain=4, far_gain=-8) == [153, 187, 136]
    assert greys(gain=100, depth_gain=100) == [255] * 3
    assert greys(compression="root") == [round(255 * 0.1**0.25)] * 3
    assert greys(compression="root", gain=-20) == [round(255 * 0.01**0.25)] * 3


def test_compressed_lines_keep_their_greys(backend):
    levels = np.repeat(np.arange(256, dtype=np.uint8)[None], 8, 0)
    geometry = {"depth": 25.6, "width": 8}
    picture = picture_of(levels, backend, geometry, kind="brightness", pixel_size=0.1, compression="root")
    np.testing.assert_array_equal(picture[:, 40], np.arange(256))
    brighter = picture_of(levels, backend, geometry, kind="brightness", pixel_size=0.1, gain=4)
    assert brighter[100, 40] == 117


@pytest.mark.parametrize("samples_a_cycle", [8, 100, 400])
def test_finely_sampled_rf_has_its_true_envelope(backend, samples_a_cycle):
    along = np.arange(40 * samples_a_cycle + 3) / samples_a_cycle
    truth = np.tile(100 + 900 * np.exp(-(((along - 15) / 3) ** 2)), (16, 1))
    rf = truth * np.cos(2 * np.pi * along + np.arange(16)[:, None])
    found = picture_of(rf, backend, kind="rf", white=1000, pixel_size=0.1).astype(int)
    expected = picture_of(truth, backend, kind="envelope", white=1000, pixel_size=0.1)
    assert abs(found - expected)[120:280].max() <= 3


def test_a_drifting_baseline_is_not_taken_for_finely_sampled_rf():
    rf = speckle(samples=4000)[0]
    wander = np.random.default_rng(1).normal(size=rf.shape).cumsum(axis=1)
    for baseline in (1e5 * np.exp(-np.arange(4000) / 200), 300 * wander):
        assert find_decimation(lines_from_array(rf + baseline, kind="rf", axes="lines,samples")) == 1


def test_tissue_under_bright_skin_is_not_washed_out(backend):
    rf = speckle(samples=1500)[0]
    rf[:, 40:120] *= 9
    assert 120 < np.median(picture_of(rf, backend)) < 145


def test_decibels_are_shown_as_such_whatever_their_floor_and_first_frame(backend):
    decibels = np.full((2, 32, 400), -300.0)
    decibels[1, :, :300] = np.repeat([0, -20, -40], 100)
    clip = bmode(decibels, kind="brightness", pixel_size=0.1, backend=backend, **LINEAR)
    assert clip[1][50::100, 100].tolist() == [255, 170, 85, 0]


@pytest.mark.parametrize(
    ("geometry", "doubt"),
    [
        ({"depth": 40, "sampling_rate": 7.7, "width": 30}, None),
        (
            {"depth": 80, "sampling_rate": 7.7, "width": 30},
            "80 mm long, though its sampling rate would make them 40",
        ),
        ({"depth": 0.04, "width": 0.03}, "not in metres"),
        ({"depth": 40, "angle": 1.2}, "not in radians"),
        ({"depth": 40, "width": 30, "tilt": 10}, "no tilt"),
    ],
)
def test_numbers_that_are_unused_or_in_other_units_get_a_notice(geometry, doubt):
    notices = bmode(EVEN, axes="lines,samples", **geometry).notices
    assert len(notices) == bool(doubt) and all(doubt in notice for notice in notices)


def test_an_array_takes_its_geometry_from_a_configuration(tmp_path):
    (tmp_path / "plus.xml").write_text(
        '<PlusConfiguration><ScanConversion TransducerGeometry="LINEAR" ImagingDepthMm="40" '
        'TransducerWidthMm="20"/></PlusConfiguration>'
    )
    assert bmode(EVEN, config=tmp_path / "plus.xml", pixel_size=0.1).shape == (400, 200)


def test_white_is_the_same_for_every_frame(backend):
    frame = speckle()[0]
    clip = bmode(np.stack([frame / 10, frame]), geometry=LINEAR, backend=backend)
    bright = clip[1] > 100
    assert (clip[1].astype(int) - clip[0])[bright].mean() == pytest.approx(85, abs=0.5)
    assert clip[1].max() > 245


@pytest.mark.parametrize("scale", [1e-26, 1e20])
def test_the_unit_of_the_samples_does_not_matter(backend, scale):
    rf = speckle()[0]
    assert abs(picture_of(rf * scale, backend).astype(int) - picture_of(rf, backend)).max() <= 1


def test_iq_gives_the_picture_of_its_rf(backend):
    rf = speckle()[0]
    iq = signal.hilbert(rf) * np.exp(-2j * np.pi * CYCLES * np.arange(800))
    pictures = [picture_of(each, backend, white=2000).astype(int) for each in (rf, iq)]
    assert abs(pictures[0] - pictures[1])[60:-60].mean() < 0.1


def test_silence_is_black_and_missing_samples_do_not_spread(backend):
    assert not picture_of(np.zeros((16, 100)), backend, kind="rf").any()
    rf = speckle()[0]
    convert = BmodeConverter(lines_from_array(rf, **LINEAR), backend=backend)
    gap, zero = rf.copy(), rf.copy()
    gap[20, 300:302] = np.nan, np.inf
    zero[20, 300:302] = 0
    np.testing.assert_array_equal(convert(gap), convert(zero))


def test_plus_configuration_gives_its_picture(backend, sample):
    with read_clip(sample("convex_bk.igs.mha")) as plus:
        expected = plus[0]
        raw = plus.path.parent.parent / "raw"
    with bmode(raw / "BkCurvilinearRfData.igs.mhd", config=raw / "bk_config.xml", backend=backend) as clip:
        picture = clip[0]
        unaveraged = clip.converter.changed(averaging=0)(clip.converter.lines[0])
    assert (picture.shape, clip.spacing) == (expected.shape, (0.15, 0.15))
    fan = expected > 0
    assert np.corrcoef(picture[fan], expected[fan])[0, 1] >= 0.99
    assert abs(unaveraged.astype(int) - expected)[fan].mean() < 1
    assert abs(picture.mean() - expected.mean()) < 1
    assert np.mean(clip.scan_mask != (expected > 0)) < 1e-3
    assert depth_axes(clip)[0].zero == pytest.approx(53)


def test_the_filter_takes_exactly_the_fan_for_tissue(backend):
    rf = speckle(lines=128)[0] * np.logspace(0, -4, 800)  # Its far half is black.
    rf[:, 200:204] *= 100  # A thin, bright arc, which is no overlay.
    clip = bmode(rf, geometry=GEOMETRIES["convex"], pixel_size=0.2, backend=backend)
    np.testing.assert_array_equal(scan_region(clip), clip.scan_mask)
    despeckler = Despeckler(preset="balanced", backend=backend)
    (filtered,) = despeckler.filter_clip(clip)
    assert despeckler.last_mask()[clip[0] > 0].all()
    assert not filtered[~clip.scan_mask].any()


def test_poses_place_a_target_alike_whatever_the_pixel_size(tmp_path):
    geometry = {"depth": 40, "width": 32}
    rf = point_targets(geometry, [(-9, 24)]).astype("<i2")
    header = (
        "NDims = 3\nDimSize = 1200 160 1\nElementType = MET_SHORT\nUltrasoundImageType = RF_REAL\n"
        "UltrasoundImageOrientation = FM\n"
        "Seq_Frame0000_ProbeToTrackerTransform = 0 -1 0 5 1 0 0 6 0 0 1 7 0 0 0 1\nElementDataFile = LOCAL\n"
    )
    (tmp_path / "rf.mha").write_bytes(f"ObjectType = Image\n{header}".encode() + rf.tobytes())
    (tmp_path / "plus.xml").write_text(
        '<PlusConfiguration><Transform From="Image" To="Probe" '
        'Matrix="0.1 0 0 -16 0 0.1 0 0 0 0 0.1 0 0 0 0 1"/>'
        '<RfProcessing><ScanConversion TransducerGeometry="LINEAR" ImagingDepthMm="40" '
        'TransducerWidthMm="32" OutputImageSizePixel="320 400" OutputImageSpacingMmPerPixel="0.1 0.1"/>'
        "</RfProcessing></PlusConfiguration>"
    )
    for size in (None, 0.17):
        options = {"pixel_size": size, "compression": "decibels", "backend": "cpu"}
        with bmode(tmp_path / "rf.mha", config=tmp_path / "plus.xml", **options) as clip:
            (target,) = targets_in(clip[0])
        # PLUS has line 80 of 160, and not their middle, under the probe's centre.
        np.testing.assert_allclose(clip.poses[0] @ [*target, 0, 1], [5 - 24, 6 - 9.1, 7, 1], atol=0.03)


def test_a_reopened_clip_keeps_its_greys_and_outlives_the_first(backend):
    clip = bmode(speckle(3), geometry=LINEAR, backend=backend)
    before = clip[2]
    second = reopen(clip)
    part = reopen(clip[1:])
    clip.adjust(clip.settings.changed(gain=-12))
    assert np.median(before.astype(int) - clip[2]) == 51
    clip.close()
    np.testing.assert_array_equal(second[2], before)
    np.testing.assert_array_equal(part[1], before)
    with pytest.raises(InputError, match="closed"):
        clip[0]


def test_the_fingerprint_follows_the_lines_and_their_places_but_not_the_gain():
    def fingerprint(seed=0, geometry=LINEAR, **settings):
        return bmode(speckle(seed=seed), geometry=geometry, backend="cpu", **settings).fingerprint

    assert fingerprint(gain=5, dynamic_range=40) == fingerprint()
    others = [fingerprint(1), fingerprint(pixel_size=0.2), fingerprint(geometry=GEOMETRIES["sector"])]
    assert len({fingerprint(), *others}) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"geometry": None}, "does not say where its lines lie"),
        ({"geometry": (40, 30)}, "Geometry or a dict"),
        ({"pixel_size": 0.001}, "past the limit of 8192"),
        ({"gian": 3}, "gian is not a B-mode setting"),
        ({"dynamic_range": 0}, "dynamic_range must be"),
        ({"white": 0}, "white must be"),
        ({"variable": "rf"}, "goes with a file"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        bmode(speckle(), **{"geometry": LINEAR, "backend": "cpu"} | options)


def test_a_converter_refuses_frames_unlike_its_lines():
    rf = speckle()[0]
    convert = BmodeConverter(lines_from_array(rf, **LINEAR), backend="cpu")
    for frame in (rf.T, rf.astype(complex)):
        with pytest.raises(InputError, match="48 lines × 800 samples of RF"):
            convert(frame)


@pytest.mark.gpu
@pytest.mark.parametrize("compression", ["decibels", "root"])
@pytest.mark.parametrize("scan", GEOMETRIES)
def test_both_back_ends_agree_and_a_device_frame_stays_there(scan, compression):
    import cupy

    rf = speckle(lines=257, samples=3001).astype(np.int16)
    settings = {"geometry": GEOMETRIES[scan], "compression": compression, "depth_gain": 1, "pixel_size": 0.2}
    on_cpu = bmode(rf, backend="cpu", **settings)[0]
    clip = bmode(cupy.asarray(rf), backend="cuda", **settings)
    assert abs(clip[0].astype(int) - on_cpu).max() <= 1
    with cupy.cuda.Stream(non_blocking=True):
        picture = clip.converter(cupy.asfortranarray(cupy.asarray(rf[0])))
        assert isinstance(picture, cupy.ndarray)
        np.testing.assert_array_equal(picture.get(), clip[0])
