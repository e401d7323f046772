"""What an analysis is made of. The rest of the app knows the analyses by this alone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple

from morphosphere.core.errors import InputError
from morphosphere.io.digests import source_digest
from morphosphere.pipelines.analyses.quality import Quality
from morphosphere.pipelines.analyses.sheets import Tabulator
from morphosphere.pipelines.bids.plan import Inputs, OwnOptions, Plan
from morphosphere.pipelines.options.catalogue import MEASURES_OF, OPTIONS
from morphosphere.pipelines.options.declaration import Choice, Measure
from morphosphere.pipelines.registry import ANALYSES
from morphosphere.pipelines.store.publishing import Job
from morphosphere.pipelines.store.status import Status

if TYPE_CHECKING:
    from morphosphere.pipelines.analyses.model import Model

_COMMON_CHOICES = (
    Choice("Release", "Release of morphosphere", "one release"),
    Choice(
        "Reconstruction",
        "Made by",
        "one --fs-subjects-dir, --segmentation-model or --built-in-model, or give "
        "--allow-mixed-reconstructions and model the source",
        of_source=True,
    ),
)


class Use(NamedTuple):
    """What some work is expected to take, on one core."""

    seconds: float
    megabytes: float


class ModelSize(NamedTuple):
    """What each scan adds to a model, and the memory that the model needs without any.

    The values are streamed. ``aligning_megabytes`` of each scan stay in memory.
    """

    values: int
    aligning_seconds: float = 0
    least_megabytes: float = 500
    aligning_megabytes: float = 0


@dataclass(frozen=True)
class Analysis(Generic[OwnOptions, Inputs]):
    """The ``ANALYSIS`` of analyses/NAME/analysis.py. Its options and measures are in options.py.

    ``title`` heads its sections of the reports, which ``subject.html`` in its folder fills and
    ``scene`` draws a scan for. ``place`` ends a phrase such as "thickness of the".
    ``plan`` finds its inputs, by the ``query`` of --bids-filter-file, and ``job`` gives one scan's
    graph and products. ``as_processed`` turns the group level's options into those that find the
    finished scans' inputs. ``own_choices`` are those that its jobs record and no option declares.
    ``product_bytes`` estimates the size of a data file from its name, for ``submit`` to add up.
    ``tables`` gives its rows of `morphosphere tables`; if it reads published models, and so must
    run again when one changes, it ``tabulates_models``.
    """

    name: str
    title: str
    place: str
    plan: Callable[[str, str, OwnOptions], Plan[OwnOptions, Inputs]]
    job: Callable[[Inputs, OwnOptions], Job]
    quality: Quality
    scan_use: Callable[[Inputs, OwnOptions], Use]
    model_size: Callable[[Inputs, OwnOptions], ModelSize]
    product_bytes: Callable[[Inputs, OwnOptions, str], float] = lambda *_: 0
    query: str = "t1w"
    own_choices: tuple[Choice, ...] = ()
    scene: Callable[[Path, Status], dict[str, Any]] | None = None
    as_processed: Callable[[OwnOptions, list[Status]], OwnOptions] = lambda options, _: options
    tables: Tabulator | None = None
    tabulates_models: bool = False

    @property
    def model(self) -> "type[Model[OwnOptions]]":
        """The ``MODEL`` of its model.py, whose statistics the participant level need not load."""
        found: type[Model[OwnOptions]] = import_module(f"{__package__}.{self.name}.model").MODEL
        return found

    @property
    def code(self) -> str:
        """A checksum of all that it runs at the participant level."""
        return source_digest(f"{__package__}.{self.name}.analysis")

    @property
    def measures(self) -> dict[str, Measure]:
        """What its models can test. The first is the default."""
        return MEASURES_OF[self.name]

    @cached_property
    def choices(self) -> dict[str, Choice]:
        """Every way of processing that its scans may record, by its key."""
        declared = (option.choice for option in OPTIONS.values() if option.choice)
        return {choice.key: choice for choice in (*_COMMON_CHOICES, *declared, *self.own_choices)}


def analysis_named(name: str) -> Analysis[Any, Any]:
    """One of the registered analyses, which is loaded when it is first asked for."""
    if name not in ANALYSES:
        raise InputError(f"this release has no analysis named {name}. Upgrade morphosphere.")
    found: Analysis[Any, Any] = import_module(f"{__package__}.{name}.analysis").ANALYSIS
    return found
