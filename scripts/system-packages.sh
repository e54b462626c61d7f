#!/usr/bin/env bash
# Makes sure that the given packages are there. They go by Debian's names.
#
# - If IRONPICKLE_CONDA names a folder, they are installed in the conda environment there.
# - On Debian and its relatives, apt installs those that are missing. Only then does it need sudo.
# - Anywhere else, it says which are missing.
set -euo pipefail

python=${PYTHON:-python3}
declare -A conda_name=(
  [binutils]=binutils [clang]=clangxx [cmake]=cmake [g++]=gxx [ninja-build]=ninja [pkgconf]=pkg-config
  [python3-dev]=python [python3-venv]=pip [libboost-dev]=libboost-devel [libboost-context-dev]=libboost-devel
  [libcereal-dev]=cereal [libdlpack-dev]=dlpack [libgmock-dev]=gmock [libgtest-dev]=gtest
  [libeigen3-dev]=eigen [libsodium-dev]=libsodium [libxxhash-dev]=xxhash
  [default-jre-headless]=openjdk=17 [doxygen]=doxygen
)

program() { command -v "$1" >/dev/null || echo "the program $1"; }
header() { "${CXX:-c++}" -E -x c++ -include "$1" /dev/null &>/dev/null || echo "the header $1"; }
in_python() { "$python" -c "$1" &>/dev/null || echo "$2"; }

# Prints what this machine lacks of a package, without asking a package manager.
lack_of() {
  case $1 in
    binutils) program readelf ;;
    clang) program clang++ ;;
    default-jre-headless) program java ;;
    g++) program g++ ;;
    iproute2) PATH=$PATH:/usr/sbin program ip ;;
    libabsl-dev) header absl/base/config.h ;;
    libboost-serialization-dev) header boost/serialization/version.hpp ;;
    libeigen3-dev) pkg-config --exists eigen3 2>/dev/null || echo "Eigen's headers" ;;
    libmsgpack-cxx-dev) header msgpack.hpp ;;
    libopenmpi-dev) program mpicxx ;;
    ninja-build) program ninja ;;
    openmpi-bin) program mpirun ;;
    pkgconf) program pkg-config ;;
    python3-dev) in_python "import os, sysconfig; os.stat(sysconfig.get_path('include') + '/Python.h')" "the header Python.h" ;;
    python3-venv) in_python "import ensurepip, venv" "Python's modules venv and ensurepip" ;;
    qemu-user) program qemu-aarch64 ;;
    g++-aarch64-linux-gnu) program aarch64-linux-gnu-g++ ;;
    util-linux) program unshare ;;
    lib*) ;; # The build downloads those that it needs.
    *) program "$1" ;;
  esac
}

refuse() {
  {
    echo "This machine lacks:"
    printf '  %s\n' "$@"
    echo "Install them, and run this again."
    [ -n "${IRONPICKLE_CONDA:-}" ] || echo "Or run it in an active conda environment, where it needs no sudo."
  } >&2
  exit 1
}

check() {
  local package lack lacks=()
  for package in "$@"; do
    lack=$(lack_of "$package")
    [ -z "$lack" ] || lacks+=("$lack (on Debian: $package)")
  done
  [ ${#lacks[@]} -eq 0 ] || refuse "${lacks[@]}"
}

from_conda() {
  local package names=() others=()
  for package in "$@"; do
    if [ -n "${conda_name[$package]:-}" ]; then names+=("${conda_name[$package]}"); else others+=("$package"); fi
  done
  "$(dirname "$0")/conda.sh" "$IRONPICKLE_CONDA" "${names[@]}"
  check "${others[@]}"
}

from_debian() {
  local package missing=() as_root=()
  for package in "$@"; do
    dpkg-query --show --showformat='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0

  echo "Installing Debian packages: ${missing[*]}"
  [ "$(id -u)" -eq 0 ] || as_root=(sudo)
  "${as_root[@]}" true 2>/dev/null || refuse "sudo, to install Debian's ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${missing[@]}"
}

if [ -n "${IRONPICKLE_CONDA:-}" ]; then
  from_conda "$@"
  exit
elif command -v dpkg-query >/dev/null; then
  from_debian "$@"
else
  check "$@"
fi
if [[ " $* " == *" python3-dev "* ]] && ! "$python" -c "import sys; sys.exit(sys.version_info < (3, 11))"; then
  refuse "Python 3.11 or later: $python is older. Name another with PYTHON=."
fi
