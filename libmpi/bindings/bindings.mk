# MPICH's ABI, and Fortran for both ABIs. Only the modules need a Fortran compiler, and without one the standard ABI's
# Fortran is left out. `make FC=` leaves it out too.
ifeq ($(origin FC),default)
FC := gfortran
endif
HAVE_FORTRAN := $(if $(FC),$(shell command -v $(firstword $(FC))))

TABLE_NAMES := $(notdir $(API_TABLES:.api=))
MPICH_GENERATED := $(patsubst %,$(GEN)/mpich/%.c,$(TABLE_NAMES) extra constants)
FORTRAN_GENERATED := $(TABLE_NAMES:%=$(GEN)/fortran/%.c)
FORTRAN_SOURCES := $(call sources,libmpi/bindings/fortran) $(FORTRAN_GENERATED)
MPICH_INCLUDE := $(GEN)/mpich/include

BINDING_COMMON := $(call objects,$(call sources,libmpi/bindings/common)) $(SHARED)
MPICH_OBJECTS := $(call objects,$(call sources,libmpi/bindings/mpich) $(MPICH_GENERATED))
MPICH_FORTRAN_OBJECTS := $(FORTRAN_SOURCES:%.c=$(BUILD)/obj/for-mpich/%.o)

# These have a folder of their own, so that installing them takes no program away from a real MPICH.
MPICH_LIB := $(BUILD)/lib/mpich
MPICH_EMPTY_LIBRARIES := $(addprefix $(MPICH_LIB)/,libmpicxx.so.12 libmpich.so.12 libmpichfort.so.12)
MPICH_LIBRARIES := $(MPICH_LIB)/libmpi.so.12 $(MPICH_LIB)/libmpifort.so.12 $(MPICH_EMPTY_LIBRARIES)
# Names that only we have, for mpiexec to preload when LD_PRELOAD cannot spell the path.
PRELOAD_LINKS := $(addprefix $(MPICH_LIB)/holdfast-,$(notdir $(MPICH_LIBRARIES) $(LIBRARY)))

FORTRAN_LIBRARY := $(BUILD)/lib/libmpifort_abi.so.1
FORTRAN_WRAPPERS := $(addprefix $(BUILD)/bin/,mpifort mpif90 mpif77)
FORTRAN_PRODUCTS := $(if $(HAVE_FORTRAN),$(FORTRAN_LIBRARY) $(BUILD)/lib/libmpifort_abi.so $(FORTRAN_WRAPPERS))

all: $(MPICH_LIBRARIES) $(PRELOAD_LINKS) $(FORTRAN_PRODUCTS) $(BUILD)/lib/libholdfast_audit.so

# It runs inside the dynamic loader, where no sanitizer or counter has its runtime, so it takes none of the usual flags.
$(BUILD)/lib/libholdfast_audit.so: $(wildcard launcher/audit/*.[ch])
	$(call say,LINK)
	@$(CC) $(SOURCE_FLAGS) -O2 -g -fPIC -fvisibility=hidden -fno-strict-aliasing -ffreestanding -fno-stack-protector \
		-shared -nostartfiles -Wl,--as-needed,-z,defs,-z,noseparate-code $(filter %.c,$^) -o $@

$(MPICH_GENERATED) $(FORTRAN_GENERATED) $(GEN)/fortran/modules.f90 $(GEN)/mpich/constants.h $(GEN)/mpich/fortran.h \
		$(addprefix $(MPICH_INCLUDE)/,mpi.h mpi-functions.h mpif.h) $(BUILD)/include/mpif.h: $(GEN)/functions.made ;

# Generated glue only moves arguments about. Except in the calls that take nanoseconds, more optimisation or debugging
# data would only slow the build.
HOT_TABLES := p2p request rma
$(call objects,$(MPICH_GENERATED) $(FORTRAN_GENERATED)) $(FORTRAN_GENERATED:%.c=$(BUILD)/obj/for-mpich/%.o): \
	FILE_FLAGS += -g0 $(if $(filter -O0,$(CFLAGS))$(and $(filter -O2,$(CFLAGS)),$(filter $(HOT_TABLES:%=%.o),$(@F))),,-Og)

$(BUILD)/obj/for-mpich/%.o: %.c | $(GENERATED)
	$(call say,CC)
	@$(COMPILE) -iquote $(MPICH_INCLUDE) -MMD -MP -c $< -o $@

# DT_RPATH, unlike DT_RUNPATH, comes before LD_LIBRARY_PATH, where another MPI may have libraries of the same names.
LINK_BINDING = $(LINK) -shared -Wl,-soname,$(@F),--disable-new-dtags,-rpath,'$(1)' $(if $(SANITIZE),,-z defs) \
	$(filter %.o %.a,$^) -Wl,--no-as-needed $(filter %.so.1 %.so.12,$^) -Wl,--as-needed $(LIBC_PARTS) -o $@

$(MPICH_LIB)/libmpi.so.12: $(MPICH_OBJECTS) $(BINDING_COMMON) $(LIBRARY)
	$(call say,LINK)
	@$(call LINK_BINDING,$$ORIGIN/..)

$(MPICH_LIB)/libmpifort.so.12: $(MPICH_FORTRAN_OBJECTS) $(BINDING_COMMON) $(MPICH_LIB)/libmpi.so.12 $(LIBRARY)
	$(call say,LINK)
	@$(call LINK_BINDING,$$ORIGIN:$$ORIGIN/..)

# Each Fortran library loads the one beside it when it needs it.
$(FORTRAN_LIBRARY): | $(BUILD)/lib/libmpifort_common.so
$(MPICH_LIB)/libmpifort.so.12: | $(MPICH_LIB)/libmpifort_common.so
$(BUILD)/lib/libmpifort_common.so $(MPICH_LIB)/libmpifort_common.so: %/libmpifort_common.so: \
		$(BUILD)/obj/libmpi/bindings/fortran/common_blocks.o
	$(call say,LINK)
	@$(CC) $(SANITIZER_FLAGS) $(LDFLAGS) -shared $< -o $@

$(MPICH_LIB)/libmpichfort.so.12: $(MPICH_LIB)/libmpifort.so.12
$(MPICH_EMPTY_LIBRARIES): $(MPICH_LIB)/libmpi.so.12 $(LIBRARY)
	$(call say,LINK)
	@$(call LINK_BINDING,$$ORIGIN:$$ORIGIN/..)

$(PRELOAD_LINKS): $(MPICH_LIB)/holdfast-%:
	@mkdir -p $(@D) && ln -sf $(if $(filter libmpi_abi%,$*),../)$* $@

$(BUILD)/obj/modules.o: $(GEN)/fortran/modules.f90
	$(call say,FC)
	@$(FC) -fPIC -O1 -ffree-line-length-none -J$(BUILD)/include -c $< -o $@

$(FORTRAN_LIBRARY): $(call objects,$(FORTRAN_SOURCES)) $(BUILD)/obj/modules.o $(BINDING_COMMON) $(LIBRARY)
	$(call say,LINK)
	@$(call LINK_BINDING,$$ORIGIN)

$(BUILD)/lib/libmpifort_abi.so: $(FORTRAN_LIBRARY)
	@ln -sf $(<F) $@

$(BUILD)/bin/mpif90 $(BUILD)/bin/mpif77: $(BUILD)/bin/mpifort
	@ln -sf $(<F) $@
