# SPDX-License-Identifier: GPL-2.0-or-later
.PHONY: install install-reader install-service install-module install-dkms

DKMS_DIR = $(DESTDIR)/usr/src/beeprof-$(VERSION)
SYSTEMD_DIR ?= $(PREFIX)/lib/systemd/system
KMOD_PATTERNS := Kbuild *.[ch] */*.[ch] */*.mk */*.sh
KMOD_SOURCES = $(filter-out %.mod.c %/found.h,$(wildcard $(addprefix kmod/,$(KMOD_PATTERNS))))

install: install-reader install-service install-module

install-reader: $(BUILD)/beeread
	install -D -m 755 $< $(DESTDIR)$(PREFIX)/bin/beeread
	install -D -m 644 docs/beeread.1 $(DESTDIR)$(PREFIX)/share/man/man1/beeread.1
	install -D -m 644 include/beeprof/abi.h $(DESTDIR)$(PREFIX)/include/beeprof/abi.h

# Neither is switched on: the unit waits to be enabled, and the script to be copied to /etc/init.d.
install-service:
	install -d $(DESTDIR)$(SYSTEMD_DIR) $(DESTDIR)$(PREFIX)/share/beeprof
	sed 's,@BINDIR@,$(PREFIX)/bin,' service/beeprof.service.in \
		> $(DESTDIR)$(SYSTEMD_DIR)/beeprof.service
	sed 's,@BINDIR@,$(PREFIX)/bin,' service/S05beeprof.sh \
		> $(DESTDIR)$(PREFIX)/share/beeprof/S05beeprof
	chmod 644 $(DESTDIR)$(SYSTEMD_DIR)/beeprof.service
	chmod 755 $(DESTDIR)$(PREFIX)/share/beeprof/S05beeprof

# kbuild signs the module if it can, and runs depmod only where it finds a System.map.
install-module: module
	$(MAKE) -C $(KDIR) M=$(CURDIR)/kmod INSTALL_MOD_PATH=$(DESTDIR) modules_install
	$(if $(DESTDIR),,depmod $$(modinfo -F vermagic kmod/beeprof.ko | cut -d ' ' -f 1))

# Only the module's sources, where DKMS looks for them.
install-dkms:
	for file in dkms.conf include/beeprof/abi.h include/beeprof/walk.h $(KMOD_SOURCES); do \
		case $$file in *.sh) mode=755 ;; *) mode=644 ;; esac; \
		install -D -m $$mode $$file $(DKMS_DIR)/$$file || exit; \
	done
