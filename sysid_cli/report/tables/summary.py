"""The main metrics of every identifier."""

from collections.abc import Iterator

from sysid_cli.report.comparison import comparison
from sysid_cli.report.tabular import ReportTable
from sysid_cli.results.naming import SAMPLES_TO_FLOOR
from sysid_cli.results.stored import Results

ORDER = 10


def make(results: Results) -> Iterator[ReportTable]:
    metrics, caption = results.headline, "Summary."
    metrics = results.figures.columns or [*metrics, *[SAMPLES_TO_FLOOR] * ("transient_emse" in metrics)]
    if any(metric.startswith(("transient", "after_change", "steady")) for metric in metrics):
        caption += " Transient is the first tenth of the samples and steady the last quarter."
    if SAMPLES_TO_FLOOR in metrics:
        caption += (
            " Samples to the noise floor are counted on the mean EMSE curve, from the start or from an abrupt change,"
            " until it stays under."
        )
    yield comparison(results, "summary", caption, metrics)
