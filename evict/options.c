#include "evict/options.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <string.h>

#include "evict/pattern.h"
#include "evict/shipped.h"
#include "sys/log.h"
#include "sys/scope.h"
#include "sys/signals.h"
#include "sys/units.h"

enum {
	BOTH = PROGRAM_EVICT | PROGRAM_MPIRUN,
	ALL = BOTH | PROGRAM_DESCRIPTION,
	REHEARSAL_MS = 10 * 1000,
	RANKS_PER_SLOT_MAX = 1000,
	HELP_COLUMN = 33,
	/* What getopt_long() returns for a word that is no option, and for the first row. */
	PLAIN_WORD = 1,
	FIRST_ROW = 256,
};

#define LONGEST_DURATION_MS (INT64_C(3650) * 24 * 3600 * 1000)

enum option_type {
	OPTION_FLAG,
	OPTION_TEXT,
	OPTION_TEXT_OR_EMPTY,
	OPTION_LIST,  /* may be repeated */
	OPTION_PATH,  /* with the names of pattern.h */
	OPTION_GLOB,  /* the same, and wildcards */
	OPTION_GLOBS, /* the same, and may be repeated */
	OPTION_EXIT_CODES,
	OPTION_CHOICE, /* an enum, whose words are those of the value's name */
	OPTION_NUMBER,
	OPTION_NUMBER_OR_AUTO, /* auto is stored as NOT_GIVEN */
	OPTION_DURATION,
	OPTION_OPTIONAL_DURATION, /* its default is the row's maximum */
	OPTION_SIGNAL,
	OPTION_SIGNAL_SET,
};

struct option_row {
	unsigned int programs;
	const char *name;
	const char *value_name;
	const char *help; /* NULL leaves the option out of --help */
	size_t offset;
	size_t size;
	const char *heading; /* in --help, above this row */
	enum option_type type;
	int min;
	int max;
	char letter;
};

#define INTO(field, kind)                                                       \
	.type = OPTION_##kind, .offset = offsetof(struct evict_options, field), \
	.size = sizeof(((struct evict_options *)NULL)->field)

/* In the order of --help. */
static const struct option_row rows[] = {
	{ BOTH, "app", "NAME|FILE", "the application (default: it is recognised)", INTO(app, TEXT),
	  .heading = "Common options" },
	{ PROGRAM_EVICT, "rehearse", "DURATION",
	  "run, evict and resume the command here, and\nprint the options to use (default 10s)",
	  INTO(rehearse_ms, OPTIONAL_DURATION), .max = REHEARSAL_MS },
	{ BOTH, "before-limit", "DURATION", "evict this long before the job's end time",
	  INTO(before_limit_ms, DURATION) },
	{ PROGRAM_EVICT, "requeue", NULL, "requeue the job, but never after a cancel",
	  INTO(requeue, FLAG) },
	{ PROGRAM_MPIRUN, "verbose", NULL, "say what is being done, on standard output",
	  INTO(verbose, FLAG), .letter = 'v' },
	{ PROGRAM_MPIRUN, "debug", NULL, "say more", INTO(debug, FLAG), .letter = 'd' },
	{ PROGRAM_MPIRUN, "stdout", "FILE", "append mpirun's standard output to FILE",
	  INTO(stdout_path, TEXT_OR_EMPTY), .letter = 's' },
	{ PROGRAM_MPIRUN, "stderr", "FILE", "append mpirun's standard error to FILE",
	  INTO(stderr_path, TEXT_OR_EMPTY), .letter = 'e' },
	{ PROGRAM_MPIRUN, "ld-libs", "PATH", "put PATH before every rank's LD_LIBRARY_PATH",
	  INTO(libraries, TEXT_OR_EMPTY), .letter = 'l' },
	{ PROGRAM_MPIRUN, "keep-logs", NULL, "at exit, copy *out and *err to a dated folder",
	  INTO(keep_logs, FLAG), .letter = 'k' },
	{ PROGRAM_MPIRUN, "mpirun-arg", "WORD", "pass one word to mpirun; may be repeated",
	  INTO(mpirun_arguments, LIST) },
	{ PROGRAM_MPIRUN, "ranks-per-slot", "N|auto",
	  "run N ranks in each slot (default 1), or one a CPU",
	  INTO(ranks_per_slot, NUMBER_OR_AUTO), .min = 1, .max = RANKS_PER_SLOT_MAX },
	{ PROGRAM_MPIRUN, "daemon-per-slot", NULL, "let MPI see each slot as a host of its own",
	  INTO(daemon_per_slot, FLAG) },
	{ PROGRAM_MPIRUN, "signal-ranks", "all|one", "which ranks get the signal (default all)",
	  INTO(signal_ranks, CHOICE) },

	{ ALL, "signal", "SIG", "the checkpoint signal (default USR1)", INTO(signal, SIGNAL),
	  .heading = "How an application that is not known saves" },
	{ ALL, "stop-file", "PATH", "make PATH instead of sending a signal",
	  INTO(stop_file, PATH) },
	{ ALL, "checkpoint-command", "CMD", "run CMD with sh instead",
	  INTO(checkpoint_command, TEXT) },
	{ ALL, "periodic", NULL, "it cannot be asked, but saves now and then",
	  INTO(periodic, FLAG) },
	{ ALL, "checkpoint-file", "PATTERN",
	  "it has saved when this is written (%r: rank);\nmay be repeated",
	  INTO(checkpoint_files, GLOBS) },
	{ ALL, "checkpoint-exit", "CODE,...", "only these mean saved, and 0 means finished",
	  INTO(checkpoint_exit, EXIT_CODES) },
	{ ALL, "keeps-running", NULL, "it goes on after a save, so 0 means finished",
	  INTO(keeps_running, FLAG) },
	{ ALL, "finished-file", "PATTERN", "it has finished if it writes this and exits 0",
	  INTO(finished_file, GLOB) },
	{ ALL, "after-save", "CMD", "run CMD with sh after a save", INTO(after_save, TEXT) },
	{ ALL, "before-resume", "CMD", "run CMD with sh before a rerun",
	  INTO(before_resume, TEXT) },
	{ ALL, "resume-args", "WORDS", "more arguments for a rerun (%f: the checkpoint)",
	  INTO(resume_args, PATH) },
	{ PROGRAM_DESCRIPTION, "match", "GLOBS", NULL, INTO(matches, GLOBS) },
	{ PROGRAM_DESCRIPTION, "match-library", "GLOB", NULL, INTO(match_library, GLOB) },
	{ PROGRAM_DESCRIPTION, "match-memory", "TEXT", NULL, INTO(match_memory, TEXT) },
	{ PROGRAM_DESCRIPTION, "input", "PATH", NULL, INTO(input, PATH) },
	{ PROGRAM_DESCRIPTION, "shielded-signal", "SIG", NULL, INTO(shielded_signal, SIGNAL) },

	{ BOTH, "on", "SIG,...", "signals that evict (default TERM)", INTO(on, SIGNAL_SET),
	  .heading = "Signals, times and reruns" },
	{ ALL, "target", "auto|child|group", "who gets the checkpoint signal (default auto)",
	  INTO(target, CHOICE) },
	{ BOTH, "shield-term", NULL, "keep SIGTERM off the application", INTO(shield_term, FLAG) },
	{ BOTH, "all-signalled", NULL, "the scheduler signals every descendant itself",
	  INTO(all_signalled, FLAG) },
	{ BOTH, "checkpoint-timeout", "DURATION",
	  "time to save (default: what the scheduler allows)",
	  INTO(checkpoint_timeout_ms, DURATION) },
	{ BOTH, "time-allowed", "DURATION", "from the scheduler's SIGTERM to its SIGKILL",
	  INTO(time_allowed_ms, DURATION) },
	{ PROGRAM_EVICT, "evicted-exit", "CODE", "exit code after an eviction (default 85)",
	  INTO(evicted_exit, NUMBER), .max = EXIT_CODE_MAX },
	{ PROGRAM_MPIRUN, "evicted-exit", "CODE",
	  "exit code after an eviction (default 143,\nand 85 under PBS)",
	  INTO(evicted_exit, NUMBER), .max = EXIT_CODE_MAX },
	{ BOTH, "max-restarts", "N",
	  "fail after N attempts in a row with no new\ncheckpoint (default 5; 0 for no limit)",
	  INTO(max_restarts, NUMBER), .max = INT_MAX },
	{ BOTH, "attempt-log", "FILE", "append a line for each attempt to FILE",
	  INTO(attempt_log, TEXT) },

	{ BOTH, "lock-dir", "DIR", "a shared folder, where the job's tasks meet",
	  INTO(lock_dir, TEXT), .heading = "Jobs of many tasks" },
	{ BOTH, "heartbeat-timeout", "DURATION", "silence after which a task is lost (default 60s)",
	  INTO(heartbeat_timeout_ms, DURATION) },
	{ BOTH, "start-timeout", "DURATION", "time for all tasks to start (default 120s)",
	  INTO(start_timeout_ms, DURATION) },

	{ PROGRAM_EVICT, "job", "NAME", "the job's name (default: the scheduler's)",
	  INTO(job, TEXT_OR_EMPTY) },
	{ PROGRAM_EVICT, "rank", "N", "this task's number (default: the launcher's)",
	  INTO(rank, NUMBER), .max = GANG_SIZE_MAX - 1 },
	{ PROGRAM_EVICT, "size", "N", "the number of tasks (default: the launcher's)",
	  INTO(size, NUMBER), .min = 1, .max = GANG_SIZE_MAX },
	{ PROGRAM_EVICT, "outer-batch", NULL, "look for the batch script's gang in DIR",
	  INTO(outer_batch, FLAG) },
	{ PROGRAM_EVICT, "status", "DIR", "print the members of the gangs in DIR",
	  INTO(status_dir, TEXT_OR_EMPTY) },
	{ PROGRAM_EVICT, "json", NULL, "print them as JSON, a line for each gang",
	  INTO(json, FLAG) },
	{ PROGRAM_EVICT, "request", "DIR", "evict the job in DIR",
	  INTO(request_dir, TEXT_OR_EMPTY) },

	{ BOTH, "help", NULL, "print this help", INTO(help, FLAG), .letter = 'h',
	  .heading = "Information" },
	{ PROGRAM_EVICT, "check", NULL, "only check the options; exit 0 or 125",
	  INTO(check, FLAG) },
	{ BOTH, "version", NULL, "print the version", INTO(version, FLAG) },
};

_Static_assert(ARRAY_SIZE(rows) <= 64, "each row needs a bit of evict_options.given");

static const char *const usage[] = {
	[PROGRAM_EVICT] = "Usage: tidynode-evict [OPTION]... [--] COMMAND [ARGUMENT]...\n"
			  "       tidynode-evict --status DIR [--job NAME] [--json]\n"
			  "       tidynode-evict --request DIR [--job NAME]\n"
			  "Run COMMAND, and turn an eviction into one checkpoint and a rerun.\n",
	[PROGRAM_MPIRUN] =
		"Usage: tidynode-mpirun [OPTION]... EXECUTABLE [-- ARGUMENT...]\n"
		"Run an MPI program over the slots of an HTCondor or PBS job, and turn an eviction\n"
		"into one checkpoint. CONDOR_MPI_PATH names the MPI installation.\n",
};

struct evict_options evict_options_default(enum evict_program program)
{
	struct evict_options options = {
		.signal = SIGUSR1,
		.rehearse_ms = NOT_GIVEN,
		.checkpoint_timeout_ms = NOT_GIVEN,
		.time_allowed_ms = NOT_GIVEN,
		.before_limit_ms = NOT_GIVEN,
		.evicted_exit = program == PROGRAM_MPIRUN ? EXIT_MPIRUN_EVICTED : EXIT_EVICTED,
		.max_restarts = 5,
		.lock_dir = program == PROGRAM_MPIRUN ? "." : NULL,
		.heartbeat_timeout_ms = 60 * 1000,
		.start_timeout_ms = 120 * 1000,
		.rank = NOT_GIVEN,
		.size = NOT_GIVEN,
		.ranks_per_slot = 1,
	};

	(void)sigemptyset(&options.on);
	(void)sigaddset(&options.on, SIGTERM);
	return options;
}

static void print_row(const struct option_row *row)
{
	bool optional = row->type == OPTION_OPTIONAL_DURATION;
	int column =
		printf("  %-3s --%s%s%s%s", row->letter ? TEXT("-%c,", row->letter) : "", row->name,
		       optional ? "[=" : " ", row->value_name ?: "", optional ? "]" : "");

	if (column >= HELP_COLUMN) {
		putchar('\n');
		column = 0;
	}
	for (const char *line = row->help; *line; column = 0) {
		int length = (int)strcspn(line, "\n");
		printf("%*s%.*s\n", HELP_COLUMN - column, "", length, line);
		line += length + (line[length] == '\n');
	}
}

bool evict_options_print_info(const struct evict_options *options, enum evict_program program)
{
	const char *name = program == PROGRAM_MPIRUN ? "tidynode-mpirun" : "tidynode-evict";

	if (options->version)
		printf("%s %s\n", name, TIDYNODE_VERSION);
	if (!options->help)
		return options->version;

	printf("%s", usage[program]);
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		if (rows[i].heading)
			printf("\n%s:\n", rows[i].heading);
		if ((rows[i].programs & program) && rows[i].help)
			print_row(&rows[i]);
	}
	printf("\nKnown applications:");
	for (const struct shipped_description *each = shipped_descriptions; each->name; each++)
		printf(" %s", each->name);
	printf("\nSee %s(1).\n", name);
	return true;
}

static int refuse(const struct option_row *row, const char *value, const char *wanted)
{
	log_error("%s: '%s' is not %s", row->name, ESCAPED(value), wanted);
	return -EINVAL;
}

static int parse_number(const struct option_row *row, const char *value, int *number)
{
	bool takes_auto = row->type == OPTION_NUMBER_OR_AUTO;
	int64_t parsed = NOT_GIVEN;

	if (!(takes_auto && strcmp(value, "auto") == 0) &&
	    number_parse(value, row->min, row->max, &parsed) < 0)
		return refuse(row, value,
			      TEXT("a whole number from %d to %d%s", row->min, row->max,
				   takes_auto ? ", or auto" : ""));
	*number = (int)parsed;
	return 0;
}

static int parse_duration(const struct option_row *row, const char *value, int64_t *duration_ms)
{
	if (duration_parse(value, duration_ms) < 0 || *duration_ms <= 0 ||
	    *duration_ms > LONGEST_DURATION_MS)
		return refuse(row, value, "a duration above zero, such as 90s, 5m or 1:30:00");
	return 0;
}

static int parse_signal(const struct option_row *row, const char *value, int *number)
{
	sigset_t set = { 0 };

	*number = signal_parse(value);
	if (*number <= 0 || sigaddset(&set, *number) < 0)
		return refuse(row, value, "a signal, such as USR1");
	if (*number == SIGKILL || *number == SIGSTOP || *number == SIGCHLD || *number == SIGCONT)
		return refuse(row, value, "a signal that can stand for an eviction");
	return 0;
}

static int parse_signal_set(const struct option_row *row, const char *value, sigset_t *set)
{
	auto_free char *list = strdup(value);

	(void)sigemptyset(set);
	for (char *rest = list; rest;) {
		int number;
		if (parse_signal(row, text_trim(strsep(&rest, ",")), &number) < 0)
			return -EINVAL;
		(void)sigaddset(set, number);
	}
	return list ? 0 : refuse(row, value, "a list that fits in memory");
}

static int parse_choice(const struct option_row *row, const char *value, int *choice)
{
	char *words = TEXT("%s", row->value_name);

	for (*choice = 0; words; ++*choice)
		if (strcasecmp(value, strsep(&words, "|")) == 0)
			return 0;
	return refuse(row, value, TEXT("one of %s", row->value_name));
}

static int parse_exit_codes(const struct option_row *row, const char *value,
			    struct exit_codes *codes)
{
	char *rest = TEXT("%s", value);

	*codes = (struct exit_codes){ 0 };
	for (int64_t code; rest; codes->has[code] = true) {
		if (number_parse(strsep(&rest, ","), 0, EXIT_CODE_MAX, &code) < 0)
			return refuse(row, value, "a list of exit codes from 1 to 255");
		codes->any |= code != 0;
	}
	return codes->any ? 0 : refuse(row, value, "allowed alone: give a code from 1 to 255 too");
}

static int parse_pattern(const struct option_row *row, const char *value, const char **field)
{
	const char *error = pattern_error(value, row->type == OPTION_PATH ? 0 : PATTERN_GLOB);
	size_t count = 0;

	while (row->type == OPTION_GLOBS && field[count])
		count++;
	if (!value[0])
		return refuse(row, value, "allowed: the value is empty");
	if (count == PATTERNS_MAX)
		return refuse(row, value, TEXT("allowed: there are %d already", PATTERNS_MAX));
	field[count] = value;
	return error ? refuse(row, value, error) : 0;
}

/* LIST has room for every word of the command line. */
static void append(char **list, char *word)
{
	while (*list)
		list++;
	*list = word;
}

static int parse_value(struct evict_options *options, const struct option_row *row, char *value)
{
	void *field = (char *)options + row->offset;

	switch (row->type) {
	case OPTION_FLAG:
		*(bool *)field = true;
		return 0;
	case OPTION_TEXT:
	case OPTION_TEXT_OR_EMPTY:
		*(const char **)field = value;
		if (row->type == OPTION_TEXT && !value[0])
			return refuse(row, value, "allowed: the value is empty");
		return 0;
	case OPTION_LIST:
		append(*(char ***)field, value);
		return 0;
	case OPTION_PATH:
	case OPTION_GLOB:
	case OPTION_GLOBS:
		return parse_pattern(row, value, field);
	case OPTION_EXIT_CODES:
		return parse_exit_codes(row, value, field);
	case OPTION_OPTIONAL_DURATION:
		*(int64_t *)field = row->max;
		return value ? parse_duration(row, value, field) : 0;
	case OPTION_CHOICE:
		return parse_choice(row, value, field);
	case OPTION_NUMBER:
	case OPTION_NUMBER_OR_AUTO:
		return parse_number(row, value, field);
	case OPTION_DURATION:
		return parse_duration(row, value, field);
	case OPTION_SIGNAL:
		return parse_signal(row, value, field);
	case OPTION_SIGNAL_SET:
		return parse_signal_set(row, value, field);
	}
	return -EINVAL;
}

static uint64_t bit_of(const struct option_row *row)
{
	return UINT64_C(1) << (row - rows);
}

/* A message names the option with PREFIX, which is two dashes or a place in a description. */
static int store(struct evict_options *options, const struct option_row *row, char *value,
		 const char *prefix)
{
	struct option_row named = *row;

	named.name = TEXT("%s%s", prefix, row->name);
	options->given |= bit_of(row);
	return parse_value(options, &named, value);
}

bool evict_options_have(const struct evict_options *options, const char *name)
{
	for (const struct option_row *row = rows; row < rows + ARRAY_SIZE(rows); row++)
		if ((options->given & bit_of(row)) && strcmp(row->name, name) == 0)
			return true;
	return false;
}

static const char *const ways_to_ask[] = { "signal", "stop-file", "checkpoint-command",
					   "periodic" };

bool evict_options_say_how_to_ask(const struct evict_options *options)
{
	for (size_t i = 0; i < ARRAY_SIZE(ways_to_ask); i++)
		if (evict_options_have(options, ways_to_ask[i]))
			return true;
	return false;
}

int evict_options_set_key(struct evict_options *keys, const char *key, char *value,
			  const char *place)
{
	const struct option_row *row = rows;
	const struct option_row *end = rows + ARRAY_SIZE(rows);

	while (row < end && !((row->programs & PROGRAM_DESCRIPTION) && strcmp(row->name, key) == 0))
		row++;
	if (row == end)
		log_error("%s'%s' is not a key of a description; see tidynode-evict(1)", place,
			  ESCAPED(key));
	else if (row->type == OPTION_FLAG && value)
		log_error("%s%s takes no value", place, key);
	else if (row->type != OPTION_FLAG && !value)
		log_error("%s%s needs a value: write %s = %s", place, key, key, row->value_name);
	else if (row->type != OPTION_GLOBS && (keys->given & bit_of(row)))
		log_error("%s%s is given twice", place, key);
	else
		return store(keys, row, value, place);
	return -EINVAL;
}

void evict_options_merge(struct evict_options *options, const struct evict_options *keys)
{
	bool only_waited_for = options->signal == 0;
	bool knows_how_to_ask = evict_options_say_how_to_ask(options);

	for (const struct option_row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		bool asks = text_index(ways_to_ask, ARRAY_SIZE(ways_to_ask), row->name) >= 0;

		if (!(keys->given & ~options->given & bit_of(row)) || (asks && knows_how_to_ask))
			continue;
		memcpy((char *)options + row->offset, (const char *)keys + row->offset, row->size);
		options->given |= bit_of(row);
	}
	if (only_waited_for) {
		options->signal = 0;
		options->checkpoint_command = NULL;
	}
	options->described = true;
}

const char *evict_options_conflict(const struct evict_options *options)
{
	if (options->periodic && (options->stop_file || options->checkpoint_command))
		return "periodic means that it is not asked, so it goes with no stop-file or checkpoint-command";
	if (options->periodic && !options->checkpoint_files[0])
		return "periodic needs a checkpoint-file, as nothing else shows a save";
	if (options->keeps_running && !options->checkpoint_files[0])
		return "keeps-running needs a checkpoint-file, as nothing else shows a save";
	if (options->resume_args && strstr(options->resume_args, "%f") &&
	    !options->checkpoint_files[0])
		return "%f in resume-args needs a checkpoint-file";
	return NULL;
}

struct getopt_tables {
	char letters[2 * ARRAY_SIZE(rows)];
	struct option names[ARRAY_SIZE(rows) + 1];
};

/*
 * The options of tidynode-evict end at the command. Those of tidynode-mpirun may follow the
 * executable, and it words its own errors.
 */
static void fill_getopt_tables(struct getopt_tables *tables, enum evict_program program)
{
	struct option *next = tables->names;

	(void)text_copy(tables->letters, sizeof(tables->letters),
			program == PROGRAM_EVICT ? "+" : "-:");
	for (int i = 0; i < (int)ARRAY_SIZE(rows); i++) {
		const struct option_row *row = &rows[i];
		bool has_value = row->type != OPTION_FLAG;

		if (!(row->programs & program))
			continue;
		int argument =
			row->type == OPTION_OPTIONAL_DURATION ? optional_argument : has_value;
		*next++ = (struct option){ row->name, argument, NULL, FIRST_ROW + i };
		if (row->letter)
			(void)text_append(tables->letters, sizeof(tables->letters), "%c%s",
					  row->letter, has_value ? ":" : "");
	}
}

/* The row for what getopt_long() has returned, or NULL if that is an error. */
static const struct option_row *find_row(int found)
{
	for (int i = 0; i < (int)ARRAY_SIZE(rows); i++)
		if (found == FIRST_ROW + i || found == rows[i].letter)
			return &rows[i];
	return NULL;
}

static int read_words(struct evict_options *options, enum evict_program program, int argc,
		      char **argv)
{
	struct getopt_tables tables = { 0 };

	fill_getopt_tables(&tables, program);
	optind = 0;
	while (!options->help && !options->version) {
		const char *word = argv[optind ?: 1];
		int found = getopt_long(argc, argv, tables.letters, tables.names, NULL);
		const struct option_row *row = find_row(found);

		if (found < 0)
			break;
		if (found == ':')
			log_error("%s needs a value", ESCAPED(word));
		if (found == '?' && program == PROGRAM_MPIRUN)
			log_error("unknown option %s; the program's own go after --",
				  ESCAPED(word));
		if (found == PLAIN_WORD)
			append(options->command, optarg);
		else if (!row || store(options, row, optarg, "--") < 0)
			return -EINVAL;
	}
	while (optind < argc)
		append(options->command, argv[optind++]);
	return 0;
}

static int validate(const struct evict_options *options, enum evict_program program)
{
	int modes = !!options->status_dir + !!options->request_dir + !!options->command[0];

	if (modes == 0 && !options->check)
		log_error("%s; see --help", program == PROGRAM_EVICT ? "no command to run"
								     : "no executable is named");
	else if (modes > 1)
		log_error("give only one of --status, --request and a command");
	else if (options->json && !options->status_dir)
		log_error("--json goes with --status");
	else if (options->evicted_exit == EXIT_UNSAVED)
		log_error("--evicted-exit: %d is the code for a job that is not to be rerun",
			  EXIT_UNSAVED);
	else
		return 0;
	return -EINVAL;
}

int evict_options_parse(struct evict_options *options, enum evict_program program, int argc,
			char **argv)
{
	*options = evict_options_default(program);
	options->command = calloc((size_t)argc + 1, sizeof(char *));
	options->mpirun_arguments = calloc((size_t)argc + 1, sizeof(char *));
	if (!options->command || !options->mpirun_arguments) {
		log_error("out of memory");
		return -ENOMEM;
	}

	int rc = read_words(options, program, argc, argv);
	return rc < 0 || options->help || options->version ? rc : validate(options, program);
}

void evict_options_free(struct evict_options *options)
{
	free(options->command);
	free(options->mpirun_arguments);
}
