"""The commands' help, as plain text.

Typer's boxes leave a quarter of a terminal's width for the descriptions, and show Python's types. Its classes
have no public types, hence `Any`.
"""

import collections
from typing import Any

from typer.core import TyperCommand, TyperGroup

_FLAG_COLUMN = 26  # A longer flag has its description on the next line.


def _is_argument(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "argument")


def _names(parameter: Any) -> str:
    if _is_argument(parameter):
        return str(parameter.metavar).strip("[]")
    names = ", ".join([*sorted(parameter.opts, key=len), *parameter.secondary_opts])
    return names if parameter.is_flag else f"{names} {parameter.metavar}"


def _description(parameter: Any) -> str:
    text = str(parameter.help)
    if _is_argument(parameter):
        return text
    if parameter.required:
        return f"{text} Required."
    default = parameter.show_default if isinstance(parameter.show_default, str) else parameter.default
    return text + default_text(default) if default is not False or parameter.secondary_opts else text


def default_text(default: object) -> str:
    """Return the sentence that follows a flag's description, or "" if there is no default."""
    if isinstance(default, bool):
        default = "on" if default else "off"
    elif isinstance(default, float):
        default = f"{default:.10g}"
    return "" if default in (None, "") else f" By default {default}."


class _PlainHelp:
    def collect_usage_pieces(self: Any, context: Any) -> list[str]:
        if isinstance(self, TyperGroup):
            return ["COMMAND ..."]
        return [*(it.metavar for it in self.get_params(context) if _is_argument(it)), "[OPTIONS]"]

    def get_help(self: Any, context: Any) -> str:
        """Print the help here, because Click would write UTF-8 to a stream that is ASCII."""
        formatter = context.make_formatter()
        self.format_help(context, formatter)
        print(formatter.getvalue().rstrip(), end="")
        return ""

    def format_help(self: Any, context: Any, formatter: Any) -> None:
        self.format_usage(context, formatter)
        self.format_help_text(context, formatter)
        sections: dict[str, list[tuple[str, str]]] = collections.defaultdict(list)
        if isinstance(self, TyperGroup):
            for name in self.list_commands(context):
                sections["Commands"].append((name, self.commands[name].get_short_help_str(200)))
        for parameter in self.get_params(context):
            title = "Arguments" if _is_argument(parameter) else "Options"
            if not parameter.hidden:
                section = sections[getattr(parameter, "rich_help_panel", None) or title]
                section.append((_names(parameter), _description(parameter)))
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows, col_max=_FLAG_COLUMN)


class Command(_PlainHelp, TyperCommand):
    pass


class Group(_PlainHelp, TyperGroup):
    pass
