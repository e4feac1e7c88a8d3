"""How each tool is asked for the same packages. The peers get exact pins, which makes their solves easy."""

import json
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from stock import PYTHON_PACKAGES, Packages


@dataclass
class Contender:
    """Shell commands, run in the project folder. Everything that they store lies under `root`."""

    name: str
    root: Path
    variables: dict[str, str]
    # Of torch, such as 2.5.
    release: str
    solving: str
    locked: str
    idle: str
    run: str
    activate: str
    # Each takes the name of a package on PyPI.
    add: str
    drop: str
    # Like `run`, once the environment matches the project's lock. Empty for a tool that has no projects.
    run_synced: str = ""
    files: dict[str, str] = field(default_factory=dict)
    # Run once after `solving`, untimed.
    write_lock: str = "true"


def cuenv(program: str, root: Path, url: str, packages: Packages) -> Contender:
    variables = {"CUENV_HOME": str(root / "envs"), "CUENV_CACHE_DIR": str(root / "cache"), "CUENV_TORCH_INDEX": "off"}
    variables |= {"CONDA_CHANNEL_ALIAS": url, "CONDA_ALLOWLIST_CHANNELS": "conda-forge"}
    return Contender(
        "cuenv",
        root,
        variables | {"PIP_INDEX_URL": f"{url}/simple"},
        release=packages.torch_release(),
        solving=f"{program} create e --template {packages.template()} --no-check",
        locked=f"{program} sync --locked --no-check",
        idle=f"{program} sync --locked --no-check",
        run=f"{program} run --",
        activate=f"{program} activate --shell bash",
        add=f"{program} add --pip",
        drop=f"{program} drop --pip",
        run_synced=f"{program} run --",
        files={"cuenv.yaml": packages.manifest},
        write_lock=f"{program} lock",
    )


def pixi(tools: Path, root: Path, url: str, packages: Packages) -> Contender:
    lines = ["[workspace]", f'channels = ["{url}/conda-forge"]', 'platforms = ["linux-64"]']
    lines += [f'conda-pypi-map = {{"{url}/conda-forge" = "map.json"}}', "[system-requirements]", 'cuda = "12"']
    lines += ["[pypi-options]", f'index-url = "{url}/simple"', "[dependencies]"]
    lines += [
        f'"{name}" = {{version = "=={version}", build = "{build}"}}' for name, version, build in packages.conda_pins()
    ]
    lines += ["[pypi-dependencies]", *(f'"{name}" = "=={version}"' for name, version in packages.wheel_pins())]
    program = tools / "pixi"
    return Contender(
        "pixi",
        root,
        {"PIXI_CACHE_DIR": str(root / "cache"), "PIXI_HOME": str(root / "home")},
        release=packages.torch_release(),
        solving=f"{program} install",
        locked=f"{program} install --frozen",
        idle=f"{program} install --frozen",
        run=f"{program} run --as-is",
        activate=f"{program} shell-hook --as-is --shell bash",
        add=f"{program} add --pypi",
        drop=f"{program} remove --pypi",
        run_synced=f"{program} run",
        write_lock=f"{program} lock",
        files={"pixi.toml": "\n".join(lines), "map.json": json.dumps({name: name for name in PYTHON_PACKAGES})},
    )


def conda_then_uv(name: str, tools: Path, root: Path, url: str, packages: Packages) -> Contender:
    program, channel = tools / name, f"--override-channels -c {url}/conda-forge"
    pins = shlex.join("=".join(pin).replace("=", "==", 1) for pin in packages.conda_pins())
    uv = f" && {tools / 'uv'} pip install --python e/bin/python -r wheels.txt" if packages.wheels else ""
    quickly = "--satisfied-skip-solve" if name == "conda" else ""
    variables = {"CONDA_PKGS_DIRS": str(root / "cache/conda"), "MAMBA_ROOT_PREFIX": str(root / "home")}
    variables |= {"CONDA_OVERRIDE_CUDA": "12", "CONDA_NUMBER_CHANNEL_NOTICES": "0", "CONDA_NOTIFY_OUTDATED_CONDA": "no"}
    variables |= {"CONDA_CHANNEL_ALIAS": url, "CONDA_CHANNELS": "conda-forge", "CONDA_SAFETY_CHECKS": "disabled"}
    variables |= {"UV_CACHE_DIR": str(root / "cache/uv"), "UV_DEFAULT_INDEX": f"{url}/simple"}
    return Contender(
        f"{name}+uv" if packages.wheels else name,
        root,
        variables | {"UV_PYTHON_DOWNLOADS": "never", "CONDA_LOCAL_REPODATA_TTL": "1"},
        release=packages.torch_release(),
        solving=f"{program} create -qy -p $PWD/e {channel} {pins}{uv}",
        locked=f"{program} create -qy -p $PWD/e {channel} --file explicit.txt{uv and uv + ' --no-deps'}",
        idle=f"{program} install -qy -p $PWD/e {channel} {quickly} {pins}{uv}",
        run=f"{program} run -p $PWD/e",
        activate=f"{program} {'shell.bash activate' if name == 'conda' else 'shell activate -s bash'} $PWD/e",
        add=f"{tools / 'uv'} pip install --python e/bin/python",
        drop=f"{tools / 'uv'} pip uninstall --python e/bin/python",
        files={
            "wheels.txt": "\n".join("==".join(pin) for pin in packages.wheel_pins()),
            "explicit.txt": "\n".join(["@EXPLICIT", *(f"{url}/{path}" for path in packages.conda)]),
        },
    )
