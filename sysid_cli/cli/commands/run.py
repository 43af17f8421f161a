import shlex
from collections import Counter
from pathlib import Path

import click

from sysid_cli.core.errors import InputError, MissingData


@click.command("run")
@click.argument("configs", metavar="CONFIG...", nargs=-1, required=True)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="results", show_default=True,
              help="Each config gets a folder in this one.")  # fmt: skip
@click.option("-j", "--jobs", type=click.IntRange(1, 1024), help="Worker processes.  [default: all cores]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at tcp://HOST:8786.")
@click.option("--set", "overrides", metavar="KEY.PATH=VALUE", multiple=True, help="Override a value of the config.")
@click.option("--dry-run", is_flag=True, help="Check the config, and print its trials and memory.")
@click.option("--force", is_flag=True, help="Delete this config's stored work and compute it all again.")
@click.option("--skip-missing-data", is_flag=True, help="Skip a config whose public data set cannot be had.")
def command(
    configs: tuple[str, ...],
    out: Path,
    jobs: int | None,
    scheduler: str | None,
    overrides: tuple[str, ...],
    dry_run: bool,
    force: bool,
    skip_missing_data: bool,
) -> None:
    """Run experiments into parquet tables.

    CONFIG is a YAML file, or the name of a shipped config (see `sysid list`). Finished work is reused.
    """
    from sysid_cli.runtime.progress import working

    with working("starting"):
        from sysid_cli.cli.summary import describe_plan, describe_run, has_failures
        from sysid_cli.experiment.config.memory import affordable_jobs
        from sysid_cli.experiment.config.plan import load_plan
        from sysid_cli.experiment.execution.runner import run_plan
        from sysid_cli.experiment.storage.folder import check_usable

    if scheduler is not None and (jobs or not scheduler.strip()):
        raise InputError("--scheduler needs an address, as tcp://HOST:8786, and no -j: the cluster has the workers.")
    plans = []
    for config in configs:
        try:
            with working("reading the config"):
                plans.append(load_plan(config, overrides))
        except MissingData as error:
            if not skip_missing_data:
                raise
            click.echo(f"Skipped {error}")
    if not plans:
        return
    for name, count in Counter(plan.name.casefold() for plan in plans).items():
        if count > 1:
            raise InputError(f"{count} configs are called '{name}' and would share a folder. Rename one.")
    # Whatever can be refused is, before the first config starts.
    for plan in plans:
        if dry_run:
            click.echo(describe_plan(plan))
            continue
        check_usable(out / plan.name)
        if scheduler is None:
            affordable_jobs(plan.name, plan.worker_memory(), 1)
    if dry_run:
        return

    failed = False
    for plan in plans:
        sources = (point.study.scenario.data for point in plan.points)
        for sentence in dict.fromkeys(each for data in sources if data for each in data.loaded.account):
            click.echo(sentence)
        finished = run_plan(plan, out, jobs, force, scheduler=scheduler)
        click.echo(describe_run(plan, finished) + "\n")
        failed |= has_failures(finished.manifest)
    click.echo(f"Next: sysid plot {shlex.quote(str(finished.folder if len(plans) == 1 else out))}")
    raise SystemExit(int(failed))
