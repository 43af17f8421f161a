from pathlib import Path

import click


@click.command("verify")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def command(folder: Path) -> None:
    """Say whether each config's claims hold.

    A claim holds if its whole 95% interval does, is refuted if none of the interval does, and is otherwise undecided.
    The exit code is 1 if one does not hold, unless it is marked `reproduced: false`, or if an experiment is
    unfinished. DIR is one experiment's folder, or a folder of them.
    """
    from sysid_cli.results.format import PENDING, find_experiments
    from sysid_cli.results.naming import edge_notes
    from sysid_cli.results.stored import Results
    from sysid_cli.results.verdicts import Finding, verdicts

    found, unfinished = [], False
    for each in find_experiments(folder):
        if (each / PENDING).exists():
            click.secho(f"{each}: unfinished, so its claims are not checked. Run the config again.", bold=True)
            unfinished = True
            continue
        results = Results(each)
        own = verdicts(results)
        click.secho(results.name + ("" if own else ": no claims"), bold=True)
        for verdict in own:
            colour = "green" if verdict.holds else "red" if verdict.is_failure else "yellow"
            click.echo(f"  {verdict.claim.says}: {click.style(verdict.word, fg=colour)}")
            for check in verdict.checks:
                click.echo(f"    {check.finding.word:9}  {check.evidence}")
        for note in edge_notes(results.manifest):
            click.secho(f"  Note: {note}", fg="yellow")
        found += own
    held, undecided, refuted = (sum(each.finding is finding for each in found) for finding in Finding)
    failed = sum(each.is_failure for each in found)
    click.echo(
        f"\nClaims: {held} hold, {refuted} refuted, {undecided} undecided. "
        f"{len(found) - held - failed} marked as not reproduced, {failed} fail."
    )
    raise SystemExit(int(failed > 0 or unfinished))
