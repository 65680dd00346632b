"""DICOM's status codes, in words. A server's own comment is left out, since it may name the patient."""

from pynetdicom.status import STATUS_WARNING, code_to_category

SUCCESS = 0x0000
OUT_OF_RESOURCES = 0xA700
NOT_AS_STATED = 0xA900
NOT_UNDERSTOOD = 0xC000
PENDING = (0xFF00, 0xFF01)
KEYS_IGNORED = 0xFF01

_MEANINGS = {
    0x0110: "it failed to process the request",
    0x0111: "it has a file with this UID already",
    0x0122: "it does not support this kind of object",
    0x0124: "this computer is not authorised",
    0xA702: "it could not send the files",
    0xB000: "it changed some elements",
    0xB006: "it discarded some elements",
    0xB007: "the data does not match its stated kind",
    0xFE00: "it stopped early",
}
_RANGES = {0xA7: "it is out of space or other resources", 0xA9: "the data does not match its stated kind"}


def is_warning(status: int) -> bool:
    return code_to_category(status) == STATUS_WARNING


def describe(status: int) -> str:
    usual = "it could not process the request" if status >> 12 == 0xC else "it gave no reason"
    return f"{_MEANINGS.get(status) or _RANGES.get(status >> 8, usual)} (status {status:04X})"
