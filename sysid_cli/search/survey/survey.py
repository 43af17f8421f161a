"""What the search must know of a record, found once, with a process model as its first guess."""

import contextlib
from dataclasses import dataclass, replace

import numpy as np

from sysid_cli.core.errors import Diverged, InputError
from sysid_cli.core.interfaces import System
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Array, Indices, Record
from sysid_cli.core.rollout import sane_range, simulate
from sysid_cli.data.excitation import count_levels, count_moves, moves
from sysid_cli.identifiers.process._scan import reach
from sysid_cli.identifiers.process._switching import SWITCHED_ON, from_switching_on
from sysid_cli.identifiers.process.process import MAX_INPUTS, Process
from sysid_cli.identifiers.sparse.least_squares import LeastSquares
from sysid_cli.search.folds import excerpt
from sysid_cli.search.gaps import without_gaps
from sysid_cli.search.settings import Settings
from sysid_cli.search.survey import inputs
from sysid_cli.search.survey.cleaning import FEWEST_MOVES, find_outliers, idle_rows, parted
from sysid_cli.search.survey.leftover import is_refuted
from sysid_cli.search.survey.structure import MAX_REACH, LagSets, find_structure, margins, seasons

OUTLIERS, IDLE = "spikes, dropouts or frozen readings", "idle"
MOST_CHANNELS = 40  # inputs times outputs, of a first guess
FEW_CHANNELS, GUESS_ROWS, GUESS_MOVES = 4, 1500, 50
RUN_UP = 16  # steady rows that the lags need before a first move, beyond its dead time
SMOOTH_OVER = 200  # rows in which an oversampled output hardly changes
# Under feedback, a free run is biased in proportion to what the inputs leave unexplained.
HARMLESS_NDEI = 0.1
LONG_ARX = 40


@dataclass(frozen=True)
class Survey:
    seen: Record  # on which candidates are compared
    learnt: Record  # on which the chosen ones are fitted
    left_out: dict[str, Indices]  # rows of the user's record, by the reason
    notes: list[str]
    horizon: int | None
    structure: LagSets
    periods: list[int]
    levels: dict[str, int]  # of each input that is used
    has_folds: bool  # whether the test is rich enough for cross-validation
    feedback: bool
    guess: System | None  # a linear process model
    guess_errors: Array | None  # of its free run on `seen`
    starts: dict[str, int]  # the lag at which each input first acts
    reach: int  # the longest dead time that was looked for
    margins: tuple[float, float] | None  # if the output saturates

    @property
    def may_curve(self) -> bool:
        """Whether the inputs have the three levels that it takes to show a curve."""
        return max(self.levels.values(), default=3) > 2

    def without_outliers(self, record: Record) -> Record:
        y = record.y.copy()
        y[self.left_out.get(OUTLIERS, [])] = np.nan
        return replace(record, y=y)


def surveyed(record: Record, settings: Settings, physical: bool = False) -> Survey:
    """A `physical` model needs every input that it names, and every row as it was, since it may not start at rest."""
    reasons, periods = {} if physical else inputs.unusable(record), seasons(record)
    record = replace(record, inputs={name: values for name, values in record.inputs.items() if name not in reasons})
    notes = [*reasons.values(), *inputs.moved_together(record)]
    outliers, idle = find_outliers(record), idle_rows(record) & (not physical)
    record = replace(parted(record), y=np.where(outliers, np.nan, record.y), dropouts=True)
    record = record.take(np.flatnonzero(~idle)) if idle.any() else record
    left_out = {OUTLIERS: np.flatnonzero(outliers.any(axis=1)), IDLE: np.flatnonzero(idle)}

    is_start_given = physical or any(isinstance(spec, dict) and "initial" in spec for spec in settings.model)
    if not is_start_given and _suits_a_guess(record) and (longer := from_switching_on(record, RUN_UP)):
        longer.y[:RUN_UP], record = record.y[0], longer
        notes.append(f"{SWITCHED_ON.capitalize()}.")

    history, budget = max([MAX_REACH, *periods]) + 2, settings.budget
    seen, learnt = excerpt(record, budget.search_rows, history), excerpt(record, budget.final_rows, history)
    learnt = record if physical else learnt
    has_folds = not record.inputs or _is_rich(seen)
    if seen is not record and record.inputs and _is_oversampled(record):
        seen, learnt, has_folds = record, record, False
        notes.append("The plant is very slow beside its sampling, so only process models were tried. See --resample.")
    studied, horizon = _enough_for_a_guess(seen), settings.horizon
    guess, longest = _first_guess(studied), int(np.diff([0, *studied.breaks, len(studied)]).max())
    starts = _first_lags(guess)
    if guess and not physical and (rows := _run_up(seen, starts)):
        seen, learnt = (_steady_before(each, rows) for each in (seen, learnt))
    errors = seen.y - simulate(guess, seen, range(len(seen))).y if guess else None

    if guess and not starts and not settings.model and not is_refuted(seen.y, seen, {}, by_inputs=True):
        names = ", ".join(f"'{name}'" for name in record.inputs)
        notes.append(f"No effect of {names} can be shown, so the model predicts from past outputs alone.")
        seen, learnt, guess, errors, has_folds = replace(seen, inputs={}), replace(learnt, inputs={}), None, None, True
    feedback = bool(seen.inputs) and not periods and _is_closed_loop(seen, errors, notes, horizon)
    structure = find_structure(seen, periods, starts, int(feedback), max([0, *starts.values()]) + 4 * bool(starts))
    levels = {name: count_levels(values) for name, values in seen.inputs.items()}
    horizon = horizon or (None if seen.inputs and not feedback else 1)
    rest = (periods, levels, has_folds, feedback, guess, errors, starts, reach(longest), margins(seen, errors))
    return Survey(
        seen, learnt, {why: rows for why, rows in left_out.items() if len(rows)}, notes, horizon, structure, *rest
    )


def _is_rich(record: Record) -> bool:
    """Folds need moves to learn from whichever stretch is held out."""
    rows = np.concatenate([moves(values) for values in record.inputs.values()])
    return sum(map(count_moves, record.inputs.values())) >= FEWEST_MOVES and len(set(5 * rows // len(record))) >= 3


def _is_oversampled(record: Record) -> bool:
    """Then no stretch of an excerpt would hold a whole response."""
    changes, noise = record.y[SMOOTH_OVER:] - record.y[:-SMOOTH_OVER], np.diff(record.y, axis=0)
    return bool((np.nanvar(changes, axis=0) - np.nanvar(noise, axis=0) < 0.02 * np.nanvar(record.y, axis=0)).all())


def _enough_for_a_guess(record: Record) -> Record:
    """With many channels a process model is dear, and a lively start shows all that it could find."""
    start = record.head(GUESS_ROWS)
    is_lively = all(count_moves(values) >= GUESS_MOVES for values in start.inputs.values())
    return start if is_lively and len(record.inputs) * len(record.outputs) > FEW_CHANNELS else record


def _suits_a_guess(record: Record) -> bool:
    return 0 < len(record.inputs) <= MAX_INPUTS and len(record.inputs) * len(record.outputs) <= MOST_CHANNELS


def _first_guess(record: Record) -> System | None:
    if _suits_a_guess(record):
        with contextlib.suppress(InputError, Diverged):
            return Process().identify(record, Regressors(u=[0]).columns(record), np.random.default_rng(0))
    return None


def _first_lags(guess: System | None) -> dict[str, int]:
    """A process model's state takes an input one row before its output shows it."""
    columns = sorted((column for column in (guess.columns if guess else ()) if column.role == "input"), reverse=True)
    return {column.signal: column.lag + 1 for column in columns}


def _run_up(record: Record, starts: dict[str, int]) -> int:
    """How many steady rows must come before the record, lest an input's few moves be lost to the lags."""
    few = [name for name in starts if count_moves(record.inputs[name]) < FEWEST_MOVES]
    return max([0, *(starts[name] + RUN_UP - int(moves(record.inputs[name])[0]) for name in few)])


def _steady_before(record: Record, rows: int) -> Record:
    """The outputs there are the median of those before the first move, since the first alone may be far out."""
    padded, known = record.padded(rows), np.flatnonzero(~np.isnan(record.y).any(axis=1))
    still = min(int(moves(values)[0]) + 1 for values in record.inputs.values())
    padded.y[:rows] = np.median(record.y[known[: max(np.searchsorted(known, still), 1)]], axis=0)
    return padded


def _explains_most(errors: Array | None, record: Record) -> bool:
    if errors is None or np.isnan(errors).mean() > 0.5:
        return False
    return bool((np.nanstd(errors, axis=0) < HARMLESS_NDEI * np.nanstd(record.y, axis=0)).all())


def _long_arx_errors(record: Record) -> Array | None:
    """Of its free run. It gets no input of the same row, which might only mirror the controller."""
    record, lags = without_gaps(record), list(range(1, LONG_ARX + 1))
    if len(record) > 20 * LONG_ARX * len(record.signals):
        with contextlib.suppress(InputError, Diverged):
            columns = Regressors(y=lags, u=lags).columns(record)
            system = LeastSquares(ridge=1e-9).identify(record, columns, np.random.default_rng(0))
            return record.y - simulate(system, record, range(len(record)), None, sane_range(record.y)).y
    return None


def _is_closed_loop(record: Record, errors: Array | None, notes: list[str], horizon: int | None) -> bool:
    """A clean output also foretells a smooth or periodic input, but then the inputs explain nearly all of it."""
    if _explains_most(errors, record):
        return False
    ranked = "" if horizon else " Models were therefore ranked one step ahead."
    if inputs.looks_unstable(record):
        notes.append(f"The plant looks unstable, and held by feedback, so no free run can follow it.{ranked}")
    elif inputs.has_controller(record) or (
        inputs.has_feedback(record) and not _explains_most(_long_arx_errors(record), record)
    ):
        notes.append(
            f"The inputs answer the output, as under feedback, which would bias a fit to the free run.{ranked}"
        )
    else:
        return False
    return True
