# Programs for the tests of crashes, stacks and profiles. They keep their frames, and have their lines.
DEBUGGING_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/debugging/*.c))
TEST_PROGRAMS += $(DEBUGGING_TESTS)

$(DEBUGGING_TESTS): $(BUILD)/%: %.c | $(MPI_PROGRAM_NEEDS)
	$(call say,MPICC)
	@$(MPI_COMPILE) -O1 -g -fno-optimize-sibling-calls -fno-sanitize=undefined $< -o $@
