# The launcher's tests against real servers, which are unpacked here and never installed.
SERVERS ?= build/servers
export SERVERS

.PHONY: sshd
sshd:
	@tests/support/packages.sh unpack $(SERVERS)/ssh openssh-server

test: sshd

PMIX_CLIENT := $(BUILD)/tests/launcher/pmix_client
TEST_PROGRAMS += $(PMIX_CLIENT)

$(PMIX_CLIENT): tests/launcher/pmix_client.c
	$(call say,CC)
	@$(CC) $(SOURCE_FLAGS) $(CFLAGS) $< $$(pkg-config --libs pmix) -pthread -o $@

SURVIVOR := $(BUILD)/tests/launcher/survivor
TEST_PROGRAMS += $(SURVIVOR)

$(SURVIVOR): tests/launcher/survivor.c | $(MPI_PROGRAM_NEEDS)
	$(call say,MPICC)
	@$(MPI_COMPILE) -O1 -g $< -o $@

# These are too heavy for every run. The first needs root, and the second installs Open MPI as `make bench` does.
.PHONY: test-slurm test-openmpi
UNPACK_SLURM = tests/support/packages.sh unpack $(SERVERS)/slurm slurmctld slurmd slurm-client slurm-wlm-basic-plugins munge
launcher_suite = BUILD=$(BUILD) PEER_DIR=$(PEER_DIR) $(PYTHON) -B -m pytest -c tests/pytest.ini -q tests/launcher/$(1)

test-slurm: all $(BUILD)/tests/snapshots/unchanged $(BUILD)/examples/heat $(BUILD)/tests/mpi/launched $(SURVIVOR)
	@tests/support/packages.sh install build test
	@$(UNPACK_SLURM)
	@$(call launcher_suite,with_slurm.py)

test-openmpi: all $(BUILD)/examples/heat $(BUILD)/tests/mpi/launched $(SURVIVOR)
	@tests/support/packages.sh install build test
	@$(call launcher_suite,with_openmpi.py)
