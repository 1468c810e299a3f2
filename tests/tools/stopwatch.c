/*
 * stopwatch [-r RUNS] [-j COPIES] [-c] [NAME=VALUE]... PROGRAM [ARGUMENT]...
 *
 * Print "MILLISECONDS PEAK_KIB CPU_MILLISECONDS" for each run of PROGRAM, whose own output is
 * dropped. A run starts COPIES at once and ends with the last. -c clears the environment. In a
 * VALUE, the first # stands for a number that is 1 in the first copy and counts on over all runs.
 */
#include <err.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "sys/deadline.h"
#include "sys/scope.h"

static void set_variable(char *setting, long number)
{
	const char *mark = strchr(setting, '#');

	if (mark &&
	    asprintf(&setting, "%.*s%ld%s", (int)(mark - setting), setting, number, mark + 1) < 0)
		err(1, "asprintf");
	(void)putenv(setting);
}

static void start(char **command, long number)
{
	pid_t pid = fork();
	if (pid < 0)
		err(1, "fork");
	if (pid > 0)
		return;

	for (; command[1] && strchr(*command, '='); command++)
		set_variable(*command, number);
	(void)dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
	(void)execvp(command[0], command);
	err(1, "%s", command[0]);
}

static double to_ms(struct timeval time)
{
	return (double)time.tv_sec * 1e3 + (double)time.tv_usec / 1e3;
}

static void measure(char **command, long first_number, long copies)
{
	int64_t start_us = monotonic_us();
	long peak_kib = 0;
	double cpu_ms = 0;
	struct rusage usage;
	int status;

	for (long copy = 0; copy < copies; copy++)
		start(command, first_number + copy);
	while (wait4(-1, &status, 0, &usage) > 0) {
		if (status != 0)
			errx(1, "the program failed with wait status %d", status);
		peak_kib = MAX(peak_kib, usage.ru_maxrss);
		cpu_ms += to_ms(usage.ru_utime) + to_ms(usage.ru_stime);
	}
	printf("%.3f %ld %.3f\n", (double)(monotonic_us() - start_us) / 1e3, peak_kib, cpu_ms);
	(void)fflush(stdout);
}

int main(int argc, char **argv)
{
	long runs = 1;
	long copies = 1;

	for (int option; (option = getopt(argc, argv, "+r:j:c")) != -1;)
		if (option == 'r')
			runs = strtol(optarg, NULL, 10);
		else if (option == 'j')
			copies = strtol(optarg, NULL, 10);
		else if (option != 'c' || clearenv() != 0)
			return 2;
	if (optind == argc)
		errx(2, "no program given");

	for (long run = 0; run < runs; run++)
		measure(argv + optind, 1 + run * copies, copies);
	return 0;
}
