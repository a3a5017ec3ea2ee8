# `make chaos` runs this many random programs under random faults, and `make soak-crashes` this many with random crash
# points. SEED is the first of their seeds.
CHAOS_RUNS ?= 1000
CRASH_RUNS ?= 2000

.PHONY: chaos soak-crashes
chaos: export CHAOS_RUNS := $(CHAOS_RUNS)
chaos: soak-programs $(BUILD)/tests/faults/chaos/program $(BUILD)/tests/faults/endings/worker
	$(SOAK) -n $(TEST_JOBS) tests/faults/chaos/test_chaos.py tests/faults/chaos/test_exit_status.py

ifeq ($(CRASH_POINTS),)
soak-crashes:
	@$(MAKE) soak-crashes BUILD=$(BUILD)/crash-points CRASH_POINTS=1
else
soak-crashes: export CRASH_RUNS := $(CRASH_RUNS)
soak-crashes: soak-programs $(BUILD)/tests/faults/chaos/program
	$(SOAK) -n $(TEST_JOBS) tests/faults/chaos/test_crash_points.py
endif
