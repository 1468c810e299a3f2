#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "evict/command.h"
#include "evict/gang/gang.h"
#include "evict/inspect.h"
#include "evict/job.h"
#include "sys/log.h"
#include "sys/prepend.h"
#include "sys/record.h"

enum {
	OPTION_JOB = EVICT_OPTION_END,
	OPTION_RANK,
	OPTION_SIZE,
	OPTION_OUTER_BATCH,
	OPTION_STATUS,
	OPTION_JSON,
	OPTION_REQUEST,
	OPTION_VERSION,
};

struct arguments {
	struct job_options job;
	const char *status_dir;
	const char *request_dir;
	enum inspect_format format;
};

static const struct option long_options[] = {
	EVICT_LONG_OPTIONS,
	{ "job", required_argument, NULL, OPTION_JOB },
	{ "rank", required_argument, NULL, OPTION_RANK },
	{ "size", required_argument, NULL, OPTION_SIZE },
	{ "outer-batch", no_argument, NULL, OPTION_OUTER_BATCH },
	{ "status", required_argument, NULL, OPTION_STATUS },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "request", required_argument, NULL, OPTION_REQUEST },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, OPTION_VERSION },
	{ 0 },
};

static void print_help(void)
{
	printf("Usage: tidynode-evict [OPTION]... [--] COMMAND [ARGUMENT]...\n"
	       "       tidynode-evict --status DIR [--job NAME] [--json]\n"
	       "       tidynode-evict --request DIR [--job NAME]\n"
	       "Run COMMAND, and turn an eviction into one checkpoint and a rerun.\n"
	       "\n"
	       "Options:\n"
	       "      --before-limit DURATION    evict this long before the job's end time\n"
	       "%s"
	       "      --evicted-exit CODE        exit code after an eviction (default 85)\n"
	       "      --job NAME                 the job's name (default: the scheduler's)\n"
	       "      --rank N, --size N         this task's place (default: the launcher's)\n"
	       "      --outer-batch              look for the batch script's gang in DIR\n"
	       "      --status DIR               print the members of the gangs in DIR\n"
	       "      --json                     print them as JSON, a line for each gang\n"
	       "      --request DIR              evict the job in DIR\n"
	       "  -h, --help                     print this help\n"
	       "      --version                  print the version\n"
	       "\n"
	       "See tidynode-evict(1).\n",
	       evict_options_help);
}

static int parse_option(struct arguments *arguments, int option)
{
	struct job_options *job = &arguments->job;

	switch (option) {
	case OPTION_JOB:
		job->name = optarg;
		return 0;
	case OPTION_RANK:
		return evict_option_number("rank", optarg, 0, GANG_SIZE_MAX - 1, &job->rank);
	case OPTION_SIZE:
		return evict_option_number("size", optarg, 1, GANG_SIZE_MAX, &job->size);
	case OPTION_OUTER_BATCH:
		job->outer_batch = true;
		return 0;
	case OPTION_STATUS:
		arguments->status_dir = optarg;
		return 0;
	case OPTION_JSON:
		arguments->format = INSPECT_JSON;
		return 0;
	case OPTION_REQUEST:
		arguments->request_dir = optarg;
		return 0;
	case OPTION_VERSION:
		printf("tidynode-evict %s\n", TIDYNODE_VERSION);
		exit(EXIT_SUCCESS);
	case 'h':
		print_help();
		exit(EXIT_SUCCESS);
	default:
		return evict_option_parse(&job->evict, option, optarg);
	}
}

static int parse_arguments(struct arguments *arguments, int argc, char *argv[])
{
	for (int option; (option = getopt_long(argc, argv, "+h", long_options, NULL)) != -1;)
		if (parse_option(arguments, option) < 0)
			return -EINVAL;

	int tasks = !!arguments->status_dir + !!arguments->request_dir + (optind < argc);
	if (tasks == 0)
		log_error("no command to run; see --help");
	else if (tasks > 1)
		log_error("give only one of --status, --request and a command");
	else if (arguments->format == INSPECT_JSON && !arguments->status_dir)
		log_error("--json goes with --status");
	else
		return evict_options_check(&arguments->job.evict);
	return -EINVAL;
}

int main(int argc, char *argv[])
{
	struct arguments arguments = {
		.job = { .evict = evict_options_default(), .rank = NOT_GIVEN, .size = NOT_GIVEN },
	};

	int rc = prepend_arguments(&argc, &argv);
	if (rc < 0)
		log_error("cannot read %s: %s", PREPEND_VARIABLE, record_strerror(rc));
	if (rc < 0 || parse_arguments(&arguments, argc, argv) < 0)
		return EXIT_USAGE;
	if (arguments.status_dir)
		return inspect_status(arguments.status_dir, arguments.job.name, arguments.format);
	if (arguments.request_dir)
		return inspect_request(arguments.request_dir, arguments.job.name);
	command_exit_like(job_supervise(&arguments.job, argv + optind));
}
