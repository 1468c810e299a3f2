#include "evict/options.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "sys/log.h"
#include "sys/scope.h"
#include "sys/signals.h"
#include "sys/units.h"

enum {
	DEFAULT_EVICTED_EXIT = 85,
	DEFAULT_MAX_RESTARTS = 5,
	DEFAULT_HEARTBEAT_TIMEOUT_MS = 60 * 1000,
	DEFAULT_START_TIMEOUT_MS = 120 * 1000,
	EXIT_CODE_MAX = 255,
};

#define LONGEST_DURATION_MS (INT64_C(3650) * 24 * 3600 * 1000)

const char evict_options_help[] =
	"      --on SIG,...               signals that evict (default TERM)\n"
	"      --signal SIG               the checkpoint signal (default USR1)\n"
	"      --target auto|child|group  who gets it (default auto)\n"
	"      --checkpoint-command CMD   run CMD with sh instead of sending the signal\n"
	"      --shield-term              keep SIGTERM off the application\n"
	"      --all-signalled            the scheduler signals every descendant itself\n"
	"      --checkpoint-file PATH     the save is done when PATH is written (%r: rank)\n"
	"      --checkpoint-exit CODE     only CODE means saved, and 0 means finished\n"
	"      --checkpoint-timeout DURATION\n"
	"                                 time to save (default: what the scheduler allows)\n"
	"      --time-allowed DURATION    from the scheduler's SIGTERM to its SIGKILL\n"
	"      --max-restarts N           fail after N attempts in a row with no confirmed\n"
	"                                 save (default 5; 0 for no limit)\n"
	"      --lock-dir DIR             a shared folder, where the job's tasks meet\n"
	"      --heartbeat-timeout DURATION\n"
	"                                 silence after which a task is lost (default 60s)\n"
	"      --start-timeout DURATION   time for all tasks to start (default 120s)\n";

struct evict_options evict_options_default(void)
{
	struct evict_options options = {
		.signal = SIGUSR1,
		.checkpoint_exit = NOT_GIVEN,
		.checkpoint_timeout_ms = NOT_GIVEN,
		.time_allowed_ms = NOT_GIVEN,
		.before_limit_ms = NOT_GIVEN,
		.evicted_exit = DEFAULT_EVICTED_EXIT,
		.max_restarts = DEFAULT_MAX_RESTARTS,
		.heartbeat_timeout_ms = DEFAULT_HEARTBEAT_TIMEOUT_MS,
		.start_timeout_ms = DEFAULT_START_TIMEOUT_MS,
	};

	(void)sigemptyset(&options.on);
	(void)sigaddset(&options.on, SIGTERM);
	return options;
}

static int refuse(const char *name, const char *value, const char *wanted)
{
	log_error("--%s: '%s' is not %s", name, ESCAPED(value), wanted);
	return -EINVAL;
}

int evict_option_number(const char *name, const char *value, int min, int max, int *number)
{
	char wanted[64];
	int64_t parsed;

	if (number_parse(value, min, max, &parsed) == 0) {
		*number = (int)parsed;
		return 0;
	}
	(void)text_format(wanted, sizeof(wanted), "a whole number from %d to %d", min, max);
	return refuse(name, value, wanted);
}

static int take_duration(const char *name, const char *value, int64_t *duration_ms)
{
	if (duration_parse(value, duration_ms) < 0 || *duration_ms <= 0 ||
	    *duration_ms > LONGEST_DURATION_MS)
		return refuse(name, value, "a duration above zero, such as 90s, 5m or 1:30:00");
	return 0;
}

static int take_signal(const char *name, const char *value, int *number)
{
	sigset_t set = { 0 };

	*number = signal_parse(value);
	if (*number <= 0 || sigaddset(&set, *number) < 0)
		return refuse(name, value, "a signal, such as USR1");
	if (*number == SIGKILL || *number == SIGSTOP || *number == SIGCHLD || *number == SIGCONT)
		return refuse(name, value, "a signal that can stand for an eviction");
	return 0;
}

static int take_signals(const char *name, const char *value, sigset_t *set)
{
	auto_free char *list = strdup(value);

	(void)sigemptyset(set);
	for (char *rest = list; rest;) {
		int number;
		if (take_signal(name, text_trim(strsep(&rest, ",")), &number) < 0)
			return -EINVAL;
		(void)sigaddset(set, number);
	}
	return list ? 0 : refuse(name, value, "a list that fits in memory");
}

static int take_target(const char *name, const char *value, enum target_mode *target)
{
	static const char *const modes[] = { "auto", "child", "group" };

	for (*target = TARGET_AUTO; *target <= TARGET_GROUP; ++*target)
		if (strcasecmp(value, modes[*target]) == 0)
			return 0;
	return refuse(name, value, "auto, child or group");
}

static int take_text(const char *name, const char *value, const char **text)
{
	*text = value;
	return value[0] ? 0 : refuse(name, value, "allowed: the value is empty");
}

int evict_option_parse(struct evict_options *options, int option, const char *value)
{
	static const struct option table[] = { EVICT_LONG_OPTIONS };

	if (option < EVICT_OPTION_ON || option >= EVICT_OPTION_END)
		return -EINVAL;

	const char *name = table[option - EVICT_OPTION_ON].name;
	switch (option) {
	case EVICT_OPTION_ON:
		return take_signals(name, value, &options->on);
	case EVICT_OPTION_SIGNAL:
		return take_signal(name, value, &options->signal);
	case EVICT_OPTION_TARGET:
		return take_target(name, value, &options->target);
	case EVICT_OPTION_SHIELD_TERM:
		options->shield_term = true;
		return 0;
	case EVICT_OPTION_ALL_SIGNALLED:
		options->all_signalled = true;
		return 0;
	case EVICT_OPTION_CHECKPOINT_COMMAND:
		return take_text(name, value, &options->checkpoint_command);
	case EVICT_OPTION_CHECKPOINT_FILE:
		return take_text(name, value, &options->checkpoint_file);
	case EVICT_OPTION_CHECKPOINT_EXIT:
		return evict_option_number(name, value, 1, EXIT_CODE_MAX,
					   &options->checkpoint_exit);
	case EVICT_OPTION_CHECKPOINT_TIMEOUT:
		return take_duration(name, value, &options->checkpoint_timeout_ms);
	case EVICT_OPTION_TIME_ALLOWED:
		return take_duration(name, value, &options->time_allowed_ms);
	case EVICT_OPTION_BEFORE_LIMIT:
		return take_duration(name, value, &options->before_limit_ms);
	case EVICT_OPTION_EVICTED_EXIT:
		return evict_option_number(name, value, 0, EXIT_CODE_MAX, &options->evicted_exit);
	case EVICT_OPTION_MAX_RESTARTS:
		return evict_option_number(name, value, 0, INT_MAX, &options->max_restarts);
	case EVICT_OPTION_LOCK_DIR:
		return take_text(name, value, &options->lock_dir);
	case EVICT_OPTION_HEARTBEAT_TIMEOUT:
		return take_duration(name, value, &options->heartbeat_timeout_ms);
	default:
		return take_duration(name, value, &options->start_timeout_ms);
	}
}

int evict_options_check(const struct evict_options *options)
{
	if (options->shield_term && options->signal == SIGTERM && !options->checkpoint_command) {
		log_error(
			"--shield-term would keep the checkpoint signal, SIGTERM, off the application");
		return -EINVAL;
	}
	if (options->evicted_exit == EXIT_UNSAVED) {
		log_error("--evicted-exit: %d is the code for a job that is not to be rerun",
			  EXIT_UNSAVED);
		return -EINVAL;
	}
	return 0;
}
