"""What `sysid describe` and the report of a fit say about a model."""

from __future__ import annotations  # inspect.signature must not need the imports that only typing has

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sysid_cli.fitted.control import wording
from sysid_cli.fitted.control.linearization import Linearization
from sysid_cli.fitted.control.linearize import linearize
from sysid_cli.fitted.control.spectrum import MeasuredResponse
from sysid_cli.fitted.saved import SavedModel

if TYPE_CHECKING:
    from sysid_cli.report.drawing import Picture


@dataclass(frozen=True, repr=False)
class Description:
    model: SavedModel
    linear: Linearization
    summary: str  # gain, time constants, dead time, poles and zeros, as lines for a terminal
    parameters: str  # likewise a table of them; empty if the model has no named ones

    def save_figures(self, folder: Path) -> dict[str, Picture]:
        """As PNG files: `step`, `bode`, `poles`, and where they apply `bode_phase` and `static_curve`."""
        from sysid_cli.fitted.control.figures import figures
        from sysid_cli.report.drawing import figure_style

        plain = self.model.about.get("measured_response")
        with figure_style():
            drawn = figures(self.linear, wording.time_unit(self.model), plain and MeasuredResponse.from_plain(plain))
            return {figure.name: figure.save(folder, ["png"]) for figure in drawn}


def describe(model: SavedModel, at: Mapping[str, float] | None = None) -> Description:
    """Raises `InputError` if the model cannot be linearised there."""
    linear = linearize(model, at)
    return Description(model, linear, wording.summary(model, linear), wording.parameter_table(model))
