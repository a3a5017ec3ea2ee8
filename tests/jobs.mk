# Too long for every run: the daemons' memory and descriptors after many jobs, and a job that spawns more processes
# than a node has mailboxes.
FLAT_JOBS ?= 5000
SPAWN_ROUNDS ?= 2200

.PHONY: soak-jobs soak-spawns
soak-jobs: all $(BUILD)/tests/mpi/process/churn
	@BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -B tests/jobs/flat.py $(FLAT_JOBS)

soak-spawns: all $(BUILD)/tests/mpi/process/churn
	timeout 1800 $(BUILD)/bin/mpiexec --virtual-nodes 1 -n 1 $(BUILD)/tests/mpi/process/churn $(SPAWN_ROUNDS)
