// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: ask_symbol [without-syslog]
 *
 * Says whether the module will name a kernel address. With an argument, it first drops CAP_SYSLOG.
 */
#include <beeprof/abi.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2];
	struct bee_kernel_symbol symbol = { .size = sizeof(symbol) };

	syscall(SYS_capget, &header, sets);
	if (argc > 1)
		sets[CAP_TO_INDEX(CAP_SYSLOG)].effective &= ~CAP_TO_MASK(CAP_SYSLOG);
	syscall(SYS_capset, &header, sets);
	if (ioctl(open("/dev/" BEE_DEVICE_NAME, O_RDWR), BEE_IOCTL_SYMBOL, &symbol) == 0)
		puts(symbol.code_limit ? "answered" : "empty");
	else
		puts(errno == EACCES && !symbol.code_limit ? "refused" : "failed");
	return 0;
}
