# The MPI tests and the fault tests again, with UCX between nodes.
.PHONY: check-ucx
check-ucx:
	@HOLDFAST_NETWORK=ucx $(MAKE) check T='tests/mpi tests/faults'
