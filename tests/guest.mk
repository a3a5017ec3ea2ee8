# `make check-guest` tests what needs a kernel of its own, in an emulated guest: cgroup v2, systemd, and power cuts.
POWER_CUTS ?= 50

.PHONY: check-guest
check-guest: export POWER_CUTS := $(POWER_CUTS)
check-guest:
	@tests/support/packages.sh install build test guest
	@tests/support/packages.sh unpack $(BUILD)/guest linux-image-amd64 busybox-static nfs-kernel-server libtirpc3 libwrap0
	@PATH=$$PATH:/usr/sbin depmod -b $(BUILD)/guest $$(ls $(BUILD)/guest/lib/modules)
	@$(MAKE) test-programs deb
	@BUILD=$(BUILD) $(PYTHON) -B -m pytest -c tests/pytest.ini -q -rP -n 2 tests/guest/with_*.py

# `make check-aarch64` builds for that processor, and runs the C tests in an emulated guest.
AARCH64 := $(BUILD)/aarch64
AARCH64_ROOT := $(abspath $(AARCH64))/guest
AARCH64_CC := aarch64-linux-gnu-gcc --sysroot=$(AARCH64_ROOT)

.PHONY: check-aarch64 aarch64-programs
check-aarch64: aarch64-programs
	@BUILD=$(AARCH64) $(PYTHON) -B -m pytest -c tests/pytest.ini -q -rP tests/guest/on_aarch64.py

aarch64-programs:
	@tests/support/packages.sh install build test guest aarch64
	@tests/support/packages.sh unpack-arm64 $(AARCH64_ROOT) linux-image-arm64 busybox-static dash coreutils grep \
		util-linux libc6-dev libprotobuf-c-dev libuv1-dev libhwloc-dev libpmix-dev libucx-dev libfabric-dev \
		nettle-dev libxxhash-dev libisal-dev libsqlite3-dev libssl-dev libdw-dev libstdc++6 check
	@PATH=$$PATH:/usr/sbin depmod -b $(AARCH64_ROOT) $$(ls $(AARCH64_ROOT)/lib/modules)
	@HOLDFAST_CC='$(AARCH64_CC)' PKG_CONFIG_SYSROOT_DIR=$(AARCH64_ROOT) \
		PKG_CONFIG_LIBDIR=$(AARCH64_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig \
		$(MAKE) BUILD=$(AARCH64) CC='$(AARCH64_CC)' AR=aarch64-linux-gnu-ar FC= WERROR=1 \
		all $(patsubst $(BUILD)/%,$(AARCH64)/%,$(MPI_TESTS) $(UNIT_TESTS))
