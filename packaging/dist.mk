# Installing and packaging. docs/deploy.md describes the results.

VERSION  ?= 0.2.0
PREFIX   ?= /usr/local
PROGRAMS ?= ksupervise kernelcad
ARCHES   ?= amd64 arm64
DISTDIR  ?= dist

# A staged tree is what an installation holds. It is made again only when a source
# changes, so that `make stage && sudo make install` needs no compiler under sudo.
stage_dir   = $(DISTDIR)/stage/$(VERSION)
native_arch = $(subst x86_64,amd64,$(subst aarch64,arm64,$(shell uname -m)))
shipped    := $(shell find $(filter-out bin dist tests $(DISTDIR) demo-report.html,$(wildcard *)) ! -name '* *')

.PHONY: stage install dist

$(stage_dir)/%.done: $(shipped)
	packaging/stage $(VERSION) $(*D) $(*F) $(stage_dir)/$*
	@touch $@

stage: $(PROGRAMS:%=$(stage_dir)/$(native_arch)/%.done)

install: stage
	@for program in $(PROGRAMS); do \
		(cd $(stage_dir)/$(native_arch)/$$program && find . -type f -printf '%m %P\n') | while read -r mode file; do \
			install -D -m $$mode "$(stage_dir)/$(native_arch)/$$program/$$file" "$(DESTDIR)$(PREFIX)/$$file" || exit; \
		done || exit; \
		echo "installed $(DESTDIR)$(PREFIX)/bin/$$program"; \
	done

dist: $(foreach arch,$(ARCHES),$(PROGRAMS:%=$(stage_dir)/$(arch)/%.done))
	rm -rf $(DISTDIR)/$(VERSION)
	for tree in $(^:.done=); do packaging/pack $(VERSION) $$tree $(DISTDIR)/$(VERSION) || exit; done
	cd $(DISTDIR)/$(VERSION) && LC_ALL=C sh -c 'sha256sum k*' >SHA256SUMS
