"""How metrics and swept values are named and written."""

import json
import math
from typing import Any

SAMPLES_TO_FLOOR = "samples_to_floor"  # read off the mean curve, so it is no column of the trials
TIMING, SECONDS_PER_SAMPLE = "timing", "seconds_per_sample"  # a table, and the metric that it holds

_SHARED = ["one_step_mse", "one_step_emse", "ndei", "size", "centres", "noise_variance", SECONDS_PER_SAMPLE]
_PREQUENTIAL = [f"{window}_{error}" for window in ("steady", "transient", "after_change") for error in ("mse", "emse")]
_SIMULATED = [f"{way}_{error}" for way in ("k_step", "free_run") for error in ("mse", "emse", "ndei")]
_SECOND = [f"second_{name}" for name in ("one_step_mse", "one_step_emse", "ndei", *_SIMULATED)]

_WORDS = {
    "one_step": "one-step",
    "k_step": "k-step",
    "free_run": "free-run",
    "after_change": "after-change",
    "second_": "second input: ",
    "train_": "training_",
    "emse": "EMSE",
    "mse": "MSE",
    "nmsd": "normalised misalignment",
    "msd": "misalignment",
    "ndei": "NDEI",
    SAMPLES_TO_FLOOR: "samples to noise floor",
}


def known_metrics(protocol: str) -> list[str]:
    if protocol == "prequential":
        return [*_PREQUENTIAL, "steady_msd", "steady_nmsd", SAMPLES_TO_FLOOR, *_SHARED]
    return ["train_mse", *_SHARED, *_SIMULATED, *_SECOND]


def headline_metrics(available: set[str]) -> list[str]:
    """The metrics that a summary shows, of those that an experiment has."""
    if {"steady_mse", "train_mse"} <= available:  # both protocols, in one sweep
        wanted = ["one_step_mse", "one_step_emse", "ndei", "free_run_emse", "size"]
    elif "steady_msd" in available:
        wanted = ["transient_emse", "after_change_emse", "steady_emse", "steady_mse"]
        wanted += ["steady_nmsd" if "steady_nmsd" in available else "steady_msd"]
    elif "steady_mse" in available:
        wanted = ["one_step_mse", "ndei", "steady_emse", "size", "centres"]
    else:
        wanted = ["train_mse", "one_step_mse", "k_step_mse", "free_run_mse", "second_free_run_mse", "ndei"]
        wanted += ["free_run_ndei", "size", "centres"]
    return [name for name in wanted if name in available]


def metric_title(metric: str) -> str:
    for word, title in _WORDS.items():
        metric = metric.replace(word, title)
    return metric.replace("_", " ")


def in_decibels(metric: str) -> bool:
    """Adaptive filtering states its errors in dB. The other fields do not."""
    return metric.startswith((*_PREQUENTIAL, "steady_msd", "steady_nmsd"))


def decibels(value: float) -> float:
    return 10 * math.log10(value) if value > 0 else -math.inf


def metric_heading(metric: str) -> str:
    return metric_title(metric) + (" (dB)" if in_decibels(metric) else "")


def format_metric(metric: str, value: float) -> str:
    """The number alone, in the unit of `metric_heading`."""
    if math.isnan(value):
        return "n/a"
    if metric == SAMPLES_TO_FLOOR:
        return "never" if math.isinf(value) else f"{value:.0f}"
    if in_decibels(metric):
        return f"{decibels(value):.1f}"
    return f"{value:.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.3g}"


def sweep_labels(values: list[Any]) -> list[Any]:
    """Swept values as they stand in a table: numbers or truth values if all are, and otherwise text."""
    types = {type(value) for value in values}
    if types == {bool} or (types == {int} and max(map(abs, values)) < 2**63):
        return values
    if types <= {int, float}:
        return [float(value) for value in values]
    names = [
        as_text(value.get("name", value.get("kind", value)) if isinstance(value, dict) else value) for value in values
    ]
    return names if len(set(names)) == len(names) else [as_text(value) for value in values]


def as_text(value: Any) -> str:
    """A config value, much as YAML writes it on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {as_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_text, value)) + "]"
    if isinstance(value, float):
        return f"{value:.12g}"
    return value if isinstance(value, str) else json.dumps(value)


def key_title(key: str) -> str:
    return key.removeprefix("identifiers.*.")


def key_heading(key: str) -> str:
    """A sweep key over a column or along an axis."""
    known = {"tuning.metric": "tuned for", "noise.snr_db": "SNR (dB)", "data.dataset": "data set"}
    return known.get(key, key_title(key).replace(".", " ").replace("_", " "))


def value_text(key: str, value: Any) -> str:
    """A swept value under its `key_heading`."""
    return metric_title(value) if key == "tuning.metric" else as_text(value)


def in_words(point: dict[str, Any]) -> str:
    """A sweep point as a phrase, such as "SNR 20 dB, tuned for steady EMSE"."""
    return ", ".join(_phrase(key, as_text(value)) for key, value in point.items())


def _phrase(key: str, text: str) -> str:
    if key == "tuning.metric":
        return f"tuned for {metric_title(text)}"
    if key_title(key) == "terms":
        return "size chosen automatically" if text == "auto" else f"{text} terms"
    known = {"case": text, "noise.snr_db": f"SNR {text} dB", "data.dataset": text, "basis": f"{text} basis"}
    return known.get(key, f"{key_heading(key)} {text}")


def edge_notes(manifest: dict[str, Any]) -> list[str]:
    """A sentence for each identifier and option that tuning left on an edge."""
    found: dict[tuple[str, str], dict[str, None]] = {}
    for cell in manifest["cells"]:
        for key in cell.get("edges", []):
            found.setdefault((cell["identifier"], key), {})[as_text(cell["tuned"][key])] = None
    return [
        f"{label} chose {key} {' or '.join(values)}, on the edge of what `tune` offers. A wider range may do better."
        for (label, key), values in found.items()
    ]


def describe(values: dict[str, Any]) -> str:
    """A sweep point, or tuned settings, in words."""
    return ", ".join(f"{key_title(key)} = {as_text(value)}" for key, value in values.items())
