# The jobs that the tests of `holdfast` look into.
TEST_PROGRAMS += $(BUILD)/tests/admin/hung

$(BUILD)/tests/admin/hung: tests/admin/hung.c | $(MPI_PROGRAM_NEEDS)
	$(call say,MPICC)
	@$(MPI_COMPILE) -O1 -g $< -o $@
