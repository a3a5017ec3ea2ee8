# The MPI tests and the fault tests again, with UCX or libfabric between nodes, and with windows by put and get.
.PHONY: check-ucx check-ofi
check-ucx check-ofi: check-%:
	@HOLDFAST_NETWORK=$* HOLDFAST_RDMA=yes $(MAKE) check T='tests/mpi tests/faults'
