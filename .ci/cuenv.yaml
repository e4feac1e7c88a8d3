# The tools of .ci/run. Their lock names download addresses, so it is not committed.
dependencies: [python=3.12, ruff, mypy, powershell, micromamba, actionlint, apptainer, rust-src=1.95.0]
