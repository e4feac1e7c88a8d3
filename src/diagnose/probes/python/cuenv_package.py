"""Imports one package and puts it to use, in a process of its own."""

import ctypes
import importlib
import importlib.util
import os
import sys
import tempfile
from functools import partial
from typing import List, Optional

from cuenv_libraries import mapped_paths
from cuenv_report import Request, attempt, emit, readable


def load(module: str) -> bool:
    importlib.import_module(module)
    return True


def execute(code: str) -> bool:
    exec(code, {"__name__": "cuenv_use"})
    return True


def opening_error(name: str, folders: List[str]) -> Optional[str]:
    """By its name, as the package will open it; else from the folders that the package searches itself."""
    errors = []
    for path in [name] + [path for path in (os.path.join(folder, name) for folder in folders) if os.path.exists(path)]:
        try:
            ctypes.CDLL(path)
            return None
        except OSError as error:
            errors.append(readable(error))
    return errors[-1]


def open_libraries(request: Request) -> None:
    emit(step="opening CUDA libraries")
    errors = {name: opening_error(name, request["folders"]) for name in request["libraries"]}
    lacking = [name for name, error in errors.items() if error]
    # Many programs work only because torch has loaded its own copies first.
    if lacking and importlib.util.find_spec("torch") and attempt("import torch", partial(load, "torch")):
        errors.update({name: opening_error(name, []) and errors[name] for name in lacking})
    for name, error in errors.items():
        paths = [readable(path) for path in mapped_paths() if os.path.basename(path).startswith(name)]
        found = {"name": name, "path": paths[0] if paths and not error else None, "error": error}
        emit(libraries=[{**found, "needs_torch_first": name in lacking and not error}])


def run(request: Request) -> None:
    # Some packages read the arguments or write files as they are imported. cuenv deletes this folder afterwards.
    del sys.argv[1:]
    os.chdir(tempfile.mkdtemp(dir=os.path.dirname(__file__)))
    has_work = bool(request["modules"] or request["code"])
    is_usable = has_work and all(attempt("import " + module, partial(load, module)) for module in request["modules"])
    if is_usable and request["code"]:
        is_usable = bool(attempt(request["step"], partial(execute, request["code"])))
    open_libraries(request)
    emit(is_usable=is_usable)
