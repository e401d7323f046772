"""TemplateFlow's folder: where it is, and which of its files hold fsLR and the named atlases.

Nothing here reaches the network. The folder keeps an empty file for each that is not fetched.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

from morphosphere.core.errors import InputError
from morphosphere.io.surface_names import FSAVERAGE, FSLR

FSLR_DENSITY = "32k"
FSLR_DENSITIES = {32492: "32k", 59292: "59k", 163842: "164k"}
ATLAS_NAMES = (
    "Desikan, Destrieux, Schaefer100 to Schaefer1000 (add n17 for 17 networks), Yeo7, Yeo17, "
    "and Lausanne1 to Lausanne5"
)
_ATLAS = re.compile(
    r"(?P<Desikan2006>desikan(2006)?)|(?P<Destrieux2009>destrieux(2009)?)"
    r"|(?P<Schaefer2018>schaefer(?P<parcels>[1-9]00|1000)(n(?P<among>7|17))?)"
    r"|(?P<Yeo2011>yeo(?P<networks>7|17))|(?P<Lausanne2018>lausanne(?P<level>[1-5]))",
    re.IGNORECASE,
)
_QUERY_NAMES = {"den": "density", "seg": "segmentation"}
_QUERY_NAMES |= {key: key for key in ("hemi", "space", "atlas", "scale", "desc")}
# What older clients stored in place of a file that they could not get.
_ERROR_BODY_BYTES = 1024


class Resource(NamedTuple):
    """Files of TemplateFlow, by their entities. ``name`` is what `fetch-templates` calls them."""

    name: str
    template: str
    ending: str
    entities: dict[str, str | None]

    def listed(self, hemi: str, template: str | None = None) -> list[Path]:
        """Those in the folder, fetched or not, the best first."""
        wanted = self.entities | {"hemi": hemi}
        paths = (home() / f"tpl-{template or self.template}").glob(f"tpl-*_{self.ending}")
        fitting = [p for p in paths if all(_entity(p, k) == v for k, v in wanted.items())]
        return sorted(fitting, key=_preference)

    def file(self, hemi: str) -> Path:
        """The best that has been fetched. An atlas may be on either template."""
        templates = (FSAVERAGE, FSLR) if "atlas" in self.entities else (self.template,)
        for path in (path for one in templates for path in self.listed(hemi, one)):
            if is_fetched(path):
                return path
        raise InputError(
            f"TemplateFlow's folder {home()} lacks {self.name}. Run `morphosphere fetch-templates "
            f"{self.name}` where there is a network, or set TEMPLATEFLOW_HOME to a folder that "
            "has it."
        )


def home() -> Path:
    """TEMPLATEFLOW_HOME, or else the user's cache, as TemplateFlow's client has it."""
    if given := os.environ.get("TEMPLATEFLOW_HOME"):
        return Path(given).expanduser().absolute()
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    caches = (usual, Path.home() / ".cache", Path.home() / "Library/Caches")
    folders = [cache / "templateflow" for cache in caches]
    return next(filter(Path.is_dir, folders), folders[0])


def is_fetched(path: Path) -> bool:
    """Whether the file has its content."""
    return path.is_file() and path.stat().st_size >= _ERROR_BODY_BYTES


def fslr_sphere(density: str = FSLR_DENSITY, *, on_fsaverage: bool = True) -> Resource:
    """fsLR's mesh: with each vertex at its place on fsaverage's sphere, or on fsLR's own."""
    entities = {"den": density, "space": FSAVERAGE if on_fsaverage else None, "desc": None}
    name = FSLR if density == FSLR_DENSITY else f"{FSLR}{density}"
    return Resource(name, FSLR, "sphere.surf.gii", entities)


def fslr_cortex() -> Resource:
    """The vertices that a standard CIFTI file holds."""
    return Resource(FSLR, FSLR, "dparc.label.gii", {"den": FSLR_DENSITY, "desc": "nomedialwall"})


def named_atlas(name: str) -> Resource | None:
    """One of ``ATLAS_NAMES``, in any letter case; None for another name."""
    if not (found := _ATLAS.fullmatch(name)):
        return None
    atlas = next(key for key, text in found.groupdict().items() if text)
    entities: dict[str, str | None] = {"atlas": atlas}
    if found["parcels"] or found["networks"]:
        entities["seg"] = f"{found['among'] or found['networks'] or 7}n"
    if scale := found["parcels"] or found["level"]:
        entities["scale"] = scale
    return Resource(name, FSAVERAGE, "dseg.label.gii", entities)


def resources_named(name: str) -> list[Resource]:
    """All that fsLR, or an atlas, needs."""
    if atlas := named_atlas(name):
        return [atlas]
    for density in FSLR_DENSITIES.values():
        if name.casefold() == (sphere := fslr_sphere(density)).name.casefold():
            others = [fslr_sphere(on_fsaverage=False), fslr_cortex()]
            return [sphere, *others] if density == FSLR_DENSITY else [sphere]
    raise InputError(f"{name} is not among fsLR, fsLR59k, fsLR164k, {ATLAS_NAMES}.")


def query_of(path: Path) -> dict[str, str | None]:
    """What makes TemplateFlow's client choose this file, and no other."""
    stem, _, extension = path.name.partition(".")
    query = {name: _entity(path, key) for key, name in _QUERY_NAMES.items()}
    return query | {"suffix": stem.rpartition("_")[2], "extension": f".{extension}"}


def _entity(path: Path, key: str) -> str | None:
    found = re.search(rf"_{key}-([A-Za-z\d]+)", path.name)
    return found[1] if found else None


def _preference(path: Path) -> tuple[int, bool, str]:
    """The finest; and an atlas as its makers gave it, before one that was corrected later."""
    density = re.sub(r"\D", "", _entity(path, "den") or "") or 0
    return -int(density), _entity(path, "desc") not in (None, "original"), path.name
