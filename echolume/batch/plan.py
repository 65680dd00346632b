"""Planning a batch: finding its inputs, and giving each a unique output name."""

import collections
import heapq
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from echolume.batch.anonymous_names import anonymous_stems
from echolume.batch.export import identities
from echolume.deidentification.contact_sheet import PAGE_NAME
from echolume.deidentification.key import Key
from echolume.errors import InputError
from echolume.formats import Clip
from echolume.formats.clips.writing import FORMATS, Format, format_named, format_of, is_own_output
from echolume.formats.listing import is_dicomdir, is_frame, natural_order
from echolume.formats.signatures import recognise

FOLDER_RULES = {"files": "Every file on its own", "clip": "The stills in each folder are one clip"}
# A file with such a name is an input even when it is damaged, so that it is reported.
_INPUT_SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff"),
    *(".dcm", ".dicom", ".npy", ".npz", ".mha", ".mhd", ".nrrd", ".nhdr", ".nii"),
    *(".mp4", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".mpg", ".gif"),
}


class InputFinder:
    """Searches folders for inputs, skipping earlier results under `output`."""

    def __init__(self, rule: str, output: Path) -> None:
        if rule not in FOLDER_RULES:
            raise InputError(f"folders must be one of {', '.join(FOLDER_RULES)}, not {rule!r}")
        self._rule = rule
        self._output = output.resolve()
        self.ignored: list[Path] = []  # Files that are not images.

    def inputs_in(self, folder: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
        """Yield files, and folders that are one clip. An unreadable folder is yielded, to be reported."""
        real = folder.resolve()
        if real in ancestors:  # A link back up the tree.
            return
        ancestors += (real,)
        try:
            entries = sorted((path for path in folder.iterdir() if path.name[0] != "."), key=natural_order)
            folders = [path for path in entries if path.is_dir()]
            files = [path for path in entries if not path.is_dir() and self._accepts(path, ancestors)]
            frames = {path for path in files if self._rule == "clip" and is_frame(path, recognise)}
        except OSError:
            yield folder
            return
        if frames:
            yield folder
        yield from (path for path in files if path not in frames)
        for inner in folders:
            yield from self.inputs_in(inner, ancestors)

    def _accepts(self, path: Path, ancestors: tuple[Path, ...]) -> bool:
        if _is_input(path):
            return not (self._output in ancestors and _is_result(path))
        self.ignored.append(path)
        return False


def files_of(source: Path) -> list[Path]:
    """Return a job's file, or the files in its folder."""
    try:
        return list(source.iterdir())
    except OSError:
        return [source]


def _is_input(path: Path) -> bool:
    if is_dicomdir(path) or (path.exists() and not path.is_file()):
        return False
    # DICOM files are often named IM0001, or by a UID.
    if path.suffix.lower() in _INPUT_SUFFIXES or re.fullmatch(r"[^.]*[0-9.]*[0-9]", path.name):
        return True
    try:
        return recognise(path) not in (None, "npz")  # Any zip file starts as an .npz does.
    except OSError:
        return True


def contact_sheets_in(folder: Path) -> list[Path]:
    return list(filter(_is_contact_sheet, folder.iterdir()))


def _is_contact_sheet(path: Path) -> bool:
    number = re.sub(r"[^0-9]", "", path.name)
    return bool(number) and path.name == PAGE_NAME.format(int(number))


def _is_result(path: Path) -> bool:
    try:
        return _is_contact_sheet(path) or is_own_output(path)
    except OSError:
        return False  # Treat it as an input, so that the error is reported.


@dataclass(frozen=True)
class Job:
    """One input. Its output is `stem` with `suffix`, or if that is empty with a suffix to match the clip."""

    source: Path
    stem: Path
    suffix: str = ""
    notices: tuple[str, ...] = ()
    error: str = ""  # Why it cannot be done, if planning has shown that.

    def target(self, clip: Clip) -> Path:
        return self.stem.with_name(self.stem.name + (self.suffix or _default_suffix(clip)))


def _default_suffix(clip: Clip) -> str:
    """Return a lossless format's suffix. DICOM stays DICOM, as no other keeps its study and regions."""
    if recognise(clip.files[0]) == "dicom" and FORMATS["dicom"].holds(clip):
        return ".dcm"
    return ".png" if len(clip) == 1 and clip.dtype == "uint8" and not clip.spacing else ".tif"


@dataclass(frozen=True)
class Plan:
    """A batch's jobs, the files in its input folders that are not images, and its output folder."""

    jobs: list[Job]
    ignored: list[Path] = field(default_factory=list)
    folder: str = ""
    is_anonymous: bool = False  # Whether the outputs' names carry nothing over.


class _Input(NamedTuple):
    source: Path
    output_folder: Path


def plan_batch(
    inputs: Sequence[Path],
    output: str | os.PathLike[str],
    file_format: str | None = None,
    folders: str = "files",
    *,
    key: Key | None = None,
) -> Plan:
    """Plan the jobs. The output is a folder if it is one already, has no extension or ends in a slash.

    With a key, the names in that folder carry nothing over from the inputs.
    """
    chosen = format_named(file_format) if file_format else None
    target = Path(output)
    finder = InputFinder(folders, target)
    if names_a_folder(output):
        return _plan_folder(inputs, target, chosen, finder, key)
    if len(inputs) > 1:
        advice = f"end its name with {os.sep}"
        raise InputError(f"{target}: several inputs need a folder as their output; {advice}")
    if chosen not in (None, format_of(target)):
        raise InputError(f"{target}: its extension does not match the format {file_format}")
    return Plan([Job(inputs[0], target.with_suffix(""), target.suffix)])


def names_a_folder(output: str | os.PathLike[str]) -> bool:
    return os.fspath(output).endswith(("/", os.sep)) or not Path(output).suffix or os.path.isdir(output)  # noqa: PTH112


def _plan_folder(
    inputs: Sequence[Path], output: Path, chosen: Format | None, finder: InputFinder, key: Key | None
) -> Plan:
    if os.path.isfile(output):  # noqa: PTH113
        raise InputError(f"{output}: it is a file, and the output must be a folder")
    found_inputs: dict[Path, _Input] = {}  # By real path, so that nothing is done twice.
    errors: dict[Path, str] = {}
    for given in inputs:
        is_folder = os.path.isdir(given)  # noqa: PTH112
        if is_folder and identities([given]) & identities([output]):
            raise InputError(f"{output}: it is an input folder; choose another output")
        sources = list(finder.inputs_in(given)) if is_folder else []
        if is_dicomdir(given) and not is_folder:
            from echolume.formats.dicom.file_set import listed_files

            try:
                sources = listed_files(given)
                given = given.parent
            except InputError as error:
                errors[given] = str(error)
        # One folder's tree is mirrored in the output itself. Each of several gets a folder there.
        top = output / _name(given) if len(inputs) > 1 else output
        for source in sources or [given]:
            folder = output if source == given else top / source.parent.relative_to(given)
            found_inputs.setdefault(Path(os.path.realpath(source)), _Input(source, folder))
    suffix = chosen.suffixes[0] if chosen else ""
    if key is None:
        jobs = list(_name_outputs(list(found_inputs.values()), suffix, numbered=chosen is FORMATS["png"]))
    else:
        sources = [found.source for found in found_inputs.values()]
        named = zip(sources, anonymous_stems(sources, key), strict=True)
        jobs = [Job(source, output / stem, suffix, notices) for source, (stem, notices) in named]
    jobs = [replace(job, error=errors.get(job.source, "")) for job in jobs]
    return Plan(jobs, finder.ignored, os.path.realpath(output), is_anonymous=key is not None)


def _name(path: Path) -> str:
    return Path(os.path.abspath(path)).name  # noqa: PTH100  "." has a name too.


def _stem(source: Path, suffix: str) -> str:
    if suffix.count(".") > 1 and source.stem.lower().endswith((".igs", ".seq")):  # Not sweep.igs.igs.mha.
        return source.stem[:-4]
    # The last number of a file that is named by a UID is no extension.
    return _name(source) if os.path.isdir(source) or source.suffix[1:].isdigit() else source.stem  # noqa: PTH112


def _name_outputs(found_inputs: list[_Input], suffix: str, *, numbered: bool) -> Iterator[Job]:
    """Yield jobs with unique names, ignoring case as some disks do. The first input of a name keeps it."""

    def key(stem: Path) -> str:
        return str(stem).casefold()

    def clip_of(stem: str) -> str | None:
        """Return the clip that would write this name: as PNG, `a` writes `a_0001` and onwards."""
        return found[1] if numbered and (found := re.fullmatch(r"(.*)_[0-9]{4,}", stem)) else None

    reserved = {key(folder / _stem(source, suffix)) for source, folder in found_inputs}
    clips = set(map(clip_of, reserved))
    taken = set[str]()
    # Keep a counter for each name, because counting from 2 for every input would be quadratic.
    numbers: dict[str, Iterator[int]] = collections.defaultdict(lambda: itertools.count(2))
    for source, folder in found_inputs:
        own = _stem(source, suffix)
        others = (_name(source).replace(".", "_"), f"{_name(source.parent)}_{own}")
        counted = (f"{own}-{number}" for number in numbers[key(folder / own)])
        for name in itertools.chain((own, *others), counted):
            stem = key(folder / name)
            free = stem not in taken if name == own else not (stem in reserved or stem in clips)
            if free and clip_of(stem) not in reserved:
                break
        taken.add(stem)
        reserved.add(stem)
        clips.add(clip_of(stem))
        notice = f"Another input has the same name, so this one is written as {name}."
        yield Job(source, folder / name, suffix, () if name == own else (notice,))


def split_jobs(jobs: list[Job], count: int) -> list[list[Job]]:
    """Split the jobs into `count` lists of about as many bytes each, keeping their order."""
    sizes = [_bytes_in(job.source) for job in jobs]
    owners = {}
    loads = [(0, rank) for rank in range(count)]
    for index in sorted(range(len(jobs)), key=lambda index: -sizes[index]):
        load, owners[index] = loads[0]
        heapq.heapreplace(loads, (load + sizes[index] + 1, owners[index]))
    return [[job for index, job in enumerate(jobs) if owners[index] == rank] for rank in range(count)]


def _bytes_in(source: Path) -> int:
    try:
        return sum(path.stat().st_size for path in files_of(source))
    except OSError:
        return 0
