"""Users' text stays text, wherever it is written. The templates escape HTML, and `core.notation.latex` LaTeX."""

import re


def for_markdown(text: str) -> str:
    return re.sub(r"([\\`*_|<>&$~]|\](?=[(\[]))", r"\\\1", " ".join(text.splitlines()))


def for_csv(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip()[:1] in ("=", "+", "-", "@") else value


def for_plot(text: str, width: int = 60) -> str:
    """matplotlib reads $...$ as mathematics, and leaves a label that starts with _ out of a legend."""
    text = " ".join(text.split())
    text = (text if len(text) <= width else text[: width - 1] + "…").replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def for_file_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")[:80] or "unnamed"
