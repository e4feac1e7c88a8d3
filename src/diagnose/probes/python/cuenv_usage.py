"""What a probe has used or looked for, so that cuenv can tell whether a change could alter its result."""

import os
import sys
from types import FrameType
from typing import Any, Iterator, List, Optional, Set

from cuenv_libraries import mapped_paths
from cuenv_report import emit, readable

# cuenv counts this module as touched by any change to any package's metadata.
READS_ALL_METADATA = "pkg_resources"


class Lookups:
    """A finder that finds nothing. It notes every name that is tried, since adding an optional module matters too."""

    def __init__(self) -> None:
        self.names: Set[str] = set()

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        self.names.add(name)

    def find_distributions(self, context: object = None, *_: object, **__: object) -> Iterator[object]:
        name = getattr(context, "name", None)
        if name:
            self.names.add(name)
        # A package that brings a plug-in makes every check run again, so a search for those needs no note.
        elif not is_inside("entry_points"):
            self.names.add(READS_ALL_METADATA)
        # Python 3.8 takes no list here.
        return iter(())


def is_inside(function: str) -> bool:
    frame: Optional[FrameType] = sys._getframe()
    while frame is not None and frame.f_code.co_name != function:
        frame = frame.f_back
    return frame is not None


def watch() -> Lookups:
    lookups = Lookups()
    finders: List[Any] = sys.meta_path
    finders.insert(0, lookups)
    return lookups


def file_of(module: object) -> Optional[str]:
    """The usual way to an attribute would make a lazy module load."""
    try:
        file = object.__getattribute__(module, "__dict__").get("__file__")
    except AttributeError:
        return None
    return file if isinstance(file, str) and os.path.isabs(file) else None


def report(lookups: Lookups) -> None:
    modules = sys.modules.copy()
    names = {str(name).split(".")[0] for name in [*lookups.names, *modules]}
    files = [file for file in map(file_of, modules.values()) if file] + mapped_paths()
    own = tuple(folder + os.sep for folder in [sys.prefix, os.path.realpath(sys.prefix), os.path.dirname(__file__)])
    outside = set()
    for path in set(files + [os.path.abspath(str(folder)) + os.sep for folder in sys.path]):
        if not path.startswith(own):
            outside.add(readable(path))
        elif "/site-packages/" in path:
            names.add(path.split("/site-packages/", 1)[1].split("/")[0].split(".")[0])
    emit(usage={"names": sorted(readable(name) for name in names if name), "outside": sorted(outside)})
