#!/usr/bin/env bash
# Measures `doctor` beside an import, and the shell hook. Needs hyperfine, and builds torch14 and torch-1.13-cu117.
# usage: benches/overhead.sh [CUENV]
set -euo pipefail
cuenv=$(realpath "${1:-target/release/cuenv}")
work=$(mktemp -d)
trap '"$cuenv" -q remove "$work/a"; "$cuenv" -q remove "$work/b"; rm -rf "$work"' EXIT

median() {
    local label=$1 runs=$2 command=$3
    hyperfine --shell=none --warmup 3 --runs "$runs" --export-csv "$work/times.csv" -n x "$command" >/dev/null 2>&1
    awk -F, -v label="$label" 'NR == 2 { printf "%-44s %9.1f ms  (±%.1f)\n", label, $4 * 1000, $3 * 1000 }' "$work/times.csv"
}

for project in a:torch14 b:torch-1.13-cu117; do
    mkdir "$work/${project%:*}" && cd "$work/${project%:*}"
    "$cuenv" -q init --template "${project#*:}" && "$cuenv" -q sync
    python=$("$cuenv" run -- sh -c 'command -v python')
    echo "${project#*:}"
    median "  python -c 'import torch'" 10 "$python -c 'import torch'"
    median "  cuenv doctor" 10 "$cuenv doctor"
done

# The hook as bash runs it, with its subshell, over 200 prompts.
# Takes a label, and the project that every other prompt is in.
hook() {
    bash --norc -c 'eval "$("$0" hook bash)"; cd "$1/a"; _cuenv_hook
        start=${EPOCHREALTIME/./}; for _ in {1..100}; do cd "$1/$2"; _cuenv_hook; cd "$1/a"; _cuenv_hook; done
        echo $(((${EPOCHREALTIME/./} - start) / 200))' "$cuenv" "$work" "$2" | awk -v label="$1" '{ printf "%-44s %9.1f ms  (mean)\n", label, $1 / 1000 }'
}
hook "hook, unchanged prompt" a
hook "hook, switch" b
