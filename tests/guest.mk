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
