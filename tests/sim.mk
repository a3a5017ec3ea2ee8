# The simulator and the SPIN model. `make test` runs a few thousand seeds.
SEEDS ?= 1000000
SIM := $(BUILD)/tests/sim/sim
SIM_OBJECTS := $(call objects,$(call sources,tests/sim $(addprefix daemon/,protocol record place coordinator)))

.PHONY: sim model
test-programs: $(SIM)

$(SIM): $(SIM_OBJECTS) $(SHARED)
	$(call say,LINK)
	@$(LINK) $^ -lprotobuf-c -o $@

sim: $(SIM)
	@for nodes in 100 1000 10000; do $(SIM) scale $$nodes && $(SIM) job $$nodes || exit; done
	@$(PYTHON) -B tests/sim/planted.py '$(COMPILE)' '$(LINK)' $(SIM_OBJECTS) $(SHARED)
	@$(SIM) seeds 1 $(SEEDS)

model:
	@tests/support/packages.sh install model
	@tests/sim/model.sh $(BUILD)/model
