#!/usr/bin/env bash
# conda.sh FOLDER PACKAGE...: makes sure that the conda environment there has these, from conda-forge.
set -euo pipefail

prefix=$(realpath --canonicalize-missing "$1")
shift
# Earlier requests are made again, so that their versions hold.
requests=$prefix/conda-meta/requests.txt
earlier=$(cat "$requests" 2>/dev/null || true)
mapfile -t wanted < <(printf '%s\n' "$earlier" "$@" | grep . | LC_ALL=C sort -u)
[ "$(printf '%s\n' "${wanted[@]}")" != "$earlier" ] || exit 0

for tool in "${MAMBA_EXE:-}" micromamba mamba "${CONDA_EXE:-}" conda ""; do
  command -v "$tool" >/dev/null && break
done
if [ -z "$tool" ]; then
  echo "These come from conda-forge: $*. Install micromamba or conda, and run this again." >&2
  exit 1
fi

echo "Installing from conda-forge in ${prefix#"$PWD"/}/: $*"
[ -d "$prefix/conda-meta" ] && action=install || action=create
"$tool" "$action" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${wanted[@]}" >/dev/null
printf '%s\n' "${wanted[@]}" >"$requests"
