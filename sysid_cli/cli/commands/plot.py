from contextlib import ExitStack
from pathlib import Path

import click


@click.command("plot")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--format", "formats", type=click.Choice(["png", "pdf", "svg"], case_sensitive=False), multiple=True,
              help="Of the figures; may be repeated. Default: png, or what `figures` names.")  # fmt: skip
@click.option("--set", "overrides", metavar="figures.KEY=VALUE", multiple=True,
              help="Override a key of the config's `figures`; may be repeated. See `sysid list figures`.")  # fmt: skip
def command(folder: Path, formats: tuple[str, ...], overrides: tuple[str, ...]) -> None:
    """Make figures, tables and report.html from stored results.

    DIR is one experiment's folder, or a folder of them. A run that has not finished is plotted as far as it has
    come, into the folder `unfinished`.
    """
    from sysid_cli.runtime.progress import working

    with working("drawing") as step, ExitStack() as locks:
        from sysid_cli.experiment.config.figures import figures_with
        from sysid_cli.report.build import build_reports
        from sysid_cli.results.format import MANIFEST, PENDING, current, find_experiments
        from sysid_cli.results.plotted import results_lock
        from sysid_cli.results.stored import Results

        def say(line: str) -> None:
            with step.external_write_mode():
                click.echo(line.rstrip())

        experiments = []
        for each in find_experiments(folder):
            locks.enter_context(results_lock(each))
            if current(each, MANIFEST).exists():
                experiments.append(Results(each))
            if (each / PENDING).exists():
                from sysid_cli.experiment.storage.unfinished import snapshot  # which imports the compiler

                if partial := snapshot(each):
                    experiments.append(Results(partial))
                else:
                    say(f"{each}: unfinished, and no reported trial is done yet. Run the config again.")
        for report in build_reports([(each, figures_with(each, overrides)) for each in experiments], formats):
            say(f"{report.page}  ({report.figures} figures, {report.tables} tables) {report.warning}")
