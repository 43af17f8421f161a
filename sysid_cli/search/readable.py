"""The readable equation that is saved beside the model, and what each of its terms is worth."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sysid_cli.core.errors import Diverged, InputError
from sysid_cli.core.interfaces import System
from sysid_cli.core.lags import Column, Regression, regressions
from sysid_cli.core.record import Array, Record
from sysid_cli.core.rollout import sane_range, simulate
from sysid_cli.estimation.training import Training
from sysid_cli.evaluation.scoring import Score
from sysid_cli.fitted.saved import Member
from sysid_cli.identifiers.sparse._model import SparseModel
from sysid_cli.identifiers.sparse._selector import PoolIdentifier
from sysid_cli.identifiers.sparse._system import narx_of, refined
from sysid_cli.identifiers.sparse.two_stage import TwoStage
from sysid_cli.search.folds import STRAY, error_units, excerpt
from sysid_cli.search.gaps import without_gaps
from sysid_cli.search.survey.structure import window
from sysid_cli.search.trials import Candidate

MOST_TERMS, MOST_ORDER = 10, 4  # for each output
CLEAR = 4.0  # a constant within so many standard errors of zero is left out
LOST = 1000.0  # the contribution of a term without which the run diverges
CLOSE = 0.005  # of the output's spread: an equation that follows its process model so well needs no more terms
SETTLING = 5000  # rows in which a noise model forgets the start
TEACHING_HOLDS, WEIGHED_ROWS = 30, 3000


def from_candidate(candidate: Candidate, record: Record, horizon: int | None) -> Member | None:
    """The candidate fitted on the whole record, unless it then diverges."""
    identifier, columns = candidate.method.identifier, candidate.method.regressors.columns(record)
    assert isinstance(identifier, PoolIdentifier)
    record = without_gaps(record)
    try:
        models = _fitted(identifier, columns, record)
    except Diverged, InputError:
        return None
    if not np.isfinite(error := _error(models, record, horizon)):
        return None
    if identifier.constant and all(abs(each.weights[-1]) <= CLEAR * each.standard_errors[-1] for each in models):
        bare = _fitted(without := identifier.model_copy(update={"constant": False}), columns, record)
        if _error(bare, record, horizon) <= 1.02 * error + 1e-9 * np.nanstd(record.y / error_units(record)):
            identifier, models = without, bare
    return _member(identifier, models, record, horizon, candidate.label)


def from_process(process: System, record: Record, horizon: int | None, is_linear: bool) -> Member | None:
    """The shortest difference equation that follows the process model, on steps over the inputs' ranges.

    The record itself may hold a single step, and could not show the terms.
    """
    columns = sorted((column for column in process.columns if column.role == "input"), reverse=True)
    firsts = {column.signal: column.lag + 1 for column in columns}
    if (lesson := _lesson(process, record, firsts)) is None:
        return None
    for order in range(1, min(process.order // len(process.outputs), MOST_ORDER) + 1):
        lags = window(lesson, order, firsts)
        if is_linear and all(map(_is_exact, regressions(lesson, lags.columns(lesson)))):
            break
    basis = {"kind": "polynomial", "degree": 1 if is_linear else 3 if order * (len(firsts) + 1) < 10 else 2}
    selector = TwoStage.model_validate({"basis": basis, "max_terms": MOST_TERMS, "refine": "free", "refine_epochs": 8})
    paths, best, lowest = [selector.path(rows) for rows in regressions(lesson, lags.columns(lesson))], None, np.inf
    for size in range(2, MOST_TERMS + 1):
        models = [path.model(max(each for each in path.sizes if each <= size)) for path in paths]
        try:
            models = list(refined(models, lesson, Training("free", 8), errors=False).models)
        except Diverged:
            continue
        if (error := _error(models, lesson, None)) < 0.9 * lowest:
            best, lowest = models, error
        if lowest < CLOSE * np.mean(np.nanstd(lesson.y, axis=0) / error_units(lesson)):
            break
    if best is None:
        return None
    return _member(selector, best, record, horizon, "the process model as a difference equation")


def _lesson(process: System, record: Record, firsts: dict[str, int]) -> Record | None:
    """The process model's run under random steps, unless it diverges."""
    rng, reach, hold = np.random.default_rng(0), max(firsts.values()) + 10, int(np.clip(len(record) // 15, 10, 300))
    inputs, length = {}, reach + SETTLING + TEACHING_HOLDS * hold
    for name in firsts:
        levels = rng.uniform(np.nanmin(record.inputs[name]), np.nanmax(record.inputs[name]), 4 * TEACHING_HOLDS)
        inputs[name] = np.resize(np.repeat(levels, rng.integers(1, 2 * hold, len(levels))), length)
        inputs[name][: reach + SETTLING] = np.nanmean(record.inputs[name])
    lesson = Record(np.tile(np.nanmean(record.y, axis=0), (length, 1)), inputs, record.outputs)
    y, diverged_at = simulate(process, lesson, range(reach, length), None, sane_range(record.y, 1e9))
    return replace(lesson, y=y).tail(SETTLING) if diverged_at is None else None


def _is_exact(rows: Regression) -> bool:
    x, y = rows.x - rows.x.mean(axis=0), rows.y - rows.y.mean()
    x /= np.linalg.norm(x, axis=0) + 1e-300
    return bool(np.std(y - x @ np.linalg.lstsq(x, y, rcond=None)[0]) < 1e-7 * np.std(y))


def _fitted(identifier: PoolIdentifier, columns: tuple[Column, ...], record: Record) -> list[SparseModel]:
    system = identifier.identify(record, columns, np.random.default_rng(0))
    return list(system.with_standard_errors().models)  # type: ignore[attr-defined]


def _member(
    identifier: PoolIdentifier, models: list[SparseModel], record: Record, horizon: int | None, label: str
) -> Member:
    short = excerpt(record, WEIGHED_ROWS, max(column.lag for column in models[0].columns))
    weighed = [
        replace(model, contributions=_contributions(models, index, short, horizon))
        for index, model in enumerate(models)
    ]
    # No epochs: the weights stay, and get the standard errors that the measurements give them.
    training = Training(identifier.refine or 1, 0, staged=False)
    system = refined(weighed, record, training) if identifier.refine else narx_of(weighed, record)
    return Member(identifier, identifier.load(system.columns, system.outputs, system.state()), label)


def _contributions(models: list[SparseModel], index: int, record: Record, horizon: int | None) -> Array:
    """For each term of one output, the share by which the ranking error rises without it, once the rest make up."""

    def made_up(each: list[SparseModel]) -> list[SparseModel]:
        # The cost of training for every term grows with the fourth power of the outputs. Least squares must then do.
        if horizon != 1 and sum(len(model.terms) for model in each) <= 2 * MOST_TERMS:
            with contextlib.suppress(Diverged):
                return list(refined(each, record, Training(horizon or "free", 5, staged=False), errors=False).models)
        return each

    # The whole model is trained alike, or training would gain more than the term's loss costs.
    models = made_up(models)
    model, base = models[index], _error(models, record, horizon)
    floor = 1e-6 * float(np.mean(np.nanstd(record.y, axis=0) / error_units(record)))
    values, shares = model.term_values(regressions(record, model.columns)[index].x), np.zeros(len(model.weights))
    values, count = values[:, : len(model.terms) + model.constant], len(model.terms)
    norms = np.linalg.norm(values, axis=0) + 1e-300
    for term in range(count if count <= 2 * MOST_TERMS else 0):
        rest, weights = np.delete(np.arange(values.shape[1]), term), model.weights.copy()
        weights[rest] += (
            weights[term] * np.linalg.lstsq(values[:, rest] / norms[rest], values[:, term], rcond=None)[0] / norms[rest]
        )
        weights[term] = 0.0
        others = [
            *models[:index],
            replace(model, weights=weights, directions=np.delete(model.directions, term, 1)),
            *models[index + 1 :],
        ]
        others = made_up(others) if len(rest) else others
        shares[term] = np.clip(np.nan_to_num(_error(others, record, horizon) / max(base, floor), nan=LOST) - 1, 0, LOST)
    return shares


def _error(models: Sequence[SparseModel], record: Record, horizon: int | None) -> float:
    """Infinite if the run diverges."""
    y, diverged_at = simulate(narx_of(models), record, range(len(record)), horizon, sane_range(record.y, STRAY))
    return float(
        np.nan_to_num(
            np.mean(np.sqrt(Score(y, record.y, diverged_at).mse) / error_units(record)), nan=np.inf, posinf=np.inf
        )
    )
