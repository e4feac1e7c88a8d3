"""Compiles modules for an image, to the same bytes on any machine. It runs on Python 3.6 and later.

The arguments are the time that files have in the image, the folder to write under, then each module's path in the
image. The current folder stands for the image's root.
"""

import importlib.util
import marshal
import os
import struct
import sys
from types import CodeType

# The flags of a file that is held to the hash of its source, and so outlives a tool that changes times.
CHECKED_BY_HASH = 0b11


def is_hashed_by_address(value: object) -> bool:
    if isinstance(value, (tuple, frozenset)):
        return any(is_hashed_by_address(item) for item in value)
    return value is None or value is Ellipsis


def has_unstable_set(code: CodeType) -> bool:
    """Before Python 3.11, a set is written in the order of its hashes, which an address changes at every run."""
    return any(
        has_unstable_set(constant)
        if isinstance(constant, CodeType)
        else isinstance(constant, frozenset) and is_hashed_by_address(constant)
        for constant in code.co_consts
    )


def header(source: bytes, time: int) -> bytes:
    if sys.version_info >= (3, 7):  # noqa: UP036
        return importlib.util.MAGIC_NUMBER + struct.pack("<I", CHECKED_BY_HASH) + importlib.util.source_hash(source)
    return importlib.util.MAGIC_NUMBER + struct.pack("<II", time, len(source))


def compile_module(path: str, time: int, output: str) -> None:
    with open("." + path, "rb") as module:
        source = module.read()
    try:
        code = compile(source, path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # Packages also ship templates, and files for other versions of Python.
        return
    if sys.version_info < (3, 11) and has_unstable_set(code):
        return
    target = output + importlib.util.cache_from_source(path)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    with open(target, "wb") as bytecode:
        bytecode.write(header(source, time) + marshal.dumps(code))


for argument in sys.argv[3:]:
    compile_module(argument, int(sys.argv[1]), sys.argv[2])
