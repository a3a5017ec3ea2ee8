# The programs that the tests of snapshots roll back, suspend and move.
UNCHANGED := $(BUILD)/tests/snapshots/unchanged
TEST_PROGRAMS += $(UNCHANGED)

$(UNCHANGED): $(BUILD)/%: %.c | $(MPI_PROGRAM_NEEDS)
	$(call say,MPICC)
	@$(MPI_COMPILE) -O1 -g $< -o $@

.PHONY: soak-rollback
soak-rollback:
	@ROLLBACK_RUNS=$${ROLLBACK_RUNS:-1000} RESTORES=$${RESTORES:-1000} $(MAKE) check T=tests/snapshots/test_chaos.py
