"""From a batch's inputs to a list of jobs, each with an output name that no other has."""

import collections
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from echolume.batch.export import identities
from echolume.batch.finding import Finder
from echolume.errors import InputError
from echolume.formats import Clip
from echolume.formats.clips.writing import FORMATS, Format, format_named, format_of
from echolume.formats.signatures import recognise


@dataclass(frozen=True)
class Job:
    """The output is `stem` with `suffix`. Where no format was asked for, the suffix waits for the clip."""

    source: Path
    stem: Path
    suffix: str = ""
    notices: tuple[str, ...] = ()

    def target(self, clip: Clip) -> Path:
        return self.stem.with_name(self.stem.name + (self.suffix or _usual_suffix(clip)))


def _usual_suffix(clip: Clip) -> str:
    """Always lossless. DICOM stays DICOM, because no other format keeps its study and its regions."""
    if recognise(clip.files[0]) == "dicom" and FORMATS["dicom"].holds(clip):
        return ".dcm"
    return ".png" if len(clip) == 1 and clip.dtype == "uint8" and not clip.spacing else ".tif"


@dataclass(frozen=True)
class Plan:
    """`passed_over` are the files in input folders that are no pictures. `folder` is the output folder."""

    jobs: list[Job]
    passed_over: list[Path] = field(default_factory=list)
    folder: str = ""


def plan_batch(
    inputs: Sequence[Path],
    output: str | os.PathLike[str],
    file_format: str | None = None,
    folders: str = "files",
) -> Plan:
    """An output that has no extension, ends in a slash or is a folder already is a folder."""
    chosen, target = format_named(file_format) if file_format else None, Path(output)
    finder = Finder(folders, target)
    if os.fspath(output).endswith(("/", os.sep)) or not target.suffix or os.path.isdir(target):  # noqa: PTH112
        return _plan_folder(inputs, target, chosen, finder)
    if len(inputs) > 1:
        raise InputError(
            f"{target}: several inputs need a folder as their output; end its name with {os.sep}"
        )
    if chosen not in (None, format_of(target)):
        raise InputError(f"{target}: its extension does not match the format {file_format}")
    return Plan([Job(inputs[0], target.with_suffix(""), target.suffix)])


def _plan_folder(inputs: Sequence[Path], output: Path, chosen: Format | None, finder: Finder) -> Plan:
    if os.path.isfile(output):  # noqa: PTH113
        raise InputError(f"{output}: it is a file, and the output must be a folder")
    places: dict[Path, tuple[Path, Path]] = {}  # By real path, so that nothing is done twice.
    for given in inputs:
        is_folder = os.path.isdir(given)  # noqa: PTH112
        if is_folder and identities([given]) & identities([output]):
            raise InputError(f"{output}: it is an input folder; choose another output")
        # One folder's tree is mirrored in the output itself. Each of several gets a folder there.
        top = output / _name(given) if len(inputs) > 1 else output
        for source in (is_folder and list(finder.inputs_in(given))) or [given]:
            folder = output if source == given else top / source.parent.relative_to(given)
            places.setdefault(Path(os.path.realpath(source)), (source, folder))
    suffix = chosen.suffixes[0] if chosen else ""
    jobs = list(_named(list(places.values()), suffix, numbered=chosen is FORMATS["png"]))
    return Plan(jobs, finder.passed_over, os.path.realpath(output))


def _name(path: Path) -> str:
    return Path(os.path.abspath(path)).name  # noqa: PTH100  "." has a name too.


def _stem(source: Path) -> str:
    # The last number of a file that is named by a UID is no extension.
    return _name(source) if os.path.isdir(source) or source.suffix[1:].isdigit() else source.stem  # noqa: PTH112


def _named(places: list[tuple[Path, Path]], suffix: str, *, numbered: bool) -> Iterator[Job]:
    """The first input of a name keeps it. Case does not tell names apart, because on some disks it cannot."""

    def key(stem: Path) -> str:
        return str(stem).casefold()

    def clip_of(stem: str) -> str | None:
        """As PNG, the clip `a` takes the names `a_0001` and on."""
        return found[1] if numbered and (found := re.fullmatch(r"(.*)_[0-9]{4,}", stem)) else None

    spoken_for = {key(folder / _stem(source)) for source, folder in places}
    clips, taken = set(map(clip_of, spoken_for)), set()
    # A name that was once refused stays so, and counting from 2 for every input would be quadratic.
    numbers: dict[str, Iterator[int]] = collections.defaultdict(lambda: itertools.count(2))
    for source, folder in places:
        own = _stem(source)
        others = (_name(source).replace(".", "_"), f"{_name(source.parent)}_{own}")
        counted = (f"{own}-{number}" for number in numbers[key(folder / own)])
        for name in itertools.chain((own, *others), counted):
            stem = key(folder / name)
            free = stem not in taken if name == own else not (stem in spoken_for or stem in clips)
            if free and clip_of(stem) not in spoken_for:
                break
        taken.add(stem)
        spoken_for.add(stem)
        clips.add(clip_of(stem))
        notice = f"Another input has the same name, so this one is written as {name}."
        yield Job(source, folder / name, suffix, (notice,) * (name != own))
