"""Looks for the modules and names that a project's code uses. Its scripts are compiled, and never run."""

import importlib
import importlib.util
import json
import os
import sys
import tempfile
import types
from functools import partial
from typing import List, Set

from cuenv_report import Request, attempt, emit, readable

# These hold what extensions register once they are loaded.
FILLED_LATER = ("torch.ops", "torch.classes")


def check_syntax(root: str, file: str) -> None:
    try:
        with open(os.path.join(root, file), "rb") as source:
            compile(source.read(), file, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        problem = getattr(error, "msg", None) or repr(error)
        emit(bad_syntax=[{"file": file, "line": getattr(error, "lineno", None) or 1, "error": readable(problem)}])


def look_up(module: str, attributes: str) -> object:
    """Only as far as modules go: what an object has may depend on how it is used."""
    value: object = importlib.import_module(module)
    name = module
    for part in attributes.split(".") if attributes else []:
        if not isinstance(value, types.ModuleType) or name in FILLED_LATER:
            break
        try:
            value = getattr(value, part)
        except AttributeError:
            value = submodule(name, part)
        name += "." + part
    return value


def submodule(package: str, name: str) -> object:
    whole = package + "." + name
    try:
        return importlib.import_module(whole)
    except ModuleNotFoundError as error:
        if not (whole + ".").startswith((error.name or "") + ".") and "is not a package" not in str(error):
            raise
    raise AttributeError("module '{}' has no attribute '{}'".format(package, name))


def exists(name: str) -> bool:
    top, _, attributes = name.partition(".")
    try:
        look_up(top, attributes)
    except Exception:
        return False
    return True


def places_of(top: str) -> List[str]:
    """Where Python would find a module, without importing it."""
    spec = importlib.util.find_spec(top) if top not in sys.modules else sys.modules[top].__spec__
    return list(spec.submodule_search_locations or [spec.origin or ""]) if spec else []


def check_installed(reference: Request) -> None:
    value = look_up(reference["module"], reference["attributes"])
    if reference["must_equal"] not in (None, value if isinstance(value, str) else None):
        raise AssertionError("the code insists on {}, and this is {}".format(reference["must_equal"], value))


def check_unbuilt(reference: Request, folder: str) -> None:
    sys.path.insert(0, folder)
    try:
        look_up(reference["module"], reference["attributes"])
    finally:
        sys.path.remove(folder)


def check_library(module: str, root: str) -> None:
    inside = os.path.join(os.path.realpath(root), "")
    if not any(os.path.realpath(place).startswith(inside) for place in places_of(module.partition(".")[0])):
        return
    try:
        importlib.import_module(module)
    except (SystemExit, FileNotFoundError) as error:
        # It wants its program's arguments or data, which says nothing about the environment.
        print("{} is not checked: {!r}".format(module, error), file=sys.stderr)


def check(reference: Request, root: str) -> bool:
    provider = reference["provider"]
    if reference["unless"] and all(exists(name) for name in reference["unless"]):
        return True
    if provider == "environment":
        check_installed(reference)
    elif provider == "library":
        check_library(reference["module"], root)
    elif provider == "nothing":
        raise ImportError("the module does not define it")
    elif "unbuilt" in provider:
        check_unbuilt(reference, os.path.join(root, provider["unbuilt"]))
    elif not places_of(reference["module"]):
        raise ModuleNotFoundError("No module named '{}'".format(reference["module"]))
    return True


def is_within(module: str, others: Set[str]) -> bool:
    return any((module + ".").startswith(other + ".") for other in others)


def run(file: Request) -> None:
    with open(file["path"], encoding="utf-8") as text:
        request = json.load(text)
    # Some packages read the arguments or write files as they are imported. cuenv deletes this folder afterwards.
    del sys.argv[1:]
    os.chdir(tempfile.mkdtemp(dir=os.path.dirname(__file__)))
    for name in request["files"]:
        check_syntax(request["root"], name)

    found = 0
    has_failed = False
    broken: Set[str] = set()
    for number, reference in enumerate(request["references"]):
        module = reference["module"]
        # These would only fail the same way again.
        if is_within(module, broken) or (has_failed and reference["provider"] == "library"):
            continue
        if attempt(str(number), partial(check, reference, request["root"])):
            found += reference["provider"] != "library"
            continue
        has_failed = has_failed or reference["need"] == "required"
        if module not in sys.modules and reference["provider"] != "nothing":
            top = module.partition(".")[0]
            broken.add(module if top in sys.modules else top)
    emit(found=found)
