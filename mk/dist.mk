# SPDX-License-Identifier: GPL-2.0-or-later
# Both start from the files that git tracks, as they are now, so they need a git checkout.
.PHONY: dist deb

DIST := beeprof-$(VERSION)
DIST_DATE = $(shell git log -1 --format=%cD)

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
		$(VERSION) "$$(sed -n 's/^Maintainer: //p' debian/control)" '$(DIST_DATE)' \
		> $(BUILD)/deb/$(DIST)/debian/changelog
	cd $(BUILD)/deb/$(DIST) && env -u MAKEFLAGS -u BUILD dpkg-buildpackage --build=binary --no-sign
