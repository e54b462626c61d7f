# Each target installs what it needs: Debian packages that are missing, and Python ones in .venv/.

PYTHON ?= python3
JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= archive elf message package schema

BIN := $(CURDIR)/.venv/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
CTEST := ctest --parallel $(JOBS) --output-on-failure --progress
PYTEST := $(BIN)/pytest --numprocesses $(JOBS)
CONFIGURE_SANITIZED := cmake -S . -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="-O1 -g1" -DIRONPICKLE_TESTS=ON
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)

BUILD_PACKAGES := g++ cmake ninja-build python3-dev python3-venv libboost-dev libboost-context-dev \
  libcereal-dev libdlpack-dev libsodium-dev libxxhash-dev libgtest-dev libgmock-dev
TEST_PACKAGES := binutils clang git mount util-linux
BENCH_PACKAGES := libboost-serialization-dev libmsgpack-cxx-dev
CPP_FILES = $(shell git ls-files --cached --others --exclude-standard '*.cpp' '*.hpp')

.PHONY: demo test test-full test-matrix bench compare lint format sanitize fuzz install frameworks system clean
.PHONY: sanitizer-builds sanitizer-packages configure-address configure-thread

demo: install .venv/has-demo
	$(BIN)/python examples/notebook/demo.py

test: install .venv/has-test
	@scripts/system-packages.sh $(TEST_PACKAGES)
	cmake --build build/release --target unit_tests thread_tests courier predictor
	$(CTEST) --test-dir build/release
	$(PYTEST) -m "not slow"

# What takes minutes: the frameworks, the engines, huge files, more toolchains and new installs.
test-full: frameworks engines .venv/has-test
	@scripts/system-packages.sh $(TEST_PACKAGES)
	cmake --build build/release --target layers courier
	$(PYTEST) -m slow

# Real libraries' objects, and CPython's and cereal's own tests. Debian packages CPython's apart.
test-matrix: install .venv/has-test .venv/mlpack/ready
	@$(BIN)/python -c "import test.pickletester" 2>/dev/null || scripts/system-packages.sh \
	  libpython$$($(BIN)/python -c "import sysconfig; print(sysconfig.get_python_version())")-testsuite
	$(PYTEST) tests/matrix

.venv/mlpack/ready: | .venv/pyvenv.cfg
	@command -v micromamba >/dev/null || \
	  { echo "mlpack comes from conda-forge. Install micromamba, and run this again."; exit 1; }
	@echo "Installing mlpack in $(@D)/"
	@micromamba create --yes --quiet --prefix $(CURDIR)/$(@D) --channel conda-forge mlpack=4.7.0
	@touch $@

include engines.mk

bench: frameworks .venv/has-test
	@scripts/system-packages.sh $(BENCH_PACKAGES)
	cmake --build build/release --target native_benchmark graph_plugin layers
	$(BIN)/python benchmarks/run.py build/release $(BENCH_FLAGS)

compare: frameworks .venv/has-test
	cmake --build build/release --target layers
	$(BIN)/python scripts/compare.py --write

lint: install .venv/has-lint .venv/has-test
	@scripts/system-packages.sh $(BENCH_PACKAGES) libopenmpi-dev
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python scripts/tidy.py $(filter %.cpp,$(CPP_FILES))

format: .venv/has-lint
	$(BIN)/clang-format -i $(CPP_FILES)
	$(BIN)/ruff check --fix-only --quiet
	$(BIN)/ruff format

sanitize: sanitizer-builds
	$(CTEST) --test-dir build/address
	$(CTEST) --test-dir build/thread

fuzz: configure-address
	cmake --build build/address --target $(FUZZ_TARGETS:%=fuzz_%)
	for target in $(FUZZ_TARGETS); do \
	  mkdir -p build/fuzz/corpus/$$target && \
	  build/address/tests/fuzz/fuzz_$$target -max_total_time=$(FUZZ_SECONDS) -rss_limit_mb=1024 -timeout=10 -verbosity=0 \
	    -print_final_stats=1 -artifact_prefix=build/fuzz/ build/fuzz/corpus/$$target || exit 1; \
	done

# These builds have no Python in them. The tests under ASan and UBSan share one with the fuzzers.
sanitizer-builds: configure-address configure-thread
	cmake --build build/address --target unit_tests thread_tests $(FUZZ_TARGETS:%=fuzz_%)
	cmake --build build/thread --target thread_tests

configure-address: sanitizer-packages
	$(CONFIGURE_SANITIZED) -B build/address -DIRONPICKLE_SANITIZE=address,undefined \
	  -DCMAKE_CXX_COMPILER=clang++ -DIRONPICKLE_FUZZERS=ON

configure-thread: system
	$(CONFIGURE_SANITIZED) -B build/thread -DIRONPICKLE_SANITIZE=thread

sanitizer-packages: system
	@scripts/system-packages.sh clang libclang-rt-dev

install: .venv/has-build | system
	@echo "Building ironpickle, and installing it in .venv/"
	@$(PIP) install --no-build-isolation -Cbuild-dir=build/release -Ccmake.define.CMAKE_COMPILE_WARNING_AS_ERROR=ON \
	  -Ccmake.define.IRONPICKLE_TESTS=ON -Ccmake.define.IRONPICKLE_BENCHMARKS=ON .

frameworks: install .venv/has-frameworks

system:
	@scripts/system-packages.sh $(BUILD_PACKAGES)

.venv/pyvenv.cfg: | system
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | .venv/pyvenv.cfg
	@echo "Installing the '$*' group of pyproject.toml in .venv/"
	@$(PIP) install "pip>=25.1"
	@$(PIP) install --group $*
	@touch $@

clean:
	rm -rf .venv build
