"""The `figures` block of stored results, as `sysid plot --set` leaves it."""

from collections.abc import Sequence

from sysid_cli.core.errors import InputError
from sysid_cli.experiment.config.document import Document
from sysid_cli.experiment.config.yaml_text import parse
from sysid_cli.results.naming import SAMPLES_TO_FLOOR, SECONDS_PER_SAMPLE
from sysid_cli.results.presentation import Figures
from sysid_cli.results.stored import Results

BLOCK = "figures"


def figures_with(results: Results, overrides: Sequence[str]) -> Figures:
    document = Document(results.folder, "", {BLOCK: results.manifest.get(BLOCK, {})}, {})
    for override in overrides:
        key, equals, text = override.partition("=")
        parts, origin = key.strip().split(".", 2), f"--set {override[:80]}"
        if not equals or parts[0] != BLOCK:
            raise InputError(f"{origin}: only `figures` can be set here, as in --set figures.width_in=3.5.")
        document = document.with_value(tuple(parts), parse(text, origin)[0], origin)
    figures = document.validate(Figures, document.get((BLOCK,)) or {}, (BLOCK,))
    # The config's own names were checked before the run. An unfinished one may still lack some of them.
    if overrides and "unfinished" not in results.manifest:
        stored = Figures.model_validate(results.manifest.get(BLOCK, {}))
        metrics = [*sorted(results.metrics), SAMPLES_TO_FLOOR, SECONDS_PER_SAMPLE, *stored.columns, stored.rank_by]
        with document.blaming((BLOCK,)):
            figures.check(results.labels, [*filter(None, metrics)], [point["values"] for point in results.points])
    return figures
