/*
 * Each run has a real supervisor in a child. The rehearsal looks on from outside: at the signals
 * that the command's processes handle, and at the files below the working folder.
 */
#include "evict/rehearsal.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "evict/snapshot.h"
#include "evict/supervisor.h"
#include "sys/log.h"
#include "sys/scope.h"
#include "sys/signals.h"
#include "sys/units.h"

enum {
	SAVE_MIN_MS = 2000,
	KILL_TIMEOUT_MS = 2000,
	FILES_SHOWN = 6,
	LINE_BYTES = 4096,
};

/* In the order in which they are tried. */
static const int usual_signals[] = { SIGUSR1, SIGUSR2, SIGTERM, SIGINT, SIGHUP };

struct run {
	struct supervisor_outcome outcome;
	bool asked; /* false if it ended too soon, or could not take the signal */
	bool ended_early;
	sigset_t handled;	  /* by any of its processes */
	char known[JOB_NAME_MAX]; /* the application that was recognised, or empty */
	bool read_checkpoint;
	struct snapshot midway;
	struct snapshot before; /* the eviction */
	struct snapshot after;
};

struct rehearsal {
	struct evict_options options; /* those given, and those found */
	int runs;
	struct strings patterns;
	char found[LINE_BYTES]; /* the options that were found, as words for a shell */
	int inotify_fd;
};

static void run_free(struct run *run)
{
	snapshot_free(&run->midway);
	snapshot_free(&run->before);
	snapshot_free(&run->after);
}

static _Noreturn void supervise_run(const struct evict_options *options, int restarts,
				    struct supervisor_outcome *outcome)
{
	int64_t timeout_ms = options->checkpoint_timeout_ms != NOT_GIVEN
				     ? options->checkpoint_timeout_ms
				     : MAX(options->rehearse_ms, SAVE_MIN_MS);
	struct supervisor_config config = {
		.options = options,
		.program = options->command[0],
		.timing = { .timeout_ms = timeout_ms, .limit_in_ms = NOT_GIVEN },
		.rank = NO_RANK,
		.restarts = restarts,
	};

	(void)sigprocmask(SIG_BLOCK, &options->on, &config.mask);
	(void)setenv("TIDYNODE_RESTART_COUNT", TEXT("%d", restarts), 1);
	int rc = supervise(&config, outcome);
	if (rc < 0)
		outcome->start_error = -rc;
	_exit(EXIT_SUCCESS);
}

static bool ends_within(pid_t supervisor, int64_t duration_ms)
{
	struct deadline deadline = deadline_in(duration_ms);
	int64_t pause_us = 0;

	while (waitpid(supervisor, NULL, WNOHANG) == 0)
		if (!deadline_pause(deadline, &pause_us))
			return false;
	return true;
}

static void look_at_processes(struct run *run, const struct evict_options *options,
			      pid_t supervisor)
{
	auto_proctree struct proctree tree = { 0 };
	struct app app;

	(void)proctree_read(&tree, supervisor, (pid_t[]){ 0 });
	for (size_t i = 0; i < tree.count; i++)
		for (size_t j = 0; j < ARRAY_SIZE(usual_signals); j++)
			if (target_examine(&tree.nodes[i], usual_signals[j]).handles)
				(void)sigaddset(&run->handled, usual_signals[j]);
	if (app_open(&app, options, NO_RANK) == 0)
		app_recognise(&app, &tree);
	memcpy(run->known, app.description.name, sizeof(run->known));
	app_free(&app);
}

/* An event of a file has no name. Other events come unasked, as when the file is replaced. */
static bool saw_read(int inotify_fd)
{
	struct inotify_event event;

	while (read(inotify_fd, &event, sizeof(event)) > 0)
		if (event.mask & IN_ACCESS)
			return true;
	return false;
}

static void log_changed_files(const struct run *run)
{
	char line[LINE_BYTES] = "";
	size_t count = 0;

	for (size_t i = 0; i < run->after.count; i++) {
		const struct snapshot_file *file = &run->after.files[i];
		if (!snapshot_holds(&run->before, file) && count++ < FILES_SHOWN)
			(void)text_append(line, sizeof(line), " %s",
					  ESCAPED(file->path + strlen("./")));
	}
	log_info("  files that changed:%s%s", count ? line : " none",
		 count > FILES_SHOWN ? TEXT(" and %zu more", count - FILES_SHOWN) : "");
}

static void log_run(const struct run *run, const struct evict_options *options)
{
	char line[LINE_BYTES] = "";

	if (run->outcome.start_error != 0) {
		log_error("cannot run %s: %s", ESCAPED(options->command[0]),
			  strerror(run->outcome.start_error));
	} else if (run->ended_early) {
		log_info("  it %s before it was evicted",
			 WAIT_STATUS_TEXT(run->outcome.wait_status));
	} else if (!run->asked) {
		log_info("  no process handles %s", SIGNAL_TEXT(options->signal));
	} else {
		supervisor_describe(line, sizeof(line), &run->outcome);
		log_info("  %s", line);
		log_changed_files(run);
	}
}

/* Run the command for the rehearsal's duration, and evict it. */
static void perform(struct rehearsal *rehearsal, struct run *run, int restarts)
{
	const struct evict_options *options = &rehearsal->options;
	struct supervisor_outcome *outcome = shared_alloc(sizeof(*outcome));

	run_free(run);
	*run = (struct run){ 0 };
	log_info("run %d: %s it for %s%s%s", ++rehearsal->runs,
		 restarts > 0 ? "resuming" : "running", DURATION_TEXT(options->rehearse_ms),
		 rehearsal->found[0] ? " with" : "", rehearsal->found);
	(void)lseek(STDIN_FILENO, 0, SEEK_SET);
	pid_t supervisor = outcome ? fork() : -1;
	if (supervisor == 0)
		supervise_run(options, restarts, outcome);
	if (supervisor < 0) {
		log_error("cannot start a supervisor: %s", strerror(errno));
		exit(EXIT_CANNOT_RUN);
	}

	run->ended_early = ends_within(supervisor, options->rehearse_ms / 2);
	snapshot_take(&run->midway, ".");
	run->ended_early = run->ended_early || ends_within(supervisor, options->rehearse_ms / 2);
	run->read_checkpoint = saw_read(rehearsal->inotify_fd);
	if (!run->ended_early) {
		look_at_processes(run, options, supervisor);
		snapshot_take(&run->before, ".");
		snapshot_find_writers(&run->before);
		run->asked = run->known[0] || evict_options_say_how_to_ask(options) ||
			     sigismember(&run->handled, options->signal);
	}
	if (run->asked && kill(supervisor, SIGTERM) == 0)
		(void)ends_within(supervisor, INT64_MAX);
	(void)proctree_kill((pid_t[]){ 0 }, deadline_in(KILL_TIMEOUT_MS));
	snapshot_take(&run->after, ".");
	run->outcome = *outcome;
	shared_free(outcome, sizeof(*outcome));
	log_run(run, options);
}

/* A log is held open, or grows while the program runs. */
static bool is_log(const struct run *run, const char *path)
{
	const struct snapshot_file *early = snapshot_find(&run->midway, path);
	const struct snapshot_file *late = snapshot_find(&run->before, path);

	return late && (late->has_writer ||
			(early && early->inode == late->inode && early->size < late->size));
}

/* A number in the name of a new file will be another one next time. */
static void name_pattern(char pattern[static PATH_MAX], const char *path, bool is_new)
{
	pattern[0] = '\0';
	for (const char *at = path + strlen("./"); *at; at++) {
		bool in_suffix =
			at[-1] != '.' && strchr(basename(path), '.') && at > strrchr(path, '.');

		if (!is_new || !isdigit((unsigned char)*at) || in_suffix)
			(void)text_append(pattern, PATH_MAX, "%s%c",
					  strchr("*?[]{}\\", *at) ? "\\" : "", *at);
		else if (!isdigit((unsigned char)at[1]))
			(void)text_append(pattern, PATH_MAX, "*");
	}
}

/* Take the files that were written between two snapshots for the checkpoint. Returns their number.
 */
static size_t find_patterns(struct strings *patterns, const struct run *run,
			    const struct snapshot *early, const struct snapshot *late)
{
	char pattern[PATH_MAX];

	strings_free(patterns);
	for (size_t i = 0; i < late->count && patterns->count < FILES_SHOWN; i++) {
		const struct snapshot_file *file = &late->files[i];
		if (snapshot_holds(early, file) || is_log(run, file->path) || file->size == 0)
			continue;
		name_pattern(pattern, file->path, !snapshot_find(early, file->path));
		if (text_index((const char *const *)patterns->items, patterns->count, pattern) < 0)
			(void)strings_add(patterns, pattern);
	}
	return patterns->count;
}

/* Give the rehearsal one more option, and note it as a shell would need it. */
static void add_option(struct rehearsal *rehearsal, const char *name, char *value)
{
	bool plain = !value || !strpbrk(value, " \t\n'\"\\$`*?[]{}()<>|&;#~!");

	(void)evict_options_set_key(&rehearsal->options, name, value, "--");
	(void)text_append(rehearsal->found, LINE_BYTES, " --%s%s%s", name, value ? " " : "",
			  plain ? "" : "'");
	for (const char *at = value; at && *at; at++)
		(void)text_append(rehearsal->found, LINE_BYTES, "%s",
				  *at == '\'' ? "'\\''" : TEXT("%c", *at));
	(void)text_append(rehearsal->found, LINE_BYTES, "%s", plain ? "" : "'");
}

static void add_patterns(struct rehearsal *rehearsal)
{
	for (size_t i = 0; i < rehearsal->patterns.count; i++)
		add_option(rehearsal, "checkpoint-file", rehearsal->patterns.items[i]);
}

/* Whether the request made the program write something. If so, add the options that say what. */
static bool learn_from_request(struct rehearsal *rehearsal, const struct run *run)
{
	const struct evict_options *options = &rehearsal->options;
	bool went_on = run->outcome.result == CHECKPOINT_TIMED_OUT;
	int code = wait_status_code(run->outcome.wait_status);

	if (!run->asked)
		return false;
	if (options->checkpoint_files[0] || run->known[0])
		return run->outcome.result == CHECKPOINT_CONFIRMED;
	/* If it went on, and writes files unasked too, the request may have done nothing. */
	if (went_on && find_patterns(&rehearsal->patterns, run, &run->midway, &run->before) > 0)
		return false;
	if (find_patterns(&rehearsal->patterns, run, &run->before, &run->after) == 0)
		return false;

	add_patterns(rehearsal);
	if (went_on)
		add_option(rehearsal, "keeps-running", NULL);
	else if (code != 0 && !options->checkpoint_exit.any)
		add_option(rehearsal, "checkpoint-exit", TEXT("%d", code));
	return true;
}

static void forget_findings(struct rehearsal *rehearsal, const struct evict_options *given)
{
	rehearsal->options = *given;
	rehearsal->found[0] = '\0';
	(void)sigaddset(&rehearsal->options.on, SIGTERM);
}

/* Try the options as given, each other signal that is handled, and last no request at all. */
static bool find_way_to_save(struct rehearsal *rehearsal, const struct evict_options *given,
			     struct run *run)
{
	forget_findings(rehearsal, given);
	perform(rehearsal, run, 0);
	if (learn_from_request(rehearsal, run))
		return true;
	if (run->ended_early || run->known[0] || evict_options_say_how_to_ask(given))
		return false;

	const sigset_t handled = run->handled;
	for (size_t i = 1; i < ARRAY_SIZE(usual_signals) && !run->ended_early; i++) {
		if (!sigismember(&handled, usual_signals[i]))
			continue;
		forget_findings(rehearsal, given);
		add_option(rehearsal, "signal", SIGNAL_TEXT(usual_signals[i]) + strlen("SIG"));
		perform(rehearsal, run, 0);
		if (learn_from_request(rehearsal, run))
			return true;
	}

	forget_findings(rehearsal, given);
	if (find_patterns(&rehearsal->patterns, run, &run->midway, &run->before) == 0)
		return false;
	add_option(rehearsal, "periodic", NULL);
	if (!given->checkpoint_files[0])
		add_patterns(rehearsal);
	return true;
}

/* Returns whether there is any file that the next run should read. */
static bool watch_for_reads(struct rehearsal *rehearsal, const struct run *run)
{
	bool any = false;

	rehearsal->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	for (size_t i = 0; i < run->after.count; i++) {
		const struct snapshot_file *file = &run->after.files[i];
		if (!snapshot_holds(&run->midway, file) && !is_log(run, file->path))
			any |= inotify_add_watch(rehearsal->inotify_fd, file->path, IN_ACCESS) >= 0;
	}
	return any;
}

static bool resume(struct rehearsal *rehearsal, struct run *run)
{
	bool watched = watch_for_reads(rehearsal, run);

	perform(rehearsal, run, 1);
	if (watched)
		log_info("  it %s", run->read_checkpoint
					    ? "read what the last run had saved"
					    : "did not read what the last run had saved");
	if (watched && !run->read_checkpoint)
		log_error("it saves%s%s, but seems to start afresh; see --resume-args",
			  rehearsal->found[0] ? " with" : "", rehearsal->found);
	else if (run->ended_early ? run->outcome.wait_status == 0
				  : run->outcome.result <= CHECKPOINT_CONFIRMED)
		return true;
	else
		log_error("it saved once, but not after it had resumed");
	return false;
}

int rehearse(const struct evict_options *options)
{
	struct rehearsal rehearsal = { .inotify_fd = -1 };
	struct run run = { 0 };

	(void)proctree_adopt_orphans();
	bool saves = find_way_to_save(&rehearsal, options, &run);
	bool works = saves && resume(&rehearsal, &run);

	if (!saves && run.ended_early && run.outcome.start_error == 0)
		log_error(
			"it must run for longer than %s; give it more work, or a shorter --rehearse=DURATION",
			DURATION_TEXT(options->rehearse_ms));
	else if (!saves && !run.ended_early)
		log_error(
			"no save was seen in this folder; it may need --stop-file, a longer --rehearse=DURATION, or a setting of its own");
	if (works && rehearsal.found[0])
		log_info("it works; add these options:%s", rehearsal.found);
	else if (works)
		log_info("it works, and needs no further option");
	if (saves)
		log_info("its files are still here, and a job in this folder may resume from them");

	close_fdp(&rehearsal.inotify_fd);
	strings_free(&rehearsal.patterns);
	run_free(&run);
	return works ? EXIT_SUCCESS : EXIT_FAILURE;
}
