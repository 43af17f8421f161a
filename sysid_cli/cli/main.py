"""The `sysid` command."""

import errno
import gc
import importlib
import os
import pkgutil
import signal
import sys
from typing import Any

import click

import sysid_cli
from sysid_cli.cli import commands
from sysid_cli.core.errors import InputError

# A path that cannot be used is bad input. A full disk or a lost connection is a failure.
BAD_PATHS = {errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.EACCES, errno.EROFS, errno.ENAMETOOLONG}


class _Commands(click.Group):
    """One file of `commands` for each command. It turns errors into messages and exit codes."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [file.name for file in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Refuses an option that takes one value and is given twice, of which click would keep only the last."""
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None:
            lenient = click.Context(command, parent=ctx, info_name=name, resilient_parsing=True)
            _, _, given = command.make_parser(lenient).parse_args(list(rest))
            for option in given:
                if (
                    isinstance(option, click.Option)
                    and given.count(option) > 1
                    and not (option.multiple or option.is_flag)
                ):
                    raise click.UsageError(
                        f"Option {' / '.join(option.opts)} is given more than once, but takes one value.", lenient
                    )
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)
        except BrokenPipeError:
            raise
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error
            _tell(f"Error: {cause}.", error)
            ctx.exit(2 if error.errno in BAD_PATHS else 1)
        except MemoryError as error:
            _tell("Error: this machine ran out of memory.", error)
            ctx.exit(1)
        except KeyboardInterrupt as error:
            _tell("\nInterrupted.", error)
            ctx.exit(130)


def _tell(message: str, error: BaseException) -> None:
    advice = [note for note in getattr(error, "__notes__", []) if "Traceback" not in note]
    click.echo(" ".join([message, *advice]), err=True)


def _interrupt(*_: object) -> None:
    raise KeyboardInterrupt


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(sysid_cli.__version__, prog_name="sysid")
def cli() -> None:
    """Experiments in nonlinear system identification.

    To start: `sysid run rsrls_nonstationary`, then `sysid plot results`.
    """


def main() -> None:
    # Work is spread over processes, so a pool of BLAS threads would only take time to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing numba and pandas makes many lasting objects, and by default each few hundred set off a search.
    gc.set_threshold(200_000, 20, 20)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, _interrupt)  # what batch systems send before they kill
    try:
        cli(prog_name="sysid")
    finally:
        gc.freeze()  # spares the last search, at exit
