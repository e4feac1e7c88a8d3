"""Fills the loopback mirror with what cuenv locks for a template. Every address comes from that lock."""

import hashlib
import json
import re
import shutil
import subprocess
import urllib.parse
import urllib.request
import zipfile
from dataclasses import dataclass
from pathlib import Path

PYTHON_PACKAGES = ["numpy", "pillow", "pip", "setuptools", "wheel", "six"]


@dataclass
class Packages:
    """Paths are relative to the mirror."""

    manifest: str
    conda: list[str]
    wheels: list[str]

    def conda_pins(self) -> list[list[str]]:
        return [re.sub(r"\.conda$|\.tar\.bz2$", "", Path(path).name).rsplit("-", 2) for path in self.conda]

    def wheel_pins(self) -> list[list[str]]:
        return [Path(path).name.split("-")[:2] for path in self.wheels]

    def template(self) -> str:
        return self.manifest.splitlines()[0].removeprefix("template: ")

    def torch_release(self) -> str:
        version = next(pin[1] for pin in self.conda_pins() + self.wheel_pins() if pin[0] in ["pytorch", "torch"])
        return ".".join(version.split(".")[:2])


def download(url: str, path: Path) -> None:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(path.name + ".part")
        with urllib.request.urlopen(url) as answer, partial.open("wb") as file:
            shutil.copyfileobj(answer, file, 1 << 20)
        partial.rename(path)


def publish(wheel: Path, mirror: Path) -> None:
    """As PyPI does: a JSON page, and the metadata as a file of its own."""
    project = re.sub(r"[-_.]+", "-", wheel.name.split("-")[0]).lower()
    page = mirror / "simple" / project / "index.json"
    files = json.loads(page.read_text())["files"] if page.exists() else []
    if any(file["filename"] == wheel.name for file in files):
        return
    with zipfile.ZipFile(wheel) as archive, wheel.open("rb") as file:
        metadata = archive.read(next(name for name in archive.namelist() if re.fullmatch(r"[^/]+/METADATA", name)))
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    wheel.with_name(wheel.name + ".metadata").write_bytes(metadata)
    entry = {"filename": wheel.name, "url": f"../../files/{wheel.name}", "size": wheel.stat().st_size}
    entry |= {"hashes": {"sha256": digest}, "core-metadata": {"sha256": hashlib.sha256(metadata).hexdigest()}}
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text(json.dumps({"meta": {"api-version": "1.1"}, "name": project, "files": [*files, entry]}))


def stock(cuenv: list[str], spec: str, folder: Path, mirror: Path) -> Packages:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "cuenv.yaml").write_text(spec)
    subprocess.run([*cuenv, "-q", "lock"], cwd=folder, check=True)
    packages = Packages(spec, [], [])
    for kind, url in re.findall(r"^- (conda|pypi): (\S+)", (folder / "cuenv.lock").read_text(), re.MULTILINE):
        channel, subdir, name = url.rsplit("/", 2)
        path = f"conda-forge/{subdir}/{name}" if kind == "conda" else f"files/{urllib.parse.unquote(name)}"
        download(url, mirror / path)
        if kind == "conda":
            packages.conda.append(path)
            download(f"{channel}/{subdir}/repodata.json", mirror / "conda-forge" / subdir / "repodata.json")
            download(f"{channel}/{subdir}/repodata.json.zst", mirror / "conda-forge" / subdir / "repodata.json.zst")
        else:
            packages.wheels.append(path)
            publish(mirror / path, mirror)
    return packages


def stock_tools(home: Path, mirror: Path) -> None:
    """cuenv's private uv and Pythons, which a cold run fetches too."""
    for record in (home / "cache/tools").glob("*/conda-meta/*.json"):
        url = json.loads(record.read_text())["url"]
        download(url, mirror / "conda-forge" / "/".join(url.split("/")[-2:]))
