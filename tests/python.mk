# The tests of the Python module use Debian's mpi4py, which was built for Open MPI. It is only unpacked.
TEST_PROGRAMS += $(BUILD)/debian-mpi4py

$(BUILD)/debian-mpi4py:
	@tests/support/packages.sh unpack-only $@ python3-mpi4py
