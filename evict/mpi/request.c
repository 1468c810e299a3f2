#include "evict/mpi/request.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sys/log.h"

enum {
	RANKS_PER_SLOT_MAX = 1000,
};

enum {
	NOT_AN_OPTION = 1, /* what getopt_long() calls a plain word */
	OPTION_MPIRUN_ARG = EVICT_OPTION_END,
	OPTION_RANKS_PER_SLOT,
	OPTION_SIGNAL_RANKS,
	OPTION_VERSION,
};

static const struct option long_options[] = {
	{ "verbose", no_argument, NULL, 'v' },
	{ "debug", no_argument, NULL, 'd' },
	{ "stdout", required_argument, NULL, 's' },
	{ "stderr", required_argument, NULL, 'e' },
	{ "ld-libs", required_argument, NULL, 'l' },
	{ "keep-logs", no_argument, NULL, 'k' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, OPTION_VERSION },
	{ "mpirun-arg", required_argument, NULL, OPTION_MPIRUN_ARG },
	{ "ranks-per-slot", required_argument, NULL, OPTION_RANKS_PER_SLOT },
	{ "signal-ranks", required_argument, NULL, OPTION_SIGNAL_RANKS },
	EVICT_LONG_OPTIONS,
	{ 0 },
};

void request_print_help(void)
{
	printf("Usage: tidynode-mpirun [OPTION]... EXECUTABLE [-- ARGUMENT...]\n"
	       "Run an MPI program over the slots of an HTCondor job in the parallel universe, and\n"
	       "turn an eviction into one checkpoint. CONDOR_MPI_PATH names the MPI installation.\n"
	       "\n"
	       "Options:\n"
	       "  -v, --verbose                  say what is being done, on standard output\n"
	       "  -d, --debug                    say more\n"
	       "  -s, --stdout FILE              append mpirun's standard output to FILE\n"
	       "  -e, --stderr FILE              append mpirun's standard error to FILE\n"
	       "  -l, --ld-libs PATH             put PATH before every rank's LD_LIBRARY_PATH\n"
	       "  -k, --keep-logs                at exit, copy *out and *err to a dated folder\n"
	       "      --mpirun-arg WORD          pass one word to mpirun; may be repeated\n"
	       "      --ranks-per-slot N         run N ranks in each slot (default 1)\n"
	       "  -h, --help                     print this help\n"
	       "      --version                  print the version\n"
	       "\n"
	       "Eviction:\n"
	       "      --signal-ranks all|one     which ranks get the signal (default all)\n"
	       "%s"
	       "      --evicted-exit CODE        exit code after an eviction (default 143)\n"
	       "\n"
	       "See tidynode-mpirun(1).\n",
	       evict_options_help);
}

static int parse_signal_ranks(enum signal_ranks *ranks, const char *value)
{
	if (strcmp(value, "all") != 0 && strcmp(value, "one") != 0) {
		log_error("--signal-ranks: '%s' is not all or one", ESCAPED(value));
		return -EINVAL;
	}
	*ranks = strcmp(value, "all") == 0 ? SIGNAL_ALL_RANKS : SIGNAL_ONE_RANK;
	return 0;
}

/* LIST has room for every word of the command line. */
static void append(char **list, char *word)
{
	while (*list)
		list++;
	*list = word;
}

static int take_option(struct request *request, int option, char *value)
{
	switch (option) {
	case NOT_AN_OPTION:
		append(request->command, value);
		return 0;
	case 'v':
		if (request->trace_level == TRACE_NOTHING)
			request->trace_level = TRACE_VERBOSE;
		return 0;
	case 'd':
		request->trace_level = TRACE_DEBUG;
		return 0;
	case 's':
		request->stdout_path = value;
		return 0;
	case 'e':
		request->stderr_path = value;
		return 0;
	case 'l':
		request->libraries = *value ? value : NULL;
		return 0;
	case 'k':
		request->keep_logs = true;
		return 0;
	case 'h':
		request->kind = REQUEST_HELP;
		return 0;
	case OPTION_VERSION:
		request->kind = REQUEST_VERSION;
		return 0;
	case OPTION_MPIRUN_ARG:
		append(request->mpirun_arguments, value);
		return 0;
	case OPTION_RANKS_PER_SLOT:
		return evict_option_number("ranks-per-slot", value, 1, RANKS_PER_SLOT_MAX,
					   &request->ranks_per_slot);
	case OPTION_SIGNAL_RANKS:
		return parse_signal_ranks(&request->signal_ranks, value);
	default:
		return evict_option_parse(&request->evict, option, value);
	}
}

static int take_options(struct request *request, int argc, char **argv)
{
	optind = 0;
	while (request->kind == REQUEST_RUN) {
		const char *word = argv[optind ?: 1];
		int option = getopt_long(argc, argv, "-:vds:e:l:kh", long_options, NULL);

		if (option < 0)
			break;
		if (option == ':')
			log_error("%s needs a value", ESCAPED(word));
		if (option == '?')
			log_error("unknown option %s; the program's own go after --",
				  ESCAPED(word));
		if (option == ':' || option == '?' || take_option(request, option, optarg) < 0)
			return -EINVAL;
	}
	return 0;
}

int request_parse(struct request *request, int argc, char **argv)
{
	*request = (struct request){
		.evict = evict_options_default(),
		.ranks_per_slot = 1,
		.mpirun_arguments = calloc((size_t)argc, sizeof(char *)),
		.command = calloc((size_t)argc, sizeof(char *)),
	};
	request->evict.lock_dir = ".";
	request->evict.evicted_exit = EXIT_MPI_EVICTED;
	if (!request->mpirun_arguments || !request->command) {
		log_error("out of memory");
		return -ENOMEM;
	}

	int rc = take_options(request, argc, argv);
	if (rc < 0 || request->kind != REQUEST_RUN)
		return rc;

	while (optind < argc)
		append(request->command, argv[optind++]);
	if (!request->command[0]) {
		log_error("no executable is named; see --help");
		return -EINVAL;
	}
	return evict_options_check(&request->evict);
}

void request_free(struct request *request)
{
	free(request->mpirun_arguments);
	free(request->command);
}
