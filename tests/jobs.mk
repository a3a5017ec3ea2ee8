# Too long for every run: the daemons' memory and descriptors after many jobs, and a job that spawns more processes
# than a node has mailboxes.
FLAT_JOBS ?= 5000
SPAWN_ROUNDS ?= 2200

.PHONY: soak-jobs soak-spawns
soak-jobs: all $(BUILD)/tests/mpi/process/churn
	@BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -B tests/jobs/flat.py $(FLAT_JOBS)

soak-spawns: all $(BUILD)/tests/mpi/process/churn
	timeout 1800 $(BUILD)/bin/mpiexec --virtual-nodes 1 -n 1 $(BUILD)/tests/mpi/process/churn $(SPAWN_ROUNDS)

# For the tests of upgrades: daemons that speak the next version of the daemons' protocol too, or only that.
LINK_VERSION := $(shell sed -n 's/.*define HF_LINK_VERSION //p' proto/wire/version.h)
test-programs: $(BUILD)/tests/daemon/holdfastd-next $(BUILD)/tests/daemon/holdfastd-alien

$(BUILD)/tests/daemon/holdfastd-%: daemon/net/link.c $(filter-out %/link.o,$(DAEMON_OBJECTS)) $(SHARED)
	$(call say,LINK)
	@$(COMPILE) -pthread '-DHF_LINK_VERSION=($(LINK_VERSION) + 1)' \
		'-DHF_OLDEST_LINK_VERSION=($(LINK_VERSION)$(if $(filter alien,$*), + 1))' $^ $(DAEMON_LIBRARIES) -o $@

CLUSTER_BENCH := $(addprefix $(BUILD)/tests/jobs/,slot stalls)

$(CLUSTER_BENCH): $(BUILD)/%: %.c | $(MPI_PROGRAM_NEEDS)
	$(call say,MPICC)
	@$(MPI_COMPILE) -O1 $< -Wl,--as-needed -o $@

.PHONY: bench-cluster
bench-cluster: all $(CLUSTER_BENCH) $(BUILD)/tests/daemon/holdfastd-next
	@$(UNPACK_SLURM)
	@BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -B tests/jobs/bench.py

.PHONY: soak-forming soak-upgrades
soak-forming:
	@FORMING_RUNS=$${FORMING_RUNS:-100} FORMING_NODES=64 FORMING_LOAD=$$(nproc) \
		$(MAKE) check TEST_JOBS=1 T='tests/daemon/test_forming.py -k at_once'

soak-upgrades:
	@UPGRADE_RUNS=$${UPGRADE_RUNS:-100} $(MAKE) check T='tests/daemon/test_upgrade.py -k through_upgrades'
