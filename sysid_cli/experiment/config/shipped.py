"""The configs that come with the package."""

from pathlib import Path

from sysid_cli.core.errors import InputError, suggest

_PACKAGE = Path(__file__).parents[2]
# A wheel carries them inside the package; a checkout has them beside it.
FOLDER = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def shipped_configs() -> dict[str, Path]:
    return {file.stem: file for file in sorted(FOLDER.glob("*.yaml"))}


def find_config(given: str | Path) -> Path:
    """The user's file if there is one, or else the shipped config of that name."""
    path, shipped = Path(given), shipped_configs()
    if path.is_file():
        return path
    if str(given) in shipped:
        return shipped[str(given)]
    raise InputError(f"there is no config file '{given}', and no shipped one. {suggest(path.stem, shipped)}")
