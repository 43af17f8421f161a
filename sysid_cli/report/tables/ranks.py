"""Ranks across cases, and whether they differ by more than chance (Demšar, JMLR 7, 2006)."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from sysid_cli.core.record import Array
from sysid_cli.report.tabular import ReportTable
from sysid_cli.results.estimates import estimate
from sysid_cli.results.naming import metric_title
from sysid_cli.results.stored import Results

ORDER = 15
CASE_KEYS = {"case", "plant", "plant.kind", "plant.equation", "data", "data.dataset", "data.file"}
METRICS = ("one_step_emse", "one_step_mse")
LEVEL = 0.05
SMALLEST, WORST = 1e-300, 1e300  # stand for 0 and for no value, which have no logarithm


def make(results: Results) -> Iterator[ReportTable]:
    if len(results.points) < 2 or not (results.figures.rank_by or CASE_KEYS & set(results.sweep)):
        return
    cells = results.manifest["cells"]
    labels = [label for label in results.labels if sum(c["identifier"] == label for c in cells) == len(results.points)]
    if len(labels) < 2 or not (metric := results.figures.rank_by or _usual_metric(results)):
        return
    found = [[(estimate(results, point, label, metric), point) for label in labels] for point in results.points]
    errors = np.array([[e.value if e.runs == point["runs"] else WORST for e, point in row] for row in found])
    logarithms = np.log(errors.clip(SMALLEST, WORST)).round(9)  # rounding error breaks no tie
    yield from _tables(labels, logarithms, f"mean {metric_title(metric)}")


def _usual_metric(results: Results) -> str | None:
    """The first of these that every point has."""
    wanted = [*results.figures.columns[:1], *["steady_emse"] * ("steady_msd" in results.metrics), *METRICS]
    cells = results.manifest["cells"]
    return next((m for m in wanted if len({c["point"] for c in cells if m in c["means"]}) == len(results.points)), None)


def _tables(labels: list[str], errors: Array, what: str) -> Iterator[ReportTable]:
    """`errors` has a row for each case."""
    from scipy import stats  # slow to import, and few reports need it

    ranks = stats.rankdata(errors, axis=1)
    means, order = ranks.mean(axis=0), np.argsort(ranks.mean(axis=0), kind="stable")
    best = (errors == errors.min(axis=1, keepdims=True)).sum(axis=0)
    header = ["identifier", "mean rank", "times best"]
    frame = pd.DataFrame(zip(labels, means, best, strict=True), columns=header).iloc[order]
    rows = [[label, f"{rank:.2f}", str(count)] for label, rank, count in frame.itertuples(index=False)]
    caption = (
        f"Ranks by {what} over {len(errors)} cases; 1 is the lowest. One that lost any run of a case is last there."
    )
    if len(labels) > 2 and np.ptp(ranks) > 0:
        statistic, p = stats.friedmanchisquare(*errors.T)
        caption += f" Friedman's test of equal ranks gives a chi-square of {statistic:.3g}, with p = {p:.2g}."
        frame = frame.assign(friedman=statistic, p=p)
    yield ReportTable("ranks", caption, header, rows, frame, range(1, 3))

    pairs = list(itertools.combinations(order, 2))
    gaps = [errors[:, second] - errors[:, first] for first, second in pairs]
    p = np.array([stats.wilcoxon(gap).pvalue if gap.any() else 1.0 for gap in gaps])
    data = [
        [labels[first], labels[second], (gap > 0).sum(), (gap < 0).sum(), raw, corrected]
        for (first, second), gap, raw, corrected in zip(pairs, gaps, p, holm(p), strict=True)
    ]
    header = ["identifier", "against", "wins", "losses", "p", "Holm p"]
    caption = (
        f"Two-sided Wilcoxon signed-rank tests on the logarithm of the {what}, with each case as one independent "
        f"observation. Bold is under {LEVEL} after Holm's correction for all pairs. Few cases cannot reach that."
    )
    rows = [[*map(str, row[:4]), *(f"{value:.2g}" for value in row[4:])] for row in data]
    bold = {(row, 5) for row, corrected in enumerate(holm(p)) if corrected < LEVEL}
    yield ReportTable("rank_tests", caption, header, rows, pd.DataFrame(data, columns=header), range(2, 6), bold)


def holm(p: Array) -> Array:
    order, corrected = np.argsort(p), np.empty(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return corrected.clip(max=1.0)
