"""What the app was asked to do, on its command line or in a TOML file."""

import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError
from morphosphere.interfaces.arguments.glm import ChangeName
from morphosphere.io.files import reading
from morphosphere.pipelines.cli.parser import LEVELS, Parser, app_parser
from morphosphere.studies.glm.results import CorrectionName


@dataclass(frozen=True)
class Options:
    """Everything that the app was asked to do. ``degree`` is a number, "auto" or None.

    ``stated`` names the options that were given, and not left at their defaults.
    """

    bids_dir: Path
    out_dir: Path
    level: str
    analyses: list[str]
    participant_label: list[str]
    session_label: list[str]
    fs_subjects_dir: Path | None
    derivatives: list[Path]
    bids_filter_file: Path | None
    fs_stream: str | None
    remap: bool
    template: list[Path]
    derive_thickness: bool
    atlas: list[str]
    parcellation_model: Path | None
    density: str
    fwhm: float
    degree: int | str | None
    bandwidth: float
    structures: list[str]
    label_lookup: Path | None
    max_change: float | None
    shape_degree: int
    shape_bandwidth: float
    segmentation_model: Path | None
    both_sides: bool
    shell: float | None
    b0_threshold: float
    odf_model: str
    odf_degree: int | None
    odf_regularisation: float | None
    response: Path | None
    formula: str | None
    contrast: str | None
    measure: list[str]
    size: str
    exclude: Path | None
    keep_faulty: bool
    reference: list[str]
    correction: CorrectionName
    joint: bool
    cluster_p: float
    variance: str
    shuffle: str
    blocks: str | None
    whole_blocks: bool
    ignore_columns: list[str]
    time: str | None
    change: ChangeName | None
    regions: str | None
    modes: int | None
    predict: str | None
    odf_space: str | None
    odf_fwhm: float
    components: int | None
    permutations: int
    seed: int
    model_name: str | None
    allow_mixed_reconstructions: bool
    allow_incomplete: bool
    require_complete: bool
    work_dir: Path
    clear_work: bool
    nprocs: int | None
    omp_nthreads: int | None
    overwrite: bool
    dry_run: bool
    stated: frozenset[str]


def parse_options(arguments: Sequence[str]) -> Options:
    parser = app_parser()
    stated = vars(parser.parse_args(arguments))
    if config := stated.get("config"):
        with reading(config, "TOML", text=True):
            words = _as_arguments(config, parser)
            stated = vars(parser.parse_args([".", ".", LEVELS[0], *words])) | stated
    values = parser.defaults | {"work_dir": stated["out_dir"] / ".work"} | stated
    del values["config"]
    if values["both_sides"] and not values["segmentation_model"] and values["level"] != "group":
        raise InputError("--both-sides needs --segmentation-model.")
    return Options(**values, stated=frozenset(stated))


def settings_of(options: Options) -> dict[str, Any]:
    """The options that decide what becomes of a scan, as against which scans and how fast."""
    choosing = ("analyses", "participant_label", "session_label")
    names = option_names("inputs", "participant level")
    return {name: getattr(options, name) for name in names if name not in choosing}


def option_names(*sections: str) -> list[str]:
    """Those under the headings of --help that begin so."""
    found = app_parser().sections.items()
    return [name for name, title in found if title.startswith(sections) and name != "config"]


def option_words(options: Options, names: Iterable[str]) -> list[str]:
    """Those that were stated, as words that mean the same in any folder and with no TOML file."""
    words = []
    for name in filter(options.stated.__contains__, names):
        words += _words(name, getattr(options, name))
    return words


def _words(name: str, value: Any) -> list[str]:
    flag, items = "--" + name.replace("_", "-"), value if isinstance(value, list) else [value]
    if isinstance(value, bool):
        return [flag] if value else []
    return [f"{flag}={item}" for item in items]


def _as_arguments(config: Path, parser: Parser) -> list[str]:
    """Keys are option names. Paths are relative to the file."""
    words, known = [], parser.defaults
    for key, value in tomllib.loads(config.read_text("utf-8-sig")).items():
        name = key.replace("-", "_")
        if isinstance(value, dict):
            raise InputError(f"[{key}] is a section; put the options at the top level.")
        if name not in known:
            raise InputError(f"{key} is not an option. See `morphosphere --help`.")
        if isinstance(value, list) and not isinstance(known[name], list):
            raise InputError(f"{key} takes one value, not a list.")
        items = value if isinstance(value, list) else [value]
        if located := parser.paths.get(name):
            items = [located(str(item), config.parent) for item in items]
        words += _words(name, value if isinstance(value, bool) else items)
    return words
