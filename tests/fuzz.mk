# `make fuzz` runs each of the libFuzzer targets in FUZZ for FUZZ_SECONDS. docs/testing.md describes them.
FUZZ ?= control peers frames hostfile config state checkpoint
FUZZ_SECONDS ?= 600
FUZZ_CC ?= clang
FUZZ_DIR := $(BUILD)/tests/fuzz
FUZZ_SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_PROTOC = protoc-c --proto_path=proto/wire --proto_path=tests/fuzz

# The product's files that each target may draw on, and its own helpers.
fuzzed = $(patsubst %.c,$(FUZZ_DIR)/obj/%.o,$(1))
FUZZED_DAEMON := $(filter-out %/main.c %/reaper.c %/process.c %/standing.c,$(call sources,daemon))
FUZZED_RUNTIME := $(addprefix libmpi/base/,error.c object.c settings.c statistics.c state.c lock.c) \
	$(call sources,libmpi/progress)
$(FUZZ_DIR)/control.a $(FUZZ_DIR)/peers.a $(FUZZ_DIR)/state.a: $(call fuzzed,$(FUZZED_DAEMON))
$(FUZZ_DIR)/frames.a: $(call fuzzed,$(call sources,libmpi/message) libmpi/transport/framing.c libmpi/transport/peer.c \
	$(addprefix libmpi/datatype/,serial.c shape.c plan.c copy.c cursor.c handle.c predefined.c) $(FUZZED_RUNTIME))
$(FUZZ_DIR)/hostfile.a: $(call fuzzed,$(addprefix launcher/mpiexec/,abi.c command_file.c host_list.c hosts.c \
	mapping.c options.c programs.c slurm.c))
$(FUZZ_DIR)/config.a: $(call fuzzed,daemon/main/options.c daemon/main/config_file.c libmpi/base/settings_text.c \
	$(FUZZED_RUNTIME))
$(FUZZ_DIR)/checkpoint.a: $(call fuzzed,$(addprefix libmpi/checkpoint/,source.c inspect.c) \
	$(addprefix libmpi/client/,checkpoints.c provenance.c) $(FUZZED_RUNTIME))
$(FUZZ_DIR)/control.o $(FUZZ_DIR)/peers.o: $(call fuzzed,$(wildcard tests/fuzz/scene*.c) $(GEN)/script.pb-c.c)
$(FUZZ_DIR)/control.o $(FUZZ_DIR)/peers.o $(FUZZ_DIR)/state.o: $(call fuzzed,tests/fuzz/mutator.c)
$(FUZZ_DIR)/hostfile.o $(FUZZ_DIR)/config.o: $(call fuzzed,tests/fuzz/command.c)

.PHONY: fuzz fuzz-programs
fuzz:
	@tests/support/packages.sh install build fuzz
	@$(MAKE) $(FUZZ:%=fuzz-%)

fuzz-programs: $(FUZZ:%=$(FUZZ_DIR)/%.fuzzer)

fuzz-%: $(FUZZ_DIR)/%.fuzzer
	@tests/fuzz/run.sh $(FUZZ_DIR) $* $(FUZZ_SECONDS)

$(GEN)/script.pb-c.c: tests/fuzz/script.proto $(GEN)/protos.made
	$(call say,PROTO)
	@$(FUZZ_PROTOC) --c_out=$(GEN) $<

FUZZ_OWN := $(wildcard tests/fuzz/*.c)
$(call fuzzed,$(FUZZ_OWN)) $(FUZZ_OWN:%.c=$(BUILD)/tidy/%.ok): | $(GEN)/script.pb-c.c

FUZZ_SANDBOX := $(call fuzzed,tests/fuzz/sandbox.c tests/fuzz/system.c)
FUZZ_FLAGS = $(FUZZ_SANITIZERS) -fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth
$(call fuzzed,$(FUZZ_OWN) $(PROTO_SOURCES) $(GEN)/script.pb-c.c): FUZZ_FLAGS = $(FUZZ_SANITIZERS)
$(call fuzzed,$(addprefix proto/base/,map.c buffer.c util.c)): FUZZ_FLAGS = $(FUZZ_SANITIZERS)
$(FUZZ_SANDBOX): FUZZ_FLAGS =

# Warnings are fatal: a target that has fallen behind the product's types would report its own faults as findings.
$(FUZZ_DIR)/obj/%.o: %.c | $(GENERATED)
	$(call say,CLANG)
	@$(FUZZ_CC) $(SOURCE_FLAGS) -O1 -gline-tables-only -fno-strict-aliasing -fno-omit-frame-pointer $(FUZZ_FLAGS) \
		-Werror -MMD -MP -c $< -o $@

$(FUZZ_DIR)/%.a: $(call fuzzed,$(call sources,proto) $(PROTO_SOURCES)) tests/fuzz.mk
	$(call say,AR)
	@rm -f $@ && $(AR) qcs $@ $(filter %.o,$^)

# A target, the product and its libraries become one object, whose calls and variables are handed to the sandbox. Where
# a target defines one of the product's functions, its own is used.
$(FUZZ_DIR)/%.o: $(FUZZ_DIR)/obj/tests/fuzz/%.o $(FUZZ_DIR)/%.a $(FUZZ_SANDBOX)
	$(call say,LD)
	@$(FUZZ_CC) -r -nostdlib -Wl,--allow-multiple-definition $(filter-out $(FUZZ_SANDBOX) %.a,$^) $(filter %.a,$^) \
		-l:libuv_a.a -l:libprotobuf-c.a -o $@
	@objcopy --rename-section .data=product_data --rename-section .bss=product_bss \
		$$(nm $(FUZZ_SANDBOX) | sed -n 's/.* T sandboxed_\(.*\)/--redefine-sym \1=sandboxed_\1/p') $@

# A function of the product that is left out is one that the target cannot reach. If it does, that is a finding.
$(FUZZ_DIR)/%.fuzzer: $(FUZZ_DIR)/%.o $(FUZZ_SANDBOX)
	$(call say,LINK)
	@$(FUZZ_CC) $(FUZZ_SANITIZERS) -fsanitize=fuzzer -no-pie -Wl,--unresolved-symbols=ignore-all,-z,lazy $^ -lhwloc -lssl -lcrypto -lisal -lsqlite3 -o $@
