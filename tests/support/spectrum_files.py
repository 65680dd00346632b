"""Small spectrum files, written here from the formats' layouts."""

import json
import struct

import numpy as np


def peaked(lines, *, channels=1024, fwhm=12.0, floor=40.0, seed=1):
    """Poisson counts of Gaussian lines, given as {channel: area}, on a falling continuum."""
    x = np.arange(channels)
    mean = floor * (1.5 - x / channels)
    for position, area in lines.items():
        sigma = (fwhm(position) if callable(fwhm) else fwhm) / 2.35482
        mean = mean + area * np.exp(-0.5 * ((x - position) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))
    return np.random.default_rng(seed).poisson(mean)


def spe(counts, calibration=(), live=100, title="A sample"):
    lines = [
        "$SPEC_ID:",
        title,
        "$MEAS_TIM:",
        f"{live} {live + 5}",
        "$DATA:",
        f"0 {len(counts) - 1}",
        *counts,
    ]
    if calibration:
        lines += ["$MCA_CAL:", len(calibration), " ".join(map(str, calibration))]
    return "".join(f"{line}\r\n" for line in lines).encode("latin-1")


def chn(counts, calibration=(0, 1, 0), live=100, first=0):
    head = struct.pack(
        "<hhh2sii8s4shh", -1, 1, 1, b"00", 50 * (live + 5), 50 * live, b"01JAN201", b"1200", 0, 0
    )
    tail = struct.pack("<hh3f", -102, 0, *calibration).ljust(512, b"\0")
    return head[:28] + struct.pack("<2H", first, len(counts)) + np.asarray(counts, "<u4").tobytes() + tail


def spc(counts, calibration=(0, 0, 0), live=100, first=0):
    """Three records of 128 bytes, then the counts. The calibration may go on with three terms of width."""
    head = bytearray(128)
    words = {1: 1, 2: 1, 18: 3, 31: 4, 32: -(-len(counts) // 32), 33: len(counts), 45: first}
    for word, value in words.items():
        struct.pack_into("<H", head, 2 * (word - 1), value)
    struct.pack_into("<2f", head, 90, live + 5, live)
    terms = (bytes(20) + np.array(calibration, "<f4").tobytes()).ljust(128, b"\0")
    return bytes(head) + bytes(128) + terms + np.asarray(counts, "<u4").tobytes()


def iec(counts, calibration=(0, 0, 0, 0), live=100, points=(), style="14.7E"):
    """Each point is (energy, channel)."""
    lines = [
        "BENCH   DET1       1   1     0",
        f"{live:14.7E}{live + 5:14.7E}{len(counts):6d}",
        "01/02/20 10:00:00",
    ]
    lines += ["".join(f"{term:{style}}" for term in calibration), "", "Échantillon", *[""] * 4]
    lines += [f"{energy:16.8E}{channel:16.8E}{0:16.8E}{0:16.8E}" for energy, channel in points]
    lines += [""] * (58 - len(lines))
    padded = [*counts, 0, 0, 0, 0]
    for at in range(0, len(counts), 5):
        lines.append(f"{at:6d}" + "".join(f"{count:10d}" for count in padded[at : at + 5]))
    return "".join(f"A004{line:64}\r\n" for line in lines).encode("latin-1")


def mca(counts, points=(), live=100):
    lines = ["<<PMCA SPECTRUM>>", "TAG - live_data", "DESCRIPTION - 25 °C", "GAIN - 2", "THRESHOLD - 0"]
    lines += ["LIVE_MODE - 0", f"LIVE_TIME - {live}", f"REAL_TIME - {live + 5}"]
    if points:
        lines += ["<<CALIBRATION>>", "LABEL - keV", *(f"{channel} {energy}" for channel, energy in points)]
    return "".join(f"{line}\r\n" for line in [*lines, "<<DATA>>", *counts, "<<END>>"]).encode("latin-1")


def n42_2012(*records):
    """Each record is (class, counts, calibration, live time)."""
    parts = []
    for n, (kind, counts, calibration, live) in enumerate(records):
        parts.append(
            f'<EnergyCalibration id="e{n}"><CoefficientValues>{" ".join(map(str, calibration))}'
            f'</CoefficientValues></EnergyCalibration><RadMeasurement id="m{n}">'
            f"<MeasurementClassCode>{kind}</MeasurementClassCode>"
            f"<StartDateTime>2020-01-01T0{n}:00:00Z</StartDateTime>"
            f'<RealTimeDuration>PT{live + 5}S</RealTimeDuration><Spectrum id="s{n}" '
            f'radDetectorInformationReference="d" energyCalibrationReference="e{n}">'
            f"<LiveTimeDuration>PT{live}S</LiveTimeDuration>"
            f"<ChannelData>{' '.join(map(str, counts))}</ChannelData></Spectrum></RadMeasurement>"
        )
    return (
        '<?xml version="1.0"?><RadInstrumentData xmlns="http://physics.nist.gov/N42/2011/N42">'
        '<RadDetectorInformation id="d"><RadDetectorCategoryCode>Gamma</RadDetectorCategoryCode>'
        f"</RadDetectorInformation>{''.join(parts)}</RadInstrumentData>"
    ).encode()


def n42_2006(counts, calibration, live=100):
    return (
        '<?xml version="1.0"?>'
        '<N42InstrumentData xmlns="http://physics.nist.gov/Divisions/Div846/Gp4/ANSIN4242/'
        f'2005/ANSIN4242"><Measurement><Spectrum><RealTime>PT{live + 5}S</RealTime>'
        f'<LiveTime>PT{live}S</LiveTime><Calibration Type="Energy" EnergyUnits="keV">'
        '<Equation Model="Polynomial"><Coefficients>'
        f"{' '.join(map(str, calibration))}</Coefficients></Equation></Calibration>"
        f"<ChannelData>{' '.join(map(str, counts))}</ChannelData>"
        "</Spectrum></Measurement></N42InstrumentData>"
    ).encode()


def npes(*packages):
    """Each package is (counts, calibration, live time), and then the same for its background, if any."""

    def entry(counts, calibration, live):
        energy = {"energyCalibration": {"coefficients": list(calibration)}} if calibration else {}
        return {
            "numberOfChannels": len(counts),
            "measurementTime": live,
            "spectrum": counts.tolist(),
            **energy,
        }

    data = []
    for package in packages:
        background = {"backgroundEnergySpectrum": entry(*package[3:])} if package[3:] else {}
        data.append({"resultData": {"energySpectrum": entry(*package[:3]), **background}})
    return json.dumps({"schemaVersion": "NPESv2", "data": data}).encode()
