# Sourced by the scripts here: they run from the repository's root, and keep everything in a temporary $work.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH
export OPENBLAS_NUM_THREADS=1 PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

# Make a virtual environment with the given Python, and use it from here on.
enter_new_environment() {
  "$1" -m venv --clear "$work/venv"
  source "$work/venv/bin/activate"
  python -m pip install --upgrade "pip>=25.3"
}
