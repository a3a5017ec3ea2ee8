# The tests of GPU buffers run on a stand-in for CUDA's driver. `make check-gpu` runs them on this machine's GPU.
GPU_TESTS := $(filter-out %/stand_in,$(patsubst %.c,$(BUILD)/%,$(wildcard tests/gpu/*.c)))
TEST_PROGRAMS += $(GPU_TESTS) $(BUILD)/tests/gpu/libcuda.so.1

$(GPU_TESTS): $(BUILD)/%: %.c | $(MPI_PROGRAM_NEEDS)
	$(call say,MPICC)
	@$(MPI_COMPILE) -O1 -g $< -o $@

$(BUILD)/tests/gpu/libcuda.so.1: $(BUILD)/obj/tests/gpu/stand_in.o
	$(call say,LINK)
	@$(LINK) -shared $< -o $@

.PHONY: check-gpu bench-gpu
# One at a time, since a test of leaks reads how much of the whole GPU is free.
check-gpu:
	@REAL_GPU=1 $(MAKE) check T=tests/gpu TEST_JOBS=1

bench-gpu: all $(BUILD)/tests/gpu/bench
	@for nodes in 1 2; do $(BUILD)/bin/mpiexec -n 2 --virtual-nodes $$nodes $(BUILD)/tests/gpu/bench; done
