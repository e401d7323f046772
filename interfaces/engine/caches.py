"""A place for what libraries keep in the home folder, on machines where it cannot be written."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# numba's kernels and matplotlib's list of fonts follow these.
_HOME_FOLDERS = {"XDG_CACHE_HOME": "~/.cache", "XDG_CONFIG_HOME": "~/.config"}
# torch's optimisers make this folder in /tmp, which a machine without a home may also lack.
_TORCH_FOLDER = "TORCHINDUCTOR_CACHE_DIR"


@contextmanager
def spare_caches(folder: Path) -> Iterator[None]:
    """Meanwhile, and in processes started meanwhile, ``folder`` stands in for a read-only home."""
    replaced = {
        name: os.environ.get(name)
        for name, default in _HOME_FOLDERS.items()
        # Path.expanduser raises for a user who has no home.
        if not _is_writable(Path(os.environ.get(name) or os.path.expanduser(default)))  # noqa: PTH111
    }
    if replaced:
        replaced[_TORCH_FOLDER] = os.environ.get(_TORCH_FOLDER)
    os.environ.update(dict.fromkeys(replaced, str(folder)))
    try:
        yield
    finally:
        for name, value in replaced.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def _is_writable(folder: Path) -> bool:
    """Whether it takes new files, or can be made."""
    if not folder.is_absolute():
        return False
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)
