// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * stalling_mount FOLDER MOUNT_POINT [FROM TO]
 *
 * A FUSE server that shows FOLDER's files, and caches nothing. After SIGUSR1 it still takes requests
 * but answers none, which leaves each caller beyond the reach of SIGKILL. SIGUSR2 has it answer again.
 * Given two offsets, it stalls from the start, but only on reads between them.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <errno.h>
#include <linux/fuse.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define MAX_WITHHELD 1024

struct request {
	struct fuse_in_header header;
	union {
		struct fuse_read_in read;
		char name[512];
	};
};

static volatile sig_atomic_t is_stalling;
static unsigned long stall_from, stall_to;
static int device, folder;

static void on_signal(int number)
{
	is_stalling = number == SIGUSR1;
}

static void reply(const struct request *request, int error, const void *bytes, size_t size)
{
	struct fuse_out_header header = { .len = sizeof(header) + size,
					  .error = -error,
					  .unique = request->header.unique };

	if (writev(device, (struct iovec[]){ { &header, sizeof(header) }, { (void *)bytes, size } },
		   2) < 0)
		warn("reply");
}

/* A node's id is its descriptor. */
static int fd_of(uint64_t node)
{
	return node == FUSE_ROOT_ID ? folder : (int)node;
}

static struct fuse_attr attributes(int fd)
{
	struct stat st;

	fstat(fd, &st);
	return (struct fuse_attr){ .ino = st.st_ino,
				   .size = st.st_size,
				   .mtime = st.st_mtime,
				   .mode = st.st_mode,
				   .nlink = 1 };
}

static void look_up(const struct request *request)
{
	static char *names[1024];
	int fd = 0;

	while (fd < 1024 && (!names[fd] || strcmp(names[fd], request->name) != 0))
		fd++;
	if (fd == 1024 && (fd = openat(folder, request->name, O_RDONLY)) >= 0)
		names[fd] = strdup(request->name);
	if (fd < 0)
		return reply(request, ENOENT, NULL, 0);
	reply(request, 0, &(struct fuse_entry_out){ .nodeid = fd, .attr = attributes(fd) },
	      sizeof(struct fuse_entry_out));
}

static void answer(const struct request *request)
{
	static char bytes[1 << 20];
	int fd = fd_of(request->header.nodeid);

	switch (request->header.opcode) {
	case FUSE_INIT:
		return reply(request, 0,
			     &(struct fuse_init_out){ .major = 7, .minor = 22, .max_write = 4096 },
			     FUSE_COMPAT_22_INIT_OUT_SIZE);
	case FUSE_LOOKUP:
		return look_up(request);
	case FUSE_GETATTR:
		return reply(request, 0, &(struct fuse_attr_out){ .attr = attributes(fd) },
			     sizeof(struct fuse_attr_out));
	case FUSE_OPEN:
		return reply(request, 0, &(struct fuse_open_out){ .open_flags = FOPEN_KEEP_CACHE },
			     sizeof(struct fuse_open_out));
	case FUSE_READ:
		return reply(request, 0, bytes,
			     pread(fd, bytes, request->read.size, request->read.offset));
	case FUSE_FLUSH:
	case FUSE_RELEASE:
		return reply(request, 0, NULL, 0);
	case FUSE_FORGET:
	case FUSE_BATCH_FORGET:
	case FUSE_INTERRUPT:
		return;
	default:
		return reply(request, ENOSYS, NULL, 0);
	}
}

static int must_wait(const struct request *request)
{
	return is_stalling && (!stall_to || (request->header.opcode == FUSE_READ &&
					     request->read.offset >= stall_from &&
					     request->read.offset < stall_to));
}

int main(int argc, char **argv)
{
	static struct request withheld[MAX_WITHHELD];
	static union {
		struct request request;
		char bytes[1 << 17];
	} in;
	size_t nr_withheld = 0;
	char options[128];

	if (argc > 4) {
		stall_from = strtoul(argv[3], NULL, 0);
		stall_to = strtoul(argv[4], NULL, 0);
		is_stalling = 1;
	}
	signal(SIGUSR1, on_signal);
	signal(SIGUSR2, on_signal);
	folder = open(argv[1], O_RDONLY);
	device = open("/dev/fuse", O_RDWR);
	snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0", device);
	if (mount("stalling", argv[2], "fuse", 0, options) < 0)
		err(1, "mount");
	for (;;) {
		while (!is_stalling && nr_withheld)
			answer(&withheld[--nr_withheld]);
		if (poll(&(struct pollfd){ device, POLLIN }, 1, 100) <= 0)
			continue;
		if (read(device, &in, sizeof(in)) < 0)
			return 0;
		if (!must_wait(&in.request))
			answer(&in.request);
		else if (nr_withheld < MAX_WITHHELD)
			withheld[nr_withheld++] = in.request;
	}
}
