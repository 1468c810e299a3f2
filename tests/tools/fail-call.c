/*
 * fail-call NUMBER COMMAND...: fail the NUMBERth system call that can fail, counted over COMMAND
 * and all that it starts, and print its number. It waits for all of those, and exits as COMMAND
 * did.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "sys/scope.h"
#include "sys/syscalls.h"
#include "sys/units.h"

#ifdef SECCOMP_USER_NOTIF_FLAG_CONTINUE

static const struct {
	int number;
	int error;
} calls[] = {
	{ SYS_openat, EMFILE },
	{ SYS_read, EIO },
	{ SYS_pread64, EIO },
	{ SYS_write, ENOSPC },
	{ SYS_writev, ENOSPC },
	{ SYS_getdents64, EIO },
	{ SYS_newfstatat, EIO },
	{ SYS_fstat, EIO },
	{ SYS_statx, EIO },
	{ SYS_fstatfs, EIO },
	{ SYS_faccessat, EIO },
	{ SYS_readlinkat, EIO },
	{ SYS_unlinkat, EIO },
	{ SYS_renameat, ENOSPC },
	{ SYS_renameat2, ENOSPC },
	{ SYS_mkdirat, ENOSPC },
	{ SYS_fchmod, EIO },
	{ SYS_fchown, EDQUOT },
	{ SYS_fsync, EIO },
	{ SYS_utimensat, EIO },
	{ SYS_fcntl, ENOLCK },
	{ SYS_socket, ENOBUFS },
	{ SYS_connect, ENOMEM },
	{ SYS_getsockopt, ENOMEM },
	{ SYS_sendto, ENOBUFS },
	{ SYS_clone, EAGAIN },
	{ SYS_clone3, EAGAIN },
	{ SYS_mmap, ENOMEM },
	{ SYS_pipe2, EMFILE },
	{ SYS_pidfd_open, EMFILE },
	{ SYS_pidfd_send_signal, ENOMEM },
	{ SYS_shmctl, ENOMEM },
	{ SYS_semctl, ENOMEM },
	{ SYS_msgctl, ENOMEM },
	{ SYS_getpriority, ENOMEM },
	{ SYS_fsopen, ENOMEM },
	{ SYS_fsmount, ENOMEM },
	{ SYS_unshare, ENOMEM },
	{ SYS_mount, ENOMEM },
};

struct launch {
	char **command;
	_Atomic int listener;
	int status;
	_Atomic bool over;
};

static int install_filter(void)
{
	struct sock_filter code[ARRAY_SIZE(calls) + 3] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
	};
	size_t length = 1;

	for (size_t index = 0; index < ARRAY_SIZE(calls); index++)
		code[length++] = (struct sock_filter)BPF_JUMP(
			BPF_JMP | BPF_JEQ, (unsigned)calls[index].number,
			(unsigned char)(ARRAY_SIZE(calls) - index), 0);
	code[length++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
	code[length++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_USER_NOTIF);
	return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
			    &(struct sock_fprog){ (unsigned short)length, code });
}

/* The filter binds this thread and its children, but not the thread that answers. */
static void *launch_command(void *data)
{
	struct launch *launch = data;
	int status;

	launch->listener = install_filter();
	pid_t command = launch->listener < 0 ? -1 : fork();
	if (command == 0)
		_exit(execv(launch->command[0], launch->command));
	for (pid_t pid; (pid = wait(&status)) > 0;)
		if (pid == command)
			launch->status =
				WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	launch->over = true;
	return NULL;
}

static void answer(int listener, int64_t *countdown)
{
	struct seccomp_notif call = { 0 };
	if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
		return;

	struct seccomp_notif_resp reply = { .id = call.id,
					    .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE };
	/* The dynamic loader, which is not on trial, makes no fcntl(); a hook begins with one. */
	static bool loaded;
	loaded |= call.data.nr == SYS_fcntl;
	if (loaded && --*countdown == 0) {
		size_t index = 0;
		while (calls[index].number != call.data.nr)
			index++;
		reply = (struct seccomp_notif_resp){ .id = call.id, .error = -calls[index].error };
		printf("failed system call %d\n", call.data.nr);
	}
	(void)ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
}

int main(int argc, char **argv)
{
	struct launch launch = { .command = argv + 2, .status = 125 };
	pthread_t thread;
	int64_t countdown;

	if (argc < 3 || number_parse(argv[1], 1, INT64_MAX, &countdown) < 0 ||
	    prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
	    pthread_create(&thread, NULL, launch_command, &launch) != 0)
		return 125;
	while (!launch.over) {
		struct pollfd asked = { .fd = launch.listener ?: -1, .events = POLLIN };
		if (poll(&asked, 1, 1) > 0 && (asked.revents & POLLIN))
			answer(asked.fd, &countdown);
	}
	return launch.status;
}

#else

int main(void)
{
	(void)fputs("fail-call: built with kernel headers older than Linux 5.5\n", stderr);
	return 125;
}

#endif
