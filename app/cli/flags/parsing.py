"""How every command reads its arguments and lays out its help."""

from typing import TYPE_CHECKING

import typer
from typer.core import TyperCommand

if TYPE_CHECKING:
    from typer._click import Context, HelpFormatter

_ONCE = {
    "--agent": "To compare several, give them to tradetrial eval.",
    "--model": "To compare several, give them to tradetrial eval.",
    "--rulebook": "Put all the rules in one file.",
    "--symbols": "Write --symbols A,B.",
    "--sample": "Write --sample A,B.",
}
"""Flags that look repeatable. Keeping only the last would run something else than was meant."""

_FLAG_FOR = {".py": "--agent", ".csv": "--data", ".html": "--out"}


class Command(TyperCommand):
    """A command that explains a stray or repeated argument, and groups the flags in its help."""

    allow_extra_args = True

    def parse_args(self, ctx: "Context", args: list[str]) -> list[str]:
        params = self.get_params(ctx)
        single = {name for each in params if not each.multiple for name in each.opts}
        typed = [each.partition("=")[0] for each in args]
        for name, advice in _ONCE.items():
            if name in single and typed.count(name) > 1:
                raise typer.BadParameter(f"{self.name} takes one {name}. {advice}")
        for stray in super().parse_args(ctx, args):
            flags = {name for each in params for name in each.opts}
            meant = [flag for end, flag in _FLAG_FOR.items() if end in stray and flag in flags]
            advice = f"Write {meant[0]} {stray}." if meant else f"See {ctx.command_path} --help."
            raise typer.BadParameter(f"{self.name} does not expect {stray!r}. {advice}")
        return []

    def collect_usage_pieces(self, ctx: "Context") -> list[str]:
        return [each.strip("{").replace("}", "") for each in super().collect_usage_pieces(ctx)]

    def format_options(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        """A command's own flags first, and then each shared group under its title."""
        titles: dict[str, str] = getattr(self.callback, "titles", {})
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        params = self.get_params(ctx)
        for each in params:
            if (row := each.get_help_record(ctx)) is None:
                continue
            if each.param_type_name == "argument":
                sections["Arguments"].append((str(each.metavar), row[1]))
            else:
                sections.setdefault(titles.get(str(each.name), "Options"), []).append(row)
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)
