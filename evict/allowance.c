#include "evict/allowance.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "evict/classad.h"
#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"
#include "sys/units.h"

enum {
	SLURM_KILL_WAIT_S = 30,
	HTCONDOR_KILLING_TIMEOUT_S = 30,
	HTCONDOR_VACATE_TIME_S = 600,
	CONF_MAX_BYTES = 16 << 20,
	CONF_FILES_MAX = 32,
};

/* slurm.conf, and the files that it has been seen to include. */
struct conf_files {
	size_t count;
	char *paths[CONF_FILES_MAX];
};

static void include(struct conf_files *files, const char *name)
{
	const char *top = files->paths[0];
	int folder_length = name[0] == '/' ? 0 : (int)(basename(top) - top);

	if (files->count < CONF_FILES_MAX &&
	    asprintf(&files->paths[files->count], "%.*s%s", folder_length, top, name) >= 0)
		files->count++;
}

static void read_conf_line(struct conf_files *files, char *line, int64_t *kill_wait_s)
{
	static const char key[] = "KillWait";
	static const char directive[] = "Include";

	*strchrnul(line, '#') = '\0';
	line = text_trim(line);
	if (strncasecmp(line, directive, strlen(directive)) == 0) {
		include(files, text_trim(line + strlen(directive)));
	} else if (strncasecmp(line, key, strlen(key)) == 0) {
		char *value = line + strlen(key) + strspn(line + strlen(key), " \t=\"");
		int64_t seconds;
		if (number_parse(strsep(&value, " \t\""), 0, UINT16_MAX, &seconds) == 0)
			*kill_wait_s = seconds;
	}
}

static void read_conf(struct conf_files *files, const char *path, int64_t *kill_wait_s)
{
	auto_free char *text = NULL;

	if (file_load(AT_FDCWD, path, CONF_MAX_BYTES, &text) < 0)
		return;
	for (char *rest = text; rest;)
		read_conf_line(files, strsep(&rest, "\n"), kill_wait_s);
}

static const char *find_slurm_conf(void)
{
	static const char usual[] = "/etc/slurm/slurm.conf";
	const char *named = getenv("SLURM_CONF");

	if (named)
		return named;
	return access(usual, R_OK) == 0 ? usual : "/run/slurm/conf/slurm.conf";
}

int64_t allowance_of_slurm(void)
{
	struct conf_files files = { .paths = { strdup(find_slurm_conf()) } };
	int64_t kill_wait_s = SLURM_KILL_WAIT_S;

	files.count = files.paths[0] != NULL;
	for (size_t i = 0; i < files.count; i++)
		read_conf(&files, files.paths[i], &kill_wait_s);
	for (size_t i = 0; i < files.count; i++)
		free(files.paths[i]);
	return kill_wait_s * 1000;
}

static int64_t seconds_in(const char *ad, const char *name, int64_t otherwise)
{
	int64_t seconds;

	return classad_number(ad, name, &seconds) == 0 ? MIN(seconds, INT_MAX) : otherwise;
}

int64_t allowance_of_job(const char *job_ad)
{
	auto_free char *machine_ad = classad_load("_CONDOR_MACHINE_AD");
	int64_t machine_s = seconds_in(machine_ad, "MachineMaxVacateTime", HTCONDOR_VACATE_TIME_S);
	int64_t job_s = seconds_in(job_ad, "JobMaxVacateTime", machine_s);

	return MIN(machine_s, job_s) * 1000;
}

/* condor_vacate_job and condor_hold give a parallel job KILLING_TIMEOUT, not its vacate time. */
int64_t allowance_of_parallel_job(void)
{
	auto_free char *machine_ad = classad_load("_CONDOR_MACHINE_AD");

	return seconds_in(machine_ad, "KILLING_TIMEOUT", HTCONDOR_KILLING_TIMEOUT_S) * 1000;
}
