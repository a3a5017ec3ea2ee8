# The jobs that the tests of `holdfast` look into.
TEST_PROGRAMS += $(BUILD)/tests/admin/hung

$(BUILD)/tests/admin/hung: tests/admin/hung.c | $(MPI_PROGRAM_NEEDS)
	$(call say,MPICC)
	@$(MPI_COMPILE) -O1 -g $< -o $@

# Checks `holdfast metrics`. Prometheus is only unpacked, and its server never runs.
.PHONY: promtool
promtool:
	@tests/support/packages.sh unpack $(SERVERS)/prometheus prometheus

test: promtool
