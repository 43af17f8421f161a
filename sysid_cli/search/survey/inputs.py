"""What the inputs allow: which never moved, which are no causes at all, and whether they answer the output."""

import itertools
from collections.abc import Iterator

import numpy as np

from sysid_cli.core.lags import Regressors, regressions
from sysid_cli.core.record import Array, Indices, Record

SAME, TOGETHER = 1 - 1e-6, 0.98  # correlations
ORDER, ROWS = 8, 6000  # of the regressions that look for feedback
# The share of an input's surprises that the output's earlier ones must explain, and rows times that share.
LONG_PAST, CONTROLLER_LAGS = 50, 4
FEEDBACK_SHARE, FEEDBACK_EVIDENCE = 0.02, 25.0
UNSTABLE = 1.015  # a pole of a least-squares model that bias and chance do not reach


def unusable(record: Record) -> dict[str, str]:
    """The inputs to leave out, each with the sentence that says why."""
    reasons: dict[str, str] = {}
    for name, values in record.inputs.items():
        if np.nanmin(values) == np.nanmax(values):
            reasons[name] = f"'{name}' never changes, so the model knows nothing of its effect."
            continue
        for (output, y), lag in itertools.product(zip(record.outputs, record.y.T, strict=True), range(4)):
            later, earlier = values[lag:], y[: len(y) - lag]
            # A smooth output is like its own past, so a copy must be far closer than that.
            if 1 - abs(_correlation(later, earlier)) < min(1 - SAME, 1e-3 * (1 - _correlation(y[1:], y[:-1]))):
                what = f"'{output}'" + f" {lag} rows earlier" * bool(lag)
                reasons[name] = f"'{name}' is a copy of {what}, but for its scale. It is no cause, and was left out."
        for other in list(record.inputs)[: list(record.inputs).index(name)]:
            if other not in reasons and abs(_correlation(values, record.inputs[other])) > SAME:
                reasons[name] = (
                    f"'{other}' and '{name}' always moved together, so their effects cannot be told apart. The model "
                    f"gives the effect of both to '{other}'."
                )
    return reasons


def moved_together(record: Record) -> Iterator[str]:
    for (first, a), (second, b) in itertools.combinations(record.inputs.items(), 2):
        if abs(correlation := _correlation(a, b)) > TOGETHER:
            yield (
                f"'{first}' and '{second}' moved together (correlation {correlation:.3f}), so only their joint effect "
                "is well known."
            )


def has_feedback(record: Record) -> bool:
    """Whether a surprise in an output helps to predict an input's next values (Granger, Econometrica 37(3), 1969)."""
    record, lags = record.head(ROWS), list(range(1, ORDER + 1))
    # The output remembers an input's distant past, which foretells a band-limited input. So that past is given too.
    reach = int(np.clip(len(record) // (40 * len(record.inputs)), ORDER, LONG_PAST))
    each = regressions(record, Regressors(y=lags, u=list(range(1, reach + 1))).columns(record))
    if len(each[0]) < 5 * each[0].x.shape[1]:
        return False
    rows, surprises = each[0], np.full((len(record), len(each)), np.nan)
    present = np.nan_to_num(np.column_stack([rows.x, *(values[rows.rows] for values in record.inputs.values())]))
    if all(_residuals(present, own.y).std() < 1e-6 * own.y.std() for own in each):  # there is no noise to feed back
        return False
    surprises[rows.rows] = _residuals(rows.x, np.column_stack([own.y for own in each]))
    earlier = np.hstack([surprises[rows.rows - lag] for lag in (1, 2, 3)])
    now = np.column_stack([values[rows.rows] for values in record.inputs.values()])
    known = ~np.isnan(earlier.sum(axis=1) + now.sum(axis=1))
    past, now = rows.x[known, ORDER * len(each) :], now[known]
    if len(now) < 5 * rows.x.shape[1]:
        return False
    alone, helped = (np.square(_residuals(x, now)).sum(axis=0) for x in (past, np.hstack([past, earlier[known]])))
    shares = (1 - helped / (alone + 1e-300)) * (alone > 1e-8 * len(now) * now.var(axis=0))
    return bool(shares.max() > max(FEEDBACK_SHARE, (FEEDBACK_EVIDENCE + 2 * earlier.shape[1]) / len(now)))


def has_controller(record: Record) -> bool:
    """Whether an input follows a PID law of an output, but for the rows where a set-point changes.

    A controller that acts within the row leaves Granger's test nothing to see. The inverse of a plant with a direct
    term is such a law too, but one without integral action.
    """
    record = record.head(ROWS)
    for u, y in itertools.product(record.inputs.values(), record.y.T):
        changes = np.lib.stride_tricks.sliding_window_view(np.diff(y), CONTROLLER_LAGS)
        kicks = np.diff(u, 2)[CONTROLLER_LAGS - 2 :]
        known = ~np.isnan(changes.sum(axis=1) + kicks)
        if known.sum() >= 50 and (size := np.median(np.abs(kicks[known]))) > 0:
            law, inverse = (_typical_residual(x[known], kicks[known]) / size for x in (changes, np.diff(changes)))
            if law < 0.05 and inverse > 3 * law + 1e-4:
                return True
    return False


def _typical_residual(x: Array, y: Array) -> float:
    kept = np.ones(len(y), bool)
    for _ in range(4):
        left = np.abs(y - x @ np.linalg.lstsq(x[kept], y[kept], rcond=None)[0])
        kept = left <= np.quantile(left, 0.8)
    return float(np.median(left))


def looks_unstable(record: Record) -> bool:
    """Whether linear one-step models of two orders both have a pole clearly outside the unit circle."""
    record, count = record.head(ROWS), len(record.outputs)
    for order in (2, 4):
        lags = list(range(1, order + 1))
        each = regressions(record, Regressors(y=lags, u=lags).columns(record))
        if len(each[0]) < 8 * each[0].x.shape[1]:
            return False
        x, y = each[0].x, np.column_stack([own.y for own in each])
        spreads = x.std(axis=0) + 1e-300
        weights = np.linalg.lstsq((x - x.mean(axis=0)) / spreads, y - y.mean(axis=0), rcond=1e-8)[0] / spreads[:, None]
        if largest_pole(weights[: count * order].T, np.tile(lags, count), np.repeat(range(count), order)) < UNSTABLE:
            return False
    return True


def largest_pole(weights: Array, lags: Indices, sources: Indices) -> float:
    """Of outputs that feed back: `weights` has a row for each, and a column for each lag of a source."""
    count = len(weights)
    companion = np.eye(count * int(lags.max(initial=1)), k=-count)
    companion[:count, (lags - 1) * count + sources] = weights
    return float(np.abs(np.linalg.eigvals(companion)).max())


def _residuals(x: Array, y: Array) -> Array:
    x, y = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-300), y - y.mean(axis=0)
    return np.asarray(y - x @ np.linalg.lstsq(x, y, rcond=1e-9)[0])


def _correlation(a: Array, b: Array) -> float:
    known = np.flatnonzero(~np.isnan(a + b))[:: len(a) // 100_000 + 1]
    a, b = (each[known] - each[known].sum() / max(len(known), 1) for each in (a, b))
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or 1.0))
