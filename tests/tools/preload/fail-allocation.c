/*
 * For LD_PRELOAD: fail allocation number $FAIL_ALLOCATION, counted over the process and its forks,
 * and make the file $FAIL_ALLOCATION_NOTE when it does.
 */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);

static _Atomic long *countdown;
static const char *note;

__attribute__((constructor)) static void start_counting(void)
{
	const char *number = getenv("FAIL_ALLOCATION");
	void *shared = mmap(NULL, sizeof(*countdown), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	note = getenv("FAIL_ALLOCATION_NOTE");
	if (number && note && shared != MAP_FAILED) {
		countdown = shared;
		*countdown = strtol(number, NULL, 10);
	}
}

static bool fails(void)
{
	if (!countdown || --*countdown != 0)
		return false;
	(void)mknod(note, S_IFREG | 0600, 0);
	errno = ENOMEM;
	return true;
}

void *malloc(size_t size)
{
	return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
	return fails() ? NULL : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
	return fails() ? NULL : __libc_realloc(ptr, size);
}
