"""Programs written against a release keep working: its names, arguments, defaults and flags are all here."""

import inspect
import json
import pkgutil

import pytest
import typer

from echolume.cli.main import application
from support.released import RELEASES

SURFACES = {path.parent.name: json.loads(path.read_text()) for path in RELEASES.glob("*/surface.json")}
EMPTY = inspect.Parameter.empty


def released(part):
    return [
        pytest.param(name, promised, id=f"{release}-{name}")
        for release, surface in SURFACES.items()
        for name, promised in surface[part].items()
    ]


def broken_promises(function, arguments):
    """Each argument is a name, a kind, and a default: None for none, its repr, or "present" for any."""
    now = dict(inspect.signature(function).parameters)
    for position, (name, kind, default) in enumerate(arguments):
        parameter = now.get(name)
        if parameter is None:
            yield f"{name} is gone"
        elif parameter.kind.name not in (kind, "POSITIONAL_OR_KEYWORD"):
            yield f"{name} is no longer {kind}"
        elif kind.startswith("POSITIONAL") and list(now).index(name) != position:
            yield f"{name} has moved"
        elif default and (parameter.default is EMPTY or default not in ("present", repr(parameter.default))):
            yield f"{name} has lost its default"
    for name in now.keys() - {name for name, _, _ in arguments}:
        if now[name].default is EMPTY and not now[name].kind.name.startswith("VAR"):
            yield f"{name} is newly required"


@pytest.mark.parametrize(("name", "arguments"), released("names"))
def test_a_name_keeps_its_arguments(name, arguments):
    found = pkgutil.resolve_name(name)
    if arguments is not None:
        assert not list(broken_promises(found, arguments))


@pytest.mark.parametrize(("command", "flags"), released("flags"))
def test_a_command_keeps_its_flags(command, flags):
    found = typer.main.get_command(application).commands[command]
    options = found.get_params(typer.Context(found))
    assert set(flags) <= {flag for option in options for flag in (*option.opts, *option.secondary_opts)}


@pytest.mark.parametrize(
    ("function", "problems"),
    [
        (lambda a, b=1, c=2: None, []),
        (lambda a: None, ["b is gone"]),
        (lambda a, *, b=1: None, ["b is no longer POSITIONAL_OR_KEYWORD"]),
        (lambda a, c=2, b=1: None, ["b has moved"]),
        (lambda a, b=2: None, ["b has lost its default"]),
        (lambda a, b=1, *, c: None, ["c is newly required"]),
    ],
)
def test_each_kind_of_break_is_found(function, problems):
    arguments = [("a", "POSITIONAL_OR_KEYWORD", None), ("b", "POSITIONAL_OR_KEYWORD", "1")]
    assert list(broken_promises(function, arguments)) == problems
