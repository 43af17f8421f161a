from pathlib import Path

import click


@click.command("plot")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--format", "formats", type=click.Choice(["png", "pdf", "svg"], case_sensitive=False), multiple=True,
              default=["png"], show_default=True, help="Of the figures; may be repeated.")  # fmt: skip
def command(folder: Path, formats: tuple[str, ...]) -> None:
    """Make figures, tables and report.html from stored results.

    DIR is one experiment's folder, or a folder of them.
    """
    from sysid_cli.report.build import build_reports
    from sysid_cli.results.stored import find_results

    for report in build_reports(find_results(folder), formats):
        click.echo(f"{report.page}  ({report.figures} figures, {report.tables} tables)")
