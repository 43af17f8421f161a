from pathlib import Path

import click

from sysid_cli.core.errors import InputError
from sysid_cli.runtime.files import replacing


@click.command("export")
@click.argument("model_file", metavar="MODEL", type=click.Path(path_type=Path))
@click.option("--to", type=click.Choice(["python", "c", "matlab", "latex", "text"], case_sensitive=False),
              required=True, help="python and c give a step function, matlab the linearised model, and latex and "
                                  "text the equation.")  # fmt: skip
@click.option("--equation", is_flag=True, help="Export the readable equation as code, not the default model.")
@click.option("--name", default="model", show_default=True, help="Starts every public name in C.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="The file.  [default: standard output]")
def command(model_file: Path, to: str, equation: bool, name: str, out: Path | None) -> None:
    """Write a fitted model as stand-alone code or as an equation.

    MODEL is a model.json from `sysid fit`, or its folder.
    """
    from sysid_cli.fitted.model import FittedModel

    model = FittedModel.load(model_file)
    text = (model.readable() if equation else model).export(to, name)
    if out is None:
        click.echo(text.encode(errors="replace"), nl=False)
        return
    if out.suffix.lower() == ".json" or (out.exists() and out.samefile(model_file)):
        raise InputError(f"--out {out} could overwrite a model. Choose another name.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as draft:
        draft.write_text(text, "utf-8", errors="replace")
    click.echo(f"Wrote {out}")
