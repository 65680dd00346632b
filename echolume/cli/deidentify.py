"""`echolume deidentify`."""

from pathlib import Path
from typing import Annotated

import typer

from echolume.batch.api import deidentify_batch
from echolume.batch.plan import Job, Plan, split_jobs
from echolume.batch.recipe import Recipe
from echolume.batch.runner import Batch
from echolume.cli.batches import (
    Compress,
    FileFormat,
    KeyFile,
    Resume,
    agree_or_exit,
    report_ignored,
    run_batch,
)
from echolume.cli.options import option
from echolume.deidentification.blanking import Box
from echolume.errors import InputError
from echolume.ranks import Ranks

_BOX_HELP = "More to blank in every input, in pixels from the top left, inclusive. It can be repeated."
_FOLDERS_HELP = "files: every file on its own. clip: the stills in each folder are one clip."
_SOURCES_HELP = "Print each output's source beside it. That list identifies the patients."


def deidentify(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Files, folders or DICOMDIRs.")],
    output: Annotated[Path, option("FOLDER", "The folder to write.", "--output", "-o")],
    key: KeyFile = None,
    boxes: Annotated[list[str] | None, option("LEFT,TOP,RIGHT,BOTTOM", _BOX_HELP, "--box")] = None,
    file_format: FileFormat = None,
    folders: Annotated[str, option("RULE", _FOLDERS_HELP)] = "files",
    resume: Resume = False,
    compress: Compress = True,
    list_sources: Annotated[bool, option("", _SOURCES_HELP, "--list-sources")] = False,
) -> None:
    """Copy images without the patient's details, in the headers, the names or the pictures.

    It applies the basic profile of DICOM PS3.15, and blanks text and all that lies outside the scan. Tissue,
    calibration and timing stay. A file whose scan cannot be found is refused.

    Text can be missed: check the contact sheet before you share the folder.
    """
    ranks = Ranks()

    def prepare() -> tuple[Plan, Recipe, list[list[Job]]]:
        parsed = [_parse_box(text) for text in boxes or []]
        batch = deidentify_batch(
            inputs, output, key, parsed, format=file_format, folders=folders, resume=resume, compress=compress
        )
        report_ignored(batch.plan)
        return batch.plan, batch.recipe, split_jobs(batch.plan.jobs, ranks.size)

    plan, recipe, jobs = agree_or_exit(ranks, prepare)
    batch = Batch(plan, recipe, resume)
    raise typer.Exit(
        run_batch(
            batch, jobs[ranks.rank], output, ranks, can_resume=key is not None, with_sources=list_sources
        )
    )


def _parse_box(text: str) -> Box:
    try:
        left, top, right, bottom = map(int, text.split(","))
    except ValueError:
        raise InputError(f"--box takes four whole numbers, LEFT,TOP,RIGHT,BOTTOM, not {text!r}") from None
    return left, top, right, bottom
