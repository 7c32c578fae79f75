# SPDX-License-Identifier: GPL-2.0-only
# Stops the build for a kernel that the module cannot work in. `make clean` has no configuration.
ifdef CONFIG_MODULES

ifeq ($(CONFIG_X86)$(CONFIG_ARM64)$(CONFIG_ARM)$(and $(CONFIG_RISCV),$(CONFIG_64BIT))$(CONFIG_MIPS),)
$(error beeprof needs a kernel for x86, Arm, 64-bit RISC-V or MIPS)
endif
ifdef CONFIG_MIPS
$(foreach option,CONFIG_64BIT CONFIG_CPU_BIG_ENDIAN CONFIG_CPU_MICROMIPS CONFIG_CPU_MIPSR6 \
	CONFIG_EVA CONFIG_PHYS_ADDR_T_64BIT,\
	$(if $($(option)),$(error beeprof does not support MIPS kernels with $(option))))
endif
$(foreach option,CONFIG_PERF_EVENTS CONFIG_MMU CONFIG_PROC_FS,\
	$(if $($(option)),,$(error beeprof needs a kernel built with $(option))))
# With such a cache, the reader would not see what the module writes to a ring.
ifdef CONFIG_CPU_CACHE_VIVT
$(error beeprof needs a kernel built without CONFIG_CPU_CACHE_VIVT: ARMv6 or later)
endif
# Whoever wrote a list of symbols to keep may have had this module in mind.
ifeq ($(CONFIG_TRIM_UNUSED_KSYMS)$(subst ",,$(CONFIG_UNUSED_KSYMS_WHITELIST)),y)
$(error This kernel does not export what beeprof needs. Build it without CONFIG_TRIM_UNUSED_KSYMS,\
	or add the imports of beeprof.ko to CONFIG_UNUSED_KSYMS_WHITELIST)
endif

endif
