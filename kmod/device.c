// SPDX-License-Identifier: GPL-2.0-only
/* /dev/beeprof: who may use it, and what crosses between user and kernel memory. */
#include <linux/capability.h>
#include <linux/compat.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "arch/arch.h"
#include "pointer_path.h"
#include "compat/self_ipi.h"
#include "session.h"
#include "sleeper.h"
#include "syscall.h"
#include "user_memo.h"
#include "walks.h"

#define MAX_STRUCT_BYTES 4096

static atomic_t nr_sessions;

/* Asked at every use, not only at open: a descriptor can be passed on, and lockdown raised. */
static int check_access(void)
{
	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	return bee_kernel_is_confidential() ? -EKEYREJECTED : 0;
}

static int bee_open(struct inode *inode, struct file *file)
{
	int error = check_access();

	if (error)
		return error;
	if (!bee_self_ipi_works())
		return -ETIME;
	if (!atomic_add_unless(&nr_sessions, 1, BEE_MAX_SESSIONS))
		return -EBUSY;
	file->private_data = bee_session_create();
	if (!file->private_data) {
		atomic_dec(&nr_sessions);
		return -ENOMEM;
	}
	return nonseekable_open(inode, file);
}

static int bee_release(struct inode *inode, struct file *file)
{
	bee_session_destroy(file->private_data);
	atomic_dec(&nr_sessions);
	return 0;
}

static int get_struct_size(const void __user *user, u32 *size)
{
	if (get_user(*size, (const u32 __user *)user))
		return -EFAULT;
	return *size >= 2 * sizeof(u32) && *size <= MAX_STRUCT_BYTES ? 0 : -EINVAL;
}

/* An older reader's structure is extended with zeros. A newer one's extra fields must be zero. */
static int get_struct(void *to, u32 known, const void __user *user)
{
	int error;
	u32 size;
	u8 byte;

	error = get_struct_size(user, &size);
	if (error)
		return error;
	for (; size > known; size--) {
		if (get_user(byte, (const u8 __user *)user + size - 1))
			return -EFAULT;
		if (byte)
			return -EOPNOTSUPP;
	}
	memset(to, 0, known);
	return copy_from_user(to, user, min(size, known)) ? -EFAULT : 0;
}

static int put_struct(void __user *user, void *from, u32 known)
{
	int error;
	u32 size;

	error = get_struct_size(user, &size);
	if (error)
		return error;
	size = min(size, known);
	memcpy(from, &size, sizeof(size));
	return copy_to_user(user, from, size) ? -EFAULT : 0;
}

/* The calls whose structures are too large for the kernel's stack. */
static int call_with_large_struct(struct bee_session *session, unsigned int command,
				  void __user *user)
{
	union {
		struct bee_memo memo;
		struct bee_sleeper sleeper;
		struct bee_walk_set walks;
		struct bee_open_file file;
		struct bee_cpu_set cpus;
	} *data = kmalloc(sizeof(*data), GFP_KERNEL);
	int error;

	if (!data)
		return -ENOMEM;
	if (command == BEE_IOCTL_MEMO) {
		error = get_struct(data, sizeof(data->memo), user);
		mutex_lock(&session->lock);
		error = error ?: bee_user_memo_add(session, &data->memo);
		mutex_unlock(&session->lock);
	} else if (command == BEE_IOCTL_SLEEPER) {
		error = get_struct(data, sizeof(data->sleeper), user);
		error = error ?: bee_sleeper_describe(session, &data->sleeper);
		error = error ?: put_struct(user, data, sizeof(data->sleeper));
	} else if (command == BEE_IOCTL_WALKS) {
		error = get_struct(data, sizeof(data->walks), user);
		mutex_lock(&session->lock);
		error = error ?: bee_walks_set(session, &data->walks);
		mutex_unlock(&session->lock);
	} else if (command == BEE_IOCTL_OPEN_FILE) {
		error = get_struct(data, sizeof(data->file), user);
		error = error ?: bee_syscall_find_path(session, &data->file);
		error = error ?: put_struct(user, data, sizeof(data->file));
	} else if (command == BEE_IOCTL_SPARE_CPUS) {
		error = get_struct(data, sizeof(data->cpus), user);
		error = error ?: bee_session_spare_cpus(session, &data->cpus);
	} else {
		memset(data, 0, sizeof(data->cpus));
		error = bee_session_followed_cpus(session, &data->cpus);
		error = error ?: put_struct(user, data, sizeof(data->cpus));
	}
	kfree(data);
	return error;
}

static long bee_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct bee_session *session = file->private_data;
	void __user *user = (void __user *)argument;
	int error = check_access();
	union {
		struct bee_info info;
		struct bee_config config;
		struct bee_status status;
		struct bee_thread_regs regs;
		struct bee_pointer_path path;
	} data;

	if (error)
		return error;
	memset(&data, 0, sizeof(data));
	switch (command) {
	case BEE_IOCTL_INFO:
		bee_session_info(&data.info);
		return put_struct(user, &data.info, sizeof(data.info));
	case BEE_IOCTL_SETUP:
		error = get_struct(&data.config, sizeof(data.config), user);
		return error ?: bee_session_set_up(session, &data.config);
	case BEE_IOCTL_START:
		return bee_session_start(session);
	case BEE_IOCTL_STOP:
		return bee_session_stop(session);
	case BEE_IOCTL_STATUS:
		bee_session_status(session, &data.status);
		return put_struct(user, &data.status, sizeof(data.status));
	case BEE_IOCTL_POINTER_PATH:
		error = get_struct(&data.path, sizeof(data.path), user);
		return error ?: bee_pointer_path_set(session, &data.path);
	case BEE_IOCTL_THREAD_REGS:
		error = get_struct(&data.regs, sizeof(data.regs), user) ?:
				bee_session_thread_regs(session, &data.regs);
		return error ?: put_struct(user, &data.regs, sizeof(data.regs));
	case BEE_IOCTL_MEMO:
	case BEE_IOCTL_SLEEPER:
	case BEE_IOCTL_OPEN_FILE:
	case BEE_IOCTL_WALKS:
	case BEE_IOCTL_SPARE_CPUS:
	case BEE_IOCTL_FOLLOWED_CPUS:
		return call_with_large_struct(session, command, user);
	default:
		return -ENOTTY;
	}
}

#ifdef CONFIG_COMPAT
static long bee_compat_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	return bee_ioctl(file, command, (unsigned long)compat_ptr(argument));
}
#endif

static int bee_mmap(struct file *file, struct vm_area_struct *vma)
{
	return check_access() ?: bee_session_map(file->private_data, vma);
}

static __poll_t bee_poll(struct file *file, poll_table *table)
{
	struct bee_session *session = file->private_data;

	poll_wait(file, &session->readers, table);
	return bee_session_wants_reader(session) ? EPOLLIN | EPOLLRDNORM : 0;
}

static const struct file_operations bee_operations = {
	.owner = THIS_MODULE,
	.open = bee_open,
	.release = bee_release,
	.unlocked_ioctl = bee_ioctl,
#ifdef CONFIG_COMPAT
	.compat_ioctl = bee_compat_ioctl,
#endif
	.mmap = bee_mmap,
	.poll = bee_poll,
};

static struct miscdevice bee_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = BEE_DEVICE_NAME,
	.fops = &bee_operations,
	.mode = 0600,
};

static int __init bee_init(void)
{
	bee_arch_init();
	return misc_register(&bee_device);
}
module_init(bee_init);

static void __exit bee_exit(void)
{
	misc_deregister(&bee_device);
}
module_exit(bee_exit);

MODULE_DESCRIPTION("Stack samples and scheduler events for the beeprof profiler");
MODULE_LICENSE("GPL");
