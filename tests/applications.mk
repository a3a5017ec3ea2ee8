# `make applications` runs other people's binaries under Holdfast on two test hosts, and under the MPICH that they were
# built for. It downloads them into APPLICATION_DIR. APPLICATIONS selects by name, as pytest's -k does.
APPLICATION_DIR ?= $(BUILD)/applications
APPLICATIONS ?=

.PHONY: applications
applications:
	@tests/support/packages.sh install build test
	@tests/applications/install.sh $(APPLICATION_DIR)
	@$(MAKE) all
	@BUILD=$(BUILD) APPLICATION_DIR=$(abspath $(APPLICATION_DIR)) $(PYTHON) -B -m pytest -c tests/pytest.ini -q \
		-k '$(APPLICATIONS)' $(addprefix tests/applications/,compare.py roll_back.py from_openmpi.py)
