"""Finding a user's own model class: wherever Python would, then beside the study file, then in the working folder."""

import pkgutil
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_beside: list[Path] = []
_first_found: dict[str, Path] = {}


def look_beside(folder: Path) -> None:
    """`folder` holds the study that is being read."""
    _beside[:] = [folder.resolve()]


def load_class(kind: str) -> Any:
    """A folder goes last on the path, and only if it has the module, so its other files hide no real ones."""
    module = kind.partition(".")[0]
    if module not in sys.modules:
        _first_found.pop(module, None)
    for folder in (*_beside, Path.cwd()):
        if PathFinder.find_spec(module, [str(folder)]):
            if (first := _first_found.setdefault(module, folder)) != folder:  # Python would keep the first
                raise ValueError(f"both {first} and {folder} have a module '{module}'. Rename one of them.")
            if not find_spec(module):
                sys.path.append(str(folder))
            break
    try:
        return pkgutil.resolve_name(kind)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise ValueError(
            f"cannot load the model class '{kind}': {error}. A file of your own goes beside the study file, "
            "under a name that no installed module has."
        ) from None
