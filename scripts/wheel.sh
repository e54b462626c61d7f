#!/usr/bin/env bash
# wheel.sh PYTHON_VERSION FOLDER: writes the source archive there, and a manylinux_2_28 wheel that is
# built from it. The tools come from conda-forge, and the C++ dependencies are the pinned releases.
#
# manylinux_2_28 allows glibc 2.28, and the symbols of g++ 7's libstdc++. C++20 needs later ones. So,
# as in manylinux's own images, the linker takes what it can from the old shared library, and only the
# rest from the compiler's static one. That rest, such as std::filesystem, has no state. A process
# then still has one C++ runtime, which we share with its plugins.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$PWD/build/wheel
tools=$work/python-$1
machine=$(uname -m)
platform=linux-${machine/x86_64/64}

# A later g++ makes <iostream> need a new symbol, whose static definition has streams of its own.
scripts/conda.sh "$tools" "python=$1" pip "gxx_impl_$platform=12" "sysroot_$platform=2.28" patchelf
scripts/conda.sh "$work/old" libstdcxx-ng=7
"$tools/bin/python" -m pip install --quiet --disable-pip-version-check --root-user-action ignore auditwheel build

rm -rf "$work/link" "$work/built"
mkdir -p "$work/link"
echo "INPUT(\"$work/old/lib/libstdc++.so.6\" libstdc++.a)" >"$work/link/libstdc++.so"

compiler=$tools/bin/$machine-conda-linux-gnu
export PATH=$tools/bin:$PATH CC=$compiler-gcc CXX=$compiler-g++ CFLAGS='' CXXFLAGS='' CMAKE_ARGS=''
# conda has added its own folder, as a run path, to the compiler's built-in rules.
"$CXX" -dumpspecs >"$work/link/specs"
export LDFLAGS="-specs=\"$work/link/specs\" -L\"$work/link\" -Wl,--exclude-libs,ALL"
python -m build --outdir "$work/built" -Ccmake.define.IRONPICKLE_PINNED=ON
auditwheel repair --plat "manylinux_2_28_$machine" --only-plat --wheel-dir "$2" "$work"/built/*.whl
cp "$work"/built/*.tar.gz "$2"
