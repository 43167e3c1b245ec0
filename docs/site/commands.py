"""Write the reference at the end of docs/command-line.md from the commands themselves."""

from pathlib import Path

import typer

from acqenv_cli.app import app

PAGE = Path(__file__).parents[1] / "command-line.md"
HEADING = "## Every command and flag\n"


def page() -> str:
    """The page as it should be."""
    lines = ["", "<!-- Written by python docs/site/commands.py. -->"]
    for name, command in typer.main.get_command(app).commands.items():
        lines += ["", f"### acqenv {name}", "", command.help, "", "| argument | meaning | default |", "|---|---|---|"]
        for one in command.params:
            flags = [*one.opts, *one.secondary_opts] if one.param_type_name == "option" else []
            written = " ".join(filter(None, [", ".join(flags), one.metavar]))
            repeats = " May be repeated." * bool(flags and one.multiple)
            default = "required" if one.required else "" if one.default in (None, False, "", ()) else f"`{one.default}`"
            lines.append(f"| `{written}` | {one.help.replace('*', '`*`')}{repeats} | {default} |")
    return PAGE.read_text("utf-8").partition(HEADING)[0] + HEADING + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
