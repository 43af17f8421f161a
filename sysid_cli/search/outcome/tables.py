"""The tables of a fit as text, the same in the terminal and in the report."""

import contextlib
import math
import textwrap
from dataclasses import replace
from typing import Any, NamedTuple

from sysid_cli.core.errors import InputError
from sysid_cli.core.notation.equation import CONSTANT, Equation, number
from sysid_cli.evaluation.model_tables import terms_table
from sysid_cli.evaluation.outcome import stacked
from sysid_cli.fitted.control.description import Description, describe
from sysid_cli.fitted.control.wording import parameter_table
from sysid_cli.fitted.model import FittedModel
from sysid_cli.identifiers.physical._notation import as_text
from sysid_cli.search.choice import BASELINES


class TextTable(NamedTuple):
    name: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    data: Any  # the same with numbers in full
    numeric: range


def description_of(model: FittedModel) -> Description | None:
    """None for a time series, and for a model that cannot be linearised."""
    with contextlib.suppress(InputError):
        return describe(model) if any(column.role == "input" for column in model.columns) else None
    return None


def estimates(model: FittedModel) -> str:
    """The table of the saved model's named parameters. Empty if it has none but the weights of terms."""
    owner, _ = model.named_parameters()
    return parameter_table(model) if model.physical or (owner is not model.equation and not owner.equations()) else ""


def equation_role(model: FittedModel) -> str:
    """Whether the equation is the model that predicts."""
    if len(model.members) == 1 and model.members[0] is model.equation:
        return "The saved model is this equation."
    return "This equation is saved beside the model, to be read. Predictions and code use it only with --equation."


def equation_text(model: FittedModel) -> str:
    if model.physical:
        return as_text(model.physical, digits=6)
    text = "\n".join(equation.text() for equation in _equations(model))
    is_continued = model.equation and "continuation" in model.equation.system.state()
    return text + "\nWell outside the training range, it goes on linearly." * bool(is_continued)


def _equations(model: FittedModel) -> list[Equation]:
    equations = model.equation.equations() if model.equation and not model.physical else []
    return [each if any(term.contribution for term in each.terms) else _unweighed(each) for each in equations]


def _unweighed(equation: Equation) -> Equation:
    """A long equation's contributions are not worked out, and are stored as zeros."""
    return replace(equation, terms=[term._replace(contribution=math.nan) for term in equation.terms])


def leaderboard(model: FittedModel) -> TextTable:
    about, counts = model.about, model.about["candidates"]
    scores = {"rmse": "RMSE", "worst_fold": "Worst fold", "ndei": "NDEI"}
    if about["folds"]:
        scored = f"rows that a model had not learnt, as the mean of {about['folds']} folds"
    else:
        scored = "the rows that each model learnt"
        del scores["worst_fold"]
    rows = [
        [row["model"], str(row["size"] or ""), *(_score(row[key]) for key in scores), row["role"], _brief(row["lags"])]
        for row in about["leaderboard"]
    ]
    several = len(model.outputs) > 1
    measure = "RMSE over each output's spread, averaged over the outputs," if several else f"RMSE of {model.output}"
    dropped = counts["tried"] - counts["diverged"] - counts["finished"]
    caption = (
        f"{about['ranked_by'].capitalize()} {measure} on {scored}. Of {counts['tried']:,} candidates, "
        f"{counts['diverged']:,} diverged and {dropped:,} were dropped early. These are the best of each family."
    )
    header = ["Model", "Size", *scores.values(), "Role", "Lags or members"]
    return TextTable("leaderboard", caption, header, rows, about["leaderboard"], range(1, len(header) - 2))


def specs(model: FittedModel) -> TextTable:
    rows = [[row["model"], row["spec"]] for row in model.about["leaderboard"]]
    caption = "To save another row of the leaderboard, fit again with its text after --model, in single quotes."
    return TextTable("specs", caption, ["Model", "--model"], rows, [{"model": a, "spec": b} for a, b in rows], range(0))


def rivals(model: FittedModel) -> list[dict[str, Any]]:
    """The rows of the leaderboard that someone might save instead."""
    return [row for row in model.about["leaderboard"] if row["family"] not in BASELINES and "saved" not in row["role"]]


def terms(model: FittedModel) -> TextTable:
    equations, several = _equations(model), len(model.outputs) > 1
    rows = [
        [equation.output] * several
        + ["constant" if term.name == CONSTANT else term.name, number(term.weight, term.digits)]
        + [f"{term.standard_error:.2g}", "" if term.name == CONSTANT else _share(term.contribution)]
        for equation in equations
        for term in equation.terms
    ]
    caption = (
        "A term's contribution is how much the ranking error rises without it, once the other terms have made up for "
        "it. Standard errors take the choice of terms as given."
    )
    header = ["Output"] * several + ["Term", "Weight", "Standard error", "Contribution"]
    data = stacked([{"terms": terms_table(each)} for each in equations], model.outputs)["terms"] if equations else {}
    return TextTable("terms", caption, header, rows, data, range(1 + several, len(header)))


def residual_tests(model: FittedModel) -> TextTable:
    tests = model.about["residual_tests"]
    rows = [
        [t["against"], f"{t['outside']} of {t['lags']}", f"{t['largest']:.2f}", "no" if t["passes"] else "yes"]
        for t in tests
    ]
    caption = "By chance about 5% of lags lie outside the band. The verdict takes all lags together, at the 1% level."
    header = ["Residuals against", "Lags outside the 95% band", "Largest correlation", "Correlated"]
    return TextTable("residual_tests", caption, header, rows, tests, range(1, 3))


def _brief(lags: str) -> str:
    return textwrap.shorten(lags, 120, placeholder=" ...")


def _score(value: float | None) -> str:
    if value is None or math.isnan(value):
        return ""
    return f"{value:.0f}" if 1000 <= value < 1e7 else f"{value:#.4g}"


def _share(value: float) -> str:
    if math.isnan(value):
        return ""
    return "essential" if value >= 100 else f"+{100 * value:,.0f}%" if value >= 0.1 else f"+{100 * value:.1f}%"
