# Trials that download or build too much for `make check`. docs/testing.md describes them.
PYTHON_DIR ?= $(BUILD)/mpi4py
MPI4PY ?= mpi4py

.PHONY: check-packages check-python
check-packages:
	@$(MAKE) deb dist
	@tests/packaging/trial.sh $(BUILD)/holdfast_$(VERSION)_*.deb $(BUILD)/holdfast-$(VERSION).tar.gz

check-python: all $(BUILD)/examples/ring_repair $(PYTHON_DIR)/mpi4py.built
	@BUILD=$(BUILD) MPI_PYTHON=$(abspath $(PYTHON_DIR))/bin/python $(PYTHON) -B -m pytest -c tests/pytest.ini -q \
		tests/packaging/with_python.py

$(PYTHON_DIR)/mpi4py.built: | all
	micromamba create -q -y -p $(abspath $(PYTHON_DIR)) --override-channels -c conda-forge python cython setuptools pip
	MPICC=$(abspath $(BUILD))/bin/mpicc $(PYTHON_DIR)/bin/pip install -q --no-cache-dir --no-build-isolation \
		--no-binary mpi4py $(MPI4PY)
	@touch $@
