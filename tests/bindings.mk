# Programs for MPICH's ABI are built against our own header for it, and have no path to our libraries: mpiexec must
# supply them. Some of the C tests are built a second time in that way, which covers most of the conversions.
AS_MPICH := $(BUILD)/tests/as-mpich
AS_MPICH_SOURCES := tests/bindings/mpich.c $(shell sed 's|.*|tests/&.c|' tests/bindings/as_mpich.txt)
FORTRAN_TESTS := $(patsubst %,$(BUILD)/tests/bindings/%,include_file module f08 sections shared_sections corners survive)
FORTRAN_TEST_FLAGS := -O1 -g1 -ffree-line-length-none -Itests/bindings
MPICH_LINK = -Wl,-rpath-link,$(MPICH_LIB):$(BUILD)/lib $(MPICH_LIB)/libmpi.so.12 $(SANITIZER_FLAGS)

TEST_PROGRAMS += $(AS_MPICH_SOURCES:tests/%.c=$(AS_MPICH)/%)
TEST_PROGRAMS += $(if $(HAVE_FORTRAN),$(FORTRAN_TESTS) $(AS_MPICH)/bindings/include_file)

$(AS_MPICH)/%: tests/%.c | $(MPICH_LIBRARIES)
	$(call say,CC)
	@$(CC) -std=gnu11 -D_GNU_SOURCE -I. -I$(MPICH_INCLUDE) -MMD -MP -pthread -w $< $(MPICH_LINK) -lm -o $@

$(BUILD)/tests/bindings/mixed.o: tests/bindings/mixed.c | $(MPI_PROGRAM_NEEDS)
	$(call say,MPICC)
	@$(MPI_COMPILE) -c $< -o $@

$(BUILD)/tests/bindings/module: $(BUILD)/tests/bindings/mixed.o

$(BUILD)/tests/bindings/%: tests/bindings/%.f90 tests/bindings/check.inc $(BUILD)/obj/modules.o | $(FORTRAN_PRODUCTS)
	$(call say,MPIFC)
	@$(BUILD)/bin/mpifort $(FORTRAN_TEST_FLAGS) -J$(@D) $< $(filter %/mixed.o,$^) -o $@

$(BUILD)/tests/bindings/include_file: tests/bindings/include_file.f $(BUILD)/include/mpif.h | $(FORTRAN_PRODUCTS)
	$(call say,MPIFC)
	@$(BUILD)/bin/mpif77 -w $< -o $@

$(AS_MPICH)/bindings/include_file: tests/bindings/include_file.f $(MPICH_INCLUDE)/mpif.h | $(MPICH_LIBRARIES)
	$(call say,FC)
	@$(FC) -w -fallow-argument-mismatch -I$(MPICH_INCLUDE) $< $(MPICH_LIB)/libmpifort.so.12 $(MPICH_LINK) -o $@

# The tests of MPICH's ABI see its header.
$(BUILD)/tidy/tests/bindings/mpich.ok: SOURCE_FLAGS := -I$(MPICH_INCLUDE) $(SOURCE_FLAGS)
