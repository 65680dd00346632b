"""Writing a spectrum as ANSI N42.42-2012 or as SPE. Neither needs SandiaSpecUtils."""

import re
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

from echolume.formats.spectra.polynomial import fit_polynomial
from echolume.formats.spectrum import Spectrum
from echolume.formats.staging import staged

SPECTRUM_SUFFIXES = (".n42", ".spe")
_REMARK = "Written by Echolume, format 1"
_OWN = re.compile(rb"(\$SPEC_REM:\s+|<RadInstrumentDataCreatorName>)Written by Echolume")
_N42_NAMESPACE = "http://physics.nist.gov/N42/2011/N42"
_LONGEST_TITLE = 500
_EXACT_IN_SINGLE = 1 << 24


def is_own_spectrum(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_OWN.search(file.read(4096)))


def save_spectrum(path: Path, spectrum: Spectrum) -> list[str]:
    """Write the format that the suffix names, whole or not at all. Return notices on what it cannot hold."""
    notices: list[str] = []
    title = "".join(letter if letter.isprintable() else " " for letter in spectrum.title)
    title = " ".join(title.split())[:_LONGEST_TITLE]
    encode = _n42 if path.suffix.lower() == ".n42" else _spe
    content = encode(spectrum, title, notices)
    with staged([path]) as (temporary,):
        temporary.write_bytes(content)
    return notices


def _numbers(values: Iterable[float], separator: str = " ") -> str:
    return separator.join(f"{value:.15g}" for value in values)


def _spe(spectrum: Spectrum, title: str, notices: list[str]) -> bytes:
    fields = {"SPEC_ID": f'"{title}"' if title.startswith("$") else title, "SPEC_REM": _REMARK}
    if spectrum.start:
        fields["DATE_MEA"] = f"{spectrum.start:%m/%d/%Y %H:%M:%S}"
    if spectrum.live_time or spectrum.real_time:
        fields["MEAS_TIM"] = _numbers([spectrum.live_time or 0, spectrum.real_time or 0])
    fields["DATA"] = f"0 {len(spectrum.counts) - 1}\n" + _numbers(spectrum.counts, "\n")
    if (spectrum.counts % 1).any():
        notices.append("Its counts are not whole numbers, which some programs need in SPE.")
    if spectrum.edges is not None:
        polynomial = fit_polynomial(spectrum.edges)
        if not polynomial.exact:
            notices.append(
                f"SPE holds only a polynomial, so one was fitted to the table of energies. "
                f"It is off by up to {polynomial.worst:.2g} keV. N42 keeps the table."
            )
        if not polynomial.is_usual:
            notices.append("Some programs ignore a calibration with such an offset or gain in SPE. Use N42.")
        terms = polynomial.at_centres
        if terms == (0, 1):  # Readers take exactly this for no calibration.
            terms = (1e-9, 1)
        terms += (0,) * (3 - len(terms))
        # Readers that prefer $MCA_CAL take it for the channels' centres. SandiaSpecUtils takes whichever
        # field comes last, for their lower edges. So each gets the same energies.
        fields["MCA_CAL"] = f"{len(terms)}\n{_numbers(terms)} keV"
        fields["ENER_FIT"] = _numbers(polynomial.at_edges)
    text = "".join(f"${name}:\n{content}\n" for name, content in fields.items()) + "$ENDRECORD:\n"
    return text.replace("\n", "\r\n").encode()


def _n42(spectrum: Spectrum, title: str, notices: list[str]) -> bytes:
    def add(parent: ElementTree.Element, tag: str, text: str = "", **attributes: str) -> ElementTree.Element:
        element = ElementTree.SubElement(parent, tag, attributes)
        element.text = text
        return element

    root = ElementTree.Element("RadInstrumentData", xmlns=_N42_NAMESPACE)
    add(root, "RadInstrumentDataCreatorName", _REMARK)
    instrument = add(root, "RadInstrumentInformation", id="Instrument")
    add(instrument, "RadInstrumentManufacturerName", "Unknown")
    add(instrument, "RadInstrumentModelName", "Unknown")
    add(instrument, "RadInstrumentClassCode", "Other")
    version = add(instrument, "RadInstrumentVersion")
    add(version, "RadInstrumentComponentName", "Software")
    add(version, "RadInstrumentComponentVersion", "Unknown")
    detector = add(root, "RadDetectorInformation", id="Gamma")
    add(detector, "RadDetectorCategoryCode", "Gamma")
    add(detector, "RadDetectorKindCode", "Other")
    references = {"radDetectorInformationReference": "Gamma"}
    if spectrum.edges is not None:
        references["energyCalibrationReference"] = "Calibration"
        calibration = add(root, "EnergyCalibration", id="Calibration")
        polynomial = fit_polynomial(spectrum.edges)
        # The standard has exactly three coefficients.
        if polynomial.exact and polynomial.is_usual and len(polynomial.at_edges) <= 3:
            add(calibration, "CoefficientValues", _numbers([*polynomial.at_edges, 0][:3]))
        else:
            add(calibration, "EnergyBoundaryValues", _numbers(spectrum.edges))
    measurement = add(root, "RadMeasurement", id="Measurement")
    add(measurement, "MeasurementClassCode", "Foreground")
    if spectrum.start:
        add(measurement, "StartDateTime", spectrum.start.isoformat(timespec="seconds"))
    add(measurement, "RealTimeDuration", _duration(spectrum.real_time))
    record = add(measurement, "Spectrum", id="Spectrum", **references)
    if title:
        add(record, "Remark", f"Title: {title}")
    add(record, "LiveTimeDuration", _duration(spectrum.live_time))
    add(record, "ChannelData", _numbers(spectrum.counts), compressionCode="None")
    if spectrum.counts.max() > _EXACT_IN_SINGLE:
        notices.append("Readers of N42 keep 7 digits of a count, and some here have more. SPE keeps them.")
    ElementTree.indent(root)
    return ElementTree.tostring(root, "UTF-8", xml_declaration=True) + b"\n"


def _duration(seconds: float | None) -> str:
    return "PT" + f"{seconds or 0:.6f}".rstrip("0").rstrip(".") + "S"
