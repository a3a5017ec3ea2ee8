# `make test` sets the machine up and runs every test. `make check T=tests/mpi/p2p` runs some, and installs nothing.
T ?= tests
TEST_JOBS ?= 4

test_programs = $(patsubst %.c,$(BUILD)/%,$(call sources,$(1)))
MPI_TESTS := $(call test_programs,tests/mpi tests/faults)
UNIT_TESTS := $(call test_programs,tests/unit)
# Other files under tests/ add theirs.
TEST_PROGRAMS += $(MPI_TESTS) $(UNIT_TESTS)

.PHONY: test check test-programs
test:
	@tests/support/packages.sh install build test
	@$(MAKE) check

test-programs: all $(TEST_PROGRAMS) $(patsubst %.c,$(BUILD)/%,$(wildcard examples/*.c))

check: test-programs
	@BUILD=$(BUILD) $(PYTHON) -B -m pytest -c tests/pytest.ini -q -n $(TEST_JOBS) $(T)

$(MPI_TESTS): $(BUILD)/%: %.c | $(MPI_PROGRAM_NEEDS)
	$(call say,MPICC)
	@$(MPI_COMPILE) -O1 -g $< -lm $(LIBC_PARTS) -o $@

# A unit test takes what it needs of the product's insides from one archive.
$(BUILD)/obj/insides.a: $(filter-out %/main.o,$(DAEMON_OBJECTS)) $(LIBRARY_OBJECTS)
	$(call say,AR)
	@rm -f $@ && $(AR) qcs $@ $^

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/obj/insides.a $(SHARED)
	$(call say,LINK)
	@$(LINK) $^ $$(pkg-config --libs check) $(DAEMON_LIBRARIES) -o $@
