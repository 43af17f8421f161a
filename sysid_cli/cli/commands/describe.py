from pathlib import Path

import click

from sysid_cli.core.errors import InputError

PAGE = "description.html"


@click.command("describe")
@click.argument("model_file", metavar="MODEL", type=click.Path(path_type=Path))
@click.option("--at", multiple=True, metavar="NAME=VALUE",
              help="An input's value at the operating point, or an output to hold there.  "
                   "[default: the mean inputs in training]")  # fmt: skip
@click.option("--equation", is_flag=True, help="Describe the readable equation, not the default model.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), metavar="DIR",
              help="Write step, Bode and pole plots, and a page that shows them, into this folder.")  # fmt: skip
def command(model_file: Path, at: tuple[str, ...], equation: bool, out: Path | None) -> None:
    """Give a fitted model's gain, time constants, dead time, poles and zeros.

    MODEL is a model.json from `sysid fit`, or its folder. A nonlinear model is linearised at a steady state.
    """
    from sysid_cli.runtime.progress import working

    with working("analysing the model"):
        from sysid_cli.fitted.control.description import describe
        from sysid_cli.fitted.model import FittedModel

        model = FittedModel.load(model_file)
        description = describe(model.readable() if equation else model, _values(at))
    remarks = description.model.physical.sentences() if description.model.physical else []
    details = "\n\n".join(filter(None, [description.parameters, *remarks]))
    click.echo(f"{description.summary}\n\n{details}".rstrip())
    if out is None:
        click.echo("\nAdd --out DIR for step, Bode and pole plots.")
        return
    with working("drawing"):
        from sysid_cli.report.page import write_page

        pictures = description.save_figures(out)
        write_page(PAGE, out / PAGE, model=model, description=description, details=details, pictures=pictures)
    click.echo(f"\nWrote {out / PAGE} and {', '.join(f'{name}.png' for name in pictures)}")


def _values(pairs: tuple[str, ...]) -> dict[str, float]:
    values = {}
    for pair in pairs:
        name, _, text = (part.strip() for part in pair.rpartition("="))  # a column's name may hold one too
        if name in values:
            raise InputError(f"--at gives '{name}' twice.")
        try:
            values[name] = float(text if name else "")
        except ValueError as error:
            raise InputError(f"--at needs a name and a number, such as heater=40.5, not '{pair}'.") from error
    return values
