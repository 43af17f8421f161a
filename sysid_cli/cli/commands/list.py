import click


@click.command("list")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """List plants, identifiers, bases, data sets and configs.

    With NAME, show that one's options, or that config's text.
    """
    from sysid_cli.cli.catalogue import describe_all, describe_one

    click.echo(describe_all() if name is None else describe_one(name))
