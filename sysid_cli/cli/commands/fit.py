import shlex
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sysid_cli.cli.columns import align
from sysid_cli.cli.data_options import data_options

if TYPE_CHECKING:
    from sysid_cli.fitted.model import FittedModel

WIDTH = 110
# Lest the verdict scroll out of sight, no more than these are printed.
MOST_SPECS, MOST_TABLE_ROWS, MOST_TERMS = 4, 22, 66


@click.command("fit")
@click.argument("data", metavar="DATA...", nargs=-1, required=True, type=click.Path(path_type=Path))
@data_options()
@click.option("--model", metavar="SPEC", multiple=True,
              help="Narrow the search to a family (linear, nonlinear, sparse, network, kernel, ensemble) or a "
                   "kind: a name, a block such as '{kind: process, order: 1}', or a YAML file.")  # fmt: skip
@click.option("--horizon", metavar="K", type=int,
              help="Rank by the error of runs of K steps.  [default: free run; 1 without inputs]")  # fmt: skip
@click.option(
    "--effort", type=click.Choice(["quick", "normal", "thorough"]), help="How much to try.  [default: normal]"
)
@click.option("--seed", type=int, help="The same seed gives the same model.  [default: 1]")
@click.option("--out", metavar="DIR", type=click.Path(file_okay=False, path_type=Path),
              help="The folder to write.  [default: results/NAME_fit, after the first file]")  # fmt: skip
@click.option("-j", "--jobs", type=click.IntRange(1, 1024), help="Worker processes.  [default: all cores]")
def command(data: tuple[Path, ...], out: Path | None, jobs: int | None, **options: Any) -> None:
    """Find a model of your measurements.

    DATA is a CSV, text, Excel, parquet, MATLAB, NumPy or HDF5 file; several are separate recordings. Or it is the
    fit.yaml of an earlier fit, to repeat that.
    """
    is_config = len(data) == 1 and data[0].suffix.lower() in (".yaml", ".yml")
    if not is_config and not options["y"]:
        raise click.UsageError("Missing option '-y': the column to predict.")
    from sysid_cli.runtime.progress import working

    with working("starting"):
        from sysid_cli.search.fitting import fit
        from sysid_cli.search.outcome.config import FILE_NAME, arguments_in
        from sysid_cli.search.outcome.folder import earlier_fits

    arguments = arguments_in(data[0]) if is_config else {"data": data}
    arguments |= {name: value for name, value in options.items() if value not in (None, ())}
    if out is None:
        out = data[0].parent if data[0].name == FILE_NAME else Path("results", f"{data[0].stem}_fit")
    before = earlier_fits(out)
    model = fit(**arguments, jobs=jobs, out=out)
    with working("analysing the model"):
        paragraphs = _describe(model)
    click.echo("\n" + "\n\n".join(paragraphs) + "\n")
    for kept in earlier_fits(out) - before:
        click.echo(f"What stood in {out} before is now in {kept}.")
    click.echo(f"Report: {out / 'report.html'}")
    click.echo(f"Next: sysid predict {shlex.quote(str(out / 'model.json'))} NEW_DATA")


def _describe(model: FittedModel) -> list[str]:
    """Paragraphs, with what an engineer must know first."""
    from sysid_cli.search.outcome import tables

    description = tables.description_of(model)
    paragraphs = [
        textwrap.fill(model.about["verdict"], WIDTH),
        description.summary if description else "",
        _notes(model),
    ]
    if model.physical:
        paragraphs.append(tables.equation_text(model))
    paragraphs += [tables.estimates(model), *_leaderboard(model)]
    if not model.physical:
        paragraphs += _equation(model)
    return [paragraph for paragraph in paragraphs if paragraph]


def _notes(model: FittedModel) -> str:
    notes = list(model.about["notes"])
    if failed := [test["against"] for test in model.about["residual_tests"] if not test["passes"]]:
        notes.append(f"The one-step residuals are correlated with {', '.join(failed)}.")
    return "\n".join(textwrap.fill(note, WIDTH, initial_indent="- ", subsequent_indent="  ") for note in notes)


def _leaderboard(model: FittedModel) -> list[str]:
    from sysid_cli.search.outcome import tables

    board, specs = tables.leaderboard(model), tables.specs(model)
    rows = [[_cut(cell) for cell in row] for row in board.rows]
    paragraphs = [textwrap.fill(board.caption, WIDTH), "\n".join(align([board.header, *rows], board.numeric))]
    if rivals := tables.rivals(model):
        lines = [specs.caption, *(f"  {row['model']}: {row['spec']}" for row in rivals[:MOST_SPECS])]
        if len(rivals) > MOST_SPECS:
            lines.append("  The report has the rest.")
        paragraphs.append("\n".join(lines))
    return paragraphs


def _equation(model: FittedModel) -> list[str]:
    from sysid_cli.search.outcome import tables

    terms, equation = tables.terms(model), f"{tables.equation_role(model)}\n{tables.equation_text(model)}"
    if len(terms.rows) > MOST_TERMS:
        return [f"The equation has {len(terms.rows):,} terms. It is in the report, and in equation.txt beside it."]
    if len(terms.rows) > MOST_TABLE_ROWS:
        return [equation, "The report has each term's standard error and contribution."]
    return [equation, "\n".join(align([terms.header, *terms.rows], terms.numeric)), textwrap.fill(terms.caption, WIDTH)]


def _cut(text: str, width: int = 40) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."
