"""What the self-contained HTML reports share."""

import base64
import hashlib
import math
from functools import cache
from importlib import resources
from pathlib import Path, PurePosixPath
from typing import Any

import jinja2

from morphosphere import __version__
from morphosphere.core.names import in_words, raised
from morphosphere.core.sides import SIDES
from morphosphere.io.digests import digest_of, source_digest
from morphosphere.io.files import read_json, visible_paths, write_text
from morphosphere.pipelines.analyses.analysis import analysis_named
from morphosphere.pipelines.bids.names import parse_name
from morphosphere.pipelines.registry import ANALYSES
from morphosphere.pipelines.reports.workflow_graph import workflow_drawing
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.provenance.bep028 import read_records, section_file
from morphosphere.pipelines.store.status import Status
from morphosphere.pipelines.views.content import PRINT, Picture
from morphosphere.studies.glm.results import ALPHA

_TEMPLATES = Path(__file__).parent / "templates"
_HEAD_BYTES = 1000


def published(unit: Unit, status: Status) -> dict[str, Any]:
    """A unit's figures by their ``desc``, its steps, and the drawing of its graph."""
    figures: dict[str, list[Picture]] = {}
    paths = [PurePosixPath(name) for name in status["Files"] if "_figure." in name]
    for path in (path for path in paths if path.parent.name != PRINT):
        finer = (own for own in paths if own.parent.name == PRINT and own.stem == path.stem)
        picture = Picture.read(unit.out_dir, str(path), sorted(map(str, finer)))
        figures.setdefault(parse_name(path.name)[0]["desc"], []).append(picture)
    activities, files = (
        read_records(section_file(unit, s, status["Files"])) for s in ("act", "io")
    )
    graph = workflow_drawing(activities, files)
    return {"figures": figures, "activities": activities, "graph": graph}


def stamp_of(path: Path, module: str, content: object) -> str:
    """Changes when a page would: with its content, the code that writes it, or a template."""
    return digest_of([content, _dataset_name(path), __version__, source_digest(module), _layouts()])


def has_stamp(path: Path, stamp: str) -> bool:
    """Whether the page exists, and was written with this ``stamp_of``."""
    if not path.is_file():
        return False
    with path.open("rb") as page:
        return stamp.encode() in page.read(_HEAD_BYTES)


def render_page(path: Path, template: str, **context: Any) -> Path:
    """Write a page beside the dataset's description, whose name it takes unless given one."""
    page = _environment().get_template(template)
    context["dataset"] = context.get("dataset") or _dataset_name(path)
    return write_text(path, page.render(**context))


def compile_ahead(template: str) -> None:
    """Processes that are forked later then need not each compile this page and its parts."""
    for name in _layouts():
        if Path(name).name in (template, "page.html", "page.css", "parts.html"):
            _environment().get_template(name)


def _dataset_name(page: Path) -> Any:
    return read_json(page.with_name("dataset_description.json")).get("Name")


@cache
def _layouts() -> dict[str, str]:
    named = {
        p.name: p for p in visible_paths(_TEMPLATES, "*") if p.suffix in (".html", ".css", ".js")
    }
    for name in ANALYSES:
        own = Path(str(resources.files(f"morphosphere.pipelines.analyses.{name}")))
        named |= {f"{name}/{path.name}": path for path in visible_paths(own, "*.html")}
    return {name: path.read_text("utf-8") for name, path in named.items()}


def _number(value: Any, style: str = ".3g") -> str:
    """What rounds to zero has no sign."""
    try:
        return format(float(value), f"z{style}")
    except (TypeError, ValueError):
        return "n/a"


def _shared_style(cells: list[str | None]) -> str:
    """One number of decimals for an estimate and its limits: three digits of the largest."""
    largest = max((abs(float(cell)) for cell in cells if cell), default=0)
    decimals = 2 - math.floor(math.log10(largest)) if 0 < largest < math.inf else 2
    return f",.{max(decimals, 0)}f" if decimals < 7 else ".2e"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.DictLoader(_layouts()),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {
        "number": _number,
        "words": in_words,
        "raised": raised,
        "shared_style": _shared_style,
    }
    # The page's policy lets this script run and no other.
    script = "".join(text for name, text in _layouts().items() if name.endswith(".js"))
    environment.globals |= {
        "version": __version__,
        "sides": SIDES,
        "alpha": ALPHA,
        "titles": {name: analysis_named(name).title for name in ANALYSES},
        "script": script,
        "script_digest": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    return environment
