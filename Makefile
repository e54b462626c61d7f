# Each target installs what it needs. Python's packages go in .venv/, and the others are Debian's.
#
# In an active conda environment, or with CONDA="python=3.13 gxx=14", .venv/ is a new conda
# environment instead. It then has the compiler and the libraries too, so nothing needs sudo.

VENV := .venv
BUILD := build/release
CONDA := $(if $(wildcard $(VENV)/pyvenv.cfg),,$(if $(CONDA_PREFIX)$(wildcard $(VENV)/conda-meta),python))
TESTS := tests/python
export PYTHON ?= python3
JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= archive elf message package schema update

BIN := $(abspath $(VENV))/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
CTEST := ctest --parallel $(JOBS) --output-on-failure --progress
PYTEST := $(BIN)/pytest --numprocesses $(JOBS)
CONFIGURE_SANITIZED := cmake -S . -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="-O1 -g1" -DIRONPICKLE_TESTS=ON
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
export IRONPICKLE_BUILD := $(BUILD)

ifneq ($(CONDA),)
export IRONPICKLE_CONDA := $(abspath $(VENV))
export CONDA_PREFIX := $(IRONPICKLE_CONDA)
export PATH := $(BIN):$(PATH)
export CXX := g++
# The active environment's compiler has set these for itself.
unexport CC CFLAGS CMAKE_ARGS CMAKE_PREFIX_PATH CPPFLAGS CXXFLAGS LDFLAGS
endif

BUILD_PACKAGES := g++ cmake ninja-build python3-dev python3-venv libboost-dev libboost-context-dev \
  libcereal-dev libdlpack-dev libsodium-dev libxxhash-dev libgtest-dev libgmock-dev
TEST_PACKAGES := binutils clang git libeigen3-dev mount pkgconf util-linux
TOOL_PACKAGES := gfortran libboost-python-dev swig
BENCH_PACKAGES := libboost-serialization-dev libmsgpack-cxx-dev
CPP_FILES = $(shell git ls-files --cached --others --exclude-standard '*.cpp' '*.hpp')

.PHONY: demo test test-full test-gpu wheel bench compare lint format sanitize fuzz install frameworks system clean
.PHONY: sanitizer-builds sanitizer-packages configure-address configure-thread

demo: install $(VENV)/has-demo
	$(BIN)/python examples/notebook/demo.py

test: install $(VENV)/has-test
	@scripts/system-packages.sh $(TEST_PACKAGES)
	cmake --build $(BUILD) --target unit_tests thread_tests courier predictor
	$(CTEST) --test-dir $(BUILD)
	$(PYTEST) -m "not slow" $(TESTS)

# What takes minutes: the frameworks, the engines, huge files, more toolchains and new installs.
test-full: frameworks engines $(VENV)/has-test $(VENV)/has-lint
	@scripts/system-packages.sh $(TEST_PACKAGES) $(TOOL_PACKAGES) gdb
	cmake --build $(BUILD) --target layers courier follower
	$(PYTEST) -m "slow and not wide"

test-gpu: frameworks $(VENV)/has-test
	$(BIN)/pytest tests/gpu

wheel:
	scripts/wheel.sh $(or $(WHEEL_PYTHON),3.14) dist

include matrix.mk
include engines.mk
include docs.mk

bench: frameworks engines $(VENV)/has-test $(VENV)/has-bench
	@scripts/system-packages.sh $(BENCH_PACKAGES)
	cmake --build $(BUILD) --target native_benchmark graph_plugin layers
	$(BIN)/python benchmarks/run.py $(BUILD) $(BENCH_FLAGS)
	$(BIN)/python benchmarks/tasks.py $(BENCH_FLAGS)
	$(BIN)/python benchmarks/calls.py $(BENCH_FLAGS)
	$(BIN)/python benchmarks/weights.py $(BUILD) $(BENCH_FLAGS)

compare: frameworks $(VENV)/has-test
	@scripts/system-packages.sh $(TOOL_PACKAGES)
	cmake --build $(BUILD) --target layers
	$(BIN)/python scripts/compare.py --write

lint: install $(VENV)/has-lint $(VENV)/has-test
	@scripts/system-packages.sh $(BENCH_PACKAGES) libeigen3-dev libopenmpi-dev pkgconf
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python scripts/tidy.py $(filter %.cpp,$(CPP_FILES))

format: $(VENV)/has-lint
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

install: $(VENV)/has-build | system
	@echo "Building ironpickle, and installing it in $(VENV)/"
	@$(PIP) install --no-build-isolation --only-binary safetensors -Cbuild-dir=$(BUILD) \
	  -Ccmake.define.CMAKE_COMPILE_WARNING_AS_ERROR=ON \
	  -Ccmake.define.IRONPICKLE_TESTS=ON -Ccmake.define.IRONPICKLE_BENCHMARKS=ON .

frameworks: install $(VENV)/has-frameworks

system:
	@$(if $(CONDA),scripts/conda.sh $(VENV) $(CONDA))
	@scripts/system-packages.sh $(BUILD_PACKAGES)

$(VENV)/bin/python: | system
	$(if $(CONDA),,$(PYTHON) -m venv $(VENV))

$(VENV)/has-%: pyproject.toml | $(VENV)/bin/python
	@echo "Installing the '$*' group of pyproject.toml in $(VENV)/"
	@$(PIP) install "pip>=25.1"
	@$(PIP) install --group $*
	@touch $@

clean:
	rm -rf .venv build
