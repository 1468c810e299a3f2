/* The checks that parse files of /proc and /sys give a verdict, whatever those files hold. */
#include <assert.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "check/kind.h"
#include "sys/scope.h"

#define CHECKS                                                                        \
	"cpus { threads = 1 }  memory { total = 1G }  infiniband ib { min_rate = 1 }" \
	"swap { min_free = 5% }  load { limit_1m = 1 }"
#define PORT "sys/class/infiniband/ib/ports/1"

static const char *const folders[] = {
	"proc",
	"sys",
	"sys/devices",
	"sys/devices/system",
	"sys/devices/system/cpu",
	"sys/class",
	"sys/class/infiniband",
	"sys/class/infiniband/ib",
	"sys/class/infiniband/ib/ports",
	PORT,
};
static const char *const fuzzed_files[] = { "proc/meminfo", "proc/loadavg",
					    "sys/devices/system/cpu/online", PORT "/rate" };

static char root[] = "/tmp/tidynode-fuzz.XXXXXX";
static struct config *config;

static void put(const char *name, const void *data, size_t size)
{
	auto_close int fd = open(TEXT("%s/%s", root, name), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0 || write(fd, data, size) != (ssize_t)size || ftruncate(fd, (off_t)size) < 0)
		abort();
}

static void remove_root(void)
{
	(void)unlink(TEXT("%s/" PORT "/state", root));
	for (size_t i = 0; i < ARRAY_SIZE(fuzzed_files); i++)
		(void)unlink(TEXT("%s/%s", root, fuzzed_files[i]));
	for (size_t i = ARRAY_SIZE(folders); i-- > 0;)
		(void)rmdir(TEXT("%s/%s", root, folders[i]));
	(void)rmdir(root);
}

static void set_up(void)
{
	struct config_error error;

	if (config_from_text("fuzz", CHECKS, &config, &error) < 0 || !mkdtemp(root) ||
	    atexit(remove_root) != 0)
		abort();
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		(void)mkdir(TEXT("%s/%s", root, folders[i]), 0700);
	put(PORT "/state", "4: ACTIVE", sizeof("4: ACTIVE") - 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!config)
		set_up();
	for (size_t i = 0; i < ARRAY_SIZE(fuzzed_files); i++)
		put(fuzzed_files[i], data, size);

	for (size_t i = 0; i < config->check_count; i++) {
		struct probe probe = { .config = config,
				       .check = &config->checks[i],
				       .root = root };

		check_kind_of(probe.check->head.section)->run(&probe);
		assert(probe.found[0] || probe.failure[0]);
	}
	return 0;
}
