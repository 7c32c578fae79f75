// SPDX-License-Identifier: GPL-2.0-only
/* /dev/beeprof: who may use it, and what crosses between user and kernel memory. */
#include <linux/capability.h>
#include <linux/ctype.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "arch/arch.h"
#include "compat/self_ipi.h"
#include "filter.h"
#include "session.h"
#include "sleeper.h"
#include "syscall.h"
#include "user_memo.h"
#include "walks.h"

#define MAX_STRUCT_BYTES 8192
#define GET(to, user) get_struct(to, sizeof(*(to)), user)
#define PUT(user, from) put_struct(user, from, sizeof(*(from)))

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
	u32 size;
	int error = get_struct_size(user, &size);
	u8 byte;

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
	u32 size;
	int error = get_struct_size(user, &size);

	if (error)
		return error;
	size = min(size, known);
	memcpy(from, &size, sizeof(size));
	return copy_to_user(user, from, size) ? -EFAULT : 0;
}

/* %pK prints zeros for a reader from whom kptr_restrict hides addresses. */
static int name_address(struct bee_kernel_symbol *symbol)
{
	snprintf(symbol->text, sizeof(symbol->text), "%pK", _ctype);
	if (!capable(CAP_SYSLOG) || !symbol->text[strspn(symbol->text, "0")])
		return -EACCES;
	symbol->code_limit = (unsigned long)_ctype; /* Constants come after the code. */
	preempt_disable(); /* The lookup leaves a pointer into a module that may be going. */
	snprintf(symbol->text, sizeof(symbol->text), "%pS", (void *)(unsigned long)symbol->address);
	preempt_enable();
	return 0;
}

/* These structures are too large for the kernel's stack. */
union large_struct {
	struct bee_memo memo;
	struct bee_sleeper sleeper;
	struct bee_walk_set walks;
	struct bee_open_file file;
	struct bee_cpu_set cpus;
	struct bee_kernel_symbol symbol;
};

static int call_with_large_struct(struct bee_session *session, unsigned int command,
				  union large_struct *data, void __user *user)
{
	int error;

	switch (command) {
	case BEE_IOCTL_MEMO:
		error = GET(&data->memo, user);
		mutex_lock(&session->lock);
		error = error ?: bee_user_memo_add(session, &data->memo);
		mutex_unlock(&session->lock);
		return error;
	case BEE_IOCTL_WALKS:
		error = GET(&data->walks, user);
		mutex_lock(&session->lock);
		error = error ?: bee_walks_set(session, &data->walks);
		mutex_unlock(&session->lock);
		return error;
	case BEE_IOCTL_SLEEPER:
		error = GET(&data->sleeper, user) ?: bee_sleeper_describe(session, &data->sleeper);
		return error ?: PUT(user, &data->sleeper);
	case BEE_IOCTL_OPEN_FILE:
		error = GET(&data->file, user) ?: bee_syscall_find_path(session, &data->file);
		return error ?: PUT(user, &data->file);
	case BEE_IOCTL_SYMBOL:
		error = GET(&data->symbol, user) ?: name_address(&data->symbol);
		return error ?: PUT(user, &data->symbol);
	case BEE_IOCTL_SPARE_CPUS:
		return GET(&data->cpus, user) ?: bee_session_spare_cpus(session, &data->cpus);
	case BEE_IOCTL_FOLLOWED_CPUS:
		memset(&data->cpus, 0, sizeof(data->cpus));
		return bee_session_followed_cpus(session, &data->cpus) ?: PUT(user, &data->cpus);
	default:
		return -ENOTTY;
	}
}

static long bee_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct bee_session *session = file->private_data;
	void __user *user = (void __user *)argument;
	int error = check_access();
	union large_struct *large;
	union {
		struct bee_info info;
		struct bee_config config;
		struct bee_status status;
		struct bee_thread_regs regs;
		struct bee_inner_ids ids;
	} data;

	if (error)
		return error;
	memset(&data, 0, sizeof(data));
	switch (command) {
	case BEE_IOCTL_INFO:
		bee_session_info(&data.info);
		return PUT(user, &data.info);
	case BEE_IOCTL_SETUP:
		return GET(&data.config, user) ?: bee_session_set_up(session, &data.config);
	case BEE_IOCTL_START:
		return bee_session_start(session);
	case BEE_IOCTL_STOP:
		return bee_session_stop(session);
	case BEE_IOCTL_STATUS:
		bee_session_status(session, &data.status);
		return PUT(user, &data.status);
	case BEE_IOCTL_THREAD_REGS:
		error = GET(&data.regs, user) ?: bee_session_thread_regs(session, &data.regs);
		return error ?: PUT(user, &data.regs);
	case BEE_IOCTL_INNER_IDS:
		error = GET(&data.ids, user) ?: bee_filter_inner_ids(session, &data.ids);
		return error ?: PUT(user, &data.ids);
	}
	BUILD_BUG_ON(sizeof(*large) > MAX_STRUCT_BYTES);
	large = kmalloc(sizeof(*large), GFP_KERNEL);
	error = large ? call_with_large_struct(session, command, large, user) : -ENOMEM;
	kfree(large);
	return error;
}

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
	.compat_ioctl = bee_ioctl, /* On these CPUs, a 32-bit pointer needs only widening. */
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
