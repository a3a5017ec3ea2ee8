# A file access of 3 GiB, which needs too much memory and disk for `make check`.
.PHONY: check-huge-file
check-huge-file: all $(BUILD)/tests/mpi/io/huge
	timeout 600 $(BUILD)/bin/mpiexec -n 1 $(BUILD)/tests/mpi/io/huge
