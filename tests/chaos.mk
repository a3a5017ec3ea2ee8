# `make chaos` runs this many random programs under random faults. SEED is the first of their seeds.
CHAOS_RUNS ?= 1000

.PHONY: chaos
chaos: export CHAOS_RUNS := $(CHAOS_RUNS)
chaos: soak-programs $(BUILD)/tests/faults/chaos/program
	$(SOAK) -n $(TEST_JOBS) tests/faults/chaos
