# What the tests of Ray, Dask, PARL, Spark and MPI need, and the object store.

ENGINE_PACKAGES := default-jre-headless iproute2 libopenmpi-dev mount openmpi-bin util-linux

.PHONY: engines

engines: $(VENV)/has-engines $(VENV)/parl/ready
	@scripts/system-packages.sh $(ENGINE_PACKAGES)
	@scripts/conda.sh $(VENV)/minio minio-server

# PARL pins a cloudpickle that is too old for Python 3.11, so it is installed without its pins. It
# imports every framework that it finds, so it sees only ironpickle of the main environment.
$(VENV)/parl/ready: examples/parl/requirements.txt engines.mk | $(VENV)/has-build
	@echo "Installing PARL in $(VENV)/parl/"
	@$(BIN)/python -m venv --clear --without-pip $(@D)
	@$(PIP) --python $(@D)/bin/python install --requirement $< ipython tree-sitter "tree-sitter-cuda<0.22"
	@$(PIP) --python $(@D)/bin/python install --no-deps parl==2.2.1
	@cd $(@D)/lib/python3*/site-packages && \
	  ln -s "$$(realpath --relative-to=. $(abspath $(VENV))/lib/python3*/site-packages)/ironpickle"
	@touch $@
