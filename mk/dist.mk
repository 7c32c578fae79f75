# SPDX-License-Identifier: GPL-2.0-or-later
# The tarball and the packages hold the files that git tracks, as they are now.
.PHONY: dist deb rpm dist-static

DIST := beeprof-$(VERSION)
DIST_DATE = $(shell git log -1 --format=%cD)
MAINTAINER = $(shell sed -n 's/^Maintainer: //p' debian/control)

dist:
	@mkdir -p $(BUILD)
	git ls-files -z > $(BUILD)/dist-files
	tar --create --gzip --file $(BUILD)/$(DIST).tar.gz --null --files-from $(BUILD)/dist-files \
		--transform 's,^,$(DIST)/,S' --owner 0 --group 0 --mode go-w --mtime '$(DIST_DATE)'

# The packages land in $(BUILD)/deb. Their changelog only carries the version.
deb: dist
	$(RM) -r $(BUILD)/deb
	mkdir $(BUILD)/deb
	tar --extract --file $(BUILD)/$(DIST).tar.gz --directory $(BUILD)/deb
	printf 'beeprof (%s) unstable; urgency=medium\n\n  * Built by make deb.\n\n -- %s  %s\n' \
		$(VERSION) '$(MAINTAINER)' '$(DIST_DATE)' \
		> $(BUILD)/deb/$(DIST)/debian/changelog
	cd $(BUILD)/deb/$(DIST) && env -u MAKEFLAGS -u BUILD dpkg-buildpackage --build=binary --no-sign

# The packages land in $(BUILD)/rpm. Where rpm does not know what is installed, as on Debian,
# it cannot check the build's dependencies; mk/libraries.sh does in any case.
rpm: dist
	$(RM) -r $(BUILD)/rpm
	mkdir $(BUILD)/rpm
	sed -e 's/@VERSION@/$(VERSION)/; s/@MAINTAINER@/$(MAINTAINER)/' \
		-e "s/@DATE@/$$(LC_ALL=C date -u -d '$(DIST_DATE)' '+%a %b %d %Y')/" \
		mk/beeprof.spec.in > $(BUILD)/rpm/beeprof.spec
	env -u MAKEFLAGS -u BUILD rpmbuild -bb --nodeps $(RPMFLAGS) \
		--define '_topdir $(abspath $(BUILD))/rpm' --define '_rpmdir %{_topdir}' \
		--define '_sourcedir $(abspath $(BUILD))' --define 'packager $(MAINTAINER)' \
		--define '_build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm' \
		$(BUILD)/rpm/beeprof.spec

# ARCHES may name some of the architectures.
dist-static:
	env -u MAKEFLAGS -u BUILD scripts/dist-static $(BUILD)/dist-static/beeread-$(VERSION) $(ARCHES)
