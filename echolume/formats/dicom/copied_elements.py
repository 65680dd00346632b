"""Which of a source's elements still hold for pixels that are derived from it."""

from pathlib import Path

from pydicom import Dataset
from pydicom.tag import BaseTag, Tag

from echolume.formats.clip import errors_prefixed
from echolume.formats.dicom.cleaning import cleaned
from echolume.formats.dicom.colour import is_shifted
from echolume.formats.dicom.header import read_header
from echolume.formats.excerpt import Excerpt
from echolume.formats.reading import recognise


def _tags(keywords: str) -> set[BaseTag]:
    return set(map(Tag, keywords.split()))


# These describe the old object, its series or its stored pixels.
_STALE = _tags(
    """InstanceCreationDate InstanceCreationTime InstanceCreatorUID InstanceCoercionDateTime LengthToEnd
    SeriesDate SeriesTime ReferencedPerformedProcedureStepSequence RelatedGeneralSOPClassUID
    OriginalSpecializedSOPClassUID SOPInstanceStatus SOPAuthorizationDateTime SOPAuthorizationComment
    DerivationDescription DerivationCodeSequence SourceImageSequence SourceInstanceSequence IconImageSequence
    ReferencedSeriesSequence StudiesContainingOtherReferencedInstancesSequence MACParametersSequence
    SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence DimensionOrganizationSequence
    DimensionIndexSequence DimensionOrganizationType ConcatenationUID InConcatenationNumber
    InConcatenationTotalNumber ConcatenationFrameOffsetNumber SOPInstanceUIDOfConcatenationSource
    FrameExtractionSequence PresentationLUTShape PresentationLUTSequence"""
)
# Group 0028 is about the stored pixels, so of that group only what is named is kept.
_PICTURE = _tags(
    """PixelSpacing PixelSpacingCalibrationType PixelSpacingCalibrationDescription PixelAspectRatio
    UltrasoundColorDataPresent QualityControlImage BurnedInAnnotation RecognizableVisualFeatures
    LongitudinalTemporalInformationModified LossyImageCompression LossyImageCompressionRatio
    LossyImageCompressionMethod"""
)
# These hold while grey values keep their meaning. Each line is of use only if it is complete.
_GREY_SCALES = [
    _tags("WindowCenter WindowWidth"),
    _tags("RescaleIntercept RescaleSlope"),
]
_GREY = set().union(*_GREY_SCALES, _tags("RescaleType VOILUTFunction VOILUTSequence"))
_TIMING = _tags(
    """FrameTime FrameTimeVector CineRate RecommendedDisplayFrameRate FrameDelay ImageTriggerDelay StartTrim
    StopTrim EffectiveDuration ActualFrameDuration PreferredPlaybackSequencing RWaveTimeVector"""
)
# Other elements call for these, and an empty one will do.
_NEEDED_IF_EVER_THERE = _tags(
    """Laterality NumberOfStages NumberOfViewsInStage PositionReferenceIndicator ContrastBolusAgent
    PatientBreedDescription PatientSexNeutered ResponsiblePerson ResponsibleOrganization
    ClinicalTrialProtocolName ClinicalTrialSiteID ClinicalTrialSiteName ClinicalTrialTimePointID"""
)
# The first cannot stay once all of the second that the source had are lost.
_DEPENDENTS = {
    Tag("PositionReferenceIndicator"): _tags("FrameOfReferenceUID"),
    Tag("PatientIdentityRemoved"): _tags("DeidentificationMethod DeidentificationMethodCodeSequence"),
    Tag("VOILUTFunction"): _tags("WindowCenter VOILUTSequence"),
}
_PLACE = _tags("ImagePositionPatient ImageOrientationPatient")
_SHUTTERS = range(0x0018_1600, 0x0018_1625)
_OVERLAYS = range(0x5000_0000, 0x5200_0000), range(0x6000_0000, 0x6100_0000)  # The first are curves.
_DATA_SET = range(0x0008_0000, 0x7FE0_0000)


def source_headers(excerpt: Excerpt) -> list[Dataset]:
    """The first is whole. The rest, which are a folder's other frames, have only their UIDs."""
    source = excerpt.source
    files = (
        [source.files[index] for index in excerpt.indices]
        if source.path and source.path.is_dir()
        else source.files
    )
    with errors_prefixed(source.name):
        paths = [path for path in files if recognise(path) == "dicom"]
        return [_header(path, whole=path is paths[0]) for path in paths]


def _header(path: Path, *, whole: bool) -> Dataset:
    wanted = None if whole else list(_tags("SOPClassUID SOPInstanceUID"))
    return read_header(path, wanted)[0]


def inherited(source: Dataset, excerpt: Excerpt) -> tuple[Dataset, list[str]]:
    """What carries over to the derived object, and notices on what was lost."""
    stale = _STALE | (_TIMING if len(excerpt) == 1 else set()) | (_PLACE if excerpt.is_cropped else set())
    is_grey = source.PhotometricInterpretation == "MONOCHROME2" and len(excerpt.shape) == 2
    picture = _PICTURE | (_GREY if is_grey else set())
    if is_shifted(source):  # It has been read with its rescale applied.
        picture -= _tags("RescaleIntercept RescaleSlope RescaleType")
    is_partial = excerpt.is_cropped or not excerpt.has_every_frame

    def is_drawn_over(tag: BaseTag) -> bool:
        return not tag.is_private and any(int(tag) in span for span in (_SHUTTERS, *_OVERLAYS))

    def is_wanted(tag: BaseTag) -> bool:
        if tag.group == 0x0028:
            return tag in picture
        return int(tag) in _DATA_SET and tag not in stale and not (is_partial and is_drawn_over(tag))

    header, notices = cleaned(source, is_wanted)
    for tag in _NEEDED_IF_EVER_THERE & source.keys():
        header.setdefault(tag, None)
    for scale in _GREY_SCALES:
        if not all(tag in header and not header[tag].is_empty for tag in scale):
            for tag in scale:
                header.pop(tag, None)
    for dependent, needs in _DEPENDENTS.items():
        if needs & source.keys() and not needs & header.keys():
            header.pop(dependent, None)
    if is_partial and any(map(is_drawn_over, source.keys())):
        notices.append("Its overlays and shutters are left out, because they describe the whole image.")
    return header, notices
