"""What starts morphosphere in a job, and what must be true on the host for that to work."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from morphosphere.core.errors import InputError

# Where Apptainer unpacks an image that it cannot mount, until the command ends.
_UNPACKED = re.compile(r".*/rootfs-\d+(/root)?")


class Launcher(NamedTuple):
    """The host must have the ``image``, and each of the ``binds`` under the name it has here."""

    words: list[str]
    image: Path | None = None
    binds: Sequence[Path] = ()


def own_launcher(folders: Sequence[Path]) -> Launcher:
    """This installation, or the image that we run in, with the binds that show it ``folders``."""
    # -P keeps an output folder that is named morphosphere from being imported.
    module = [sys.executable, "-P", "-m", "morphosphere"]
    engine = next((e for e in ("apptainer", "singularity") if _variable(e, "CONTAINER")), None)
    if engine is None:
        return Launcher(module)
    image, binds = _variable(engine, "CONTAINER"), _binds(engine, folders)
    options = ["--bind", ",".join(map(str, binds))] if binds else []
    if _UNPACKED.fullmatch(image):
        example = [engine, "run", *options, f"/PATH/TO/{_variable(engine, 'NAME') or 'IMAGE'}"]
        raise InputError(
            f"{engine} unpacked the image to {image}, which will be gone when the jobs start. "
            f'Name the image: --launcher "{" ".join(example)}"'
        )
    if _variable(engine, "COMMAND") in ("", "run"):
        return Launcher([engine, "run", *options, image], Path(image), binds)
    # Under exec or shell, the image's own runscript may be another program.
    inside = [command] if (command := shutil.which("morphosphere")) else module
    return Launcher([engine, "exec", *options, image, *inside], Path(image), binds)


def _binds(engine: str, folders: Sequence[Path]) -> list[Path]:
    """The variable holds only where each bind appears inside, and not what lies behind it."""
    named = (Path(name) for name in _variable(engine, "BIND").split(",") if name)
    binds = [path for path in named if not path.is_relative_to("/.singularity.d")]
    unbound = [folder for folder in folders if not any(map(folder.is_relative_to, binds))]
    # The current folder is bound unasked, but a job may start in another.
    if (here := Path.cwd()).name and any(folder.is_relative_to(here) for folder in unbound):
        binds.append(here)
    return list(dict.fromkeys(binds))


def _variable(engine: str, name: str) -> str:
    return os.environ.get(f"{engine.upper()}_{name}", "")
