"""The output dataset: its description, and the status of each scan and model in it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from morphosphere import __version__
from morphosphere.core.errors import InputError
from morphosphere.io.files import json_text, read_json, visible_paths, write_json, write_text
from morphosphere.io.packs import PACK_ENDING
from morphosphere.pipelines.bids.folders import is_ours
from morphosphere.pipelines.bids.names import parse_name
from morphosphere.pipelines.registry import ANALYSES
from morphosphere.pipelines.store.locks import lock_file
from morphosphere.pipelines.store.locks import locked as locked
from morphosphere.pipelines.store.status import STATUS_VERSION, Status, is_complete, read_status
from morphosphere.stats.people import Visit

BIDS_VERSION = "1.10.1"
# Names from the drafts BEP011, BEP016 and BEP028, and reports.
_IGNORED = (
    "*.html",
    "figures",
    "group",
    "logs",
    "prov",
    "qc",
    "tables",
    *(f"*_{suffix}.*" for suffix in ("area", "bending", "curv", "dilatation", "sulc", "thickness")),
    *(f"*_{suffix}.*" for suffix in ("depth", "gyrification", "index", "volume")),
    *(f"*_{suffix}.*" for suffix in ("boundary", "midthickness", "pial", "sphere", "white")),
    *(f"*_{suffix}.*" for suffix in ("dwimap", "mask", "morph", "response", "spharm")),
    "*_confidence.*",
    "*_globals.*",
    "*.dscalar.nii",
    "*.annot",
    f"*{PACK_ENDING}",
)
_README = """Derivatives made by morphosphere.

Start at index.html, which leads to all the reports. Each data file has a JSON sidecar that
gives its units, sign and sources. prov/ records every step: checksums, parameters and versions.
"""


def check_destination(bids_dir: Path, out_dir: Path, work_dir: Path) -> None:
    """Refuse an output folder that lies among the inputs, or holds another dataset."""
    check_apart([bids_dir], out_dir, work_dir)
    signs: tuple[str, ...] = (
        "dataset_description.json",
        "sub-*/anat/",
        "sub-*/dwi/",
        "sub-*/ses-*/",
        "*/surf/",
    )
    signs += ("sub-*.html", "qc.html", *(f"qc/{name}.tsv" for name in ANALYSES))
    if is_ours(out_dir) or not any(any(out_dir.glob(sign)) for sign in signs):
        return
    # Our own outputs may have lost their description, but never their provenance too.
    was_ours = not (out_dir / signs[0]).exists() and bool(scan_units(out_dir))
    # Another task of a job array may have begun the folder meanwhile.
    if not (was_ours or is_ours(out_dir)):
        raise InputError(f"{out_dir} holds another dataset. Choose a new folder for the outputs.")


def check_apart(roots: Iterable[Path], *destinations: Path) -> None:
    """Refuse to write among the subjects of a folder of inputs, or inside one of them."""
    for root in roots:
        for folder in (path.resolve() for path in destinations):
            if folder.is_relative_to(root.resolve()):
                inside = folder.relative_to(root.resolve()).parts
                if not inside or inside[0].startswith("sub-"):
                    raise InputError(
                        f"the output and work folders must differ from {root} and its subjects' "
                        "folders. Try derivatives/morphosphere in the dataset."
                    )


def describe_dataset(out_dir: Path, bids_dir: Path, links: Mapping[str, Path]) -> None:
    """Write the top-level files, keeping what users and other runs have added to them."""
    # The tasks of a job array find nothing to change, and so need not queue for the lock.
    if _top_level_changes(out_dir, bids_dir, links):
        with locked(out_dir / "prov"):
            for path, text in _top_level_changes(out_dir, bids_dir, links).items():
                write_text(path, text)


def _top_level_changes(out_dir: Path, bids_dir: Path, links: Mapping[str, Path]) -> dict[Path, str]:
    path, ignore = out_dir / "dataset_description.json", out_dir / ".bidsignore"
    stored = read_json(path) if path.exists() else {}
    source = bids_dir / "dataset_description.json"
    name = read_json(source).get("Name") if source.exists() else None
    description = {"Name": f"morphosphere: {name or bids_dir.name}"} | stored
    description |= {
        "BIDSVersion": BIDS_VERSION,
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "morphosphere", "Version": __version__}],
        "SourceDatasets": [{"URL": "bids:raw:"}],
        "DatasetLinks": stored.get("DatasetLinks", {}) | {k: v.as_uri() for k, v in links.items()},
        "OutputFolder": out_dir.as_uri(),
    }
    changes = {} if description == stored else {path: json_text(description)}
    lines = ignore.read_text("utf-8").splitlines() if ignore.exists() else []
    if not set(lines) >= set(_IGNORED):
        changes[ignore] = "\n".join(dict.fromkeys([*lines, *_IGNORED])) + "\n"
    return changes if (out_dir / "README").exists() else changes | {out_dir / "README": _README}


@dataclass(frozen=True)
class Unit:
    """A scan or a model: what is published as one, with one provenance record and status."""

    out_dir: Path
    label: str

    @property
    def scan(self) -> Visit:
        """Of a scan's unit; a model has none."""
        entities = parse_name(self.label)[0]
        return Visit(entities["sub"], entities.get("ses", ""))

    @property
    def analysis(self) -> str:
        """Of a scan. Every label but the first analysis's ends in ``_desc-ANALYSIS``."""
        return self.label.partition("_desc-")[2] or ANALYSES[0]

    @property
    def is_scan(self) -> bool:
        """False for a model."""
        return self.label.startswith("sub-")

    @property
    def owner(self) -> str:
        """The subject or the model, with its prefix."""
        return self.label.split("_")[0]

    @property
    def prov_dir(self) -> Path:
        """Shared by all of a subject's scans."""
        return self.out_dir / "prov" / self.owner

    @property
    def purpose(self) -> str:
        """What it locks its folders for, so that a subject's analyses can run side by side."""
        return self.analysis if self.is_scan else ""

    @property
    def lock(self) -> Path:
        """Held while it is being processed."""
        return lock_file(self.prov_dir, self.purpose)

    @property
    def status_file(self) -> Path:
        """The last file that a run writes."""
        return self.prov_dir / f"{self.label}_status.json"

    def prov_file(self, suffix: str) -> Path:
        """One of its BEP028 files, whose label may hold only letters and digits."""
        return self.prov_dir / f"prov-{self.label.replace('-', '').replace('_', '')}_{suffix}.json"

    def status(self) -> Status:
        """Read anew at each call. Empty if there is none, or if it is damaged."""
        return read_status(self.status_file)

    def write_status(self, **fields: Unpack[Status]) -> None:
        """Replace the whole status."""
        write_json(self.status_file, {"FormatVersion": STATUS_VERSION, **fields})

    def update_status(self, **fields: Unpack[Status]) -> None:
        """Change these fields, and keep the others."""
        self.write_status(**self.status() | fields)


def scan_units(out_dir: Path, subject: str = "*") -> list[Unit]:
    """Those that have a status, of one subject or of all."""
    # From Python 3.12 on, glob would list all of prov to find one subject.
    prov = out_dir / "prov"
    folders = prov.glob("sub-*") if subject == "*" else [prov / f"sub-{subject}"]
    files = sorted(path for folder in folders for path in visible_paths(folder, "*_status.json"))
    return [Unit(out_dir, path.name.removesuffix("_status.json")) for path in files]


def model_units(out_dir: Path) -> list[Unit]:
    """Those that have a status, complete or not."""
    files = visible_paths(out_dir, "prov/model-*/*_status.json")
    return [Unit(out_dir, path.parent.name) for path in files]


def published_models(out_dir: Path) -> list[Unit]:
    """The complete ones, found without listing a folder that grows with the study."""
    units = (Unit(out_dir, path.name) for path in sorted(out_dir.glob("group/model-*")))
    return [unit for unit in units if is_complete(unit.status())]
