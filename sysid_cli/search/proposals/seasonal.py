"""Models whose weights follow the calendar, for loads and other seasonal series."""

import itertools
from collections.abc import Iterator

from sysid_cli.core.basis import Basis
from sysid_cli.core.lags import Regressors, regressions
from sysid_cli.search.proposals.context import Context, single
from sysid_cli.search.trials import Family, Trial

ROWS_PER_TERM = 6


def periodic_models(known: Context) -> Iterator[Trial]:
    for ridge, lags in itertools.product((1e-5, 1e-4, 1e-2), known.best_lags(Family.SPARSE, Family.SPARSE_LINEAR)):
        count = Basis.find("periodic")().count(known.width(lags), known.rows)
        if lags.calendar and count <= known.budget.pool:
            label, work = f"periodic ARX, ridge {ridge:g}", _work(known, count)
            yield single(Family.PERIODIC, label, lags, count, work, kind="least_squares", basis="periodic", ridge=ridge)


def weather_models(known: Context) -> Iterator[Trial]:
    """With curved inputs. A direct model feeds back no prediction within the horizon, so its errors cannot pile up."""
    dated, horizon = [lags for lags in known.lags if lags.calendar], known.race.folds.horizon
    if not dated:
        return
    recursive = _lags(known, max(dated, key=lambda lags: (max(lags.output_lags), known.width(lags))))
    direct = recursive.model_copy(update={"y": [lag for lag in recursive.output_lags if horizon and lag >= horizon]})
    choices = [(recursive, 3, 1e-5), (direct, 3, 1e-4), (recursive, 4, 1e-5), (recursive, 2, 1e-3)]
    for lags, degree, ridge in choices:
        is_direct = lags is direct
        if (is_direct and horizon == 1) or not (known.record.inputs or (is_direct and lags.y)):
            continue
        terms = min(known.budget.pool, known.rows // ROWS_PER_TERM)
        basis = Basis.model_validate({"kind": "hammerstein", "degree": degree, "terms": terms})
        rows = regressions(known.record, lags.columns(known.record))[0]
        count = len(basis.build(rows.columns, rows.x))
        label = "direct " * is_direct + "periodic ARX" + f", inputs of degree {degree}" * bool(known.record.inputs)
        work = _work(known, count)
        yield single(Family.PERIODIC, label, lags, count, work, kind="least_squares", basis=basis, ridge=ridge)


def _lags(known: Context, widest: Regressors) -> Regressors:
    """A past output holds the weather and the holidays of its own time. So the inputs get those lags too.

    Weather also acts slowly, over part of a day.
    """
    periods, reach = known.survey.periods, max(widest.output_lags)
    outputs = {1, 2, 3, *(period + shift for period in periods for shift in (-1, 0, 1, 2))}
    marks = {0, 1, 2, *(period + shift for period in periods for shift in (0, 1))}
    weather = {0, 1, 2, 3, *(lag for day in periods[:1] for lag in (day // 4, day // 2, day, day + 1))}
    inputs = {name: weather if levels > 2 else marks for name, levels in known.survey.levels.items()}

    def within(lags: set[int]) -> list[int]:
        return sorted(lag for lag in lags if lag <= reach)

    return Regressors(
        y=within(outputs), u={name: within(lags) for name, lags in inputs.items()}, calendar=widest.calendar
    )


def _work(known: Context, terms: int) -> float:
    return known.rows * terms * (10 + terms / 40)
