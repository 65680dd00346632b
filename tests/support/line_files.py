"""Simulated lines, and files of them as PLUS and Clarius write them."""

import io
import struct
import tarfile
import zlib

import numpy as np

FAN = {
    "TransducerGeometry": "CURVILINEAR",
    "RadiusStartMm": 10,
    "RadiusStopMm": 50,
    "ThetaStartDeg": -30,
    "ThetaStopDeg": 40,
    "OutputImageSizePixel": "150 120",
    "TransducerCenterPixel": "70 10",
    "OutputImageSpacingMmPerPixel": "0.5 0.4",
}
LINEAR = {
    "TransducerGeometry": "LINEAR",
    "ImagingDepthMm": 40,
    "TransducerWidthMm": 32,
    "OutputImageSizePixel": "150 120",
    "TransducerCenterPixel": "70 10",
    "OutputImageSpacingMmPerPixel": "0.25 0.4",
}


def speckle_iq(shape, samples_per_cell=6, seed=0):
    """Complex speckle of (..., lines, samples)."""
    from scipy import ndimage

    noise = np.random.default_rng(seed).normal(size=(*shape, 2)) @ [1, 1j]
    return 3000 * ndimage.gaussian_filter(noise, (1, samples_per_cell / 2), axes=(-2, -1))


def speckle_rf(shape, samples_per_cycle=6, seed=0):
    carrier = np.exp(2j * np.pi * np.arange(shape[-1]) / samples_per_cycle)
    return (speckle_iq(shape, samples_per_cycle, seed) * carrier).real


def interleaved(iq):
    return np.stack([iq.real, iq.imag], -1).reshape(*iq.shape[:-1], -1).astype(np.int16)


def plus_sequence(frames, image_type, orientation, *extra):
    count, rows, columns = frames.shape
    fields = [
        "ObjectType = Image",
        "NDims = 3",
        f"DimSize = {columns} {rows} {count}",
        "ElementSpacing = 1 1 1",
        f"ElementType = {'MET_UCHAR' if frames.dtype == np.uint8 else 'MET_SHORT'}",
        f"UltrasoundImageOrientation = {orientation}",
        f"UltrasoundImageType = {image_type}",
        *(f"Seq_Frame{n:04}_{field}" for n in range(count) for field in (f"Timestamp = {7 + n / 4}", *extra)),
        "ElementDataFile = LOCAL\n",
    ]
    return "\n".join(fields).encode() + frames.tobytes()


def plus_config(extra="", **scan):
    attributes = " ".join(f'{name}="{value}"' for name, value in scan.items() if value is not None)
    processing = f'<RfToBrightnessConversion BrightnessScale="20"/><ScanConversion {attributes}/>'
    return f"<PlusConfiguration><RfProcessing>{processing}</RfProcessing>{extra}</PlusConfiguration>".encode()


def clarius_raw(frames):
    """Frames of uint8 are brightness, those of int16 RF, and complex ones IQ. They are 50 ms apart."""
    stored = interleaved(frames) if np.iscomplexobj(frames) else frames
    header = struct.pack("<5I", 1, *frames.shape, stored.nbytes // frames.size)
    stamped = (struct.pack("<Q", 10**12 + n * 50_000_000) + frame.tobytes() for n, frame in enumerate(stored))
    return header + b"".join(stamped)


def clarius_yml(lines, samples, *, probe="", frequency=10, elements=(0, 191), angles=(0, 0)):
    places = zip(np.linspace(*elements, lines), np.linspace(*angles, lines), strict=True)
    return "\n".join(
        [
            f"probe:\n  {probe}" if probe else "",
            f"transmit frequency: {frequency} MHz",
            "tgc: { 0.00mm, 20.00dB }{ 40.00mm, 25.00dB }",
            f"size: {{samples per line: {samples}, number of lines: {lines}, sample size: 2 bytes}}",
            "sampling rate: 15 MHz",
            "delay samples: 30",
            "lines:",
            *(f"  - {{rx element: {rx}, tx element: 1.5, angle: {angle} °}}" for rx, angle in places),
        ]
    ).encode()


def lzop(data, block_bytes=1000):
    """Store the data as lzop does. Only blocks of 39 to 288 zeros are packed: four, and copies of them."""
    header = struct.pack(">3H2B4IB", 0x1040, 0x20A0, 0x0940, 1, 5, 0x03000001, 0o644, 0, 0, 0)
    parts = [b"\x89LZO\0\r\n\x1a\n", header, struct.pack(">I", zlib.adler32(header))]
    for start in range(0, len(data), block_bytes):
        block = packed = data[start : start + block_bytes]
        if not any(block) and 39 <= len(block) <= 288:
            packed = bytes([21, 0, 0, 0, 0, 32, len(block) - 37, 0, 0, 17, 0, 0])
        parts += [struct.pack(">3I", len(block), len(packed), zlib.adler32(block)), packed]
    return b"".join([*parts, bytes(4)])


def tar(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as package:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            package.addfile(member, io.BytesIO(data))
    return buffer.getvalue()
