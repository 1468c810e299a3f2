#include "spank/plugin_options.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "state/setup.h"
#include "sys/scope.h"
#include "sys/signals.h"
#include "sys/text.h"
#include "sys/units.h"

/* This is a global because SPANK passes no pointer of ours to an option's callback. */
static struct plugin_options given = {
	.signal = PLUGIN_OPTION_NOT_GIVEN,
	.timeout_ms = PLUGIN_OPTION_NOT_GIVEN,
	.keep_ms = PLUGIN_OPTION_NOT_GIVEN,
};

/* Each parse function stores VALUE and returns NULL, or returns what is wrong with it. */

static const char *parse_checkpoint(const char *value)
{
	(void)value;
	given.checkpoint = true;
	return NULL;
}

static const char *parse_signal(const char *value)
{
	if (strcasecmp(value, "none") == 0) {
		given.signal = PLUGIN_OPTION_NO_SIGNAL;
		return NULL;
	}
	given.signal = signal_parse(value);
	if (given.signal <= 0)
		return "is not a signal, such as USR1";
	if (given.signal == SIGCHLD || given.signal == SIGCONT)
		return "cannot stand for an eviction";
	return given.signal == SIGKILL || given.signal == SIGSTOP ? "cannot be caught" : NULL;
}

static const char *parse_duration(const char *value, int64_t *duration_ms)
{
	return duration_parse(value, duration_ms) < 0 ? "is not a duration, such as 90s or 1h30m"
						      : NULL;
}

static const char *parse_timeout(const char *value)
{
	const char *error = parse_duration(value, &given.timeout_ms);

	return !error && given.timeout_ms == 0 ? "leaves no time to save" : error;
}

static const char *parse_lock_dir(const char *value)
{
	if (!value[0])
		return "names no folder";
	return text_copy(given.lock_dir, sizeof(given.lock_dir), value) < 0 ? "is too long" : NULL;
}

/* When Slurm passes on an option that has no value, it sends "" or "(null)". */
static const char *parse_keep(const char *value)
{
	given.keep_ms = INT64_MAX;
	if (!value[0] || strcasecmp(value, "(null)") == 0)
		return NULL;
	return parse_duration(value, &given.keep_ms);
}

static const char *parse_no_private_tmp(const char *value)
{
	(void)value;
	given.no_private_tmp = true;
	return NULL;
}

static const struct option_row {
	char *name;
	char *placeholder;
	enum {
		NO_VALUE,
		VALUE,
		OPTIONAL_VALUE
	} value;
	const char *(*parse)(const char *value);
	char *help;
} table[] = {
	{ "checkpoint", NULL, NO_VALUE, parse_checkpoint,
	  "When the job is preempted, requeued or out of time, have the application save, and exit "
	  "with 85. A known application is recognised, and any other gets SIGUSR1." },
	{ "checkpoint-signal", "SIG", VALUE, parse_signal,
	  "Ask the application to save with SIG. 'none' turns off the inherited --checkpoint "
	  "options." },
	{ "checkpoint-timeout", "DURATION", VALUE, parse_timeout,
	  "Wait this long for the save (default: a little less than KillWait)." },
	{ "checkpoint-lock-dir", "DIR", VALUE, parse_lock_dir,
	  "Where the tasks tell each other of an eviction; all nodes must share it (default: the "
	  "submit folder)." },
	{ "keep-scratch", "DURATION", OPTIONAL_VALUE, parse_keep,
	  "Keep the scratch folder after the job. Without DURATION, for as long as the site "
	  "allows." },
	{ "no-private-tmp", NULL, NO_VALUE, parse_no_private_tmp,
	  "Use the node's /tmp, /dev/shm and IPC, if the site allows it." },
};

/* These are passed on, and tidynode-evict checks their values. One with no placeholder is a flag.
 */
static const struct evict_row {
	char *name;
	const char *evict_name;
	char *placeholder;
	char *help;
} evict_table[] = {
	{ "checkpoint-app", "app", "NAME|FILE", "The application, or a file that describes it." },
	{ "checkpoint-stop-file", "stop-file", "PATH",
	  "Ask the application to save by making PATH." },
	{ "checkpoint-command", "checkpoint-command", "CMD", "Ask it to save by running CMD." },
	{ "checkpoint-periodic", "periodic", NULL, "It cannot be asked, but saves now and then." },
	{ "checkpoint-file", "checkpoint-file", "PATTERN", "The files that a save writes." },
	{ "checkpoint-exit", "checkpoint-exit", "CODES", "Its exit codes after a save." },
	{ "checkpoint-keeps-running", "keeps-running", NULL, "It goes on after a save." },
	{ "checkpoint-finished-file", "finished-file", "PATTERN",
	  "What it writes only at its end." },
	{ "checkpoint-after-save", "after-save", "CMD", "Run CMD after a save." },
	{ "checkpoint-before-resume", "before-resume", "CMD", "Run CMD before a rerun." },
	{ "checkpoint-resume-args", "resume-args", "WORDS",
	  "Add WORDS to the command on a rerun." },
	{ "checkpoint-before-limit", "before-limit", "DURATION",
	  "Save this long before the time limit." },
	{ "checkpoint-requeue", "requeue", NULL, "Requeue the job, but never after a cancel." },
	{ "checkpoint-max-restarts", "max-restarts", "N",
	  "Give up after N attempts in a row that saved nothing." },
	{ "checkpoint-attempt-log", "attempt-log", "FILE",
	  "Append a line for each attempt to FILE." },
};

_Static_assert(ARRAY_SIZE(evict_table) <= PLUGIN_EVICT_OPTIONS_MAX, "each row needs its place");

static int parse_option(int index, const char *value, int remote)
{
	const char *text = value ? value : "";
	const char *error = table[index].parse(text);

	(void)remote;
	if (error)
		slurm_error("--%s: '%s' %s", table[index].name, ESCAPED(text), error);
	return error ? -1 : 0;
}

/* Slurm sends the nodes only the last value of an option, so that one counts here too. */
static int store_for_evict(int number, const char *value, int remote)
{
	size_t index = (size_t)number - ARRAY_SIZE(table);
	const struct evict_row *row = &evict_table[index];
	struct plugin_evict_option *option = &given.for_evict[index];

	(void)remote;
	free(option->value);
	option->name = row->evict_name;
	option->value = row->placeholder ? strdup(value ?: "") : NULL;
	given.checkpoint = true;
	return row->placeholder && !option->value ? -1 : 0;
}

static int register_option(spank_t spank, struct spank_option option)
{
	spank_err_t error = spank_option_register(spank, &option);

	if (error != ESPANK_SUCCESS)
		slurm_error("tidynode: cannot add --%s: %s", option.name, spank_strerror(error));
	return error == ESPANK_SUCCESS ? 0 : -1;
}

int plugin_options_register(spank_t spank)
{
	int number = 0;
	int rc = 0;

	for (const struct option_row *row = table; rc == 0 && row < table + ARRAY_SIZE(table);
	     row++)
		rc = register_option(spank, (struct spank_option){ row->name, row->placeholder,
								   row->help, (int)row->value,
								   number++, parse_option });
	for (const struct evict_row *row = evict_table;
	     rc == 0 && row < evict_table + ARRAY_SIZE(evict_table); row++)
		rc = register_option(spank,
				     (struct spank_option){ row->name, row->placeholder, row->help,
							    row->placeholder != NULL, number++,
							    store_for_evict });
	return rc;
}

const struct plugin_options *plugin_options_given(void)
{
	return &given;
}

bool plugin_options_want_checkpoints(const struct plugin_options *options)
{
	if (options->signal != PLUGIN_OPTION_NOT_GIVEN)
		return options->signal != PLUGIN_OPTION_NO_SIGNAL;
	return options->checkpoint || options->timeout_ms != PLUGIN_OPTION_NOT_GIVEN ||
	       options->lock_dir[0];
}

static int set_for_prolog(spank_t spank, const char *name, int64_t value)
{
	char text[UNITS_TEXT_MAX];

	(void)text_format(text, sizeof(text), "%" PRId64, value);
	spank_err_t error = spank_job_control_setenv(spank, name, text, 1);
	if (error != ESPANK_SUCCESS)
		slurm_error("tidynode: cannot set %s: %s", name, spank_strerror(error));
	return error == ESPANK_SUCCESS ? 0 : -1;
}

int plugin_options_pass_to_prolog(spank_t spank)
{
	if (given.keep_ms != PLUGIN_OPTION_NOT_GIVEN &&
	    set_for_prolog(spank, SETUP_OPTION_KEEP, given.keep_ms) < 0)
		return -1;
	return given.no_private_tmp ? set_for_prolog(spank, SETUP_OPTION_OPT_OUT, 1) : 0;
}
