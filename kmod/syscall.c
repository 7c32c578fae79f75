// SPDX-License-Identifier: GPL-2.0-only
#include "syscall.h"

#include "arch/syscall.h"
#include "compat/fdtable.h"
#include "filter.h"
#include "user_copy.h"

/*
 * RCU keeps a closed file's mount, but not a pipe's inode or a memfd's dentry, so follow no pointer
 * in either.
 */
static __always_inline struct file *identify(struct files_struct *files, unsigned int fd,
					     struct bee_file_id *id)
{
	struct file *file = files_lookup_fd_raw(files, fd);
	struct inode *inode = file ? READ_ONCE(file->f_inode) : NULL;
	struct vfsmount *mount = inode ? READ_ONCE(file->f_path.mnt) : NULL;
	struct dentry *dentry;

	if (!mount)
		return NULL;
	/* Eventfds, timerfds and the like share one inode, and differ in their operations. */
	*id = (struct bee_file_id){ inode->i_ino, mount->mnt_sb->s_dev,
				    inode->i_generation + (unsigned long)file->f_op,
				    inode->i_mode };
	/* Some filesystems reuse a number with the same generation, as Ubuntu's tmpfs does. */
	dentry = S_ISREG(id->mode) ? READ_ONCE(file->f_path.dentry) : NULL;
	if (dentry)
		id->generation += dentry->d_name.hash;
	return file;
}

void bee_syscall_describe(const struct bee_session *session, struct bee_syscall *call)
{
	enum bee_argument argument = bee_arch_syscall(call);
	u32 lead = offset_in_page(call->first) ? sizeof(u32) : 0;

	if (argument == BEE_ARGUMENT_FUTEX) {
		call->words[0] = 0;
		call->has_words = bee_futex_may_be_held(call) &&
				  bee_read_user((void *)&call->words[1] - lead, call->first - lead,
						sizeof(call->words) - sizeof(u32) + lead);
	} else if (argument == BEE_ARGUMENT_POLL &&
		   (call->second != 1 || !bee_read_user(&call->first, call->first, sizeof(u64)))) {
		call->has_file = false;
	} else if (bee_has_had_table_alone(current)) { /* which needs no RCU, as in fdget() */
		call->has_file = !!identify(current->files, call->first, &call->file);
	} else {
		rcu_read_lock();
		call->has_file = bee_uses(call, identify(current->files, call->first, &call->file));
		rcu_read_unlock();
	}
	if (!call->has_file)
		call->is_nested = task_active_pid_ns(current) != (session->pid_ns ?: &init_pid_ns);
}

int bee_syscall_find_path(const struct bee_session *session, struct bee_open_file *out)
{
	char *path = ERR_PTR(-EBADF);
	struct task_struct *task;
	struct file *file;

	rcu_read_lock();
	task = bee_filter_find_task(session, out->tid);
	if (task) {
		task_lock(task); /* keeps its stack and its table, whose own lock keeps the file */
		if (task->files) {
			spin_lock(&task->files->file_lock);
			file = identify(task->files, out->fd, &out->id);
			if (file && !bee_naming_may_sleep(file))
				path = d_path(&file->f_path, out->path, sizeof(out->path));
			out->may_be_new = file && bee_arch_may_be_new(task, file);
			spin_unlock(&task->files->file_lock);
		}
		task_unlock(task);
	}
	rcu_read_unlock();
	out->path_start = path - out->path;
	return PTR_ERR_OR_ZERO(path);
}
