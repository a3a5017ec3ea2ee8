# `make lint` checks every file; `make lint FILES="a.c b.h"` only those. `make format` fixes the layout.
FILES ?= $(shell find daemon examples include launcher libmpi proto tests .ci -type f)
C_FILES = $(filter %.c %.h,$(FILES))
TIDIED = $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(FILES)))

.PHONY: lint lint-c lint-scripts format
lint:
	@tests/support/packages.sh install build test lint
	@$(MAKE) lint-c lint-scripts

lint-c: $(TIDIED)
	@$(if $(C_FILES),clang-format --dry-run --Werror $(C_FILES))

lint-scripts:
	@$(if $(filter %.sh %.bash .ci/run,$(FILES)),shellcheck $(filter %.sh %.bash .ci/run,$(FILES)))
	@$(if $(filter %.py,$(FILES)),$(PYTHON) -m flake8 $(filter %.py,$(FILES)))
	@$(PYTHON) -m mypy --strict --cache-dir=$(BUILD)/mypy --no-error-summary $(API_GENERATOR) $(wildcard tests/bench/*.py)
	@$(PYTHON) -m mypy --strict --cache-dir=$(BUILD)/mypy --no-error-summary --ignore-missing-imports \
		libmpi/bindings/python/holdfast examples/*.py

$(BUILD)/tidy/%.ok: %.c .clang-tidy | $(GENERATED)
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(SOURCE_FLAGS) >$@.log 2>&1 || { cat $@.log; false; }
	@touch $@

format:
	@clang-format -i $(C_FILES)
