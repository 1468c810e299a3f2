# make dist, make deb and make rpm. The packages are built from the tarball, into $(BUILD)/packages.

DIST := tidynode-$(VERSION)
DIST_FILES := .ci .clang-format .clang-tidy .shellcheckrc LICENSE Makefile README.md \
	admin $(wildcard check cleanup) conf docs epilog evict lib man packaging pam prolog spank tests
PACKAGES := $(BUILD)/packages

.PHONY: dist deb rpm

dist:
	@mkdir -p $(BUILD)
	tar --create --gzip --file $(BUILD)/$(DIST).tar.gz --transform 's|^|$(DIST)/|S' \
		--sort=name --owner=0 --group=0 --numeric-owner --exclude=__pycache__ $(DIST_FILES)

# This make's variables, BUILD among them, must not reach the one that the packaging tools run.
deb: dist
	rm -rf $(PACKAGES)/$(DIST) $(PACKAGES)/*.deb $(PACKAGES)/*.changes
	mkdir -p $(PACKAGES)
	tar --extract --file $(BUILD)/$(DIST).tar.gz --directory $(PACKAGES)
	cd $(PACKAGES)/$(DIST) && cp -R packaging/debian . && \
		sed -e 's/@VERSION@/$(VERSION)/' -e "s/@DATE@/$$(date -R)/" \
			packaging/debian/changelog >debian/changelog && \
		env -u MAKEFLAGS -u MAKELEVEL -u BUILD dpkg-buildpackage --build=binary --no-sign

rpm: dist
	env -u MAKEFLAGS -u MAKELEVEL -u BUILD rpmbuild -bb $(RPMFLAGS) \
		--define 'tidynode_version $(VERSION)' --define '_sourcedir $(abspath $(BUILD))' \
		--define '_topdir $(abspath $(PACKAGES))/rpmbuild' \
		--define '_rpmdir $(abspath $(PACKAGES))' packaging/tidynode.spec
