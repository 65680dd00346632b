"""A small, valid file of every kind that Echolume reads. Each group imports the libraries that it needs."""

import bz2
import gzip
import io
import json
import os
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from echolume import SpeckleSettings, Volume, write_volume
from echolume.cluster import checkpoint
from echolume.formats.clip_output import Record
from echolume.formats.igtl.image import encode_image
from echolume.formats.igtl.message import pack_message
from echolume.formats.igtl.pose import Pose
from echolume.formats.parsers.metadata import to_json
from echolume.speckle.settings_file import settings_to_json
from support import line_files, spectrum_files
from support.damage import readers
from support.damage.mutations import in_dicom, in_json

FRAMES = np.random.default_rng(0).integers(1, 200, (3, 16, 16), np.uint8)
VOXELS = np.random.default_rng(1).integers(1, 200, (3, 4, 5), np.int16)
COUNTS = np.random.default_rng(2).integers(1, 200, 128)
MATRIX = np.random.default_rng(3).random((8, 6)).round(4)


@dataclass(frozen=True)
class Specimen:
    """A file that holds `pack(content)`, so that damage can reach under a checksum or a compression."""

    name: str
    content: bytes
    read: Callable
    structured: Callable | None = None
    pack: Callable = bytes
    beside: dict = field(default_factory=dict)

    def save(self, folder, content=None):
        files = self.beside | {self.name: self.pack(self.content if content is None else content)}
        for name, data in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        return folder / self.name


def written(write, name="file"):
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, name))
        return Path(folder, name).read_bytes()


def npy(array):
    return written(lambda path: np.save(path, array), "a.npy")


def zipped(member, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        archive.writestr(zipfile.ZipInfo("dictionary.npy"), member, method)
    return file.getvalue()


def gzipped(data):
    return gzip.compress(data, mtime=0)


def packed_mat(data):
    """Compress its one variable, as MATLAB saves it."""
    packed = zlib.compress(data[128:])
    return data[:128] + struct.pack("<II", 15, len(packed)) + packed


def deflated_dicom(data):
    """The data set of a file in explicit little endian, as one compressed stream."""
    from pydicom import uid

    end, syntax = 144 + int.from_bytes(data[140:144], "little"), uid.DeflatedExplicitVRLittleEndian.encode()
    meta = b"\x02\x00\x10\x00UI" + struct.pack("<H", len(syntax)) + syntax
    return data[:132] + meta + zlib.compress(data[end:], wbits=-15)


def pictures():
    from PIL import Image

    for name, mode in {"a.png": "L", "palette.png": "P", "a.jpg": "RGB", "a.bmp": "L"}.items():
        yield Specimen(name, written(Image.fromarray(FRAMES[0]).convert(mode).save, name), readers.clip)
    yield Specimen("clip.npy", npy(FRAMES), readers.clip)
    yield Specimen("fortran.npy", npy(np.asfortranarray(FRAMES / 2)), readers.clip)
    yield Specimen("clip.npz", zipped(npy(FRAMES)), readers.clip)
    yield Specimen("member.npz", npy(FRAMES), readers.clip, pack=zipped)


def tiffs():
    import tifffile

    def tiff(data, **options):
        return written(lambda path: tifffile.imwrite(path, data, photometric="minisblack", **options))

    scale = {"unit": "mm", "spacing": 2.5, "finterval": 0.04, "xorigin": 3}
    imagej = tiff(FRAMES, imagej=True, resolution=(4, 5), metadata=scale | {"axes": "TYX"})
    ome = tiff(VOXELS, ome=True, metadata={"axes": "ZYX", "PhysicalSizeX": 0.5, "UUID": "0"})
    for name, read in (("clip", readers.clip), ("stack", readers.volume)):
        yield Specimen(f"imagej {name}.tif", imagej, read)
        yield Specimen(f"deflated {name}.tif", tiff(FRAMES // 64, compression="zlib"), read)
        yield Specimen(
            f"tiled {name}.tif", tiff(FRAMES // 64, compression="zlib", tile=(16, 16), bigtiff=True), read
        )
    yield Specimen("stack.ome.tif", ome, readers.volume)
    timed = {"axes": "TYX", "PhysicalSizeX": 0.5, "Plane": {"DeltaT": [0, 0.1, 0.3]}, "UUID": "0"}
    yield Specimen("clip.ome.tif", tiff(FRAMES, ome=True, metadata=timed), readers.clip)


def videos():
    import av

    def encode(path, codec, pixels):
        with av.open(str(path), "w", options={"fflags": "+bitexact"}) as container:
            stream = container.add_stream(codec, 25, width=16, height=16, pix_fmt=pixels)
            for frame in FRAMES // 64 * 64:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
            container.mux(stream.encode(None))

    for name, *kind in (
        ("a.mp4", "libx264", "yuv420p"),
        ("a.mkv", "ffv1", "gray"),
        ("a.avi", "mpeg4", "yuv420p"),
        ("a.ts", "mpeg2video", "yuv420p"),
        ("a.gif", "gif", "rgb8"),
    ):
        content = written(lambda path, kind=kind: encode(path, *kind), name)
        yield Specimen(name, content, readers.clip)
        if name == "a.mp4":
            yield Specimen(
                "h264.dcm", dicom_bytes(FRAMES, "1.2.840.10008.1.2.4.102", [content]), readers.clip
            )


def dicom_bytes(frames=FRAMES, syntax=None, streams=None, **elements):
    from support import dicom

    data = dicom.dataset(frames, SOPInstanceUID="1.2.3", **elements)
    if streams:
        dicom.with_streams(data, syntax, streams)
    elif syntax:
        data.compress(syntax, encoding_plugin="pydicom", generate_instance_uid=False)
    return written(lambda path: dicom.save(data, path))


def dicoms():
    import imagecodecs
    from pydicom import uid

    from support.dicom import region

    few = FRAMES[:, :4, :6]
    cine = dicom_bytes(few, FrameTimeVector=[0, 33, 34], SequenceOfUltrasoundRegions=[region((0, 0, 5, 3))])
    yield Specimen("cine.dcm", cine, readers.clip, in_dicom)
    yield Specimen("deflated.dcm", cine, readers.clip, in_dicom, deflated_dicom)
    rle = dicom_bytes(few, uid.RLELossless, FrameTime=33.3, PixelAspectRatio=[4, 3])
    yield Specimen("rle.dcm", rle, readers.clip, in_dicom)
    colour = dicom_bytes(few[..., None].repeat(3, axis=3), PhotometricInterpretation="RGB")
    yield Specimen("colour.dcm", colour, readers.clip, in_dicom)
    table = {"Descriptor": [4, 0, 16], "Data": bytes(range(8))}
    palette = {
        f"{hue}PaletteColorLookupTable{end}": table[end] for hue in ("Red", "Green", "Blue") for end in table
    }
    paletted = dicom_bytes(few // 64, PhotometricInterpretation="PALETTE COLOR", **palette)
    yield Specimen("palette.dcm", paletted, readers.clip, in_dicom)
    for name, syntax in (
        ("jpeg8", uid.JPEGBaseline8Bit),
        ("jpegls", uid.JPEGLSLossless),
        ("jpeg2k", uid.JPEG2000),
    ):
        streams = [bytes(getattr(imagecodecs, f"{name}_encode")(FRAMES[0]))]
        yield Specimen(f"{name}.dcm", dicom_bytes(FRAMES[:1], syntax, streams), readers.clip, in_dicom)
    scale = {"Modality": "CT", "PixelSpacing": [0.5, 0.6], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
    scale |= {"RescaleSlope": 2, "RescaleIntercept": -1024, "SliceThickness": 2, "SeriesNumber": 1}
    first, *others = (
        dicom_bytes(VOXELS[k : k + 1], ImagePositionPatient=[0, 0, 2 * k], InstanceNumber=k, **scale)
        for k in range(3)
    )
    beside = {f"series/{k}.dcm": data for k, data in enumerate(others)}
    yield Specimen("series/first.dcm", first, readers.volume, in_dicom, beside=beside)
    dose = dicom_bytes(VOXELS, ImagePositionPatient=[0, 0, 0], GridFrameOffsetVector=[0, 2, 5], **scale)
    yield Specimen("dose.dcm", dose, readers.volume, in_dicom)


def metaimage(*lines, sizes="5 4 3", kind="MET_SHORT", data="LOCAL"):
    fields = ["ObjectType = Image", "NDims = 3", f"DimSize = {sizes}", "ElementSpacing = 0.5 0.6 2"]
    return "\n".join([*fields, f"ElementType = {kind}", *lines, f"ElementDataFile = {data}", ""]).encode()


def nrrd(*lines, sizes="5 4 3", encoding="raw"):
    fields = ["NRRD0004", "type: short", "dimension: 3", f"sizes: {sizes}", "endian: little"]
    return "\n".join([*fields, f"encoding: {encoding}", *lines, "", ""]).encode()


def headers_and_data():
    bare, text = VOXELS.tobytes(), " ".join(map(str, VOXELS.flat)).encode()
    stamps = {f"Seq_Frame{n:04}_Timestamp": 10 + n / 8 for n in range(3)}
    plus = metaimage("CompressedData = True", *(f"{key} = {time}" for key, time in stamps.items()))
    plus_nrrd = nrrd(
        "kinds: domain domain list", "spacings: 0.5 0.6 1", *(f"{k}:={t}" for k, t in stamps.items())
    )
    for name, read in (("clip", readers.clip), ("volume", readers.volume)):
        yield Specimen(f"plus {name}.mha", plus + zlib.compress(bare), read)
        yield Specimen(f"plus {name}.nrrd", plus_nrrd + bare, read)
        detached = metaimage("HeaderSize = 0", "ElementNumberOfChannels = 1", data="data.raw")
        yield Specimen(f"{name}.mhd", detached, read, beside={"data.raw": bare})
        detached = nrrd("byte skip: 0", "line skip: 0", "data file: data.gz", encoding="gzip")
        yield Specimen(f"{name}.nhdr", detached, read, beside={"data.gz": gzipped(bare)})
    listed = [
        "kinds: list domain domain",
        "spacings: nan 0.5 0.6",
        'units: "s" "" ""',
        'labels: "time" "" ""',
    ]
    yield Specimen("slicer.nrrd", nrrd(*listed, "axis 0 index values:=0 1 2 4 5") + bare, readers.clip)
    placed = ["TransformMatrix = 0 1 0 1 0 0 0 0 1", "Offset = 1 2 3", "ElementToIntensityFunctionSlope = 2"]
    yield Specimen("text.mha", metaimage("BinaryData = False", *placed) + text, readers.volume)
    space = ["space: LPS", "space directions: (0.5,0,0) (0,0.6,0) (0,0,2)", "space origin: (1,2,3)"]
    for encoding, data in (("text", text), ("hex", bare.hex().encode()), ("bzip2", bz2.compress(bare))):
        yield Specimen(f"{encoding}.nrrd", nrrd(*space, encoding=encoding) + data, readers.volume)
    slices = {f"s{k}.raw": plane.tobytes() for k, plane in enumerate(VOXELS)}
    yield Specimen("numbered.nhdr", nrrd("data file: s%d.raw 0 2 1"), readers.volume, beside=slices)
    yield Specimen("list.mhd", metaimage(data="\n".join(["LIST", *slices])), readers.volume, beside=slices)


def volumes():
    import nibabel

    volume = Volume.from_array(VOXELS, affine=np.diag([0.5, 0.6, 2, 1]))
    for name in ("own.nii", "own.mrc", "own.nrrd", "own.tif"):
        yield Specimen(name, written(lambda path: write_volume(path, volume), name), readers.volume)
    first, second = (kind(VOXELS.T, volume.affine) for kind in (nibabel.Nifti1Image, nibabel.Nifti2Image))
    first.set_sform(None, 0)
    first.set_qform(volume.affine, 1)
    yield Specimen("inner.nii.gz", first.to_bytes(), readers.volume, pack=gzipped)
    yield Specimen("outer.nii.gz", gzipped(first.to_bytes()), readers.volume)
    cine = nibabel.Nifti1Image(VOXELS[:, None].T, volume.affine).to_bytes()
    yield Specimen("cine.nii.gz", cine, readers.clip, pack=gzipped)
    yield Specimen("second.nii", second.to_bytes(), readers.volume)
    pair = nibabel.Nifti1Pair(VOXELS.T, volume.affine).header.binaryblock
    yield Specimen("pair.hdr", pair, readers.volume, beside={"pair.img": VOXELS.tobytes()})
    yield Specimen("volume.npy", npy(VOXELS), readers.volume)
    yield Specimen("foot_5x4x3_int16.raw", VOXELS.tobytes(), readers.raw_volume)
    yield Specimen(
        "noted.npy.json",
        to_json(volume.header, {"time": 1}).encode(),
        lambda path: readers.volume(path.with_suffix("")),
        in_json,
        beside={"noted.npy": npy(VOXELS)},
    )


def spectra():
    records = [("Foreground", COUNTS, (0, 3, 0), 100), ("Background", COUNTS, (1, 3, 0), 50)]
    rows = "".join(f"{n};{n * 2.5:.1f};{count}\n".replace(".", ",") for n, count in enumerate(COUNTS[:20]))
    for name, content in {
        "a.spe": spectrum_files.spe(COUNTS, (0, 3, 0)),
        "a.chn": spectrum_files.chn(COUNTS),
        "a.spc": spectrum_files.spc(COUNTS, (0, 3, 0, 2, 0.01, 0)),
        "a.iec": spectrum_files.iec(COUNTS[:12], (0, 3, 0, 0), points=[(6, 2), (30, 10)]),
        "a.mca": spectrum_files.mca(COUNTS[:20], [(2, 10), (12, 55)]),
        "2012.n42": spectrum_files.n42_2012(*records),
        "2006.n42": spectrum_files.n42_2006(COUNTS, (0, 3, 0)),
        "zeroes.n42": spectrum_files.n42_2012(("Foreground", [0, 100, 5, 0, 26, 7], (0, 3), 9)).replace(
            b"<ChannelData", b'<ChannelData compressionCode="CountedZeroes"'
        ),
        "a.tka": "\n".join(map(str, [99.5, 100.5, *COUNTS[:14]])).encode(),
        "columns.csv": f"Live time: 300 s\nchannel;energy (keV);counts\n{rows}".encode(),
        "quoted.csv": "".join(f'"{n}","{count}","{count // 2}"\n' for n, count in enumerate(COUNTS[:12]))
        .join(['"channel","counts","background"\n', ""])
        .encode(),
    }.items():
        yield Specimen(name, content, readers.spectrum)
    npes = spectrum_files.npes((COUNTS[:10], (0, 3), 100, COUNTS[:10], (0, 3), 50), (COUNTS[:10], (1, 3), 9))
    yield Specimen("npes.json", npes, readers.spectrum, in_json)


def instruments():
    """Yield real instruments' files, for the formats that no test can write. It needs the samples."""
    if folder := os.environ.get("ECHOLUME_SAMPLES"):
        for path in sorted(Path(folder, "spectra").glob("*")):
            if path.suffix.lower() in (".cnf", ".xml", ".n42", ".chn"):
                yield Specimen(path.name, path.read_bytes(), readers.spectrum)


def lines():
    import scipy.io

    rf = np.int16(FRAMES[:2, :4]) - 100
    raw = line_files.clarius_raw(rf)
    about = line_files.clarius_yml(4, 16, probe="pitch: 0.3 mm\n  radius: 45 mm")
    yield Specimen("a_rf.raw", raw, readers.lines, beside={"a_rf.yml": about})
    yield Specimen(
        "b_rf.yml", about, lambda path: readers.lines(path.with_suffix(".raw")), beside={"b_rf.raw": raw}
    )
    yield Specimen("c_rf.raw.lzo", line_files.lzop(raw, 100), readers.lines)
    yield Specimen("package.tar", line_files.tar({"a_rf.raw": raw, "a_rf.yml": about})[:3072], readers.lines)
    sequence = line_files.plus_sequence(rf, "RF_IQ_LINE", "FM")
    yield Specimen("iq.igs.mha", sequence, readers.lines)
    yield Specimen(
        "scan.xml",
        line_files.plus_config(**line_files.FAN),
        lambda path: readers.lines(path.with_name("iq.mha"), path),
        beside={"iq.mha": sequence},
    )
    yield Specimen("iq.npy", npy(np.complex64(rf)), readers.lines)
    named = {"rf": rf.T, "param": {"fs": 40e6, "pitch": 3e-4, "probe": "L7"}, "z": np.arange(16) / 1e3}
    yield Specimen("rf.mat", written(lambda path: scipy.io.savemat(path, named), "a.mat"), readers.lines)


def matrices():
    import scipy.io
    import scipy.sparse

    def mat(named, **options):
        data = written(lambda path: scipy.io.savemat(path, named, **options), "a.mat")
        without_date = b"MATLAB 5.0".ljust(116) + data[116:]
        return without_date if data.startswith(b"MATLAB") else data

    table = "\n".join(",".join(map(str, row)) for row in MATRIX).encode()
    for name, read in (("response", readers.response), ("dictionary", readers.arrays)):
        yield Specimen(f"{name}.csv", table, read)
        yield Specimen(f"{name}.npy", npy(MATRIX), read)
    yield Specimen("outer.npz", zipped(npy(MATRIX)), readers.arrays)
    yield Specimen("inner.npz", npy(MATRIX), readers.arrays, pack=zipped)
    several = {"A": MATRIX[:2], "y": 1j * MATRIX[0], "title": "text", "more": {"a": 1}}
    yield Specimen("several.mat", mat(several), readers.arrays)
    yield Specimen("packed.mat", mat({"A": MATRIX[:2]}), readers.arrays, pack=packed_mat)
    yield Specimen("sparse.mat", mat({"A": scipy.sparse.csc_matrix(np.eye(4))}), readers.arrays)
    yield Specimen(
        "old.mat", mat({"A": MATRIX[:2], "S": scipy.sparse.csc_matrix(np.eye(2))}, format="4"), readers.arrays
    )


def document(format_name, **entries):
    return json.dumps({"format": format_name, "version": 1, **entries}, indent=1).encode()


def documents():
    outline = {"shape": [16, 16], "outline": [[1, 1], [9, 1], [5, 9]]}
    settings = {"mask": outline, "value_range": [0, 255], "iterations": 3}
    drawn = document("echolume-speckle-settings", preset="light", settings=settings)
    masked = settings_to_json(SpeckleSettings(mask=FRAMES[0] > 99)).encode()
    yield Specimen("drawn.json", drawn, readers.speckle_settings, in_json)
    yield Specimen("masked.json", masked, readers.speckle_settings, in_json)
    record = Record("test", settings=json.loads(drawn), box=[0, 0, 15, 15]).to_text().encode()
    yield Specimen(
        "record.npy",
        record,
        readers.speckle_settings,
        in_json,
        lambda text: npy(FRAMES) + npy(np.array(text)),
    )
    settings = {"iterations": 50, "significance": 3.5, "accelerate": True, "channels": [10, 900]}
    unfolding = document("echolume-unfold-settings", settings=settings, fwhm="7%")
    yield Specimen("unfold.json", unfolding, readers.unfold_settings, in_json)
    fit = {"energy": [1, 2.5, 1e-5], "widths": {"a": 4, "b": 0.1, "c": 0, "floor": 1}}
    points = [{"channel": 100.5, "energy": 252.3, "fwhm": 3.7, "label": "line"}]
    calibration = document("echolume-spectrum-calibration", channels=1024, points=points, **fit)
    yield Specimen("calibration.json", calibration, readers.calibration, in_json)
    index = document(checkpoint.FORMAT, job=readers.CHECKPOINT_JOB, step=2, parts=[1, 1, 1])
    names, block = ("o.checkpoint/checkpoint.json", "o.checkpoint/step-2-block-0.npy"), npy(VOXELS / 2)
    yield Specimen(names[0], index, readers.checkpoint, in_json, beside={names[1]: block})
    yield Specimen(names[1], block, readers.checkpoint, beside={names[0]: index})


def typed_and_sent():
    yield Specimen("widths.txt", b"9@100 45 keV at 662, 5.5% @ 1332", readers.widths)
    yield Specimen("width.txt", b"12.5keV", readers.widths)
    yield Specimen("address.txt", b"igtl://[::1]:18944/Probe", readers.address)
    image = encode_image(np.float32(FRAMES[0, :3, :4]), Pose.upright((3, 4), (0.5, 0.6)))
    stream = pack_message("STATUS", "probe", 1, bytes(30)) + pack_message("IMAGE", "probe", 1, image) * 2
    yield Specimen("stream.igtl", stream, readers.messages)
    yield Specimen(
        "image.igtl", image, readers.messages, pack=lambda body: pack_message("IMAGE", "p", 1, body)
    )
    metadata = struct.pack(">HHHI", 1, 15, 3, 3) + b"micronsPerPixel180"
    wrapped = struct.pack(">HHII", 12, 10, 18, 7) + image + metadata
    yield Specimen(
        "wrapped.igtl",
        wrapped,
        readers.messages,
        pack=lambda body: b"\0\2" + pack_message("IMAGE", "p", 1, body)[2:],
    )


# Each group, and the libraries that a GPU host may lack. The readers of clips also save MP4.
GROUPS = {
    pictures: ("av",),
    tiffs: ("av", "mrcfile"),
    videos: ("av",),
    dicoms: ("av", "imagecodecs", "mrcfile"),
    headers_and_data: ("av", "nrrd", "mrcfile"),
    volumes: ("nibabel", "nrrd", "mrcfile"),
    spectra: ("SpecUtils",),
    instruments: ("SpecUtils",),
    matrices: (),
    lines: ("imagecodecs",),
    documents: (),
    typed_and_sent: (),
}
