"""The `index` command."""

from pathlib import Path
from typing import Annotated

import typer

from echolume.cli.options import option
from echolume.cli.terminal import print_message, progress_bars
from echolume.errors import InputError
from echolume.formats.file_errors import counted, printable
from echolume.formats.staging import check_target

_DAMAGED_SHOWN = 10


def index(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="A folder with its subfolders, or a DICOMDIR.")
    ],
    output: Annotated[Path, option("LIST.csv", "The list to write.", "--output", "-o")],
) -> None:
    """List the patients, studies and clips under a folder as CSV, with a row for each file.

    A damaged file is listed with its cause. The list names patients, so guard it as you do the files.
    """
    from echolume.study.grouping import summary_of
    from echolume.study.index import index_folder, write_index

    with progress_bars(wanted=True) as bars:
        bar = bars.add_task("Reading headers", total=None)
        found = index_folder(folder, progress=lambda count: bars.update(bar, completed=count))
        check_target(output, [".csv"])
        entries = list(found)
    if not entries:
        raise InputError(f"{folder}: the folder holds no pictures, videos or DICOM files")
    write_index(output, entries)
    damaged = [entry for entry in entries if entry.cause]
    print_message(*(f"{entry.path}: {entry.cause}" for entry in damaged[:_DAMAGED_SHOWN]))
    if len(damaged) > _DAMAGED_SHOWN:
        print_message(f"the list names {counted(len(damaged) - _DAMAGED_SHOWN, 'more damaged file')}")
    print(printable(f"{output}: {summary_of(entries)}"))
