# `make` builds into $(BUILD), usable in place. Tests, lint and benchmarks have their targets in tests/*.mk.
BUILD ?= build
CFLAGS ?= -O2 -g
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
# WERROR=1 makes warnings fatal. SANITIZE=address,undefined instruments everything, programs built by mpicc included.
WERROR ?=
SANITIZE ?=
# CRASH_POINTS=1 lets tests kill a process at a named step; see proto/base/crash_point.h.
CRASH_POINTS ?= $(if $(SANITIZE),1)

MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(MAKELEVEL)$(filter -j%,$(MAKEFLAGS)),0)
MAKEFLAGS += -j$(shell nproc)
endif
.DELETE_ON_ERROR:
.SECONDARY:

VERSION := $(shell sed -n 's/.*HF_VERSION "\(.*\)"/\1/p' proto/wire/version.h)
GEN := $(BUILD)/gen
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(if $(WERROR),-Werror)
PMIX_FLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I pmix 2>/dev/null))
SOURCE_FLAGS := -std=gnu11 -D_GNU_SOURCE -include proto/base/old_libc.h -I. -I$(GEN) -I$(BUILD)/include $(PMIX_FLAGS) $(WARNINGS)
# With strict aliasing, GCC 12 moves the load of an intrusive list's head out of a loop that unlinks elements.
CODE_FLAGS := -fPIC -fvisibility=hidden -fno-plt -fno-strict-aliasing $(if $(CRASH_POINTS),-DHF_CRASH_POINTS)
COMPILE = $(CC) $(SOURCE_FLAGS) $(CODE_FLAGS) $(SANITIZER_FLAGS) $(CPPFLAGS) $(CFLAGS) $(FILE_FLAGS)
LINK = $(CC) $(SANITIZER_FLAGS) $(CFLAGS) $(LDFLAGS) -pthread -Wl,--as-needed
# Before glibc 2.34 these are libraries of their own.
LIBC_PARTS := -pthread -ldl -lrt
say = @printf '  %-5s %s\n' '$(1)' '$@'; mkdir -p $(@D)

sources = $(sort $(shell find $(1) -name '*.c'))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

PROTOS := $(wildcard proto/wire/*.proto)
PROTO_SOURCES := $(PROTOS:proto/wire/%.proto=$(GEN)/%.pb-c.c)
API_TABLES := $(wildcard libmpi/api/table/*.api)
API_SOURCES := $(API_TABLES:libmpi/api/table/%.api=$(GEN)/api/%.c)
API_GENERATOR := $(wildcard libmpi/api/generator/*.py)
HEADERS := $(addprefix $(BUILD)/include/,mpi.h mpi-ext.h mpi-functions.h)
GENERATED := $(HEADERS) $(GEN)/protos.made

SHARED := $(BUILD)/obj/proto.a
LIBRARY := $(BUILD)/lib/libmpi_abi.so.1
LIBRARY_OBJECTS := $(call objects,$(filter-out libmpi/bindings/%,$(call sources,libmpi)) $(API_SOURCES))
DAEMON_OBJECTS := $(call objects,$(call sources,daemon))
DAEMON_LIBRARIES := -luv -lssl -lcrypto -lisal -lsqlite3 -lhwloc -lprotobuf-c $(LIBC_PARTS)
PROGRAMS := $(addprefix $(BUILD)/bin/,holdfastd holdfast holdfast-pmix holdfast-symbols mpiexec mpirun mpicc mpicxx mpic++)

STATIC_PROTOBUF := $(if $(SANITIZE),,$(wildcard $(shell $(CC) -print-file-name=libprotobuf-c.a)))

.PHONY: all clean demo
all: $(if $(STATIC_PROTOBUF),$(BUILD)/lib/libmpi_abi.a)
all: $(HEADERS) $(LIBRARY) $(BUILD)/lib/libmpi_abi.so $(BUILD)/lib/libholdfast_undo.so $(PROGRAMS)

demo:
	@tests/support/packages.sh install build
	@$(MAKE) all
	@examples/demo.sh $(BUILD)

clean:
	rm -rf $(BUILD)

$(GEN)/packages.found:
	@tests/support/packages.sh check build
	@mkdir -p $(@D) && touch $@

$(GEN)/protos.made: $(PROTOS) | $(GEN)/packages.found
	$(call say,PROTO)
	@protoc-c --proto_path=proto/wire --c_out=$(GEN) $(PROTOS) && touch $@

$(PROTO_SOURCES) $(PROTO_SOURCES:.c=.h): $(GEN)/protos.made ;

$(BUILD)/include/%.h: include/%.h
	@mkdir -p $(@D) && cp $< $@

# The generator leaves unchanged files alone, so that a change to one table rebuilds little.
$(GEN)/functions.made: $(API_TABLES) $(API_GENERATOR) include/mpi.h \
		$(wildcard libmpi/bindings/*/*.txt libmpi/bindings/*/*.api) | $(GEN)/packages.found
	$(call say,GEN)
	@$(PYTHON) -B libmpi/api/generator/generate.py $(BUILD) $(API_TABLES) && touch $@

$(BUILD)/include/mpi-functions.h $(API_SOURCES): $(GEN)/functions.made ;

# The library's own files see no MPI prototypes, so none can call through the profiling interface.
$(LIBRARY_OBJECTS): FILE_FLAGS += -DHOLDFAST_NO_PROTOTYPES

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	$(call say,CC)
	@$(COMPILE) -MMD -MP -c $< -o $@

$(SHARED): $(call objects,$(call sources,proto) $(PROTO_SOURCES))
	$(call say,AR)
	@rm -f $@ && $(AR) rcs $@ $^

$(LIBRARY): $(LIBRARY_OBJECTS) $(SHARED) libmpi/api/exports.map
	$(call say,LINK)
	@$(LINK) -shared -static-libgcc -Wl,-soname,$(@F),--version-script=libmpi/api/exports.map,-z,nodelete \
		$(if $(SANITIZE),,-z defs) $(filter %.o %.a,$^) -lprotobuf-c $(LIBC_PARTS) -o $@

# A static library is one object, so that no constructor is left out, and only the MPI names can clash with a program's.
define ARCHIVE_WHOLE
	$(call say,AR)
	@$(CC) -r -nostdlib $^ $(1) -o $(BUILD)/obj/$(@F).o
	@$$($(CC) -print-prog-name=objcopy) --strip-debug --localize-hidden -w -L 'protobuf_c_*' $(BUILD)/obj/$(@F).o
	@rm -f $@ && $(AR) rcs $@ $(BUILD)/obj/$(@F).o
endef

$(BUILD)/lib/libmpi_abi.a: $(LIBRARY_OBJECTS) $(SHARED)
	$(call ARCHIVE_WHOLE,$(STATIC_PROTOBUF))

$(BUILD)/lib/libmpi_abi.so: $(LIBRARY)
	@ln -sf $(<F) $@

# It is preloaded into wrapper scripts and any other program, so it takes no sanitizer.
$(BUILD)/lib/libholdfast_undo.so: $(wildcard launcher/undo/*.[ch]) proto/layout/undo.h | $(GEN)/packages.found
	$(call say,LINK)
	@$(CC) $(SOURCE_FLAGS) -O2 -g -fPIC -fvisibility=hidden -fno-plt -fno-strict-aliasing -U_FORTIFY_SOURCE -shared \
		-Wl,-z,defs,-z,now,-Bsymbolic-functions $(filter %.c,$^) -Wl,--as-needed $(LIBC_PARTS) -o $@

$(BUILD)/bin/holdfastd: $(DAEMON_OBJECTS) $(SHARED)
	$(call say,LINK)
	@$(LINK) $^ $(DAEMON_LIBRARIES) -o $@

$(BUILD)/bin/mpiexec: $(call objects,$(call sources,launcher/mpiexec launcher/bootstrap)) $(SHARED)
	$(call say,LINK)
	@$(LINK) $^ -luv -lhwloc -lprotobuf-c $(LIBC_PARTS) -o $@

$(BUILD)/bin/holdfast: $(call objects,$(call sources,launcher/holdfast)) $(SHARED)
	$(call say,LINK)
	@$(LINK) $^ -lprotobuf-c $(LIBC_PARTS) -o $@

$(BUILD)/bin/holdfast-pmix: $(call objects,$(call sources,launcher/pmix)) $(SHARED)
	$(call say,LINK)
	@$(LINK) $^ $$(pkg-config --libs pmix) -lprotobuf-c $(LIBC_PARTS) -o $@

# C++'s library is there to demangle names.
$(BUILD)/bin/holdfast-symbols: $(call objects,$(call sources,launcher/symbols)) $(SHARED)
	$(call say,LINK)
	@$(LINK) $^ -ldw -l:libstdc++.so.6 -o $@

$(BUILD)/bin/mpirun: $(BUILD)/bin/mpiexec
	@ln -sf $(<F) $@

$(addprefix $(BUILD)/bin/,mpicc mpicxx mpifort): launcher/wrappers/wrapper.sh proto/wire/version.h
	$(call say,GEN)
	@sed -e 's/@LANGUAGE@/$(if $(filter %fort,$@),FC,$(if $(filter %cxx,$@),CXX,CC))/' -e 's|@FC@|$(FC)|' \
		-e 's/@VERSION@/$(VERSION)/' -e 's/@EXTRA_FLAGS@/$(SANITIZER_FLAGS)/' $< >$@
	@chmod +x $@

$(BUILD)/bin/mpic++: $(BUILD)/bin/mpicxx
	@ln -sf $(<F) $@

# Examples and test programs are built as a user would build them.
MPI_PROGRAM_NEEDS := $(HEADERS) $(BUILD)/bin/mpicc $(BUILD)/lib/libmpi_abi.so
MPI_COMPILE = $(BUILD)/bin/mpicc -std=gnu11 -D_GNU_SOURCE -include proto/base/old_libc.h -I. $(WARNINGS) -MMD -MP -pthread

$(BUILD)/examples/%: examples/%.c | $(MPI_PROGRAM_NEEDS)
	$(call say,MPICC)
	@$(MPI_COMPILE) $(CFLAGS) $< -lm -o $@

include libmpi/bindings/bindings.mk launcher/packaging/packaging.mk $(wildcard tests/*.mk)
-include $(shell find $(BUILD)/obj $(BUILD)/tests $(BUILD)/examples -name '*.d' 2>/dev/null)
