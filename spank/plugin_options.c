#include "spank/plugin_options.h"

#include <inttypes.h>
#include <signal.h>
#include <strings.h>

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

static const char *parse_signal(const char *value)
{
	if (strcasecmp(value, "none") == 0) {
		given.signal = PLUGIN_OPTION_NO_SIGNAL;
		return NULL;
	}
	given.signal = signal_parse(value);
	if (given.signal <= 0)
		return "is not a signal, such as USR1";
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
	{ "checkpoint-signal", "SIG", VALUE, parse_signal,
	  "When the job is preempted, requeued or out of time, send the application SIG once, wait "
	  "for it to save, and exit with 85. 'none' turns off an inherited option." },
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

static int parse_option(int index, const char *value, int remote)
{
	const char *text = value ? value : "";
	const char *error = table[index].parse(text);

	(void)remote;
	if (error)
		slurm_error("--%s: '%s' %s", table[index].name, ESCAPED(text), error);
	return error ? -1 : 0;
}

int plugin_options_register(spank_t spank)
{
	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		const struct option_row *row = &table[i];
		struct spank_option option = { row->name,	row->placeholder, row->help,
					       (int)row->value, (int)i,		  parse_option };

		spank_err_t error = spank_option_register(spank, &option);
		if (error != ESPANK_SUCCESS) {
			slurm_error("tidynode: cannot add --%s: %s", row->name,
				    spank_strerror(error));
			return -1;
		}
	}
	return 0;
}

const struct plugin_options *plugin_options_given(void)
{
	return &given;
}

bool plugin_options_want_checkpoints(const struct plugin_options *options)
{
	if (options->signal != PLUGIN_OPTION_NOT_GIVEN)
		return options->signal != PLUGIN_OPTION_NO_SIGNAL;
	return options->timeout_ms != PLUGIN_OPTION_NOT_GIVEN || options->lock_dir[0];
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
