"""The codes and UCUM units by which a DICOM report names each quantity."""

from pydicom.sr.coding import Code

from echolume.measure.quantity import Quantity
from echolume.measure.report_reading import DRAWING, SCHEME

ULTRASOUND = Code("16310003", "SCT", "Diagnostic ultrasonography")
COMMENT = Code("121106", "DCM", "Comment")
BACKGROUND = Code("125040", "DCM", "Background")
KNOWN_LENGTH = Code("122423", "DCM", "Calibration Object Size")
SOURCE = Code("260753009", "SCT", "Source")
ECHOLUME_DRAWING = Code(DRAWING, SCHEME, "Echolume drawing")

# By the quantity's label, which also says whether a trace's axis is a velocity or a frequency.
_CONCEPTS = {
    "Length": Code("410668003", "SCT", "Length"),
    "Area": Code("42798000", "SCT", "Area"),
    "Perimeter": Code("131191004", "SCT", "Perimeter"),
    "Circumference": Code("74551000", "SCT", "Circumference"),
    "Major axis": Code("131187009", "SCT", "Major Axis"),
    "Minor axis": Code("131188004", "SCT", "Minor Axis"),
    "Angle": Code("110859", "DCM", "Angle"),
    "Depth": Code("131197000", "SCT", "Depth"),
    "Time": Code("103335007", "SCT", "Duration"),
    "Peak velocity": Code("11726-7", "LN", "Peak Systolic Velocity"),
    "End-diastolic velocity": Code("11653-3", "LN", "End Diastolic Velocity"),
    "VTI": Code("20354-7", "LN", "Velocity Time Integral"),
    "Resistive index": Code("12023-8", "LN", "Resistivity Index"),
}
_UNITS = {
    "": ("{ratio}", "ratio"),
    "°": ("deg", "degree"),
    "px": ("{pixels}", "pixels"),
    "px²": ("{square_pixels}", "square pixels"),
}


def concept_of(quantity: Quantity) -> Code:
    """Return the standard code, or else one in Echolume's own scheme."""
    own = Code(quantity.label.upper().replace(" ", "_")[:16], SCHEME, quantity.label)
    return _CONCEPTS.get(quantity.label, own)


def ucum_unit(unit: str) -> Code:
    spelt = unit.replace("²", "2")
    value, meaning = _UNITS.get(unit, (spelt, spelt))
    return Code(value, "UCUM", meaning)
