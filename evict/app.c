#include "evict/app.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "evict/snapshot.h"
#include "evict/target.h"
#include "sys/log.h"
#include "sys/scope.h"

enum {
	MEMORY_CHUNK_BYTES = 1 << 20,
	MEMORY_SEARCH_MS = 3000,
	/*
	 * A larger file holds someone's data, and was named by mistake. Our own is empty, and one
	 * that `echo` has made is a newline, but a checkpoint command may write an order into it.
	 */
	STOP_FILE_MAX_BYTES = 1,
	WRITTEN_STOP_FILE_MAX_BYTES = 1024,
};

static const char supervisor_name[] = "tidynode-evict";

static size_t count_words(char *const words[])
{
	size_t count = 0;

	while (words[count])
		count++;
	return count;
}

/*
 * Where the application stands among WORDS, which may start with a launcher and its options; or
 * COUNT. What follows another supervisor is that one's business.
 */
static size_t find_in_words(const struct description *description, char *const words[],
			    size_t count)
{
	if (description->keys.match_library || description->keys.match_memory)
		return count;
	for (size_t i = 0; i < count && strcmp(basename(words[i]), supervisor_name) != 0; i++)
		if (description_matches(description, words[i], words + i, count - i))
			return i;
	return count;
}

static bool command_names(const struct description *description, char *const command[])
{
	return find_in_words(description, command, count_words(command)) < count_words(command);
}

/* Take the application to be started with WORDS, in the surroundings of the process PID. */
static void adopt(struct app *app, char *const words[], size_t count, pid_t pid)
{
	size_t first = find_in_words(&app->description, words, count);

	invocation_free(&app->invocation);
	for (size_t i = first < count ? first : 0; i < count; i++)
		(void)strings_add(&app->invocation.arguments, words[i]);
	app->options = *app->given;
	if (app->description.text)
		evict_options_merge(&app->options, &app->description.keys);
	if (app->shielded && app->options.signal == SIGTERM)
		app->options.signal = app->options.shielded_signal ?: SIGTERM;
	if (app->options.checkpoint_files[0] || app->options.stop_file ||
	    app->options.finished_file || app->options.resume_args)
		invocation_read_context(&app->invocation, pid);
}

static void adopt_command(struct app *app)
{
	adopt(app, app->given->command, count_words(app->given->command), getpid());
}

static bool is_to_be_recognised(const struct evict_options *given)
{
	return !given->app && !evict_options_say_how_to_ask(given) &&
	       !evict_options_have(given, "target") &&
	       !evict_options_have(given, "checkpoint-exit");
}

void app_recognise_command(struct app *app)
{
	struct description *description = &app->description;

	for (const struct shipped_description *each = shipped_descriptions;
	     each->name && !description->text && is_to_be_recognised(app->given); each++)
		if (description_parse(description, each->name, each->text) < 0 ||
		    !command_names(description, app->given->command))
			description_free(description);
	adopt_command(app);
}

int app_open(struct app *app, const struct evict_options *given, int rank)
{
	*app = (struct app){ .given = given, .invocation.rank = rank };
	if (given->app && description_load(&app->description, given->app) < 0)
		return -EINVAL;
	app_recognise_command(app);
	return 0;
}

void app_free(struct app *app)
{
	description_free(&app->description);
	invocation_free(&app->invocation);
}

bool app_options_are_valid(const struct evict_options *options)
{
	struct app app;
	int rc = app_open(&app, options, NO_RANK);
	const char *error = rc == 0 ? evict_options_conflict(&app.options) : NULL;

	if (rc == 0 && app.options.shield_term && app.options.signal == SIGTERM &&
	    !app.options.checkpoint_command)
		error = "--shield-term would keep the checkpoint signal, SIGTERM, off the application";
	if (error)
		log_error("%s", error);
	app_free(&app);
	return rc == 0 && !error;
}

/* One line of /proc/PID/maps. */
struct mapping {
	off_t start;
	off_t end;
	bool private_and_writable;
	const char *file; /* NULL for anonymous memory */
};

static bool next_mapping(FILE *maps, char **line, size_t *size, struct mapping *mapping)
{
	char *at = NULL;

	if (!maps || getline(line, size, maps) < 0)
		return false;
	mapping->start = (off_t)strtoull(*line, &at, 16);
	mapping->end = (off_t)strtoull(at + (*at != '\0'), &at, 16);
	mapping->private_and_writable = text_after(at, " rw-p") != NULL;
	mapping->file = strchr(text_trim(at), '/');
	return true;
}

static bool mapping_holds(int memory_fd, const struct mapping *mapping, const char *text,
			  struct deadline deadline)
{
	size_t length = strlen(text);
	auto_free char *chunk = malloc(MEMORY_CHUNK_BYTES + length);

	/* The chunks overlap, so that the text is found across a border too. */
	for (off_t at = mapping->start; chunk && at < mapping->end && !deadline_passed(deadline);
	     at += MEMORY_CHUNK_BYTES) {
		size_t wanted = MIN(MEMORY_CHUNK_BYTES + length, (size_t)(mapping->end - at));
		ssize_t got = pread(memory_fd, chunk, wanted, at);
		if (got <= 0)
			return false;
		if (memmem(chunk, (size_t)got, text, length))
			return true;
	}
	return false;
}

static bool maps_library(pid_t pid, const char *glob)
{
	auto_fclose FILE *maps = fopen(TEXT("/proc/%d/maps", pid), "re");
	auto_free char *line = NULL;
	size_t size = 0;

	for (struct mapping mapping; next_mapping(maps, &line, &size, &mapping);)
		if (mapping.file && fnmatch(glob, mapping.file, 0) == 0)
			return true;
	return false;
}

/*
 * A library that is written in Python leaves no trace in /proc but in the interpreter's memory.
 * What was imported lies in small mappings, so the large ones, which hold data, are searched last.
 */
static bool memory_holds(pid_t pid, const char *text, struct deadline deadline)
{
	const off_t large = (off_t)256 << 20;
	auto_close int memory_fd = open(TEXT("/proc/%d/mem", pid), O_RDONLY | O_CLOEXEC);
	auto_free char *line = NULL;
	size_t size = 0;

	for (int pass = 0; memory_fd >= 0 && pass < 2; pass++) {
		auto_fclose FILE *maps = fopen(TEXT("/proc/%d/maps", pid), "re");

		for (struct mapping mapping; next_mapping(maps, &line, &size, &mapping);)
			if (mapping.private_and_writable && !mapping.file &&
			    (mapping.end - mapping.start > large) == pass &&
			    mapping_holds(memory_fd, &mapping, text, deadline))
				return true;
	}
	return false;
}

/* A script has its own name as the process's name, and its interpreter's as the first argument. */
static bool process_matches(const struct description *description,
			    const struct proc_status *process)
{
	auto_strings struct strings words = { 0 };
	const char *library = description->keys.match_library;

	invocation_read_arguments(&words, process->pid);
	return words.count > 0 &&
	       (description_matches(description, words.items[0], words.items, words.count) ||
		description_matches(description, process->name, words.items, words.count)) &&
	       (!library || maps_library(process->pid, library));
}

bool app_owns(const struct app *app, const struct proc_status *process)
{
	return app->description.text && !app->supervised &&
	       process_matches(&app->description, process);
}

static bool is_below_supervisor(const struct proctree *tree, const struct proctree_node *node)
{
	while (node->parent >= 0) {
		node = &tree->nodes[node->parent];
		if (strcmp(node->status.name, supervisor_name) == 0)
			return true;
	}
	return false;
}

/* Memory is slow to search, so that is spared a process which could not be asked anyway. */
static bool memory_matches(const struct evict_options *keys, const struct proctree_node *node,
			   struct deadline deadline)
{
	if (!keys->match_memory)
		return true;
	if (evict_options_have(keys, "signal") && !target_examine(node, keys->signal).handles)
		return false;
	return memory_holds(node->status.pid, keys->match_memory, deadline);
}

/* Returns a process of the application, or 0. */
static pid_t find_process(const struct description *description, const struct proctree *tree)
{
	struct deadline deadline = deadline_in(MEMORY_SEARCH_MS);

	for (const struct proctree_node *node = tree->nodes; node < tree->nodes + tree->count;
	     node++)
		if (!is_below_supervisor(tree, node) &&
		    process_matches(description, &node->status) &&
		    memory_matches(&description->keys, node, deadline))
			return node->status.pid;
	return 0;
}

static bool is_mpirun(const struct proc_status *process)
{
	return text_after(process->name, "mpirun") || text_after(process->name, "mpiexec") ||
	       strcmp(process->name, "prterun") == 0;
}

/* Ranks that run elsewhere are known by their launcher's arguments. Returns that, or 0. */
static pid_t find_launcher(const struct description *description, const struct proctree *tree)
{
	for (size_t i = 0; i < tree->count; i++) {
		const struct proctree_node *node = &tree->nodes[i];
		auto_strings struct strings words = { 0 };

		if (is_below_supervisor(tree, node) ||
		    (!is_mpirun(&node->status) && strcmp(node->status.name, "srun") != 0))
			continue;
		invocation_read_arguments(&words, node->status.pid);
		if (find_in_words(description, words.items, words.count) < words.count)
			return node->status.pid;
	}
	return 0;
}

typedef pid_t process_finder(const struct description *description, const struct proctree *tree);

static bool recognise_by(struct app *app, const struct proctree *tree, process_finder *find)
{
	auto_strings struct strings words = { 0 };
	pid_t pid = app->given->app ? find(&app->description, tree) : 0;

	for (const struct shipped_description *each = shipped_descriptions;
	     each->name && pid == 0 && is_to_be_recognised(app->given); each++) {
		if (description_parse(&app->description, each->name, each->text) == 0)
			pid = find(&app->description, tree);
		if (pid == 0)
			description_free(&app->description);
	}
	if (pid == 0)
		return false;
	invocation_read_arguments(&words, pid);
	adopt(app, words.items, words.count, pid);
	return true;
}

/* The supervisors of mpirun's daemons do not count: their exit codes do not come through. */
static bool has_inner_supervisor(const struct proctree *tree)
{
	for (const struct proctree_node *node = tree->nodes; node < tree->nodes + tree->count;
	     node++) {
		const struct proctree_node *above = node;

		while (above->parent >= 0 && !is_mpirun(&above->status))
			above = &tree->nodes[above->parent];
		if (!is_mpirun(&above->status) && target_examine(node, SIGUSR1).supervised)
			return true;
	}
	return false;
}

/* The inner supervisors are asked by the signal, and their exit code is the verdict. */
static void leave_to_inner_supervisors(struct app *app)
{
	struct evict_options *options = &app->options;

	app->supervised = true;
	*options = *app->given;
	options->stop_file = options->finished_file = options->checkpoint_files[0] = NULL;
	options->after_save = options->resume_args = NULL;
	options->periodic = options->keeps_running = false;
	options->checkpoint_exit = (struct exit_codes){ .any = options->evicted_exit != 0 };
	options->checkpoint_exit.has[options->evicted_exit] = true;
}

void app_recognise(struct app *app, const struct proctree *tree)
{
	app->supervised = false;
	if (!app->given->app)
		description_free(&app->description);
	if (recognise_by(app, tree, find_process))
		return;
	if (has_inner_supervisor(tree))
		leave_to_inner_supervisors(app);
	else if (!recognise_by(app, tree, find_launcher))
		adopt_command(app);
}

int app_expand(const struct app *app, const char *name, const char *pattern,
	       char path[static PATH_MAX])
{
	unsigned int flags = strcmp(name, "stop-file") == 0 ? 0 : PATTERN_GLOB;

	/* A path on our command line means what it would mean to any other command. */
	if (!evict_options_have(app->given, name))
		flags |= PATTERN_IN_FOLDER;
	return pattern ? pattern_expand(path, pattern, &app->invocation, flags) : -ENOENT;
}

int app_remove_stop_file(struct app *app, char path[static PATH_MAX])
{
	struct stat file;

	if (!app->options.stop_file)
		return 0;
	invocation_load_input(&app->invocation, app->options.input);
	if (app_expand(app, "stop-file", app->options.stop_file, path) < 0 ||
	    lstat(path, &file) < 0)
		return 0;
	if (S_ISDIR(file.st_mode))
		return -EISDIR;
	if (file.st_size >
	    (app->options.checkpoint_command ? WRITTEN_STOP_FILE_MAX_BYTES : STOP_FILE_MAX_BYTES))
		return -EFBIG;
	return unlink(path) < 0 && errno != ENOENT ? -errno : 0;
}

/* Returns whether there is any. */
static bool find_newest_checkpoint(const struct app *app, char path[static PATH_MAX])
{
	auto_snapshot struct snapshot snapshot = { 0 };
	int64_t newest_ns = -1;
	char glob[PATH_MAX];

	if (app_expand(app, "checkpoint-file", app->options.checkpoint_files[0], glob) == 0)
		snapshot_take(&snapshot, glob);
	for (size_t i = 0; i < snapshot.count; i++) {
		if (snapshot.files[i].modified_ns > newest_ns) {
			newest_ns = snapshot.files[i].modified_ns;
			(void)text_copy(path, PATH_MAX, snapshot.files[i].path);
		}
	}
	return snapshot.count > 0;
}

static bool has_resume_args(const struct app *app)
{
	const struct strings *arguments = &app->invocation.arguments;
	const char *first = app->options.resume_args + strspn(app->options.resume_args, " \t");
	size_t length = strcspn(first, " \t=");

	for (size_t i = 1; i < arguments->count; i++)
		if (strcspn(arguments->items[i], "=") == length &&
		    strncmp(arguments->items[i], first, length) == 0)
			return true;
	return false;
}

/* A description's arguments are for its application, and not for a script that runs it. */
static bool can_add_resume_args(const struct app *app)
{
	const struct description *description = &app->description;

	return app->given->resume_args || !description->keys.matches[0] ||
	       command_names(description, app->given->command) ||
	       (app->given->app &&
		description_matches(description, app->given->command[0], app->given->command,
				    count_words(app->given->command)));
}

static int add_resume_word(const struct app *app, struct strings *words, const char *word,
			   const char *newest)
{
	char expanded[PATH_MAX];
	char with_file[2 * PATH_MAX];

	if (pattern_expand(expanded, word, &app->invocation, 0) < 0)
		return 0;
	const char *file = strstr(expanded, "%f");
	if (file)
		(void)text_format(with_file, sizeof(with_file), "%.*s%s%s", (int)(file - expanded),
				  expanded, newest, file + strlen("%f"));
	return strings_add(words, file ? with_file : expanded);
}

int app_resume_command(struct app *app, struct strings *words)
{
	const struct evict_options *options = &app->options;
	char newest[PATH_MAX] = "";
	char arguments[PATH_MAX] = "";
	char *rest = NULL;
	int rc = 0;

	if (options->resume_args && can_add_resume_args(app) &&
	    (app->given->resume_args || !has_resume_args(app))) {
		invocation_load_input(&app->invocation, options->input);
		if (!options->checkpoint_files[0] || find_newest_checkpoint(app, newest))
			(void)text_copy(arguments, sizeof(arguments), options->resume_args);
	}
	for (char *const *word = options->command; rc == 0 && *word; word++)
		rc = strings_add(words, *word);
	for (char *word = strtok_r(arguments, " \t", &rest); rc == 0 && word;
	     word = strtok_r(NULL, " \t", &rest))
		rc = add_resume_word(app, words, word, newest);
	return rc ?: strings_add(words, NULL);
}

bool app_cannot_resume(const struct app *app)
{
	return app->options.resume_args && !can_add_resume_args(app) && !has_resume_args(app);
}
