# `make coverage` runs the tests, and says how many of the handwritten lines of C ran. docs/testing.md has the method.
COVERAGE_BUILD ?= $(BUILD)/coverage
COVERAGE_CC ?= clang
COVERAGE_FLOOR_PERCENT := 90
COUNTS := $(COVERAGE_BUILD)/counts

# The counters live in mapped files (%c), because many processes end by SIGKILL, _exit or exec. The processes of one
# program share a few files (%4m), so they must count atomically.
ifdef COUNTED
COUNTING := -fprofile-instr-generate=$(abspath $(BUILD))/counts/%c%4m.profraw
CODE_FLAGS += $(COUNTING) -fcoverage-mapping -fprofile-update=atomic -mllvm -runtime-counter-relocation
LINK += $(COUNTING)
endif

.PHONY: coverage coverage-add coverage-report
coverage:
	@tests/support/packages.sh install build test coverage
	@rm -rf $(COUNTS)
	@$(MAKE) sshd promtool
	@$(MAKE) coverage-add

# The default ACL lets other users' processes count too, whatever their umask.
coverage-add:
	@mkdir -p $(COUNTS) && chmod 777 $(COUNTS) && setfacl --default --modify group::rw,other::rw $(COUNTS)
	@$(MAKE) check COUNTED=1 CRASH_POINTS=1 BUILD=$(COVERAGE_BUILD) CC='$(COVERAGE_CC)' CFLAGS=-O1; \
		passed=$$?; $(MAKE) coverage-report && exit $$passed

coverage-report:
	@tests/support/coverage.sh $(COVERAGE_BUILD) $(COVERAGE_FLOOR_PERCENT)
