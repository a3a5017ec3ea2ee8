# `make soak-windows` kills an origin, a target or a node this many times for each kind of window and synchronisation.
WINDOW_RUNS ?= 100

.PHONY: soak-windows
soak-windows: export WINDOW_RUNS := $(WINDOW_RUNS)
soak-windows: soak-programs $(BUILD)/tests/faults/rma/epochs $(BUILD)/tests/faults/rma/making
	$(SOAK) -n $(TEST_JOBS) tests/faults/rma/test_random_deaths.py
