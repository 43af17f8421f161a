"""The `figures` block of a config. It is stored with the results, and `sysid plot --set` overrides it."""

from collections.abc import Collection
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, field_validator

from sysid_cli.core.errors import OptionError, suggest
from sysid_cli.core.options import Options, as_list
from sysid_cli.results.naming import as_text


def _rising(limits: list[float]) -> list[float]:
    if limits[0] >= limits[1]:
        raise OptionError("needs the lower limit first, and the higher one second.")
    return limits


Limits = Annotated[list[float], Field(min_length=2, max_length=2), AfterValidator(_rising)]
Share = Annotated[float, Field(gt=0, le=1)]


class Inset(Options):
    """A magnified part of each learning curve."""

    x_limits: Limits = Field(description="The samples to magnify: [first, last].")
    y_limits: Limits | None = Field(default=None, description="In dB. Default: what the curves span there.")
    box: Annotated[list[Share], Field(min_length=4, max_length=4)] | None = Field(
        default=None, description="[left, bottom, width, height] as shares of the panel. Default: where it hides least."
    )


class Figures(Options):
    """How figures and tables look. The key curves, and those after it, apply to the learning curves alone."""

    width_in: float | None = Field(
        default=None, ge=2, le=20, description="Width of figures and LaTeX tables, in inches. Figures have 7.2."
    )
    height_in: float | None = Field(default=None, ge=1, le=20, description="Height of figures. Default: as needed.")
    font_size: float | None = Field(default=None, ge=4, le=24, description="In points. Default: 9, or 8 if narrow.")
    formats: list[Literal["png", "pdf", "svg"]] = Field(
        default=[], description="Of the figures. Default: png, and pdf too if `width_in` is given."
    )
    black_and_white: bool = Field(default=False, description="Tell lines apart by greys, dashes and markers.")
    identifiers: list[str] = Field(default=[], description="Show only these, in this order.")
    labels: dict[str, str] = Field(default={}, description="For an identifier, the name to show.")
    columns: list[str] = Field(default=[], description="The metrics of the summary table and of sweep figures.")
    rank_by: str | None = Field(default=None, description="The metric that ranks identifiers across sweep points.")
    curves: list[Literal["mse", "emse", "msd", "nmsd"]] = Field(default=[], description="Draw only these.")
    where: dict[str, Any] = Field(default={}, description="Draw only sweep points with this value, or one in a list.")
    title: str | None = Field(default=None, description="Of each panel. Default: its sweep point.")
    x_label: str = Field(default="Sample", description="Of the horizontal axis.")
    y_label: str | None = Field(default=None, description="Of the vertical axis. Default: the curve's name.")
    x_limits: Limits | None = Field(default=None, description="[first, last] sample.")
    y_limits: Limits | None = Field(default=None, description="[lowest, highest], in dB.")
    smoothing: int | None = Field(
        default=None, ge=1, le=10**9, description="Samples to average into one point; 1 is none. Default: as needed."
    )
    bands: bool = Field(default=True, description="Shade each curve's 95% interval.")
    inset: Inset | None = Field(default=None, description="A magnified part: {x_limits, y_limits, box}.")

    _lists = field_validator("formats", "identifiers", "columns", "curves", mode="before")(as_list)

    def check(self, labels: Collection[str], metrics: Collection[str], points: list[dict[str, Any]]) -> None:
        """Refuses names that the experiment lacks. `points` holds the swept values of each."""
        for key, names, known, what in (
            ("identifiers", self.identifiers, labels, "identifier"),
            ("labels", self.labels, labels, "identifier"),
            ("columns", self.columns, metrics, "metric"),
            ("rank_by", filter(None, [self.rank_by]), metrics, "metric"),
            ("where", self.where, points[0], "swept key"),
        ):
            for name in names:
                if name not in known:
                    raise OptionError(f"there is no {what} '{name}'. {suggest(name, known)}", key)
        shown = [self.labels.get(label, label) for label in self.identifiers or labels]
        if len(set(shown)) < len(shown):
            raise OptionError(
                "two identifiers would be shown under one name.", "labels" if self.labels else "identifiers"
            )
        if not any(map(self.draws, points)):
            raise OptionError("matches no sweep point.", "where")

    def draws(self, values: dict[str, Any]) -> bool:
        """Whether the sweep point with these values gets a learning curve."""
        wanted = {key: given if isinstance(given, list) else [given] for key, given in self.where.items()}
        return all(as_text(values[key]) in map(as_text, wanted[key]) for key in wanted)

    def file_formats(self) -> list[str]:
        return [*self.formats] or (["png", "pdf"] if self.width_in else ["png"])
