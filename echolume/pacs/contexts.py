"""Which classes of object and transfer syntaxes are offered and accepted."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from pydicom import uid
from pydicom.uid import UID

IMPLEMENTATION_UID = "2.25.179403581207795613504270953817420631927"
IMPLEMENTATION_NAME = "ECHOLUME"
MOST_CONTEXTS = 128

VERIFICATION = "1.2.840.10008.1.1"
FIND = "1.2.840.10008.5.1.4.1.2.2.1"  # Study Root, as is GET.
GET = "1.2.840.10008.5.1.4.1.2.2.3"

PLAIN = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
_WITHOUT_PIXELS = (*PLAIN, uid.DeflatedExplicitVRLittleEndian, uid.ExplicitVRBigEndian)
_STILL = (
    *_WITHOUT_PIXELS,
    *uid.RLETransferSyntaxes,
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
)
_EVERY_SYNTAX = (*_STILL, *uid.MPEGTransferSyntaxes)

_STORAGE = "1.2.840.10008.5.1.4.1.1."
# Reports, waveforms, presentation states and documents.
_CLASSES_WITHOUT_PIXELS = tuple(f"{_STORAGE}{number}." for number in (88, 9, 11, 104))
_USUAL_REPORTS = (uid.BasicTextSRStorage, uid.EnhancedSRStorage, uid.ComprehensiveSRStorage)
_LESS_LIKELY = tuple(
    _STORAGE + number
    for number in (
        *("88.34", "88.59", "88.67", "88.72", "104.1", "11.1", "9.1.1", "9.1.2"),
        *("6.2", "6", "3", "7.1", "7.2", "7.3", "7.4", "77.1.1.1", "77.1.4", "77.1.4.1", "66", "66.4"),
        *("1", "1.1", "1.2", "2", "2.1", "4", "4.1", "12.1", "20", "128"),
    )
)
# Old scanners still write the retired classes of ultrasound, which many servers do not take.
_SUCCESSORS = {
    f"{_STORAGE}6": uid.UltrasoundImageStorage,
    f"{_STORAGE}3": uid.UltrasoundMultiFrameImageStorage,
}

Item = TypeVar("Item")


@dataclass(frozen=True)
class Offer:
    """A presentation context. The server picks one of its syntaxes. It sends the `incoming` ones."""

    class_uid: str
    syntaxes: tuple[str, ...] = PLAIN
    incoming: bool = False


def offers_to_get(class_uid: str) -> list[Offer]:
    """Return an offer for each syntax, so that the server can send every file as it has stored it."""
    syntaxes = _WITHOUT_PIXELS if class_uid.startswith(_CLASSES_WITHOUT_PIXELS) else _EVERY_SYNTAX
    return [Offer(class_uid, (syntax,), incoming=True) for syntax in syntaxes]


def likely_offers_to_get() -> list[Offer]:
    """Return the offers for a server that does not tell what a study holds."""
    return [
        *offers_to_get(uid.UltrasoundImageStorage)[: len(_STILL)],
        *offers_to_get(uid.UltrasoundMultiFrameImageStorage),
        *offers_to_get(uid.SecondaryCaptureImageStorage)[: len(_STILL)],
        *(offer for class_uid in _USUAL_REPORTS for offer in offers_to_get(class_uid)),
        *(Offer(class_uid, _EVERY_SYNTAX, incoming=True) for class_uid in _LESS_LIKELY),
    ]


def classes_to_send(class_uid: str) -> list[str]:
    """Return the classes as which an object may go, the best first."""
    return [class_uid, *filter(None, [_SUCCESSORS.get(class_uid)])]


def offers_to_send(class_uid: str, syntax: str) -> list[Offer]:
    syntaxes = dict.fromkeys([syntax, *PLAIN])
    return [Offer(kind, (one,)) for kind in classes_to_send(class_uid) for one in syntaxes]


def in_batches(
    items: Iterable[Item], offers_for: Callable[[Item], list[Offer]], room: int = MOST_CONTEXTS
) -> Iterator[tuple[list[Item], list[Offer]]]:
    """Split the items into runs whose offers fit one association."""
    batch: list[Item] = []
    offers: dict[Offer, None] = {}
    for item in items:
        own = dict.fromkeys(offers_for(item))
        if len(offers) + sum(offer not in offers for offer in own) > room:
            yield batch, list(offers)
            batch = []
            offers = {}
        batch.append(item)
        offers |= own
    if batch:
        yield batch, list(offers)


def syntax_to_accept(class_uid: UID, proposed: Sequence[UID]) -> UID | None:
    """Return the sender's first syntax that Echolume reads, for an echo or anything that can be stored."""
    is_stored = class_uid.is_private or class_uid.startswith(_STORAGE) or class_uid.name.endswith("Storage")
    if not class_uid or not (is_stored or class_uid == VERIFICATION):
        return None
    return next((syntax for syntax in proposed if syntax in _EVERY_SYNTAX), None)
