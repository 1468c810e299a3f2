/* Loading: finding the files, making sure that only root can write them, and the host checks. */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <limits.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>

#include "config/config.h"
#include "config/folders.h"
#include "config/internal.h"
#include "config/nodes.h"
#include "config/parse.h"
#include "config/schema.h"
#include "config/validate.h"
#include "slurm/node.h"
#include "sys/child.h"
#include "sys/file.h"
#include "sys/scope.h"

enum {
	FIRST_USER_UID = 1000,
	NOBODY_UID = 65534,
	PROGRAM_SEARCH_MS = 2000,
};

struct loader {
	struct config *config;
	struct config_error *error;
	bool is_draft; /* a user other than root named the file, and is allowed to own it */
	enum config_reading reading;
};

/* Shared with the child that looks for the actions' programs. */
struct program_search {
	const struct config *config;
	bool refused;
	struct config_error error;
};

static int check_writers(const struct loader *loader, const struct stat *status)
{
	bool is_own = loader->is_draft && status->st_uid == geteuid();
	mode_t others = is_own && status->st_gid == getegid() ? S_IWOTH : S_IWOTH | S_IWGRP;

	if (status->st_uid != 0 && !is_own)
		return config_fail(loader->error, 0,
				   "it belongs to uid %u, and only root may write it: chown root",
				   status->st_uid);
	if (status->st_mode & others)
		return config_fail(loader->error, 0,
				   "others than root can write it (mode %04o): chmod go-w",
				   status->st_mode & 07777);
	return 0;
}

/*
 * Open PATH, which must be of TYPE and writable only by root. FOLDER_FD is the folder that it is
 * in, or AT_FDCWD. Returns a descriptor or -errno.
 */
static int open_trusted(const struct loader *loader, int folder_fd, const char *path, mode_t type,
			int flags)
{
	const char *name = folder_fd == AT_FDCWD ? path : strrchr(path, '/') + 1;
	auto_close int fd = openat(folder_fd, name, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	config_error_set_file(loader->error, path);
	if (fd < 0 || fstat(fd, &status) < 0)
		return config_fail_errno(loader->error, -errno);
	if ((status.st_mode & S_IFMT) != type)
		return config_fail(loader->error, 0, "not a %s",
				   type == S_IFDIR ? "folder" : "regular file");
	/* In a sticky folder such as /tmp, nobody can replace a file of root's. */
	if (flags == O_PATH && (status.st_mode & S_ISVTX))
		status.st_mode &= ~(mode_t)(S_IWGRP | S_IWOTH);

	int rc = check_writers(loader, &status);
	return rc < 0 ? rc : take_fd(&fd);
}

/* A dangling link does not count as absent, because somebody expects its file to be read. */
static bool is_absent(const char *path)
{
	struct stat status;

	return lstat(path, &status) < 0 && errno == ENOENT;
}

/* Remember the file that was read last as empty. */
static int note_empty(const struct loader *loader)
{
	struct config *config = loader->config;
	int rc = config_list_add(config, &config->empty_files,
				 config->files.items[config->files.count - 1]);

	return rc < 0 ? config_fail_errno(loader->error, rc) : 0;
}

/* A file that holds only characters of BLANKS counts as empty. */
static int load_file(const struct loader *loader, int folder_fd, const char *path,
		     const char *blanks)
{
	auto_close int fd = open_trusted(loader, folder_fd, path, S_IFREG, O_RDONLY);
	if (fd < 0)
		return fd;

	auto_free char *text = NULL;
	ssize_t size = file_load_fd(fd, CONFIG_MAX_FILE_BYTES, &text);
	if (size == -EFBIG)
		return config_fail(loader->error, 0, "the file is larger than 1 MiB");
	if (size < 0)
		return config_fail_errno(loader->error, (int)size);

	int rc = config_parse(loader->config, path, text, (size_t)size, loader->reading,
			      loader->error);
	return rc == 0 && !text[strspn(text, blanks)] ? note_empty(loader) : rc;
}

static int compare_paths(const void *one, const void *other)
{
	return strcmp(*(char *const *)one, *(char *const *)other);
}

/* Fill PATHS with the files of FOLDER that are to be read, in the order of their names. */
static int list_drop_ins(const struct loader *loader, int fd, const char *folder,
			 struct strings *paths)
{
	auto_strings struct strings names = { 0 };
	int rc = folder_list(fd, ".", &names);
	for (size_t i = 0; rc == 0 && i < names.count; i++) {
		char path[PATH_MAX];

		if (fnmatch("*.conf", names.items[i], 0) == 0)
			rc = text_format(path, sizeof(path), "%s/%s", folder, names.items[i])
				     ?: strings_add(paths, path);
	}
	if (rc < 0)
		return config_fail_errno(loader->error, rc);
	if (paths->count > CONFIG_MAX_FILES)
		return config_fail(loader->error, 0, "it holds more than %d files",
				   CONFIG_MAX_FILES);
	if (paths->count > 0)
		qsort(paths->items, paths->count, sizeof(*paths->items), compare_paths);
	return 0;
}

static int load_drop_ins(const struct loader *loader, const char *parent)
{
	auto_strings struct strings paths = { 0 };
	char folder[PATH_MAX + sizeof("/conf.d")];

	(void)text_format(folder, sizeof(folder), "%s/conf.d", parent);
	if (is_absent(folder))
		return 0;

	auto_close int fd = open_trusted(loader, AT_FDCWD, folder, S_IFDIR, O_RDONLY);
	if (fd < 0)
		return fd;

	int rc = list_drop_ins(loader, fd, folder, &paths);
	/* A template that has nothing to say for this node leaves a drop-in of blank lines. */
	for (size_t i = 0; rc == 0 && i < paths.count; i++)
		rc = load_file(loader, fd, paths.items[i], "");
	return rc;
}

static int load_files(const struct loader *loader, const char *named)
{
	const char *file = named ? named : CONFIG_DEFAULT_FILE;
	char copy[PATH_MAX];

	(void)text_copy(copy, sizeof(copy), file);
	const char *parent = dirname(copy);
	if (!named && is_absent(parent))
		return 0;

	int rc = named || !is_absent(file) ? load_file(loader, AT_FDCWD, file, " \t\r\n") : 0;
	if (rc < 0)
		return rc;

	auto_close int parent_fd = open_trusted(loader, AT_FDCWD, parent, S_IFDIR, O_PATH);
	return parent_fd < 0 ? parent_fd : load_drop_ins(loader, parent);
}

const char *config_program_problem(const char *program)
{
	struct stat status;

	if (stat(program, &status) < 0)
		return strerror(errno);
	return S_ISREG(status.st_mode) && (status.st_mode & 0111) ? NULL : "not an executable file";
}

static int validate_action_program(const struct config_action *action, struct config_error *error)
{
	const char *program = action->run.items[0];
	/* An action that is limited to some nodes need not have its program on this one. */
	const char *why = action->nodes ? NULL : config_program_problem(program);
	if (!why)
		return 0;

	config_error_set_file(error, action->head.file);
	return config_fail(error, action->head.line, "action '%s' cannot run %s: %s",
			   action->head.title, program, why);
}

static int validate_programs_in_child(void *data)
{
	struct program_search *search = data;
	const struct config *config = search->config;

	for (size_t i = 0; !search->refused && i < config->action_count; i++)
		search->refused = validate_action_program(&config->actions[i], &search->error) < 0;
	return 0;
}

/*
 * A program may be on a dead mount, so a child looks for it. If the child gets no answer, the
 * configuration is still valid, and the action will time out.
 */
static int validate_programs(const struct config *config, struct config_error *error)
{
	struct program_search *search = shared_alloc(sizeof(*search));
	if (!search)
		return config_fail_errno(error, -ENOMEM);

	search->config = config;
	int rc = child_call(validate_programs_in_child, search, deadline_in(PROGRAM_SEARCH_MS));
	bool refused = rc == 0 && search->refused;
	if (refused)
		*error = search->error;
	shared_free(search, sizeof(*search));
	return refused ? -EINVAL : 0;
}

/* FOLDER is what the section HEAD removes files from. */
static int refuse_if_home(const struct config_head *head, const char *folder,
			  const struct passwd *account, struct config_error *error)
{
	if (!config_path_within(account->pw_dir, folder) &&
	    !config_path_within(folder, account->pw_dir))
		return 0;

	config_error_set_file(error, head->file);
	return config_fail(error, head->line, "%s '%s': %s is the home folder of %s",
			   head->section->name, head->title, account->pw_dir, account->pw_name);
}

static int refuse_swept_home(const struct config *config, const struct passwd *account,
			     struct config_error *error)
{
	const struct config_job job = { .uid = account->pw_uid, .user = account->pw_name };
	char path[PATH_MAX];
	int rc = 0;

	for (size_t i = CONFIG_BUILT_IN_SWEEPS; rc == 0 && i < config->sweep_count; i++)
		rc = refuse_if_home(&config->sweeps[i].head, config->sweeps[i].head.title, account,
				    error);
	for (size_t i = 0; rc == 0 && i < config->scratch_folder_count; i++) {
		const struct config_scratch *scratch = &config->scratch_folders[i];

		if (scratch->per == CONFIG_SCOPE_USER &&
		    config_scratch_path(scratch->path, &job, path, sizeof(path)) == 0)
			rc = refuse_if_home(&scratch->head, path, account, error);
	}
	return rc;
}

/* The file is read directly, because the name service may hang. */
static int refuse_swept_homes(const struct config *config, struct config_error *error)
{
	auto_fclose FILE *file = fopen("/etc/passwd", "re");
	const struct passwd *account = NULL;
	int rc = 0;

	while (rc == 0 && file && (account = fgetpwent(file)))
		if (account->pw_uid >= FIRST_USER_UID && account->pw_uid != NOBODY_UID &&
		    account->pw_dir && *account->pw_dir)
			rc = refuse_swept_home(config, account, error);
	return rc;
}

/* Validate what the text alone cannot show: the actions' programs and the users' home folders. */
static int validate_on_host(const struct config *config, struct config_error *error)
{
	int rc = config->action_count > 0 ? validate_programs(config, error) : 0;

	if (rc == 0 &&
	    (config->sweep_count > CONFIG_BUILT_IN_SWEEPS || config->scratch_folder_count > 0))
		rc = refuse_swept_homes(config, error);
	return rc;
}

/* NODE is the one that it is for, or NULL to find that out when it is needed. */
static int create(const char *name, const char *node, struct config **config,
		  struct config_error *error)
{
	*error = (struct config_error){};
	config_error_set_file(error, name);
	*config = calloc(1, sizeof(**config));
	if (!*config) {
		(void)config_fail_errno(error, -ENOMEM);
		return -ENOMEM;
	}
	if (config_list_clear(*config, &(*config)->files) < 0 ||
	    config_list_clear(*config, &(*config)->other_files) < 0 ||
	    config_list_clear(*config, &(*config)->empty_files) < 0 ||
	    (node && !((*config)->node = config_strdup(*config, node))))
		return config_fail_errno(error, -ENOMEM);
	return config_set_defaults(*config, error);
}

static int finish(struct config *config, struct config_error *error)
{
	return config_label_sections(config) < 0 ? config_fail_errno(error, -ENOMEM)
						 : config_validate_folders(config, error);
}

/* The caller frees *CONFIG in either case. */
static int load_for(const char *file, const char *node, struct config **config,
		    struct config_error *error)
{
	int rc = create(file ? file : CONFIG_DEFAULT_FILE, node, config, error);
	struct loader loader = { *config, error, file && geteuid() != 0, CONFIG_FOR_ITS_NODES };

	return rc ?: load_files(&loader, file) ?: finish(*config, error);
}

/* A file with nodes was judged by the wrong name if a later file has set node_name. */
static int reload_if_renamed(const char *file, struct config **config, struct config_error *error)
{
	struct node node;

	if (!(*config)->node || !(*config)->node_name)
		return 0;
	node_find(&node, (*config)->node_name);
	if (strcmp(node.name, (*config)->node) == 0)
		return 0;
	config_free(take_pointer(*config));
	return load_for(file, node.name, config, error);
}

int config_load(const char *file, struct config **ret, struct config_error *error)
{
	auto_config struct config *config = NULL;
	int rc = load_for(file, NULL, &config, error)
			 ?: reload_if_renamed(file, &config, error)
			 ?: validate_on_host(config, error);

	*ret = rc < 0 ? NULL : take_pointer(config);
	return rc;
}

int config_preview(const char *file, const char *node, struct config **ret,
		   struct config_error *error)
{
	auto_config struct config *config = NULL;
	int rc = load_for(file, node, &config, error);

	if (rc == 0)
		config->is_preview = true;
	*ret = rc < 0 ? NULL : take_pointer(config);
	return rc;
}

int config_validate_other_files(const struct config *config, struct config_error *error)
{
	int rc = 0;

	for (char *const *file = config->other_files.items; rc == 0 && *file; file++) {
		auto_config struct config *trial = NULL;

		rc = create(*file, NULL, &trial, error);
		struct loader loader = { trial, error, geteuid() != 0, CONFIG_ON_TRIAL };
		if (rc == 0)
			rc = load_file(&loader, AT_FDCWD, *file, "");
	}
	return rc;
}

int config_from_text(const char *name, const char *text, struct config **ret,
		     struct config_error *error)
{
	auto_config struct config *config = NULL;
	int rc = create(name, NULL, &config, error)
			 ?: config_parse(config, name, text, strlen(text), CONFIG_FOR_ITS_NODES, error)
			 ?: finish(config, error);

	*ret = rc < 0 ? NULL : take_pointer(config);
	return rc;
}
