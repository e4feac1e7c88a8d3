"""Where this Python lives and where it would import from. Imports no framework."""

import importlib.util
import os
import site
import sys
import sysconfig
from typing import Optional

from cuenv_report import Request, emit, readable


def folder_of(name: str) -> Optional[str]:
    spec = importlib.util.find_spec(name)
    # A folder without __init__.py is what an uninstalled package leaves behind.
    if spec is None or not spec.origin or not os.path.isfile(spec.origin):
        return None
    return readable(os.path.dirname(spec.origin) if spec.submodule_search_locations else spec.origin)


def run(request: Request) -> None:
    own = getattr(site, "getsitepackages", list)() + [sysconfig.get_paths()[key] for key in ("purelib", "platlib")]
    folders = {name: folder_of(name) for name in request["modules"]}
    emit(
        version="{}.{}.{}".format(*sys.version_info),
        prefix=readable(sys.prefix),
        base_prefix=readable(sys.base_prefix),
        sites=[readable(path) for path in sys.path if path in own],
        user_site=readable(site.USER_SITE) if site.USER_SITE in sys.path else None,
        modules={name: folder for name, folder in folders.items() if folder},
    )
