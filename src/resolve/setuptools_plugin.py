"""A setuptools plugin that rewrites the version ranges in an old `setup.py` in today's syntax.

It runs in every build, on Python 3.6 and later. The rules are cuenv's own, from a file beside it.
"""

import json
import re
from pathlib import Path
from typing import Any

REWRITES = json.loads(Path(__file__).with_name("rewrites.json").read_text())


def modernized(line: str) -> str:
    parts = re.match(r"([^<>=!~;@#]*)([<>=!~][^;@#]*)(.*)", line)
    if not parts:
        return line
    name, versions, rest = parts.groups()
    for pattern, replacement in REWRITES:
        versions = re.sub(pattern, replacement, versions)
    return name + versions + rest


def modernized_all(value: Any) -> Any:
    if isinstance(value, str):
        return "\n".join(modernized(line) for line in value.splitlines())
    if isinstance(value, (list, tuple)):
        return [modernized_all(item) for item in value]
    if isinstance(value, dict):
        return {extra: modernized_all(lines) for extra, lines in value.items()}
    return value


def modernize(distribution: Any) -> None:
    for key in ["install_requires", "extras_require", "setup_requires", "tests_require", "python_requires"]:
        if getattr(distribution, key, None):
            setattr(distribution, key, modernized_all(getattr(distribution, key)))


# Before setuptools' own step, which refuses the old syntax.
modernize.order = -1  # type: ignore[attr-defined]
