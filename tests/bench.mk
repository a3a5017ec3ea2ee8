# `make bench` times Holdfast against other MPI libraries, as docs/performance.md describes.
# ROWS and PEERS select, as in `make bench ROWS='trip-* kill-rank' PEERS=ucx`. PEERS=none leaves all peers out.
ROWS ?=
PEERS ?=
BASELINE ?=
REPEATS ?= 3
PEER_DIR ?= $(BUILD)/peers

.PHONY: bench
bench:
	@tests/support/packages.sh install build test bench
	@$(MAKE) all
	@PYTHONPATH=tests $(PYTHON) -B -m bench --build '$(BUILD)' --peer-dir '$(PEER_DIR)' --rows '$(ROWS)' \
		--peers '$(PEERS)' --repeats '$(REPEATS)' $(if $(BASELINE),--baseline '$(BASELINE)') \
		$(if $(MPICH_ABI),--mpich-abi)
