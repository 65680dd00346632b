"""Flags that commands share, and flags made from a settings dataclass."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from echolume.backends import BACKENDS
from echolume.parameters import Choice, Number, Parameter, Switch, parameters_of

Backend = Annotated[str, typer.Option(metavar="NAME", help=f"Where to compute: {', '.join(BACKENDS)}.")]


def file_option(flag: str, text: str) -> Any:
    return typer.Option(flag, metavar="FILE", help=text)


def _flag(name: str, parameter: Parameter, panel: str, default: Any) -> Any:
    kind: Any
    # Spelt out, or some Typers make --N of a name that equals its metavar.
    flag = "--" + name.replace("_", "-")
    if isinstance(parameter, Switch):
        kind, metavar, detail, flag = bool, "", "", f"{flag}/--no-{flag[2:]}"
        default = {True: "on", False: "off"}.get(default)
    elif isinstance(parameter, Number):
        kind, metavar = (int, "N") if parameter.whole else (float, "X")
        detail = " From {:.10g} to {:.10g}".format(*parameter.limits) + f" {parameter.unit}".rstrip() + "."
    elif isinstance(parameter, Choice):
        kind, metavar, detail = str, "NAME", f" One of {', '.join(parameter.options)}."
    else:
        kind, metavar, detail = tuple[float, float], "LOW HIGH", ""
    detail += "" if default is None else f" By default {default}."
    option = typer.Option(flag, help=parameter.help + detail, metavar=metavar, rich_help_panel=panel)
    return Annotated[kind | None, option]


def with_flags_for(
    settings: type, panel: str = "Settings", *, show_defaults: bool = True
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Replace a command's `**settings` by a flag for each field. A flag that is not given arrives as None."""

    def add_flags(command: Callable[..., None]) -> Callable[..., None]:
        signature = inspect.signature(command)
        own = [value for value in signature.parameters.values() if value.kind is not value.VAR_KEYWORD]
        flags = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=_flag(name, parameter, panel, getattr(settings, name) if show_defaults else None),
            )
            for name, parameter in parameters_of(settings).items()
            if name not in signature.parameters  # Several settings may share a flag.
        ]
        command.__signature__ = signature.replace(parameters=own + flags)  # type: ignore[attr-defined]
        return command

    return add_flags


def settings_from(settings: type, flags: dict[str, Any]) -> Any:
    """An instance with those of its flags that were given."""
    return settings(**{name: flags[name] for name in parameters_of(settings) if flags[name] is not None})
