// SPDX-License-Identifier: GPL-2.0-or-later
/* The system calls that threads commonly block in, with their numbers in each ABI. */
#include "process/waits/syscalls.h"

#define CALL(call, wait_kind, call_use, x86_64, i386_, arm64, arm_, mips_) \
	{                                                                  \
#call, BEE_WAIT_##wait_kind, BEE_USE_##call_use,           \
		{                                                          \
			x86_64, i386_, arm64, arm_, mips_                  \
		}                                                          \
	}

/* Of fcntl. The C library numbers them for its own ABI only. */
#define SET_LOCK_AND_WAIT 7
#define SET_LOCK64_AND_WAIT 14
#define MIPS_SET_LOCK64_AND_WAIT 35
#define SET_OFD_LOCK_AND_WAIT 38

/* clang-format off */
static const struct bee_syscall_type types[] = {
	CALL(read, OTHER, DESCRIPTOR, 0, 3, 63, 3, 4003),
	CALL(readv, OTHER, DESCRIPTOR, 19, 145, 65, 145, 4145),
	CALL(pread64, OTHER, DESCRIPTOR, 17, 180, 67, 180, 4200),
	CALL(preadv, OTHER, DESCRIPTOR, 295, 333, 69, 361, 4330),
	CALL(preadv2, OTHER, DESCRIPTOR, 327, 378, 286, 392, 4361),
	CALL(ioctl, OTHER, DESCRIPTOR, 16, 54, 29, 54, 4054),
	CALL(recv, SOCKET, DESCRIPTOR, -1, -1, -1, 291, 4175),
	CALL(recvfrom, SOCKET, DESCRIPTOR, 45, 371, 207, 292, 4176),
	CALL(recvmsg, SOCKET, DESCRIPTOR, 47, 372, 212, 297, 4177),
	CALL(recvmmsg, SOCKET, DESCRIPTOR, 299, 337, 243, 365, 4335),
	CALL(recvmmsg, SOCKET, DESCRIPTOR, -1, 417, -1, 417, 4417),
	CALL(write, OTHER, WRITE, 1, 4, 64, 4, 4004),
	CALL(writev, OTHER, WRITE, 20, 146, 66, 146, 4146),
	CALL(pwrite64, OTHER, WRITE, 18, 181, 68, 181, 4201),
	CALL(pwritev, OTHER, WRITE, 296, 334, 70, 362, 4331),
	CALL(pwritev2, OTHER, WRITE, 328, 379, 287, 393, 4362),
	CALL(send, SOCKET, WRITE, -1, -1, -1, 289, 4178),
	CALL(sendto, SOCKET, WRITE, 44, 369, 206, 290, 4180),
	CALL(sendmsg, SOCKET, WRITE, 46, 370, 211, 296, 4179),
	CALL(sendmmsg, SOCKET, WRITE, 307, 345, 269, 374, 4343),
	CALL(accept, SOCKET, ACCEPT, 43, -1, 202, 285, 4168),
	CALL(accept4, SOCKET, ACCEPT, 288, 364, 242, 366, 4334),
	CALL(connect, SOCKET, CONNECT, 42, 362, 203, 283, 4170),
	CALL(socketcall, SOCKET, SOCKETCALL, -1, 102, -1, -1, 4102),
	CALL(fsync, FILE, DESCRIPTOR, 74, 118, 82, 118, 4118),
	CALL(fdatasync, FILE, DESCRIPTOR, 75, 148, 83, 148, 4152),
	CALL(syncfs, FILE, DESCRIPTOR, 306, 344, 267, 373, 4342),
	CALL(sync_file_range, FILE, DESCRIPTOR, 277, 314, 84, 341, 4305),
	CALL(fallocate, FILE, DESCRIPTOR, 285, 324, 47, 352, 4320),
	CALL(ftruncate, FILE, DESCRIPTOR, 77, 93, 46, 93, 4093),
	CALL(ftruncate64, FILE, DESCRIPTOR, -1, 194, -1, 194, 4212),
	CALL(getdents, FILE, DESCRIPTOR, 78, 141, -1, 141, 4141),
	CALL(getdents64, FILE, DESCRIPTOR, 217, 220, 61, 217, 4219),
	CALL(fstat, FILE, DESCRIPTOR, 5, 108, 80, 108, 4108),
	CALL(fstat64, FILE, DESCRIPTOR, -1, 197, -1, 197, 4215),
	CALL(fstatfs, FILE, DESCRIPTOR, 138, 100, 44, 100, 4100),
	CALL(fadvise64, FILE, DESCRIPTOR, 221, 250, 223, -1, 4254),
	CALL(fadvise64_64, FILE, DESCRIPTOR, -1, 272, -1, -1, -1),
	CALL(readahead, FILE, DESCRIPTOR, 187, 225, 213, 225, 4223),
	CALL(fchmod, FILE, DESCRIPTOR, 91, 94, 52, 94, 4094),
	CALL(fchown, FILE, DESCRIPTOR, 93, 95, 55, 95, 4095),
	CALL(open, FILE, NONE, 2, 5, -1, 5, 4005),
	CALL(openat, FILE, NONE, 257, 295, 56, 322, 4288),
	CALL(openat2, FILE, NONE, 437, 437, 437, 437, 4437),
	CALL(creat, FILE, NONE, 85, 8, -1, 8, 4008),
	CALL(stat, FILE, NONE, 4, 106, -1, 106, 4106),
	CALL(stat64, FILE, NONE, -1, 195, -1, 195, 4213),
	CALL(lstat, FILE, NONE, 6, 107, -1, 107, 4107),
	CALL(lstat64, FILE, NONE, -1, 196, -1, 196, 4214),
	CALL(newfstatat, FILE, NONE, 262, -1, 79, -1, -1),
	CALL(fstatat64, FILE, NONE, -1, 300, -1, 327, 4293),
	CALL(statx, FILE, NONE, 332, 383, 291, 397, 4366),
	CALL(statfs, FILE, NONE, 137, 99, 43, 99, 4099),
	CALL(access, FILE, NONE, 21, 33, -1, 33, 4033),
	CALL(faccessat, FILE, NONE, 269, 307, 48, 334, 4300),
	CALL(faccessat2, FILE, NONE, 439, 439, 439, 439, 4439),
	CALL(readlink, FILE, NONE, 89, 85, -1, 85, 4085),
	CALL(readlinkat, FILE, NONE, 267, 305, 78, 332, 4298),
	CALL(rename, FILE, NONE, 82, 38, -1, 38, 4038),
	CALL(renameat, FILE, NONE, 264, 302, 38, 329, 4295),
	CALL(renameat2, FILE, NONE, 316, 353, 276, 382, 4351),
	CALL(unlink, FILE, NONE, 87, 10, -1, 10, 4010),
	CALL(unlinkat, FILE, NONE, 263, 301, 35, 328, 4294),
	CALL(mkdir, FILE, NONE, 83, 39, -1, 39, 4039),
	CALL(mkdirat, FILE, NONE, 258, 296, 34, 323, 4289),
	CALL(rmdir, FILE, NONE, 84, 40, -1, 40, 4040),
	CALL(link, FILE, NONE, 86, 9, -1, 9, 4009),
	CALL(linkat, FILE, NONE, 265, 303, 37, 330, 4296),
	CALL(symlink, FILE, NONE, 88, 83, -1, 83, 4083),
	CALL(symlinkat, FILE, NONE, 266, 304, 36, 331, 4297),
	CALL(truncate, FILE, NONE, 76, 92, 45, 92, 4092),
	CALL(sync, FILE, NONE, 162, 36, 81, 36, 4036),
	CALL(msync, FILE, NONE, 26, 144, 227, 144, 4144),
	CALL(copy_file_range, FILE, NONE, 326, 377, 285, 391, 4360),
	CALL(flock, FILE_LOCK, DESCRIPTOR, 73, 143, 32, 143, 4143),
	CALL(fcntl, OTHER, FCNTL, 72, 55, 25, 55, 4055),
	CALL(fcntl64, OTHER, FCNTL, -1, 221, -1, 221, 4220),
	CALL(poll, POLL, POLL, 7, 168, -1, 168, 4188),
	CALL(ppoll, POLL, POLL, 271, 309, 73, 336, 4302),
	CALL(ppoll, POLL, POLL, -1, 414, -1, 414, 4414),
	CALL(select, POLL, NONE, 23, 82, -1, -1, -1),
	CALL(select, POLL, NONE, -1, 142, -1, 142, 4142),
	CALL(pselect6, POLL, NONE, 270, 308, 72, 335, 4301),
	CALL(pselect6, POLL, NONE, -1, 413, -1, 413, 4413),
	CALL(epoll_wait, POLL, NONE, 232, 256, -1, 252, 4250),
	CALL(epoll_pwait, POLL, NONE, 281, 319, 22, 346, 4313),
	CALL(epoll_pwait2, POLL, NONE, 441, 441, 441, 441, 4441),
	CALL(io_uring_enter, POLL, NONE, 426, 426, 426, 426, 4426),
	CALL(io_getevents, POLL, NONE, 208, 247, 4, 245, 4243),
	CALL(io_pgetevents, POLL, NONE, 333, 385, 292, 399, 4368),
	CALL(wait4, CHILD, ID, 61, 114, 260, 114, 4114),
	CALL(waitpid, CHILD, ID, -1, 7, -1, -1, 4007),
	CALL(waitid, CHILD, WAITID, 247, 284, 95, 280, 4278),
	CALL(nanosleep, TIMER, NONE, 35, 162, 101, 162, 4166),
	CALL(clock_nanosleep, TIMER, NONE, 230, 267, 115, 265, 4265),
	CALL(clock_nanosleep, TIMER, NONE, -1, 407, -1, 407, 4407),
	CALL(pause, SIGNAL, NONE, 34, 29, -1, 29, 4029),
	CALL(rt_sigsuspend, SIGNAL, NONE, 130, 179, 133, 179, 4199),
	CALL(rt_sigtimedwait, SIGNAL, NONE, 128, 177, 137, 177, 4197),
	CALL(rt_sigtimedwait, SIGNAL, NONE, -1, 421, -1, 421, 4421),
	CALL(msgrcv, EVENT, NONE, 70, 401, 188, 302, 4401),
	CALL(msgsnd, EVENT, NONE, 69, 400, 189, 301, 4400),
	CALL(mq_timedreceive, EVENT, NONE, 243, 280, 183, 277, 4274),
	CALL(mq_timedsend, EVENT, NONE, 242, 279, 182, 276, 4273),
	CALL(semop, SEMAPHORE, ID, 65, -1, 193, 298, -1),
	CALL(semtimedop, SEMAPHORE, ID, 220, -1, 192, 312, -1),
	CALL(semtimedop, SEMAPHORE, ID, -1, 420, -1, 420, 4420),
	CALL(ipc, OTHER, IPC, -1, 117, -1, -1, 4117),
	CALL(futex, FUTEX, FUTEX, 202, 240, 98, 240, 4238),
	CALL(futex, FUTEX, FUTEX, -1, 422, -1, 422, 4422),
	CALL(futex_waitv, FUTEX, NONE, 449, 449, 449, 449, 4449),
	CALL(close, OTHER, NONE, 3, 6, 57, 6, 4006),
	CALL(sendfile, OTHER, NONE, 40, 187, 71, 187, 4207),
	CALL(sendfile64, OTHER, NONE, -1, 239, -1, 239, 4237),
	CALL(splice, OTHER, NONE, 275, 313, 76, 340, 4304),
	CALL(tee, OTHER, NONE, 276, 315, 77, 342, 4306),
	CALL(mmap, OTHER, NONE, 9, 90, 222, -1, 4090),
	CALL(mmap2, OTHER, NONE, -1, 192, -1, 192, 4210),
	CALL(munmap, OTHER, NONE, 11, 91, 215, 91, 4091),
	CALL(mremap, OTHER, NONE, 25, 163, 216, 163, 4167),
	CALL(mprotect, OTHER, NONE, 10, 125, 226, 125, 4125),
	CALL(madvise, OTHER, NONE, 28, 219, 233, 220, 4218),
	CALL(brk, OTHER, NONE, 12, 45, 214, 45, 4045),
	CALL(mlock, OTHER, NONE, 149, 150, 228, 150, 4154),
	CALL(clone, OTHER, NONE, 56, 120, 220, 120, 4120),
	CALL(clone3, OTHER, NONE, 435, 435, 435, 435, 4435),
	CALL(fork, OTHER, NONE, 57, 2, -1, 2, 4002),
	CALL(vfork, OTHER, NONE, 58, 190, -1, 190, -1),
	CALL(execve, OTHER, NONE, 59, 11, 221, 11, 4011),
	CALL(mount, OTHER, NONE, 165, 21, 40, 21, 4021),
	CALL(umount2, OTHER, NONE, 166, 52, 39, 52, 4052),
	CALL(unshare, OTHER, NONE, 272, 310, 97, 337, 4303),
	CALL(getrandom, OTHER, NONE, 318, 355, 278, 384, 4353),
	CALL(syslog, OTHER, NONE, 103, 103, 116, 103, 4103),
	CALL(membarrier, OTHER, NONE, 324, 375, 283, 389, 4358),
	CALL(restart_syscall, OTHER, NONE, 219, 0, 128, 0, 4253),
};
/* clang-format on */

/* RISC-V has the kernel's generic numbers, as arm64 does, and so no column. */
static size_t column_of(enum bee_user_abi abi)
{
	if (abi == BEE_ABI_RISCV64)
		abi = BEE_ABI_ARM64;
	return (size_t)abi - BEE_ABI_X86_64 - (abi > BEE_ABI_RISCV64);
}

const struct bee_syscall_type *bee_syscall_type(const struct bee_syscall *call)
{
	static const struct bee_syscall_type fault = { .kind = BEE_WAIT_FAULT }, unknown;
	size_t column = column_of(call->abi);

	if (call->number < 0)
		return &fault;
	for (size_t i = 0; column < BEE_NR_CALL_ABIS && i < BEE_ARRAY_LEN(types); i++)
		if (types[i].numbers[column] == call->number)
			return &types[i];
	return &unknown;
}

bool bee_syscall_locks_file(const struct bee_syscall_type *type, const struct bee_syscall *call)
{
	if (type->use != BEE_USE_FCNTL)
		return type->kind == BEE_WAIT_FILE_LOCK;
	return call->second == SET_LOCK_AND_WAIT ||
	       call->second == (call->abi == BEE_ABI_MIPS ? MIPS_SET_LOCK64_AND_WAIT :
							    SET_LOCK64_AND_WAIT) ||
	       call->second == SET_OFD_LOCK_AND_WAIT;
}
