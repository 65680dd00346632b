"""Unpacks Debian's Orthanc, and the libraries that this system lacks, into the environment.

`./run test` runs this. Installing the package would start a server that listens on every interface.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(sys.prefix, "orthanc")


def apt_get(options, *arguments, folder):
    command = ["apt-get", "-o", "Acquire::Retries=1", "-o", "Acquire::http::Timeout=20", *options, *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True, timeout=300).stdout


def download(folder, options=()):
    plan = apt_get(options, "--simulate", "--no-install-recommends", "install", "orthanc", folder=folder)
    apt_get(options, "download", *{"orthanc", *re.findall(r"(?m)^Inst (\S+)", plan)}, folder=folder)


def download_with_own_lists(folder):
    """The system's lists of packages may be missing or old, and only root can update them."""
    (folder / "lists/partial").mkdir(parents=True)
    options = ["-o", f"Dir::State::Lists={folder / 'lists'}", "-o", f"Dir::Cache={folder}"]
    apt_get(options, "update", folder=folder)
    download(folder, options)


def fetch():
    with tempfile.TemporaryDirectory(dir=FOLDER.parent) as name:
        folder = Path(name)
        try:
            download(folder)
        except subprocess.CalledProcessError:
            download_with_own_lists(folder)
        for package in folder.glob("*.deb"):
            subprocess.run(["dpkg", "-x", package, folder / "unpacked"], check=True)
        (folder / "unpacked").rename(FOLDER)


if __name__ == "__main__" and not FOLDER.exists() and shutil.which("apt-get"):
    print(f"run: unpacking Orthanc into {FOLDER}, for the tests of the PACS", file=sys.stderr)
    try:
        fetch()
    except (OSError, subprocess.SubprocessError):
        print("run: Orthanc could not be fetched; going on without its tests", file=sys.stderr)
