# The jobs that the tests of `holdfast` look into.
ADMIN_PROGRAMS := $(addprefix $(BUILD)/tests/admin/,hung patient)
TEST_PROGRAMS += $(ADMIN_PROGRAMS)

$(ADMIN_PROGRAMS): $(BUILD)/%: %.c | $(MPI_PROGRAM_NEEDS)
	$(call say,MPICC)
	@$(MPI_COMPILE) -O1 -g $< -o $@

# Checks `holdfast metrics`. Prometheus is only unpacked, and its server never runs.
.PHONY: promtool
promtool:
	@tests/support/packages.sh unpack $(SERVERS)/prometheus prometheus

test: promtool
