# The programs that the tests of snapshots roll back, suspend and move.
UNCHANGED := $(addprefix $(BUILD)/tests/snapshots/,unchanged bench)
TEST_PROGRAMS += $(UNCHANGED) $(if $(HAVE_FORTRAN),$(BUILD)/tests/snapshots/relax)

$(UNCHANGED): $(BUILD)/%: %.c | $(MPI_PROGRAM_NEEDS)
	$(call say,MPICC)
	@$(MPI_COMPILE) -O1 -g $< -o $@

$(BUILD)/tests/snapshots/relax: tests/snapshots/relax.f90 $(BUILD)/obj/modules.o | $(FORTRAN_PRODUCTS)
	$(call say,MPIFC)
	@$(BUILD)/bin/mpifort -O1 -fopenmp -J$(@D) $< -o $@

.PHONY: soak-rollback bench-snapshots
bench-snapshots: all $(UNCHANGED)
	@BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -B tests/snapshots/bench.py

soak-rollback:
	@ROLLBACK_RUNS=$${ROLLBACK_RUNS:-1000} RESTORES=$${RESTORES:-1000} $(MAKE) check T=tests/snapshots/test_chaos.py
