"""Writes docs/commands.md from the commands' own help: `python -m tests.docs.commands`."""

import inspect

import click

from processor.cli import main
from tests.world import ROOT

PAGE = ROOT / "docs/commands.md"
HEAD = """# Commands

`APP` is `module:attribute`, such as `shop.sagas:app`. Services and credentials come from the [settings](settings.md).
A command exits with 0 on success, 1 on a failure, which it explains on standard error, and 2 if it was called wrongly.
The codes of dead letters are in the [wire contract](wire.md#dead-letters).
"""


def sections(command, context):
    if isinstance(command, click.Group):
        for name, inner in sorted(command.commands.items()):
            yield from sections(inner, click.Context(inner, context, name))
        return
    arguments = " ".join(word for word in command.collect_usage_pieces(context) if word != "[OPTIONS]")
    lines = [
        f"## `{f'{context.command_path} {arguments}'.strip()}`",
        "",
        inspect.cleandoc(command.help).replace("\b\n", ""),
    ]
    options = [each.get_help_record(context) for each in command.params if isinstance(each, click.Option)]
    rows = [[cell.replace("|", "\\|") for cell in option] for option in options if option]
    if rows:
        lines += ["", "| Option | |", "|---|---|", *(f"| `{name}` | {text} |" for name, text in rows)]
    yield "\n".join(lines) + "\n"


def page():
    return "\n".join([HEAD, *sections(main, click.Context(main, info_name="saga"))])


if __name__ == "__main__":
    PAGE.write_text(page())
