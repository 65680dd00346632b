"""B-mode from one frame of lines, beside SciPy's `hilbert` and `map_coordinates`, and with the filter."""

import numpy as np
from common import backends, median_ms, report
from scipy import ndimage, signal

from echolume import BmodeConverter, Despeckler
from echolume.backends import get_backend
from echolume.formats.lines.raw_lines import RawLines
from echolume.formats.lines.reading import lines_from_array
from echolume.scanlines.grid import places_of


def cases() -> dict[str, RawLines]:
    random = np.random.default_rng(0)

    def rf(lines: int, samples: int) -> np.ndarray:
        pulse = signal.gausspulse(np.arange(-30, 31), 0.12)
        return (500 * ndimage.convolve1d(random.normal(size=(lines, samples)), pulse)).astype(np.int16)

    iq = signal.hilbert(rf(358, 1740)).astype(np.complex64)
    return {
        "linear RF": lines_from_array(rf(128, 2048), kind="rf", depth=40, width=38),
        "sector RF": lines_from_array(rf(256, 4096), kind="rf", depth=150, angle=80),
        "convex IQ": lines_from_array(iq, depth=50, radius=10, angle=140),
    }


def with_scipy(frame: np.ndarray, places: np.ndarray, white: float) -> np.ndarray:
    """In single precision, with the places ready, and without averaging."""
    envelope = abs(frame if np.iscomplexobj(frame) else signal.hilbert(frame.astype(np.float32)))
    greys = np.clip(255 + 85 * np.log10(envelope / white + 1e-12), 0, 255)
    return ndimage.map_coordinates(greys, places, np.uint8, order=1)


def measure(name: str, lines: RawLines, backend: str) -> None:
    device = get_backend(backend)
    convert = BmodeConverter(lines, backend=backend)
    despeckle = Despeckler(backend=backend, preset="natural")
    frame = lines[0]
    places = np.moveaxis(places_of(convert.grid, lines.scan), -1, 0).astype(np.float64, order="C")
    peer = median_ms(lambda: with_scipy(frame, places, convert.white))
    own = median_ms(lambda: convert(frame))
    rows, columns = convert.grid.shape
    title = f"{name}, {lines.shape[0]} × {lines.shape[1]} to {columns} × {rows}"
    report(title, f"{own:.2f} ms; SciPy {peer:.1f} ms, {peer / own:.1f} times as long")

    def convert_and_filter() -> None:
        despeckle(convert.on_device(frame, device))
        device.synchronize()

    report("  with the natural filter, on the device", f"{median_ms(convert_and_filter):.2f} ms")
    if device.is_gpu:
        uploaded = device.asarray(frame)
        alone = median_ms(lambda: (convert(uploaded), device.synchronize()))
        report("  without the upload and the download", f"{alone:.2f} ms")


if __name__ == "__main__":
    for backend in backends():
        print(get_backend(backend).device_name())
        for name, lines in cases().items():
            measure(name, lines, backend)
