# Programs for a foreign ABI are built against our own header for it, and have no path to our libraries: mpiexec must
# supply them. Some of the C tests are built again in that way, which covers most of the conversions.
FOREIGN_TESTS := $(shell cat tests/bindings/foreign_tests.txt)
FORTRAN_TESTS := $(patsubst %,$(BUILD)/tests/bindings/%,include_file module f08 sections shared_sections corners survive)
FORTRAN_TEST_FLAGS := -O1 -g1 -ffree-line-length-none -Itests/bindings
TEST_PROGRAMS += $(if $(HAVE_FORTRAN),$(FORTRAN_TESTS))

define FOREIGN_PROGRAMS
TEST_PROGRAMS += $(addprefix $(BUILD)/tests/as-$(1)/,bindings/$(1) $(FOREIGN_TESTS))
TEST_PROGRAMS += $(if $(HAVE_FORTRAN),$(BUILD)/tests/as-$(1)/bindings/include_file)
$(1)_LINK := -I$(GEN)/$(1)/include -Wl,-rpath-link,$(BUILD)/lib/$(1):$(BUILD)/lib $(SANITIZER_FLAGS)

$(BUILD)/tests/as-$(1)/%: tests/%.c | $($(1)_LIBRARIES)
	$$(call say,CC)
	@$(CC) -std=gnu11 -D_GNU_SOURCE -I. -MMD -MP -pthread -w $$< $$($(1)_LINK) $(firstword $($(1)_LIBRARIES)) -lm -o $$@

$(BUILD)/tests/as-$(1)/bindings/include_file: tests/bindings/include_file.f $(GEN)/$(1)/include/mpif.h | \
		$($(1)_LIBRARIES)
	$$(call say,FC)
	@$(FC) -w -fallow-argument-mismatch $$< $$($(1)_LINK) $($(1)_LIBRARIES) -o $$@

$(BUILD)/tidy/tests/bindings/$(1).ok: SOURCE_FLAGS := -I$(GEN)/$(1)/include $(SOURCE_FLAGS)
endef

$(foreach abi,mpich openmpi,$(eval $(call FOREIGN_PROGRAMS,$(abi))))
$(BUILD)/tidy/libmpi/bindings/openmpi/%.ok: SOURCE_FLAGS += -DHF_FOR_OPENMPI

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
