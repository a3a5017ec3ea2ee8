# The ABIs of MPICH and Open MPI, and Fortran for all three. Only the modules need a Fortran compiler, and without one
# the standard ABI's Fortran is left out. `make FC=` leaves it out too.
ifeq ($(origin FC),default)
FC := gfortran
endif
HAVE_FORTRAN := $(if $(FC),$(shell command -v $(firstword $(FC))))

TABLE_NAMES := $(notdir $(API_TABLES:.api=))
FORTRAN_GENERATED := $(TABLE_NAMES:%=$(GEN)/fortran/%.c)
FORTRAN_SOURCES := $(call sources,libmpi/bindings/fortran) $(FORTRAN_GENERATED)
FOREIGN_GENERATED := $(patsubst %,$(GEN)/foreign/%.c,$(TABLE_NAMES) removed)
BINDING_COMMON := $(call objects,$(call sources,libmpi/bindings/common)) $(SHARED)

FORTRAN_LIBRARY := $(BUILD)/lib/libmpifort_abi.so.1
FORTRAN_WRAPPERS := $(addprefix $(BUILD)/bin/,mpifort mpif90 mpif77)
FORTRAN_PRODUCTS := $(if $(HAVE_FORTRAN),$(FORTRAN_LIBRARY) $(BUILD)/lib/libmpifort_abi.so $(FORTRAN_WRAPPERS))

all: $(FORTRAN_PRODUCTS) $(BUILD)/lib/libholdfast_audit.so

# It runs inside the dynamic loader, where no sanitizer or counter has its runtime, so it takes none of the usual flags.
$(BUILD)/lib/libholdfast_audit.so: $(wildcard launcher/audit/*.[ch])
	$(call say,LINK)
	@$(CC) $(SOURCE_FLAGS) -O2 -g -fPIC -fvisibility=hidden -fno-strict-aliasing -ffreestanding -fno-stack-protector \
		-shared -nostartfiles -Wl,--as-needed,-z,defs,-z,noseparate-code $(filter %.c,$^) -o $@

$(FOREIGN_GENERATED) $(FORTRAN_GENERATED) $(GEN)/fortran/modules.f90 $(BUILD)/include/mpif.h: $(GEN)/functions.made ;

# Generated glue only moves arguments about. Except in the calls that take nanoseconds, more optimisation or debugging
# data would only slow the build.
HOT_TABLES := p2p request rma
GLUE_FLAGS = -g0 $(if $(filter -O0,$(CFLAGS))$(and $(filter -O2,$(CFLAGS)),$(filter $(HOT_TABLES:%=%.o),$(@F))),,-Og)
$(call objects,$(FORTRAN_GENERATED)): FILE_FLAGS += $(GLUE_FLAGS)

# DT_RPATH, unlike DT_RUNPATH, comes before LD_LIBRARY_PATH, where another MPI may have libraries of the same names.
LINK_BINDING = $(LINK) -shared -Wl,-soname,$(@F),--disable-new-dtags,-rpath,'$(1)' $(if $(SANITIZE),,-z defs) \
	$(filter %.o %.a,$^) -Wl,--no-as-needed $(filter %.so.1 %.so.12 %.so.40,$^) -Wl,--as-needed $(LIBC_PARTS) -o $@

# The rules for a foreign ABI, given its name, and the names of its libraries for C and for Fortran. Those have a folder
# of their own, so that installing them takes no program away from the real ones.
define FOREIGN_ABI
$(1)_LIBRARIES := $(BUILD)/lib/$(1)/$(2) $(BUILD)/lib/$(1)/$(3)
$(1)_C_SOURCES := $(call sources,libmpi/bindings/foreign libmpi/bindings/$(1)) $(FOREIGN_GENERATED) \
	$(GEN)/$(1)/extra.c $(GEN)/$(1)/constants.c
all: $$($(1)_LIBRARIES)

$(addprefix $(GEN)/$(1)/,extra.c constants.c constants.h fortran.h include/mpi.h include/mpif.h \
	include/mpi-functions.h): $(GEN)/functions.made ;

$(BUILD)/obj/$(1)/$(GEN)/%.o $(BUILD)/obj/$(1)-fortran/$(GEN)/%.o: FILE_FLAGS += $$(GLUE_FLAGS)
$(BUILD)/obj/$(1)/%.o: %.c | $(GENERATED)
	$$(call say,CC)
	@$$(COMPILE) $(if $(filter openmpi,$(1)),-DHF_FOR_OPENMPI) -MMD -MP -c $$< -o $$@

$(BUILD)/obj/$(1)-fortran/%.o: %.c | $(GENERATED)
	$$(call say,CC)
	@$$(COMPILE) -iquote $(GEN)/$(1)/include -MMD -MP -c $$< -o $$@

$(BUILD)/lib/$(1)/$(2): $$($(1)_C_SOURCES:%.c=$(BUILD)/obj/$(1)/%.o) $(BINDING_COMMON) $(LIBRARY)
	$$(call say,LINK)
	@$$(call LINK_BINDING,$$$$ORIGIN/..)

$(BUILD)/lib/$(1)/$(3): $(FORTRAN_SOURCES:%.c=$(BUILD)/obj/$(1)-fortran/%.o) $(BINDING_COMMON) $(BUILD)/lib/$(1)/$(2) \
		$(LIBRARY) | $(BUILD)/lib/$(1)/libmpifort_common.so
	$$(call say,LINK)
	@$$(call LINK_BINDING,$$$$ORIGIN:$$$$ORIGIN/..)

$(BUILD)/lib/$(1)/libmpifort_common.so: $(BUILD)/obj/$(1)-fortran/libmpi/bindings/fortran/common_blocks.o
endef

$(eval $(call FOREIGN_ABI,mpich,libmpi.so.12,libmpifort.so.12))
$(eval $(call FOREIGN_ABI,openmpi,libmpi.so.40,libmpi_mpifh.so.40))

# Each Fortran library loads the one beside it when it needs it.
$(FORTRAN_LIBRARY): | $(BUILD)/lib/libmpifort_common.so
$(BUILD)/lib/libmpifort_common.so: $(BUILD)/obj/libmpi/bindings/fortran/common_blocks.o
$(addprefix $(BUILD)/lib/,libmpifort_common.so mpich/libmpifort_common.so openmpi/libmpifort_common.so):
	$(call say,LINK)
	@$(CC) $(SANITIZER_FLAGS) $(LDFLAGS) -shared $^ -o $@

$(BUILD)/obj/modules.o: $(GEN)/fortran/modules.f90
	$(call say,FC)
	@$(FC) -fPIC -O1 -ffree-line-length-none -J$(BUILD)/include -c $< -o $@

$(FORTRAN_LIBRARY): $(call objects,$(FORTRAN_SOURCES)) $(BUILD)/obj/modules.o $(BINDING_COMMON) $(LIBRARY)
	$(call say,LINK)
	@$(call LINK_BINDING,$$ORIGIN)

all: $(if $(and $(HAVE_FORTRAN),$(STATIC_PROTOBUF)),$(BUILD)/lib/libmpifort_abi.a)
$(BUILD)/lib/libmpifort_abi.a: $(call objects,$(FORTRAN_SOURCES)) $(BUILD)/obj/modules.o $(BINDING_COMMON)
	$(call ARCHIVE_WHOLE)

$(BUILD)/lib/libmpifort_abi.so: $(FORTRAN_LIBRARY)
	@ln -sf $(<F) $@

$(BUILD)/bin/mpif90 $(BUILD)/bin/mpif77: $(BUILD)/bin/mpifort
	@ln -sf $(<F) $@
