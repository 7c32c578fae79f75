# SPDX-License-Identifier: GPL-2.0-or-later
.PHONY: install install-reader install-module install-dkms

DKMS_DIR = $(DESTDIR)/usr/src/beeprof-$(VERSION)
KMOD_PATTERNS := Kbuild *.[ch] */*.[ch] */*.mk */*.sh
KMOD_SOURCES = $(filter-out %.mod.c %/found.h,$(wildcard $(addprefix kmod/,$(KMOD_PATTERNS))))

install: install-reader install-module

install-reader: $(BUILD)/beeread
	install -D -m 755 $< $(DESTDIR)$(PREFIX)/bin/beeread
	install -D -m 644 docs/beeread.1 $(DESTDIR)$(PREFIX)/share/man/man1/beeread.1
	install -D -m 644 include/beeprof/abi.h $(DESTDIR)$(PREFIX)/include/beeprof/abi.h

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
