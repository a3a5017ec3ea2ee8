# The tests that run several threads, under ThreadSanitizer: the program's own, the library's, and the daemon's.
THREAD_TESTS := $(addprefix tests/,faults/transport/computing.c \
	mpi/threads/messages.c mpi/comm/threads.c mpi/env/lifetime.c mpi/env/sessions.c \
	mpi/p2p/partitioned.c mpi/rma/threads.c mpi/rma/operations.c mpi/rma/semantics.c mpi/tools/catalogue.c \
	mpi/tools/traffic.c mpi/checkpoint/calls.c mpi/io/calls.c faults/p2p/threads.c faults/p2p/midway.c \
	faults/rma/deaths.c faults/tools/events.c mpi/threads/callbacks.c)

.PHONY: check-threads run-thread-tests
# GCC warns of each fence, which the sanitizer ignores. Ours order memory between processes, which it cannot see.
check-threads:
	@$(MAKE) run-thread-tests BUILD=$(BUILD)/threads SANITIZE=thread CPPFLAGS='-Wno-tsan -Wno-unknown-warning-option'

# The sanitizer needs its part of the address space free, which randomization may not leave.
run-thread-tests: $(PROGRAMS) $(THREAD_TESTS:%.c=$(BUILD)/%)
	@BUILD=$(BUILD) setarch -R $(PYTHON) -B -m pytest -c tests/pytest.ini -q -n $(TEST_JOBS) $(THREAD_TESTS)
