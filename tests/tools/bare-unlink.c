/*
 * bare-unlink FOLDER COUNT [stat]: remove the COUNT folders that `litter files` made in FOLDER, on
 * a thread for each processor up to 8. It is the yardstick for the sweep. With "stat" it first asks
 * who owns each file, as a sweep must.
 */
#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdbool.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "sys/scope.h"
#include "sys/text.h"

enum {
	MAX_THREADS = 8,
};

struct work {
	bool stats;
	long count;
	_Atomic long next;
};

static void empty_folder(int fd, const struct work *work)
{
	struct stat stat;
	alignas(struct dirent64) char entries[32768];

	for (long length; (length = syscall(SYS_getdents64, fd, entries, sizeof(entries))) > 0;) {
		const struct dirent64 *entry;

		for (long offset = 0; offset < length; offset += entry->d_reclen) {
			entry = (const void *)(entries + offset);
			if (entry->d_type == DT_DIR)
				continue;
			if ((work->stats && fstatat(fd, entry->d_name, &stat, 0) < 0) ||
			    unlinkat(fd, entry->d_name, 0) < 0)
				err(1, "%s", entry->d_name);
		}
	}
}

static void *remove_folders(void *data)
{
	struct work *work = data;
	char name[32];

	for (long number; (number = work->next++) < work->count;) {
		(void)text_format(name, sizeof(name), "%ld", number);
		auto_close int fd = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		empty_folder(fd, work);
		close_fdp(&fd);
		if (rmdir(name) < 0)
			err(1, "%s", name);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[MAX_THREADS];
	cpu_set_t cpus;

	if (argc < 3 || chdir(argv[1]) < 0 || sched_getaffinity(0, sizeof(cpus), &cpus) < 0)
		errx(2, "usage: bare-unlink FOLDER COUNT [stat]");

	struct work work = { .count = strtol(argv[2], NULL, 10), .stats = argc > 3 };
	int thread_count = MIN(CPU_COUNT(&cpus), MAX_THREADS);
	for (int i = 0; i < thread_count; i++)
		if (pthread_create(&threads[i], NULL, remove_folders, &work) != 0)
			errx(1, "cannot start a thread");
	for (int i = 0; i < thread_count; i++)
		(void)pthread_join(threads[i], NULL);
	return 0;
}
