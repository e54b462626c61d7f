# The other Pythons, compilers and processors, and other projects' tests.

# `make test-3.14` runs `make test` in build/3.14/, in an environment of these conda-forge packages.
ENVIRONMENTS := 3.12 3.13 3.14 3.14t 3.15
packages.3.12 := python=3.12 gxx=13 pybind11=2.13
packages.3.13 := python=3.13 gxx=14
packages.3.14 := python=3.14 gxx=15
packages.3.14t := python-freethreading=3.14 clangxx=23
packages.3.15 := python=3.15 gxx=16
compiler.3.14t := clang++

.PHONY: test-matrix test-others $(ENVIRONMENTS:%=test-%)

test-matrix: $(ENVIRONMENTS:%=test-%) test-others

$(ENVIRONMENTS:%=test-%): test-%:
	$(MAKE) test VENV=build/$*/environment BUILD=build/$* CONDA="$(packages.$*)" CXX=$(or $(compiler.$*),g++)

# Debian packages CPython's tests apart.
test-others: frameworks engines $(VENV)/has-test
	@scripts/system-packages.sh $(TEST_PACKAGES) $(TOOL_PACKAGES) g++-aarch64-linux-gnu libabsl-dev qemu-user
	@$(BIN)/python -c "import test.pickletester" 2>/dev/null || scripts/system-packages.sh \
	  libpython$$($(BIN)/python -c "import sysconfig; print(sysconfig.get_python_version())")-testsuite
	cmake --build $(BUILD) --target layers courier follower
	$(PYTEST) -m wide
	$(PYTEST) tests/matrix
