"""Small files that state, or unpack to, a huge size. Each comes with a pattern for its error."""

import base64
import bz2
import functools
import io
import struct
import zipfile
import zlib

import numpy as np

from echolume.cluster import checkpoint
from echolume.formats.igtl.message import pack_message
from support import line_files, spectrum_files
from support.damage import readers, specimens
from support.damage.specimens import FRAMES, VOXELS, Specimen, gzipped, metaimage, npy, nrrd, zipped

_SHORT = "cut short"
_LIMIT = "limit"
_DAMAGED = "damaged"
_BOMB = 400 << 20


def _undamaged(group, name):
    return next(specimen.content for specimen in group() if specimen.name == name)


def _put(data, at, form, *values):
    return data[:at] + struct.pack(form, *values) + data[at + struct.calcsize(form) :]


def _zeros_after(head, wbits=15):
    """A stream of `head` and then 400 MiB of zeros. Blocks that are packed apart can be repeated."""
    packer = zlib.compressobj(9, wbits=wbits)
    start = packer.compress(head) + packer.flush(zlib.Z_FULL_FLUSH)
    return start + (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)) * (_BOMB >> 20)


def _npy_of(shape, descr="<f8", fortran=False):
    header = {"descr": descr, "fortran_order": fortran, "shape": shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue() + bytes(4096)


def _npz_stating(member, size):
    data = zipped(member)
    return _put(data, data.rindex(b"PK\x01\x02") + 24, "<I", size)


def _png(columns, rows, *chunks):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">2I5B", columns, rows, 8, 6, 0, 0, 0)
    chunks = [(b"IHDR", header), *chunks, (b"IDAT", zlib.compress(bytes(99))), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*each) for each in chunks)


def _jpeg(data, side, marker=b"\xff\xc0"):
    return _put(data, data.index(marker) + 5, ">HH", side, side)


def pictures():
    jpeg, bitmap = (_undamaged(specimens.pictures, name) for name in ("a.jpg", "a.bmp"))
    for name, content, words in (
        ("past.png", _png(10**6, 10**6), _LIMIT),
        ("within.png", _png(8192, 8192), _SHORT),
        ("text.png", _png(4, 4, (b"zTXt", b"key\0\0" + _zeros_after(b""))), "too large"),
        ("chunk.png", _put(_png(4, 4, (b"teXt", b"")), 33, ">I", 2**31 - 1), _SHORT),
        ("past.jpg", _jpeg(jpeg, 65_000), _LIMIT),
        ("within.jpg", _jpeg(jpeg, 8192), _SHORT),
        ("past.bmp", _put(bitmap, 18, "<ii", 10**6, 10**6), _LIMIT),
        ("within.bmp", _put(bitmap, 18, "<ii", 8192, 8192), _SHORT),
    ):
        yield Specimen(name, content, readers.clip), words


def arrays():
    long_header = b"\x93NUMPY\x02\x00" + struct.pack("<I", 2**32 - 1) + bytes(64)
    for name, read, past, within in (
        ("clip", readers.clip, (10**6, 10**6), (9, 8000, 8000)),
        ("volume", readers.volume, (10**7,) * 3, (500,) * 3),
        ("response", readers.response, (10**6, 10**6), (16_000, 16_000)),
        ("arrays", readers.arrays, None, (16_000, 16_000)),
    ):
        if past:
            yield Specimen(f"past {name}.npy", _npy_of(past), read), _LIMIT
        yield Specimen(f"within {name}.npy", _npy_of(within), read), _SHORT
        yield Specimen(f"fortran {name}.npy", _npy_of(within, fortran=True), read), _SHORT
        yield Specimen(f"header {name}.npy", long_header, read), _LIMIT
    for name, read in (("clip", readers.clip), ("arrays", readers.arrays)):
        member = _npy_of((7000, 7000))
        yield Specimen(f"short {name}.npz", zipped(member), read), _SHORT
        yield Specimen(f"directory {name}.npz", _npz_stating(member, 2**32 - 2), read), _SHORT
        yield Specimen(f"header {name}.npz", zipped(long_header), read), _LIMIT
        yield Specimen(f"bzip2 {name}.npz", zipped(member, zipfile.ZIP_BZIP2), read), "not compressed as"

    dense, sparse, old = (
        _undamaged(specimens.matrices, f"{name}.mat") for name in ("packed", "sparse", "old")
    )
    bomb = _zeros_after(_put(_put(dense, 132, "<I", 2**31), 180, "<I", _BOMB)[128:184])
    for name, content, words in (
        ("shape.mat", _put(dense, 160, "<ii", 8000, 8000), _DAMAGED),
        ("data.mat", _put(dense, 180, "<I", 2**32 - 8), _DAMAGED),
        ("length.mat", _put(dense, 132, "<I", 2**32 - 8), _SHORT),
        ("name.mat", specimens.packed_mat(_put(dense, 168, "<II", 1, 2**31)), _DAMAGED),
        ("bomb.mat", dense[:128] + struct.pack("<II", 15, len(bomb)) + bomb, _DAMAGED),
        ("sparse.mat", _put(sparse, 160, "<i", 2**31 - 1), "of memory"),
        ("old.mat", _put(old, 4, "<ii", 16_000, 16_000), _SHORT),
        # SciPy crashes on these two.
        ("type.mat", _put(dense, 176, "<I", 255), _DAMAGED),
        ("index.mat", _put(sparse, 184, "<i", 2**30), _DAMAGED),
    ):
        yield Specimen(name, content, readers.arrays), words


def _tiff(data=FRAMES, tags=(), **options):
    import tifffile

    def write(path):
        tifffile.imwrite(path, data, photometric="minisblack", **{"metadata": None} | options)
        with tifffile.TiffFile(path, mode="r+") as tiff:
            for page in list(tiff.pages):
                for name, value in dict(tags).items():
                    page.tags[name].overwrite(value, dtype=4)

    return specimens.written(write)


def tiffs():
    def sized(side):
        return {"ImageWidth": side, "ImageLength": side, "RowsPerStrip": side}

    wide, tiles = np.float64(FRAMES), {"TileWidth": 2**15, "TileLength": 2**15}
    jpeg = _tiff(compression="jpeg")
    for kind, read in (("clip", readers.clip), ("stack", readers.volume)):
        for name, content, words in (
            ("past", _tiff(tags=sized(10**7)), f"{_LIMIT}|{_SHORT}"),
            ("within", _tiff(wide, sized(8000)), _SHORT),
            *((way, _tiff(wide, sized(8000), compression=way), _SHORT) for way in ("zlib", "lzw", "zstd")),
            ("strip", _tiff(tags={"StripByteCounts": 2**32 - 1}, compression="zlib"), _SHORT),
            ("tiles", _tiff(wide, tiles, compression="zlib", tile=(16, 16)), _DAMAGED),
            ("jpeg", _jpeg(jpeg, 60_000), f"{_SHORT}|{_DAMAGED}"),
            ("imagej", _tiff(description="ImageJ=1.5\nimages=1900000\nslices=1900000\n"), _SHORT),
        ):
            yield Specimen(f"{name} {kind}.tif", content, read), words
    ome = _undamaged(specimens.tiffs, "stack.ome.tif")
    start = ome.index(b"<?xml")
    text = ome[start : ome.index(b"</OME>") + 6].decode()
    long_series = text.replace('SizeT="1"', 'SizeT="900000000"')
    for name, changed in (
        ("depth", text.replace('SizeZ="3"', 'SizeZ="900000000"')),
        ("planes", text.replace('PlaneCount="3"', 'PlaneCount="900000000"')),
        ("start", long_series.replace("<TiffData", '<TiffData FirstT="899999999"')),
    ):
        yield Specimen(f"{name}.ome.tif", _tiff(VOXELS, description=changed), readers.volume), _LIMIT


def videos():
    mp4, avi, gif = (_undamaged(specimens.videos, name) for name in ("a.mp4", "a.avi", "a.gif"))
    for name, content, words in (
        ("samples.mp4", _put(mp4, mp4.index(b"stsz") + 12, ">I", 2**28 - 1), _SHORT),
        ("sample.mp4", _put(mp4, mp4.index(b"stsz") + 16, ">I", 10**9), _SHORT),
        ("length.avi", _put(avi, 4, "<I", 2**31), _SHORT),
        ("past.gif", _put(gif, 6, "<HH", 16_000, 16_000), f"{_LIMIT}|{_DAMAGED}"),
        (
            "animated.png",
            _png(16_000, 16_000, (b"acTL", struct.pack(">II", 2**31 - 1, 0))),
            f"{_LIMIT}|{_DAMAGED}",
        ),
    ):
        yield Specimen(name, content, readers.clip), words


def dicoms():
    import imagecodecs
    from pydicom import uid

    made = specimens.dicom_bytes
    large = {"Rows": 8192, "Columns": 8192, "BitsAllocated": 32}
    plain = made(ImagePositionPatient=[0, 0, 0])
    pixels = plain.index(b"\xe0\x7f\x10\x00")
    private = plain[:pixels] + b"\x09\x30\x10\x10OB\0\0" + struct.pack("<I", 2**32 - 2)
    start = 144 + int.from_bytes(plain[140:144], "little")
    bomb = specimens.deflated_dicom(plain[:start])[:-2] + _zeros_after(private[start:], -15)
    jpeg, lossless, jpeg2k = (
        bytes(getattr(imagecodecs, f"{it}_encode")(FRAMES[0])) for it in ("jpeg8", "jpegls", "jpeg2k")
    )
    jpeg2k = _put(jpeg2k, jpeg2k.index(b"\xff\x4f\xff\x51") + 8, ">II", 4000, 4000)
    rle = struct.pack("<16I", 4, 64, 66, 68, 70, *[0] * 11) + b"\x81\0" * 4
    for kind, read in (("clip", readers.clip), ("volume", readers.volume)):
        for name, content, words in (
            ("past", made(Rows=65_535, Columns=65_535), _LIMIT),
            ("frames", made(NumberOfFrames=2**31 - 1), _LIMIT),
            ("within", made(**large), _SHORT),
            ("samples", made(SamplesPerPixel=65_535), "not supported"),
            ("element", private, _SHORT),
            ("deflated", specimens.deflated_dicom(made(**large)), _SHORT),
            ("bomb", bomb, _LIMIT),
            ("rle", made(FRAMES, uid.RLELossless, [rle] * 3, **large), _SHORT),
            ("jpeg", made(FRAMES, uid.JPEGBaseline8Bit, [_jpeg(jpeg, 13_000)] * 3), _SHORT),
            (
                "jpegls",
                made(FRAMES, uid.JPEGLSLossless, [_jpeg(lossless, 60_000, b"\xff\xf7")] * 3),
                _DAMAGED,
            ),
            ("box", made(FRAMES, uid.JPEG2000, [_put(jpeg2k, 12, ">I", 0)] * 3), _DAMAGED),
            ("jpeg2k", made(FRAMES, uid.JPEG2000, [jpeg2k] * 3), _DAMAGED),
        ):
            yield Specimen(f"{name} {kind}.dcm", content, read), words
    placed = made(FRAMES[:1], Modality="CT", ImagePositionPatient=[0, 0, 0], **large)
    yield Specimen("slice.dcm", placed, readers.volume), _SHORT


def volumes():
    bare, within = VOXELS.tobytes(), "700 700 700"
    for kind, read in (("clip", readers.clip), ("volume", readers.volume)):
        for name, content, words in (
            ("past.mha", metaimage(sizes="9999999 9999999 9") + bare, _LIMIT),
            ("within.mha", metaimage(sizes=within) + bare, _SHORT),
            (
                "packed.mha",
                metaimage("CompressedData = True", "CompressedDataSize = 9", sizes=within)
                + zlib.compress(bytes(10**6 * 2)),
                _SHORT,
            ),
            ("past.nrrd", nrrd(sizes="9999999 9999999 9") + bare, _LIMIT),
            ("within.nrrd", nrrd(sizes=within) + bare, _SHORT),
            ("packed.nrrd", nrrd(sizes=within, encoding="gzip") + gzipped(bare), _SHORT),
        ):
            yield Specimen(f"{kind} {name}", content, read), words
    nifti, second, mrc = (
        _undamaged(specimens.volumes, name) for name in ("own.nii", "second.nii", "own.mrc")
    )
    for name, content, words in (
        ("text.nrrd", nrrd(sizes=within, encoding="text") + b"1 2 3", _SHORT),
        ("hex.nrrd", nrrd(sizes=within, encoding="hex") + b"0102", _SHORT),
        ("bzip2.nrrd", nrrd(sizes=within, encoding="bzip2") + bz2.compress(bare), "ends early"),
        ("numbered.nhdr", nrrd("data file: s%d.raw 1 999999999999 1"), "missing"),
        ("skip.nrrd", nrrd("byte skip: 99999999999999", encoding="gzip") + gzipped(bare), _SHORT),
        ("within.nii", _put(nifti, 42, "<3h", 700, 700, 700), _SHORT),
        ("within.nii.gz", gzipped(_put(nifti, 42, "<3h", 700, 700, 700)), _SHORT),
        ("offset.nii.gz", gzipped(_put(nifti, 108, "<f", 1e15)), _SHORT),
        ("past.nii", _put(second, 24, "<3q", *[2**40] * 3), _LIMIT),
        ("past.mrc", _put(mrc, 0, "<3i", *[2**30] * 3), _LIMIT),
        ("within.mrc", _put(mrc, 0, "<3i", 700, 700, 700), _SHORT),
        ("extended.mrc", _put(mrc, 92, "<i", 2**31 - 1), _SHORT),
        ("foot_9000x9000x9000_uint8.raw", bare, "no header"),
    ):
        yield Specimen(name, content, readers.volume), words


def texts():
    counts = specimens.COUNTS
    zeroes = _undamaged(specimens.spectra, "zeroes.n42")
    record = zeroes[zeroes.index(b"<RadMeasurement ") : zeroes.index(b"</RadInstrumentData")]
    for name, content, words in (
        ("a.spe", spectrum_files.spe(counts).replace(b"0 127", b"0 2000000000"), _SHORT),
        ("a.chn", _put(spectrum_files.chn(counts), 30, "<H", 65_535), _SHORT),
        ("a.spc", _put(spectrum_files.spc(counts), 64, "<H", 65_535), _SHORT),
        ("a.iec", spectrum_files.iec(counts).replace(b"   128", b"999999", 1), _LIMIT),
        ("zeroes.n42", zeroes.replace(b"0 100 5", b"0 900000000 5"), f"{_LIMIT}|{_DAMAGED}"),
        ("runs.n42", zeroes.replace(b"0 100 5", b"0 60000 " * 9000 + b"5"), _LIMIT),
        ("records.n42", zeroes.replace(record, record.replace(b"0 100 5", b"0 130000 5") * 5000), _LIMIT),
        ("a.json", spectrum_files.npes((counts, (), 9)).replace(b": 128", b": 9000000000"), "declares"),
        ("rows.csv", b"11\n" * 10**7, _LIMIT),
        ("columns.csv", b"11," * 10**7, _LIMIT),
        ("a.mca", spectrum_files.mca(["11 " * 10**7]), _LIMIT),
    ):
        yield Specimen(name, content, readers.spectrum), words
    yield Specimen("response.csv", b"11\n" * 10**7, readers.response), _LIMIT
    yield Specimen("dictionary.csv", b"11\n" * 10**7, readers.arrays), "of memory"

    for name, shape, words in (("past", [10**6] * 2, _LIMIT), ("bomb", [16, 16], "does not have")):
        mask = {"shape": shape, "pixels": base64.b64encode(_zeros_after(b"")).decode()}
        content = specimens.document("echolume-speckle-settings", settings={"mask": mask})
        yield Specimen(f"{name}.json", content, readers.speckle_settings), words
    yield Specimen("deep.json", b"[" * 10**6, readers.speckle_settings), "not JSON"
    calibration = specimens.document("echolume-spectrum-calibration", channels=10**12, energy=[0, 1])
    yield Specimen("calibration.json", calibration, readers.calibration), _LIMIT
    calibration = specimens.document(
        "echolume-spectrum-calibration", channels=99, widths={"a": 1, "b": 1e308}
    )
    yield Specimen("widths.json", calibration, readers.calibration), "must be finite"
    for name, parts, block, words in (
        ("parts", [10**6] * 3, npy(VOXELS / 2), '"parts"'),
        ("block", [1, 1, 1], _npy_of((2000,) * 3), "not the block"),
    ):
        index = specimens.document(checkpoint.FORMAT, job=readers.CHECKPOINT_JOB, step=2, parts=parts)
        beside = {f"{name}.checkpoint/step-2-block-0.npy": block}
        yield Specimen(f"{name}.checkpoint/checkpoint.json", index, readers.checkpoint, beside=beside), words


def lines():
    raw = _undamaged(specimens.lines, "a_rf.raw")
    within = _put(raw, 4, "<3I", 1000, 8000, 60_000)
    packed = line_files.lzop(raw)
    for name, content, words in (
        ("past_rf.raw", _put(raw, 8, "<2I", 10**6, 10**6), _LIMIT),
        ("within_rf.raw", within, _SHORT),
        ("within_rf.raw.lzo", line_files.lzop(within), _SHORT),
        ("block_rf.raw.lzo", _put(packed, 38, ">I", 2**31), _DAMAGED),
        ("within.tar", line_files.tar({"a_rf.raw": within}), _SHORT),
        ("within lines.npy", _npy_of((9, 8000, 8000), "<c8"), _SHORT),
        ("within lines.npz", zipped(_npy_of((7000, 7000), "<c8")), _SHORT),
    ):
        yield Specimen(name, content, readers.lines), words


def messages():
    image = _undamaged(specimens.typed_and_sent, "image.igtl")

    def sized(side):
        return pack_message(
            "IMAGE", "p", 1, _put(_put(image, 6, ">3H", side, side, 1), 66, ">3H", side, side, 1)
        )

    for name, content, words in (
        ("past.igtl", _put(pack_message("IMAGE", "p", 1, image), 42, ">Q", 2**60), _LIMIT),
        ("within.igtl", _put(pack_message("IMAGE", "p", 1, image), 42, ">Q", 255 << 20), _SHORT),
        ("frame.igtl", sized(65_535), _LIMIT),
        ("pixels.igtl", sized(8000), "bytes of pixels"),
    ):
        yield Specimen(name, content, readers.messages), words


# Each group, and the libraries that a GPU host may lack.
GROUPS = {
    pictures: (),
    arrays: (),
    tiffs: ("imagecodecs",),
    videos: ("av",),
    dicoms: ("imagecodecs",),
    volumes: ("nibabel", "nrrd", "mrcfile"),
    texts: ("SpecUtils",),
    messages: (),
    lines: ("imagecodecs",),
}


def cases(folder, *groups):
    """Yield the cases, each named by its file and then by the pattern that its error must match."""

    def prepare(specimen, place):
        return functools.partial(specimen.read, specimen.save(place))

    chosen = (case for group in GROUPS if group.__name__ in groups for case in group())
    for number, (specimen, words) in enumerate(chosen):
        yield f"{specimen.name}: {words}", functools.partial(prepare, specimen, folder / str(number))
