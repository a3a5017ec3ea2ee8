# `make soak` repeats the fault tests until rare failures would show. Each part is a target of its own, and the counts
# can be set, as in `make soak-hosts HOST_RUNS=5 SCENARIOS=partition`. SEED gives the random kills other plans.
KILL_RUNS ?= 200
HOST_RUNS ?= 20
SCENARIOS ?= test_
BUSY_SECONDS ?= 600
STOP_SECONDS ?= 10
STENCIL_FAULTS ?= 200
CHECKPOINTS ?= 1000000
REVOKES ?= 100000
SPAWNS ?= 10000

SOAK_PARTS := soak-kills soak-hosts soak-busy soak-stop soak-stencil soak-age
SOAK = @BUILD=$(BUILD) $(PYTHON) -B -m pytest -c tests/pytest.ini -q

.PHONY: soak soak-programs $(SOAK_PARTS)
soak:
	@for part in $(SOAK_PARTS) soak-jobs soak-spawns soak-windows soak-crashes; do $(MAKE) $$part || exit; done

soak-programs:
	@tests/support/packages.sh install build test
	@$(MAKE) all $(BUILD)/tests/faults/workload $(BUILD)/tests/faults/stencil $(BUILD)/tests/faults/checkpoint/aging

$(SOAK_PARTS): soak-programs

soak-kills: export KILL_RUNS := $(KILL_RUNS)
soak-kills:
	$(SOAK) -n $(TEST_JOBS) tests/faults/test_random_kills.py -k 'test_random_rank or test_random_daemon'

soak-hosts: export HOST_RUNS := $(HOST_RUNS)
soak-hosts:
	$(SOAK) -n $(TEST_JOBS) tests/faults/test_hosts.py -k '$(SCENARIOS)'

soak-busy: export BUSY_SECONDS := $(BUSY_SECONDS)
soak-busy:
	$(SOAK) tests/faults/test_false_alarms.py::test_busy_ranks

soak-stop: export STOP_SECONDS := $(STOP_SECONDS)
soak-stop:
	$(SOAK) tests/faults/test_false_alarms.py::test_everything_is_stopped_and_continued

soak-stencil: export STENCIL_FAULTS := $(STENCIL_FAULTS)
soak-stencil:
	$(SOAK) -rP -n $(TEST_JOBS) tests/faults/test_stencil.py

soak-age: export CHECKPOINTS := $(CHECKPOINTS)
soak-age: export REVOKES := $(REVOKES)
soak-age: export SPAWNS := $(SPAWNS)
soak-age:
	$(SOAK) -rP tests/faults/checkpoint/test_old_jobs.py -k do_not_grow
