"""The BIDS app's command line."""

import argparse
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, get_args

from morphosphere import __version__
from morphosphere.core.errors import InputError
from morphosphere.interfaces.arguments.glm import ChangeName
from morphosphere.pipelines.analyses.measures import DIFFUSION_MEASURES, MEASURES, SHAPE_MEASURES
from morphosphere.studies.glm.results import CorrectionName

LEVELS = ("participant", "group")
ANALYSES = ("cortex", "subcortex", "odf")
DEFAULT_DEGREE = 78


class Parser(argparse.ArgumentParser):
    """Complains in one line, and takes no abbreviation that a later option could make ambiguous."""

    def __init__(self, **options: Any) -> None:
        super().__init__(
            allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options
        )
        # Kept apart, so that parsing shows which options were given.
        self.defaults: dict[str, Any] = {}
        self.sections: dict[str, str] = {}
        # The options that take paths, each with its way to read one from a given folder.
        self.paths: dict[str, Callable[[str, Path], Path]] = {}

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def app_parser(epilog: str = "") -> Parser:
    parser = Parser(
        prog="morphosphere",
        usage="%(prog)s BIDS_DIR OUT_DIR {participant,group} [options]\n"
        "       %(prog)s COMMAND ...",
        description="The shape of the brain: from surfaces and label maps to corrected group maps.",
        epilog=epilog,
    )
    many: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    parser.add_argument("bids_dir", type=full_path, metavar="BIDS_DIR", help="The BIDS dataset.")
    parser.add_argument(
        "out_dir", type=full_path, metavar="OUT_DIR", help="Folder for derivatives."
    )
    parser.add_argument(
        "level", type=level_named, choices=LEVELS, help="Process each subject, or test the group."
    )
    parser.add_argument("--version", action="version", version=f"morphosphere {__version__}")
    parser.add_argument(
        "--bids-exec-spec",
        action="store_true",
        default=argparse.SUPPRESS,
        help="Print this command line as a Boutiques descriptor, and exit.",
    )

    add = _adder(parser, "inputs")
    add("--analyses", "Default: all whose inputs are present.", choices=ANALYSES, **many)
    add("--participant-label", "Only these subjects.", "ID", type=_without("sub-"), **many)
    add("--session-label", "Only these sessions.", "ID", type=_without("ses-"), **many)
    add("--fs-subjects-dir", "FreeSurfer or FastSurfer subjects.", "DIR", type=full_path)
    add("--derivatives", "sMRIPrep or fMRIPrep outputs.", "DIR", type=_derivatives, **many)
    add(
        "--bids-filter-file",
        "JSON that chooses among runs and acquisitions.",
        "FILE",
        type=full_path,
    )
    add(
        "--fs-stream",
        "Default: longitudinal where present.",
        choices=["longitudinal", "cross-sectional"],
    )

    add = _adder(parser, "participant level, cortex")
    add("--remap", "Map and register the surfaces, even with a sphere.reg.", action="store_true")
    add(
        "--template",
        "One per hemisphere, from build-template; implies --remap.",
        "FILE",
        type=full_path,
        **many,
    )
    add("--derive-thickness", "Measure thickness, even with a thickness file.", action="store_true")
    add("--atlas", "Annotations to tabulate. Default: aparc.", "NAME", **many)
    add("--parcellation-model", "Add the atlas unet, by this trained model.", "DIR", type=full_path)
    add("--density", "Template grid. Default: 41k.", choices=["10k", "41k", "164k"], default="41k")
    add("--fwhm", "Smoothing in mm. Default: 10.", "MM", type=bounded(float, 0, 1000), default=10.0)
    add(
        "--degree",
        f"SPHARM degree, or auto for the F test. Default: {DEFAULT_DEGREE}.",
        "K",
        type=_degree,
    )
    add("--bandwidth", "In rad^2. Default: 0.0001.", "S", type=bounded(float, 0, 1), default=1e-4)

    add = _adder(parser, "participant level, subcortex")
    add("--structures", "Names, numbers or NAME=1+2. Default: six pairs.", "LABEL", **many)
    add("--label-lookup", "Table of label names. Default: the dseg.tsv.", "FILE", type=full_path)
    add(
        "--max-change",
        "Most volume that repair may change, as a share.",
        "X",
        type=bounded(float, 0, 1),
    )
    add("--shape-degree", "Default: 24.", "K", type=bounded(int, 2, 48), default=24)
    add("--shape-bandwidth", "Default: 0.001.", "S", type=bounded(float, 0, 1), default=1e-3)
    add("--segmentation-model", "Label T1w images with this trained model.", "DIR", type=full_path)
    add("--both-sides", "Also find the mirror image of that model's regions.", action="store_true")

    add = _adder(parser, "participant level, odf")
    add("--shell", "b-value to use. Default: the fullest shell.", "B", type=bounded(float, 1))
    add("--b0-threshold", "Default: 100.", "B", type=bounded(float, 0, 1000), default=100.0)
    add("--odf-model", "Default: csa.", choices=["csa", "csd"], default="csa")
    add("--odf-degree", "Default: 8, if the directions allow.", "L", type=bounded(int, 4, 12))
    add("--odf-regularisation", "Default: 0.006 for csa.", "X", type=bounded(float, 0, 1))
    add("--response", "MRtrix response for csd. Default: each scan's own.", "FILE", type=full_path)

    add = _adder(parser, "group level")
    add("--formula", "Model over the dataset's tables, such as 'group + age + sex'.", "F")
    add(
        "--contrast",
        "To test: group, site[b], 'NAME = site[b] - site[c]', or several with commas.",
        "TERM",
    )
    add(
        "--measure",
        f"Cortex: {', '.join(MEASURES)}. Subcortex: {', '.join(SHAPE_MEASURES)}. "
        f"Diffusion: {', '.join(DIFFUSION_MEASURES)}. Each gets a model. Default: the first.",
        "NAME",
        choices=list(MEASURES | SHAPE_MEASURES | DIFFUSION_MEASURES),
        **many,
    )
    add(
        "--size",
        "Whether a structure's size counts as shape. Default: keep.",
        choices=["keep", "remove"],
        default="keep",
    )
    add(
        "--exclude",
        "People or scans to leave out: a list of IDs, or the table that qc.html saves.",
        "FILE",
        type=full_path,
    )
    add(
        "--keep-faulty",
        "Keep scans that are known to be wrong, such as those with swapped sides.",
        action="store_true",
    )
    add("--reference", "Reference levels. Default: first in the alphabet.", "COLUMN=LEVEL", **many)
    add(
        "--correction",
        "What decides significance. Default: max.",
        choices=get_args(CorrectionName),
        default="max",
    )
    add("--joint", "Also correct all of this run's models as one family.", action="store_true")
    add(
        "--cluster-p",
        "p at which clusters form. Default: 0.001.",
        "P",
        type=bounded(float, 1e-9, 0.25),
        default=1e-3,
    )
    add(
        "--variance",
        "equal takes the classical test, by Freedman-Lane. Default: auto, a robust bootstrap.",
        choices=["auto", "equal", "unequal"],
        default="auto",
    )
    add(
        "--shuffle",
        "Reorder people or flip signs; either assumes equal variances. Default: auto.",
        choices=["auto", "permute", "flip"],
        default="auto",
    )
    add("--blocks", "Compare people only within its values, such as sites.", "COLUMN")
    add("--whole-blocks", "Keep each block together instead, as for families.", action="store_true")
    add("--ignore-columns", "Family, site or scanner columns to disregard.", "COLUMN", **many)
    add("--time", "Each visit's age, time or date.", "COLUMN")
    add("--change", "Model each person's change between visits.", choices=get_args(ChangeName)[:3])
    add("--regions", "Cortex: test this atlas's regions, in place of vertices.", "ATLAS")
    add(
        "--modes",
        "Subcortex: modes in the global test. Default: up to 10.",
        "N",
        type=bounded(int, 1),
    )
    add("--predict", "Subcortex: predict this column from shape, cross-validated.", "COLUMN")
    add("--odf-space", "Diffusion: a template, or study for an affine one of our own.", "NAME")
    add(
        "--odf-fwhm",
        "Diffusion: smoothing. Default: 5.",
        "MM",
        type=bounded(float, 0, 50),
        default=5.0,
    )
    add("--components", "Diffusion: scores per voxel. Default: up to 6.", "N", type=bounded(int, 2))
    add(
        "--permutations",
        "Resamples. Default: 5000.",
        "N",
        type=bounded(int, 1, 10**6),
        default=5000,
    )
    add("--seed", "Seed of the resamples. Default: 0.", "N", type=bounded(int, 0), default=0)
    add("--model-name", "Name of the results. Default: made from the model.", "NAME")
    add(
        "--allow-mixed-reconstructions",
        "Pool scans from different programs or versions.",
        action="store_true",
    )
    add(
        "--allow-incomplete",
        "Run although some scans have not been through the participant level.",
        action="store_true",
    )
    add(
        "--require-complete",
        "Also refuse if any scan failed, or is out of date for these same options.",
        action="store_true",
    )

    add = _adder(parser, "running")
    add("--work-dir", "Intermediate files. Default: OUT_DIR/.work.", "DIR", type=full_path)
    add(
        "--clear-work",
        "Remove each scan's intermediate files once it is done.",
        action="store_true",
    )
    add("--nprocs", "Processes at a time. Default: the CPUs available.", "N", type=bounded(int, 1))
    add(
        "--omp-nthreads", "Threads per process. Default: CPUs left over.", "N", type=bounded(int, 1)
    )
    add(
        "--overwrite",
        "Replace another model of the same name, or the file of submit --script.",
        action="store_true",
    )
    add("--config", "TOML file of these options; the command line wins.", "FILE", type=full_path)
    add("--dry-run", "Check the inputs and print the plan; write nothing.", action="store_true")
    return parser


def _adder(parser: Parser, title: str) -> Callable[..., None]:
    group = parser.add_argument_group(title)

    def add(flag: str, help: str, metavar: str | None = None, **options: Any) -> None:
        name = flag[2:].replace("-", "_")
        is_switch = options.get("action") == "store_true"
        parser.defaults[name] = options.pop("default", False if is_switch else None)
        parser.sections[name] = title
        if options.get("type") in (full_path, _derivatives):
            parser.paths[name] = options["type"]
        # Other BIDS apps are called with underscores.
        spellings = [flag, f"--{name}"] if flag.endswith("-label") else [flag]
        options |= {"metavar": metavar} if metavar else {}
        group.add_argument(*spellings, help=help, default=argparse.SUPPRESS, **options)

    return add


def level_named(text: str) -> str:
    """The BIDS execution specification has names of its own for the levels."""
    return {"subject": "participant", "dataset": "group"}.get(text, text)


def full_path(text: str, folder: Path = Path()) -> Path:
    """A relative path starts from ``folder``."""
    return (folder / Path(text).expanduser()).absolute()


def _derivatives(text: str, folder: Path = Path()) -> Path:
    """A folder, which fMRIPrep's users may write as NAME=FOLDER."""
    whole, named = full_path(text, folder), re.fullmatch(r"[^=/]+=(.+)", text)
    return full_path(named[1], folder) if named and not whole.exists() else whole


def _without(prefix: str) -> Callable[[str], str]:
    return lambda text: text.removeprefix(prefix)


def bounded(kind: type, least: float, most: float = math.inf) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not least <= (value := kind(text)) <= most:
            limits = f"{least} or more" if most == math.inf else f"{least} to {most}"
            raise argparse.ArgumentTypeError(f"must be {limits}, not {text}")
        return value

    number.__name__ = kind.__name__
    return number


def _degree(text: str) -> int | str:
    if text != "auto" and not (text.isdecimal() and 1 <= int(text) <= 256):
        raise argparse.ArgumentTypeError(f"must be 1 to 256 or auto, not {text}")
    return text if text == "auto" else int(text)
