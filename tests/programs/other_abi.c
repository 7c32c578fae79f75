// SPDX-License-Identifier: GPL-2.0-or-later
/* Preloaded into beeread, this makes the module seem to have the next ABI. */
#include <beeprof/abi.h>
#include <sys/syscall.h>
#include <unistd.h>

int ioctl(int fd, unsigned long request, void *argument)
{
	long result = syscall(SYS_ioctl, fd, request, argument);

	if (result == 0 && request == BEE_IOCTL_INFO)
		((struct bee_info *)argument)->abi_version++;
	return (int)result;
}

/* Its name where time_t has been widened to 64 bits. */
int __ioctl_time64(int fd, unsigned long request, void *argument) __attribute__((alias("ioctl")));
