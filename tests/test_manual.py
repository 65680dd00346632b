"""The manual's examples run, and what it points to is there."""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from typer.main import get_command

import echolume
from echolume.cli.main import application

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
GUIDE = sorted(DOCS.glob("guide/*.md"))
BLOCK = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)

# Prints every command of every tab, as "File > Examples > Simulated Scanner".
LIST_MENU_COMMANDS = """
from pathlib import Path

from PySide6.QtWidgets import QMenu

from echolume.app.launch import create_application
from echolume.app.main_window import MainWindow
from echolume.app.preferences import Preferences

def list_commands(menu, prefix=""):
    for action in menu.actions():
        path = prefix + action.text().replace("&", "")
        print(path)
        if submenu := QMenu.menuInAction(action):
            list_commands(submenu, path + " > ")

application = create_application()
window = MainWindow(backend="cpu", preferences=Preferences(Path("window.ini")))
for tab in ("ultrasound", "volume", "spectrum", "omp"):
    window.show_tab(tab)
    list_commands(window.menuBar())
window.quit()
window.wait_for_threads()
"""


def name_of(page):
    return page.relative_to(ROOT).as_posix()


every_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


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


def links_in(page):
    """Yield the file and the anchor of each local link or picture."""
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", text_of(page))):
        target = page.parent / name if name else page
        yield Path(os.path.normpath(target)), anchor


def pictures_in(page):
    return {target for target, _ in links_in(page) if target.parent == DOCS / "images"}


def names_in_the_api_table():
    table = text_of(DOCS / "reference/api.md").split("## Names")[1].split("\n## ")[0]
    first_cells = re.findall(r"(?m)^\| (`.*?) \|", table)
    return re.findall(r"`([\w.]+)[^`]*`", " ".join(first_cells))


def run_python(code, folder, **variables):
    """Return what a fresh interpreter prints."""
    environment = {**os.environ, "PYTHONIOENCODING": "utf-8", **variables}
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True, encoding="utf-8"
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples_in(page))], ids=name_of)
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
def test_each_tab_has_a_worked_example(tab):
    assert {language for language, _ in examples_in(DOCS / f"reference/{tab}.md")} == {"python", "sh"}


@pytest.mark.parametrize("page", GUIDE, ids=name_of)
def test_each_task_has_a_picture_and_no_code(page):
    assert pictures_in(page)
    assert not BLOCK.search(text_of(page))


def test_the_pictures_are_small_and_all_used():
    sizes = {picture: picture.stat().st_size for picture in DOCS.glob("images/*")}
    assert set(sizes) == {picture for page in PAGES for picture in pictures_in(page)}
    assert max(sizes.values()) < 300_000
    assert sum(sizes.values()) < 3_000_000


@every_page
def test_links_and_source_paths_lead_somewhere(page):
    lost = []
    for target, anchor in links_in(page):
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            lost.append(f"{target}#{anchor}")
    prose = BLOCK.sub("", text_of(page))
    folders = "app|benchmarks|echolume|gl_interop|gpu|resources|tests|training"
    paths = re.findall(rf"`((?:{folders})/[\w/.]*)`", prose)
    lost += [path for path in paths if not re.search("NAME|__pycache__", path) and not (ROOT / path).exists()]
    assert not lost


def test_the_readme_links_the_index_and_the_index_every_page():
    index = DOCS / "README.md"
    assert index in dict(links_in(ROOT / "README.md"))
    assert set(DOCS.rglob("*.md")) - set(dict(links_in(index))) == {index}


def test_the_names_in_the_api_table_resolve_after_a_bare_import(tmp_path):
    names = names_in_the_api_table()
    assert "live.IgtlStream" in names
    lines = ["import echolume", *(f"echolume.{name}" for name in names)]
    run_python("\n".join(lines), tmp_path)


def test_every_public_name_is_in_the_api_table():
    assert not set(echolume.__all__) - set(names_in_the_api_table())


def test_the_menu_commands_in_the_guide_exist(tmp_path):
    guide = " ".join(" ".join(map(text_of, GUIDE)).split())
    commands = [bold for bold in re.findall(r"\*\*(.*?)\*\*", guide) if " > " in bold]
    assert commands
    assert " ".join(commands).count(" > ") == guide.count(" > "), "a menu command is not in bold"
    existing = run_python(LIST_MENU_COMMANDS, tmp_path, QT_QPA_PLATFORM="offscreen").splitlines()
    assert not set(commands) - set(existing)


@every_page
def test_the_flags_in_shell_blocks_exist(page):
    commands = get_command(application).commands
    shell = "".join(code for language, code in BLOCK.findall(text_of(page)) if language == "sh")
    for first, rest in re.findall(r"\becholume (\S+)([^#\n]*)", shell):
        command = commands.get(first, commands["open"])
        if subcommands := getattr(command, "commands", None):
            command = subcommands[rest.split()[0]]
        known = {flag for it in command.params for flag in it.opts + it.secondary_opts}
        assert set(re.findall(r" (--?[a-z][\w-]*)", rest)) <= known | {"--help"}, rest
