#!/usr/bin/env bash
# Installs those of the given Debian packages that are missing. Only then does it need sudo.
set -euo pipefail

if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian. Make sure that its equivalents of these are installed: $*"
  exit 0
fi

missing=()
for package in "$@"; do
  dpkg-query --show --showformat='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

echo "Installing Debian packages: ${missing[*]}"
as_root=()
[ "$(id -u)" -eq 0 ] || as_root=(sudo)
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${missing[@]}"
