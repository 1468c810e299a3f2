#include "evict/watcher.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>

#include "evict/snapshot.h"
#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"

enum {
	REPORT_FD = STDERR_FILENO + 1,
	FIRST_LOOK_TIMEOUT_MS = 200,
	FIRST_LOOK_ROUNDS = 10,
	PAUSE_MS = 25,
	/* With many files, the pause is this many times as long as a look. */
	PAUSE_PER_LOOK = 4,
	/* Files must stay unchanged this long: a periodic save may end just as ours begins. */
	QUIET_MS = 200,
};

/* A member hears of an eviction from its gang at most about this long after the first one did. */
#define RECENT_NS (INT64_C(5) * 1000 * 1000 * 1000)
/* A file that is dated further ahead was not written now, whatever the file server's clock says. */
#define CLOCK_SKEW_NS (INT64_C(60) * 1000 * 1000 * 1000)

struct watched_pattern {
	char glob[PATH_MAX];
	struct snapshot before;
	struct snapshot now;
	int64_t changed_ms;
	bool has_writer;
};

struct watch {
	const struct app *app;
	int64_t started_ns;
	struct watched_pattern patterns[PATTERNS_MAX];
	size_t count;
};

static bool is_written_since(const struct snapshot_file *file, int64_t since_ns)
{
	return file->modified_ns >= since_ns &&
	       file->modified_ns <= snapshot_now_ns() + CLOCK_SKEW_NS;
}

/* Writers are costly to look for. Once there is none, only a change can bring a new one. */
static void update(struct watched_pattern *pattern, bool first)
{
	auto_snapshot struct snapshot last = pattern->now;

	pattern->now = (struct snapshot){ 0 };
	snapshot_take(&pattern->now, pattern->glob);
	bool changed = first || last.count != pattern->now.count;
	for (size_t i = 0; i < pattern->now.count; i++)
		changed |= !snapshot_holds(&last, &pattern->now.files[i]);

	if (changed)
		pattern->changed_ms = monotonic_ms();
	if (changed || pattern->has_writer)
		snapshot_find_writers(&pattern->now);
	pattern->has_writer = false;
	for (size_t i = 0; i < pattern->now.count; i++)
		pattern->has_writer |= pattern->now.files[i].has_writer;
}

static void weigh(const struct watch *watch, const struct watched_pattern *pattern,
		  struct evidence *evidence)
{
	const struct evict_options *options = &watch->app->options;
	/* A user may name an empty file that only marks the end of a save. */
	bool empty_counts = !options->described && !options->periodic;
	bool at_rest = evidence->looked_ms - pattern->changed_ms >= QUIET_MS;
	const struct snapshot_file *newest = NULL;
	bool saved = false;

	for (size_t i = 0; i < pattern->now.count; i++) {
		const struct snapshot_file *file = &pattern->now.files[i];
		bool is_new = !snapshot_holds(&pattern->before, file);

		if (!is_new && !is_written_since(file, watch->app->started_ns))
			continue;
		at_rest &= !file->has_writer;
		evidence->writing |= file->has_writer;
		if (file->has_writer || (file->size == 0 && !empty_counts))
			continue;
		saved |= is_new;
		if (!newest || file->modified_ns > newest->modified_ns)
			newest = file;
	}

	bool recent = newest && is_written_since(newest, watch->started_ns - RECENT_NS);
	evidence->saved &= at_rest && saved;
	evidence->recent &= at_rest && (saved || recent);
	evidence->progressed &= newest != NULL;
	if (newest && !evidence->written[0])
		(void)text_copy(evidence->written, sizeof(evidence->written), newest->path);
	if (!saved && !evidence->missing[0])
		(void)text_copy(evidence->missing, sizeof(evidence->missing), pattern->glob);
}

static bool has_finished(const struct app *app)
{
	auto_snapshot struct snapshot snapshot = { 0 };
	char glob[PATH_MAX];

	if (app_expand(app, "finished-file", app->options.finished_file, glob) < 0)
		return false;
	snapshot_take(&snapshot, glob);
	for (size_t i = 0; i < snapshot.count; i++)
		if (is_written_since(&snapshot.files[i], app->started_ns))
			return true;
	return false;
}

static void look(struct watch *watch, struct evidence *evidence)
{
	bool first = evidence->looked_ms == 0;
	bool any = watch->count > 0;

	*evidence = (struct evidence){ .looked_ms = monotonic_ms(),
				       .saved = any,
				       .recent = any,
				       .progressed = any,
				       .finished = has_finished(watch->app),
				       .stop_file_error = evidence->stop_file_error };
	for (size_t i = 0; i < watch->count; i++) {
		update(&watch->patterns[i], first);
		weigh(watch, &watch->patterns[i], evidence);
	}
}

static int make_stop_file(const struct app *app)
{
	char path[PATH_MAX];
	int rc = app_expand(app, "stop-file", app->options.stop_file, path);
	if (rc < 0)
		return rc;

	/* Another rank may have made it. */
	auto_close int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	return fd < 0 && errno != EEXIST ? -errno : 0;
}

static _Noreturn void run_watcher(struct app *app, enum watcher_task task)
{
	static struct watch watch;
	struct evidence evidence = { 0 };

	watch.app = app;
	watch.started_ns = snapshot_now_ns();
	invocation_load_input(&app->invocation, app->options.input);
	for (const char *const *file = app->options.checkpoint_files; *file; file++) {
		struct watched_pattern *pattern = &watch.patterns[watch.count];
		if (app_expand(app, "checkpoint-file", *file, pattern->glob) < 0)
			continue;
		snapshot_take(&pattern->before, pattern->glob);
		watch.count++;
	}
	if (task == WATCHER_MAKES_STOP_FILE)
		evidence.stop_file_error = -make_stop_file(app);

	while (file_write_all(REPORT_FD, &evidence, sizeof(evidence)) == 0) {
		int64_t took_ms = monotonic_ms() - evidence.looked_ms;
		if (evidence.looked_ms != 0)
			(void)poll(NULL, 0, (int)MAX(PAUSE_MS, PAUSE_PER_LOOK * took_ms));
		look(&watch, &evidence);
	}
	child_exit(0);
}

/* The watcher gets more time while it is only waiting for a CPU, but not while it hangs. */
static void wait_for_first_report(const struct watcher *watcher)
{
	struct pollfd report = { .fd = watcher->fd, .events = POLLIN };
	struct proc_status status = { .state = 'R' };

	for (int round = 0; round < FIRST_LOOK_ROUNDS && status.state == 'R'; round++)
		if (poll(&report, 1, FIRST_LOOK_TIMEOUT_MS) != 0 ||
		    !pid_read_status(watcher->child.pid, &status))
			return;
}

void watcher_start(struct watcher *watcher, struct app *app, enum watcher_task task)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return;
	auto_close int writer = ends[1];

	*watcher = (struct watcher){ .started = true, .fd = ends[0] };
	pid_t pid = child_fork(&watcher->child);
	if (pid == 0) {
		if (dup2(writer, REPORT_FD) < 0)
			child_exit(-errno);
		descriptors_close_from(REPORT_FD + 1);
		run_watcher(app, task);
	}
	close_fdp(&writer);
	if (pid > 0)
		wait_for_first_report(watcher);
}

void watcher_receive(struct watcher *watcher, struct deadline deadline)
{
	struct pollfd report = { .fd = watcher->fd, .events = POLLIN };
	struct evidence evidence;

	_Static_assert(sizeof(evidence) <= PIPE_BUF, "a report must pass the pipe in one piece");
	while (watcher->started &&
	       poll(&report, 1, watcher->evidence.looked_ms ? 0 : deadline_left_ms(deadline)) > 0 &&
	       read(watcher->fd, &evidence, sizeof(evidence)) == sizeof(evidence))
		watcher->evidence = evidence;
}

void watcher_stop(struct watcher *watcher)
{
	if (!watcher->started)
		return;
	(void)child_kill(&watcher->child);
	close_fdp(&watcher->child.exit_fd);
	close_fdp(&watcher->fd);
	watcher->started = false;
}
