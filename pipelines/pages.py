"""What the self-contained HTML reports share."""

import base64
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from morphosphere import __version__
from morphosphere.interfaces.arguments import ALPHA
from morphosphere.io.files import read_json, write_text
from morphosphere.io.tables import read_table
from morphosphere.pipelines.derivatives import Unit
from morphosphere.pipelines.discovery.candidates import SIDES
from morphosphere.pipelines.measures import CHOICES
from morphosphere.pipelines.names import parse_name


def encoded(picture: Path) -> str:
    return base64.b64encode(picture.read_bytes()).decode()


def published(unit: Unit, status: Mapping[str, Any]) -> dict[str, Any]:
    figures: dict[str, list[str]] = {}
    for name in status["Files"]:
        if name.endswith("_figure.png"):
            picture = encoded(unit.out_dir / name)
            figures.setdefault(parse_name(Path(name).name)[0]["desc"], []).append(picture)
    return {"figures": figures, "activities": read_json(unit.prov_file("act"))["Activities"]}


def table_rows(path: Path, key: str) -> list[dict[str, str | None]]:
    columns = read_table(path, key).columns
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _number(value: Any, style: str = ".3g") -> str:
    try:
        return format(float(value), style)
    except (TypeError, ValueError):
        return "n/a"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = _number
    environment.filters["words"] = lambda name: re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    environment.globals |= {
        "version": __version__,
        "sides": SIDES,
        "choices": CHOICES,
        "alpha": ALPHA,
    }
    return environment


def render_page(path: Path, template: str, **context: Any) -> Path:
    description = path.with_name("dataset_description.json")
    page = _environment().get_template(template)
    return write_text(path, page.render(dataset=read_json(description).get("Name"), **context))
