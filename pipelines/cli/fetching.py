"""The command `fetch-templates`, the only one that reaches the network."""

import warnings
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError, MorphosphereError
from morphosphere.core.sides import SIDES
from morphosphere.io import templateflow
from morphosphere.io.surfaces import read_labels, read_sphere
from morphosphere.pipelines.options.arguments import Parser

_USUAL = ("fsLR", "Desikan", "Destrieux", "Schaefer100", "Schaefer400", "Yeo7", "Yeo17")


def command(parser: Parser, words: list[str]) -> int:
    """The command ``fetch-templates``. What is there already is left alone."""
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"fsLR, {templateflow.ATLAS_NAMES}. Default: {', '.join(_USUAL)}.",
    )
    parser.add_argument(
        "--mirror", metavar="URL", help="Your site's copy of TemplateFlow's bucket."
    )
    given = vars(parser.parse_args(words))
    wanted = [
        one for name in given.get("names") or _USUAL for one in templateflow.resources_named(name)
    ]
    client = _client(given.get("mirror"))
    for resource in wanted:
        for hemi in SIDES:
            if not (listed := resource.listed(hemi)):
                raise InputError(
                    f"{templateflow.home()} does not list {resource.name}. Bring it up to date "
                    "with `templateflow update`."
                )
            if not templateflow.is_fetched(listed[0]):
                _fetch(client, resource.template, listed[0])
    names = dict.fromkeys(resource.name for resource in wanted)
    print(f"{templateflow.home()} has {', '.join(names)}.")
    return 0


def _client(mirror: str | None) -> Any:
    """Its folder then lists every file that the client knows, as an empty one."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ResourceWarning)  # That it begins a new folder.
            from templateflow import TemplateFlowClient
    except ImportError as error:
        raise InputError(
            "this needs TemplateFlow's client: pip install 'morphosphere[templates]'."
        ) from error
    source: dict[str, Any] = {"s3_root": mirror.rstrip("/"), "use_datalad": False} if mirror else {}
    client = TemplateFlowClient(templateflow.home(), **source)
    if client.cache.config.use_datalad:
        client.cache.ensure()
    else:
        client.cache.update(local=True, overwrite=False, silent=True)
    return client


def _fetch(client: Any, template: str, path: Path) -> None:
    """The client takes a file of any length for fetched, so a broken one is emptied again."""
    try:
        client.get(template, **templateflow.query_of(path))
        (read_sphere if path.name.endswith(".surf.gii") else read_labels)(path)
    except BaseException as error:
        if path.is_file() and not path.is_symlink():
            path.write_bytes(b"")
        if isinstance(error, OSError | RuntimeError | InputError):
            raise MorphosphereError(f"{path.name} could not be fetched: {error}") from error
        raise
