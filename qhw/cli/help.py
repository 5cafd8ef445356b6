"""Help pages in sections: commands by task, and each command's flags as common or advanced.

Typer draws sections only as Rich panels, which cut long flags short at 80 columns. So the sections are written here as
plain text, under the headings that commands and options carry in Typer's `rich_help_panel`.
"""

from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup

COMMON = "Options"
ADVANCED = "Advanced options"

_WIDEST_FLAG_COLUMN = 24  # a longer flag has a line to itself

Rows = list[tuple[str, str]]


class SectionedGroup(TyperGroup):
    """Lists the commands by task."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, Rows] = {}
        name_width = max(map(len, self.commands))
        for name, command in self.commands.items():
            assert isinstance(command, TyperCommand)
            row = name.ljust(name_width), command.short_help or ""
            sections.setdefault(command.rich_help_panel or "Commands", []).append(row)
        _write_sections(formatter, sections | _parameter_sections(self, ctx))


class SectionedCommand(TyperCommand):
    """Lists the arguments, the common options and then the advanced ones."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write_sections(formatter, _parameter_sections(self, ctx))


def _parameter_sections(command: TyperCommand | TyperGroup, ctx: Any) -> dict[str, Rows]:
    sections: dict[str, Rows] = {"Arguments": [], COMMON: [], ADVANCED: []}
    for parameter in command.get_params(ctx):
        row = parameter.get_help_record(ctx)
        if row is None:
            continue
        if isinstance(parameter, TyperArgument):
            name = row[0].split()[0]  # without the Python type that Typer puts after it
            sections["Arguments"].append((name, row[1]))
        else:
            heading = getattr(parameter, "rich_help_panel", None) or COMMON
            sections.setdefault(heading, []).append(row)
    return sections


def _write_sections(formatter: Any, sections: dict[str, Rows]) -> None:
    for heading, rows in sections.items():
        if rows:
            with formatter.section(heading):
                formatter.write_dl(rows, col_max=_WIDEST_FLAG_COLUMN)
