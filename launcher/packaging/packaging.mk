# Installing and packaging, as docs/installing.md describes.
PREFIX ?= /usr/local
DESTDIR ?=
PKG_CONFIG_FILES := $(patsubst %,$(BUILD)/lib/pkgconfig/%.pc,holdfast mpi mpi-c mpi-cxx \
	$(if $(HAVE_FORTRAN),holdfast-fort mpi-fort))

.PHONY: install uninstall dist deb
all: $(PKG_CONFIG_FILES) $(patsubst libmpi/bindings/%,$(BUILD)/lib/%,$(wildcard libmpi/bindings/python/holdfast/*.py))

# The environment carries the paths, so that no character in them means anything to a shell.
install uninstall: export INSTALL_PREFIX = $(PREFIX)
install uninstall: export INSTALL_ROOT = $(DESTDIR)

install: all
	@launcher/packaging/install.sh install $(BUILD)

uninstall:
	@launcher/packaging/install.sh uninstall

dist:
	@launcher/packaging/dist.sh $(BUILD) $(VERSION)

deb: all
	@tests/support/packages.sh install deb
	@launcher/packaging/deb.sh $(BUILD) $(VERSION)

$(BUILD)/lib/pkgconfig/%.pc: launcher/packaging/holdfast.pc.in proto/wire/version.h
	@mkdir -p $(@D) && sed -e 's/@VERSION@/$(VERSION)/' -e 's/ *@EXTRA_FLAGS@/$(SANITIZER_FLAGS:%= %)/' \
		-e 's/@FORTRAN@/$(if $(filter %-fort,$*),-lmpifort_abi )/' $< >$@

$(BUILD)/lib/python/%.py: libmpi/bindings/python/%.py
	@mkdir -p $(@D) && cp $< $@
