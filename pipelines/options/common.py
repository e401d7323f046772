"""The options that belong to no one analysis."""

import re
from dataclasses import dataclass
from functools import partial
from math import inf
from pathlib import Path
from typing import Literal, get_args

from morphosphere.interfaces.arguments.glm import ChangeName
from morphosphere.pipelines.options.arguments import full_path
from morphosphere.pipelines.options.declaration import Choice, section
from morphosphere.pipelines.registry import ANALYSES
from morphosphere.studies.glm.results import CorrectionName

LEVELS = ("participant", "group")
WORK_FOLDER = ".work"
OutputLevel = Literal["minimal", "full"]
# The headings of --help, in order. Each analysis's follow those that have its level's name.
SECTIONS = ("positional", "inputs", "participant level", "group level", "group results", "running")

_LABEL_MAP = re.compile(r"(?<!\.dlabel)\.(nii|mg[hz]|nrrd|mif|hdr|img)(\.gz)?$", re.IGNORECASE)

_place = partial(section("positional"), positional=True)
_input, _model, _result, _run = map(section, ("inputs", "group level", "group results", "running"))
_naming = partial(_model, like="glm", names_model=True)


def level_named(text: str) -> str:
    """The BIDS execution specification has names of its own for the levels."""
    return {"subject": "participant", "dataset": "group"}.get(text, text)


def _derivatives(text: str, folder: Path = Path()) -> Path:
    """A folder, which fMRIPrep's users may write as NAME=FOLDER."""
    whole, named = full_path(text, folder), re.fullmatch(r"[^=/]+=(.+)", text)
    return full_path(named[1], folder) if named and not whole.exists() else whole


def _atlas(text: str, folder: Path = Path()) -> str:
    """A surface atlas's name, or the full path of a label map."""
    return str(full_path(text, folder)) if _LABEL_MAP.search(text) else text


@dataclass(frozen=True)
class Options:
    """What the app was asked to do. Each analysis adds its own options in a subclass.

    ``stated`` names the options that were given, and not left at their defaults.
    """

    stated: frozenset[str]
    bids_dir: Path = _place("The BIDS dataset.", "BIDS_DIR")
    out_dir: Path = _place("Folder for derivatives.", "OUT_DIR")
    level: str = _place(
        "Process each subject, or test the group.", choices=LEVELS, read=level_named
    )

    analyses: list[str] = _input("Default: all whose inputs are present.", choices=ANALYSES)
    participant_label: list[str] = _input(
        "Only these subjects.", "ID", read=lambda text: text.removeprefix("sub-")
    )
    session_label: list[str] = _input(
        "Only these sessions.", "ID", read=lambda text: text.removeprefix("ses-")
    )
    fs_subjects_dir: Path | None = _input("FreeSurfer or FastSurfer subjects.", "DIR")
    derivatives: list[Path] = _input("sMRIPrep or fMRIPrep outputs.", "DIR", read=_derivatives)
    bids_filter_file: Path | None = _input("JSON that chooses among runs and acquisitions.", "FILE")
    fs_stream: Literal["longitudinal", "cross-sectional"] | None = _input(
        "Default: longitudinal where present.",
        choice=Choice("FreeSurferStream", "FreeSurfer stream", "--fs-stream"),
    )

    output_level: OutputLevel = section("participant level")(
        "minimal keeps only what the group level and the reports need, in a few files a scan.",
        default="full",
        spelled="level",
    )

    formula: str | None = _model("Model over the dataset's tables, as 'group + age + sex'.", "F")
    contrast: str | None = _model(metavar="TERM", like="glm")
    measure: list[str] = _model("Each gets a model. Default: the first of each analysis.", "NAME")
    regions: str | None = _model(
        "Test an atlas's regions: for cortex its name, for odf a label map's file.",
        "ATLAS",
        read=_atlas,
        reads_path=True,
    )
    exclude: Path | None = _model(
        "People or scans to leave out: a list of IDs, or the table that qc.html saves.", "FILE"
    )
    keep_faulty: bool = _model(
        "Keep scans that are known to be wrong, such as those with swapped sides.", names_model=True
    )
    reference: list[str] = _model(
        "Reference levels. Default: first in the alphabet.", "COLUMN=LEVEL"
    )
    correction: CorrectionName = _naming()
    joint: bool = _model("Also correct all of this run's models as one family.")
    cluster_p: float = _naming(metavar="P", between=(1e-9, 0.25))
    variance: str = _naming()
    shuffle: str = _naming()
    blocks: str | None = _naming(metavar="COLUMN")
    whole_blocks: bool = _naming()
    ignore_columns: list[str] = _naming(metavar="COLUMN")
    time: str | None = _naming(metavar="COLUMN")
    change: ChangeName | None = _naming(
        "Model each person's change between visits.", choices=get_args(ChangeName)[:3]
    )
    norms: list[str] = _model(
        "In place of a test, score everyone against the norm of this reference group, such as "
        "group=control, or of all.",
        "COLUMN=LEVEL",
        names_model=True,
    )
    site: str | None = _model(
        "For --norms, the column of sites or scanners.", "COLUMN", names_model=True
    )
    reliability: bool = _model("Map how well each measure repeats in people with several scans.")

    permutations: int = _result(metavar="N", like="glm", between=(1, 10**6))
    seed: int = _result(metavar="N", like="glm", between=(0, inf))
    model_name: str | None = _result("Name of the results. Default: made from the model.", "NAME")
    allow_mixed_reconstructions: bool = _result("Pool scans from different programs or versions.")
    allow_incomplete: bool = _result(
        "Run although some scans have not been through the participant level."
    )
    require_complete: bool = _result(
        "Also refuse if any scan failed, or is out of date for these same options."
    )

    work_dir: Path = _run("Intermediate files. Default: OUT_DIR/.work.", "DIR")
    clear_work: bool = _run("Remove each scan's intermediate files once it is done.")
    nprocs: int | None = _run(
        "Processes at a time. Default: the CPUs available.", "N", between=(1, inf)
    )
    omp_nthreads: int | None = _run(
        "Threads per process. Default: CPUs left over.", "N", between=(1, inf)
    )
    overwrite: bool = _run(
        "Replace another model of the same name, or the file of submit --script."
    )
    config: Path | None = _run("TOML file of these options; the command line wins.", "FILE")
    dry_run: bool = _run("Check the inputs and print the plan; write nothing.")

    @property
    def volume_atlas(self) -> Path | None:
        """The label map of --regions, if that is one."""
        return Path(self.regions) if self.regions and _LABEL_MAP.search(self.regions) else None

    @property
    def has_model(self) -> bool:
        """Whether the group level has anything to do."""
        return bool(self.formula or self.reliability)

    def __post_init__(self) -> None:
        """Where an analysis refuses options that contradict each other, and then calls this."""
