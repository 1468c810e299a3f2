#include "spank/options.h"

#include <inttypes.h>
#include <signal.h>
#include <strings.h>

#include "ledger/setup.h"
#include "sys/scope.h"
#include "sys/signals.h"
#include "sys/text.h"
#include "sys/units.h"

/* SPANK's callbacks carry no pointer of ours. */
static struct options given = {
	.signal = OPTION_NOT_GIVEN,
	.timeout_ms = OPTION_NOT_GIVEN,
	.keep_ms = OPTION_NOT_GIVEN,
};

/* Each of these returns what is wrong with VALUE, or NULL. */

static const char *take_signal(const char *value)
{
	if (strcasecmp(value, "none") == 0) {
		given.signal = OPTION_NO_SIGNAL;
		return NULL;
	}
	given.signal = signal_parse(value);
	if (given.signal <= 0)
		return "is not a signal, such as USR1";
	return given.signal == SIGKILL || given.signal == SIGSTOP ? "cannot be caught" : NULL;
}

static const char *take_duration(const char *value, int64_t *duration_ms)
{
	return duration_parse(value, duration_ms) < 0 ? "is not a duration, such as 90s or 1h30m"
						      : NULL;
}

static const char *take_timeout(const char *value)
{
	const char *fault = take_duration(value, &given.timeout_ms);

	return !fault && given.timeout_ms == 0 ? "leaves no time to save" : fault;
}

static const char *take_lock_dir(const char *value)
{
	if (!value[0])
		return "names no folder";
	return text_copy(given.lock_dir, sizeof(given.lock_dir), value) < 0 ? "is too long" : NULL;
}

/* On its way to a node or an inner step, Slurm turns a missing value into one of these two. */
static const char *take_keep(const char *value)
{
	given.keep_ms = INT64_MAX;
	if (!value[0] || strcasecmp(value, "(null)") == 0)
		return NULL;
	return take_duration(value, &given.keep_ms);
}

static const char *take_opt_out(const char *value)
{
	(void)value;
	given.opt_out = true;
	return NULL;
}

static const struct row {
	char *name;
	char *placeholder;
	enum {
		NO_VALUE,
		VALUE,
		OPTIONAL_VALUE
	} value;
	const char *(*take)(const char *value);
	char *help;
} table[] = {
	{ "checkpoint-signal", "SIG", VALUE, take_signal,
	  "When the job is preempted, requeued or out of time, send the application SIG once, wait "
	  "for it to save, and exit with 85. 'none' turns off an inherited option." },
	{ "checkpoint-timeout", "DURATION", VALUE, take_timeout,
	  "Wait this long for the save (default: a little less than KillWait)." },
	{ "checkpoint-lock-dir", "DIR", VALUE, take_lock_dir,
	  "Where the tasks tell each other of an eviction; all nodes must share it (default: the "
	  "submit folder)." },
	{ "keep-scratch", "DURATION", OPTIONAL_VALUE, take_keep,
	  "Keep the scratch folder after the job. Without DURATION, for as long as the site "
	  "allows." },
	{ "no-private-tmp", NULL, NO_VALUE, take_opt_out,
	  "Use the node's /tmp, /dev/shm and IPC, if the site allows it." },
};

static int take(int index, const char *value, int remote)
{
	const char *text = value ? value : "";
	const char *fault = table[index].take(text);

	(void)remote;
	if (fault)
		slurm_error("--%s: '%s' %s", table[index].name, ESCAPED(text), fault);
	return fault ? -1 : 0;
}

int options_register(spank_t spank)
{
	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		const struct row *row = &table[i];
		struct spank_option option = { row->name,	row->placeholder, row->help,
					       (int)row->value, (int)i,		  take };

		spank_err_t error = spank_option_register(spank, &option);
		if (error != ESPANK_SUCCESS) {
			slurm_error("tidynode: cannot add --%s: %s", row->name,
				    spank_strerror(error));
			return -1;
		}
	}
	return 0;
}

const struct options *options_given(void)
{
	return &given;
}

bool options_want_checkpoints(const struct options *options)
{
	if (options->signal != OPTION_NOT_GIVEN)
		return options->signal != OPTION_NO_SIGNAL;
	return options->timeout_ms != OPTION_NOT_GIVEN || options->lock_dir[0];
}

static int wish(spank_t spank, const char *name, int64_t value)
{
	char text[UNITS_TEXT_MAX];

	(void)text_format(text, sizeof(text), "%" PRId64, value);
	spank_err_t error = spank_job_control_setenv(spank, name, text, 1);
	if (error != ESPANK_SUCCESS)
		slurm_error("tidynode: cannot set %s: %s", name, spank_strerror(error));
	return error == ESPANK_SUCCESS ? 0 : -1;
}

int options_tell_prolog(spank_t spank)
{
	if (given.keep_ms != OPTION_NOT_GIVEN && wish(spank, SETUP_WISH_KEEP, given.keep_ms) < 0)
		return -1;
	return given.opt_out ? wish(spank, SETUP_WISH_OPT_OUT, 1) : 0;
}
