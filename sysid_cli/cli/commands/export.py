from pathlib import Path

import click

from sysid_cli.core.errors import InputError
from sysid_cli.runtime.files import replacing


@click.command("export")
@click.argument("model_file", metavar="MODEL", type=click.Path(path_type=Path))
@click.option("--to", type=click.Choice(["python", "c", "h", "matlab", "latex", "text"], case_sensitive=False),
              required=True, help="python and c give a step function, h the C header, matlab the linearised model, "
                                  "and latex and text the equation.")  # fmt: skip
@click.option("--equation", is_flag=True, help="Export the readable equation as code, not the default model.")
@click.option("--name", default="model", show_default=True, help="Starts every public name in C.")
@click.option("--float", "single", is_flag=True, help="Write C in single precision, unless the model would drift.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path),
              help="The file. C gets its header beside it.  [default: standard output]")  # fmt: skip
def command(model_file: Path, to: str, equation: bool, name: str, single: bool, out: Path | None) -> None:
    """Write a fitted model as stand-alone code or as an equation.

    MODEL is a model.json from `sysid fit`, or its folder.
    """
    from sysid_cli.runtime.progress import working

    with working("exporting"):
        from sysid_cli.fitted.codegen.program import BANNER, TEMPLATES, Program
        from sysid_cli.fitted.export import check_format
        from sysid_cli.fitted.model import FittedModel

        check_format(to, single)
        model = FittedModel.load(model_file)
        model = model.readable() if equation else model
        if out is not None and (out.suffix.lower() == ".json" or (out.exists() and out.samefile(model_file))):
            raise InputError(f"--out {out} could overwrite a model. Choose another name.")
        program = Program(model, name, single) if to in TEMPLATES else None
        text = program.text(to) if program else model.export(to)
    _write(text, out)
    if program and to == "c" and out is not None and out.suffix.lower() in (".c", ".cc", ".cpp"):
        header = out.with_suffix(".h")
        if header.exists() and not _is_header(header.read_text("latin-1"), BANNER):
            click.echo(f"{header} is not a header that sysid wrote, so it is left as it is. `--to h` gives one.")
        else:
            _write(program.text("h"), header)
    if program:
        with working("checking the code"):
            report = program.report(to)
        click.echo("\n".join(report), err=out is None)


def _is_header(text: str, banner: str) -> bool:
    return text.startswith(banner) and text.endswith("#endif\n")


def _write(text: str, out: Path | None) -> None:
    if out is None:
        click.echo(text.encode(errors="replace"), nl=False)
        return
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as draft:
        draft.write_text(text, "utf-8", errors="replace")
    click.echo(f"Wrote {out}")
