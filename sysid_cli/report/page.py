"""Self-contained HTML pages."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from sysid_cli.runtime.files import replacing


def write_page(template: str, file: Path, **values: Any) -> None:
    """Fills a template of the `templates` folder. All values are escaped."""
    loader = jinja2.PackageLoader("sysid_cli.report")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    with replacing(file) as draft:
        draft.write_text(environment.get_template(template).render(values), "utf-8", errors="replace")
