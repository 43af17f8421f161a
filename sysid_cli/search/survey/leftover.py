"""Whether the data refute a model: does anything that it could have known explain its errors?

The errors of a run linger, so they are first made white. A drift is then no evidence against the model.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sysid_cli.core.lags import Regressors, regressions
from sysid_cli.core.record import Array, Indices, Record
from sysid_cli.estimation.covariance import autoregression
from sysid_cli.identifiers.sparse.frols import Frols
from sysid_cli.search.survey.structure import bridged

EXACT = 1e-6  # errors that are so small beside the output's spread need no explanation
MARGIN = 8.0  # twice the logarithm of the odds for a term, beyond the price of having been picked from a pool
LEAST_SHARE = 0.003  # of the white errors' variance: on a long record, even less would be significant
ROWS, MOST_POOL, MOST_REACH = 20_000, 700, 300


def whitened(errors: Array, ages: Indices) -> Array:
    """One output's innovations, with NaN where there is no error."""
    known = np.flatnonzero(~np.isnan(errors))
    if len(known) < 3:
        return errors
    # Across a gap the errors go on as they were, so that it makes no jump.
    filled = np.interp(np.arange(len(errors)), known, errors[known] - errors[known].mean())
    polynomial = autoregression(filled[known])
    white = np.convolve(np.pad(filled, (len(polynomial) - 1, 0), "edge"), polynomial, "valid")
    after_break = (ages < len(polynomial)) & (ages < np.arange(len(ages)))
    return np.where(np.isnan(errors) | after_break, np.nan, white)


def lingers(errors: Array, record: Record) -> bool:
    """Whether their own past foretells most of some output's errors, unless those are only of rounding."""
    pairs = zip(errors.T, EXACT * np.nanstd(record.y, axis=0), strict=True)
    return any(2 * np.nanvar(whitened(own, record.ages())) + floor**2 < np.nanvar(own) for own, floor in pairs)


def criterion(errors: Array, record: Record, parameters: int) -> float:
    """Schwarz's criterion for errors that may be coloured, summed over the outputs."""
    floors, ages = (EXACT * np.nanstd(record.y, axis=0)) ** 2, record.ages()
    variances = [np.nanmean(np.square(whitened(each, ages))) for each in errors.T]
    rows = np.count_nonzero(~np.isnan(errors[:, 0]))
    return float(rows * np.log(variances + floors).sum() + parameters * math.log(rows * len(floors)))


def is_refuted(errors: Array, record: Record, starts: Mapping[str, int], by_inputs: bool = False) -> bool:
    """`starts` holds the lag at which each input first acts. With `by_inputs`, only their effects count."""
    record, errors = record.head(ROWS), errors[:ROWS]
    for name, own, y in zip(record.outputs, errors.T, record.y.T, strict=True):
        if np.nanstd(own) > EXACT * np.nanstd(y):
            # The outputs are regressors too, and missing values would only cost rows here.
            signals = {f"{place}": bridged(each) for place, each in enumerate(record.signals.values())}
            study = replace(record, y=bridged(white := whitened(own, record.ages())), outputs=(name,), inputs=signals)
            if any(
                _explains(study, ~np.isnan(white), *pool, len(record.outputs) * by_inputs)
                for pool in _pools(record, starts)
            ):
                return True
    return False


def _pools(record: Record, starts: Mapping[str, int]) -> list[tuple[Regressors, dict[str, object]]]:
    """Products of a few recent values, and the inputs and their squares over a long reach."""
    count, firsts = len(record.outputs), [starts.get(name, 0) for name in record.inputs]
    earliest = min([1, *firsts])
    for depth, degree in ((3, 3), (2, 3), (2, 2), (1, 2), (1, 1)):
        near = [list(range(1, depth + 1))] * count + [list(range(first, first + depth + 1)) for first in firsts]
        if math.comb(sum(map(len, near)) + degree, degree) <= MOST_POOL:
            break
    reach = min(len(record) // 8, MOST_REACH // max(len(firsts), 1) + 1)
    far = [[1]] * count + [list(range(earliest, earliest + reach))] * len(firsts)
    return [
        (Regressors(u={f"{place}": each for place, each in enumerate(lags)}), {"kind": "polynomial", **basis})
        for lags, basis in ((near, {"degree": degree}), (far, {"degree": 2, "cross_terms": False}))
    ]


def _explains(study: Record, known: Array, lags: Regressors, basis: dict[str, object], ignored: int) -> bool:
    """Terms of the first `ignored` signals alone are no evidence."""
    [rows] = regressions(study, lags.columns(study))
    rows, selector = rows[known[rows.rows]], Frols.model_validate({"basis": basis, "max_terms": 8})
    if len(rows) < 30:
        return False
    path, price = selector.path(rows), 2 * math.log(selector.basis.count(len(rows.columns), len(rows)))
    evidence, last, products = 0.0, 1.0, path.terms.factors() or []
    for size, step in path.steps.items():
        if size and any(int(rows.columns[j].signal) >= ignored for j in products[step.terms[-1]]):
            gain = math.log(last / max(step.sse, 1e-12))
            evidence += (len(rows) - size) * gain - max(price, LEAST_SHARE * len(rows))
            if evidence > MARGIN:
                return True
        last = max(step.sse, 1e-12) if size else last
    return False
