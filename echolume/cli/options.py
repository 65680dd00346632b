"""Flags that commands share, and flags made from a settings dataclass."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar

import typer

from echolume.backends import BACKENDS
from echolume.cli.help import default_text
from echolume.parameters import Choice, Number, Parameter, Switch, parameters_of

_KEYWORD_ONLY = inspect.Parameter.KEYWORD_ONLY

Settings = TypeVar("Settings")


def option(metavar: str, text: str, *names: str, panel: str | None = None) -> object:
    """Describe a flag, in `Annotated`. Without `names`, it is named after its argument."""
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel)


def file_option(flag: str, text: str) -> object:
    return option("FILE", text, flag)


Backend = Annotated[str, option("NAME", f"Where to compute: {', '.join(BACKENDS)}.")]


def _annotation(name: str, parameter: Parameter, panel: str, default: object) -> object:
    # Spelt out, because some versions of Typer make --N of a name that equals its metavar.
    flag = "--" + name.replace("_", "-")
    text = parameter.help
    kind: Any
    if isinstance(parameter, Switch):
        kind, metavar = bool, ""
        flag += f"/--no-{flag[2:]}"
    elif isinstance(parameter, Number):
        kind, metavar = (int, "N") if parameter.whole else (float, "X")
        low, high = parameter.limits
        text += f" From {low:.10g} to {high:.10g} {parameter.unit}".rstrip() + "."
    elif isinstance(parameter, Choice):
        kind, metavar = str, "NAME"
        text += f" One of {', '.join(parameter.options)}."
    else:
        kind, metavar = tuple[float, float], "LOW HIGH"
    text += default_text(default)
    return Annotated[kind | None, option(metavar, text, flag, panel=panel)]


def with_flags_for(
    settings: type, panel: str = "Settings", *, show_defaults: bool = True
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Replace a command's `**settings` by a flag for each field. A flag that is not given arrives as None."""

    def add_flags(command: Callable[..., None]) -> Callable[..., None]:
        signature = inspect.signature(command)
        arguments = [value for value in signature.parameters.values() if value.kind is not value.VAR_KEYWORD]
        for name, parameter in parameters_of(settings).items():
            if name not in signature.parameters:  # Several settings may share a flag.
                flag = _annotation(name, parameter, panel, getattr(settings, name) if show_defaults else None)
                arguments.append(inspect.Parameter(name, _KEYWORD_ONLY, default=None, annotation=flag))
        command.__signature__ = signature.replace(parameters=arguments)  # type: ignore[attr-defined]
        return command

    return add_flags


def settings_from(settings: Callable[..., Settings], flags: Mapping[str, object]) -> Settings:
    """Make an instance of a settings class from those of its flags that were given."""
    return settings(**{name: flags[name] for name in parameters_of(settings) if flags[name] is not None})
