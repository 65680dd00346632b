"""The manual's examples run, and what it points to is there."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest
from typer.main import get_command

from echolume.cli.main import application

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(page):
    return page.read_text(encoding="utf-8")


def examples_in(page):
    """All Python, and the shell blocks of a worked example. The others name files of the reader's own."""
    for section in re.split(r"(?m)^## ", text_of(page)):
        languages = ("python", "sh") if section.startswith("Worked example") else ("python",)
        yield from (block for block in BLOCK.findall(section) if block[0] in languages)


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", text_of(page)))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples_in(page))], ids=lambda page: page.name
)
def test_the_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    names = {}
    for language, code in examples_in(page):
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                subprocess.run(line, shell=True, check=True)


@pytest.mark.parametrize("tab", ["ultrasound", "volume", "spectrum", "omp"])
def test_each_tab_has_a_small_picture_and_a_worked_example(tab):
    page = ROOT / "docs" / f"{tab}.md"
    (picture,) = re.findall(r"!\[.*\]\((.*)\)", text_of(page))
    assert page.with_name(picture).stat().st_size < 300_000
    assert {language for language, _ in examples_in(page)} == {"python", "sh"}


@every_page
def test_links_and_source_paths_lead_somewhere(page):
    prose, lost = BLOCK.sub("", text_of(page)), []
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            lost.append(f"{name}#{anchor}")
    paths = re.findall(r"`((?:app|benchmarks|echolume|gl_interop|gpu|resources|tests)/[\w/.]*)`", prose)
    lost += [path for path in paths if not re.search("NAME|__pycache__", path) and not (ROOT / path).exists()]
    assert not lost


def test_every_page_is_linked_from_the_readme():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name}" not in text_of(PAGES[0])] == []


@every_page
def test_the_flags_in_shell_blocks_exist(page):
    commands = get_command(application).commands
    shell = "".join(code for language, code in BLOCK.findall(text_of(page)) if language == "sh")
    for first, rest in re.findall(r"\becholume (\S+)([^#\n]*)", shell):
        known = {
            flag
            for it in commands.get(first, commands["open"]).params
            for flag in it.opts + it.secondary_opts
        }
        assert set(re.findall(r" (--?[a-z][\w-]*)", rest)) <= known | {"--help"}, rest
