/*
 * The configuration: tidynode.conf, then the files of conf.d beside it. See tidynode.conf(5).
 *
 * A loaded configuration is complete and valid: defaults are filled in, numbers are in range,
 * and paths are absolute, with no ".", ".." or doubled or trailing slash. An optional string that
 * was not given is NULL and an optional number is 0. Strings are UTF-8 without control characters.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "sys/text.h"

#define CONFIG_DEFAULT_FILE SYSCONFDIR "/tidynode/tidynode.conf"
/* The PATH of actions and of command checks, since Slurm gives its hooks none. */
#define CONFIG_PROGRAM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define CONFIG_NEVER INT64_MAX /* max_age = never */

enum {
	CONFIG_MAX_FILE_BYTES = 1 << 20,
	CONFIG_MAX_FILES = 256,
	CONFIG_MAX_SWEEPS = 64,
	CONFIG_MAX_ACTIONS = 64,
	CONFIG_MAX_CHECKS = 256,
	CONFIG_MAX_LIST_ITEMS = 4096,
	CONFIG_MAX_JOB_NAMES = 8, /* the most private directories, and the most scratch variables */
	CONFIG_MAX_SCRATCH = 8,	  /* sections, the untitled one included */
	CONFIG_MAX_SCRATCH_TITLE = 31,
	CONFIG_MAX_VALUE_BYTES = 4095,
	CONFIG_REPAIR_TIMEOUT_MS = 20000,
};

enum config_mode {
	CONFIG_REPORT,
	CONFIG_ENFORCE,
};

enum config_scope {
	CONFIG_SCOPE_JOB = 1 << 0,
	CONFIG_SCOPE_USER = 1 << 1,
	CONFIG_SCOPE_IDLE = 1 << 2,
	CONFIG_SCOPE_AGE = 1 << 3,
	CONFIG_SCOPE_CLEANUP =
		1 << 4, /* for `before` alone: the part of the job scope that removes folders */
};

enum config_logins {
	CONFIG_LOGINS_KILL,
	CONFIG_LOGINS_KEEP,
};

enum config_drain_state {
	CONFIG_STATE_DRAIN,
	CONFIG_STATE_FAIL,
};

enum config_on_failure {
	CONFIG_FAILURE_DRAIN,
	CONFIG_FAILURE_WARN,
};

enum config_when {
	CONFIG_WHEN_PROLOG = 1 << 0,
	CONFIG_WHEN_EPILOG = 1 << 1,
	CONFIG_WHEN_PERIODIC = 1 << 2,
	CONFIG_WHEN_IDLE = 1 << 3,
};

enum config_jobs {
	CONFIG_JOBS_GPU = 1 << 0,
	CONFIG_JOBS_WHOLE_NODE = 1 << 1,
	CONFIG_JOBS_MULTI_NODE = 1 << 2,
};

/* ITEMS is never NULL and ends with NULL, so it can serve as an argv. */
struct config_list {
	char **items;
	size_t count;
};

/* "8G", "10000" or "5%". At most one member is not 0. config_amount_of() gives the value. */
struct config_amount {
	uint64_t absolute;
	unsigned basis_points; /* hundredths of a percent */
};

/* The first member of a sweep, an action and a check. */
struct config_head {
	const struct config_section *section;
	const char *title; /* the path or name after the section's name; NULL if it takes none */
	const char *file;  /* the last file that has the section; NULL for a built-in sweep */
	unsigned line;
	/*
	 * The title, then "(NAME)" if it has a name, then "#2" if an earlier section for this node
	 * has the same. It tells the section from the others of its kind. NULL if there is nothing.
	 */
	const char *label;
	bool elsewhere; /* its nodes do not include this one */
};

struct config_sweep {
	struct config_head head; /* the title is the folder */
	bool enabled;
	int64_t max_age_ms; /* or CONFIG_NEVER */
	struct config_list keep;
	bool directories;
	bool system_folder;
};

/* What a scratch or private folder lies on. */
struct config_storage {
	const char *mount_point; /* it must be mounted */
	uint64_t size;
	uint64_t max_size; /* of the job's --tmp, which is followed only if this is set */
	bool tmpfs;
};

struct config_scratch {
	struct config_head head; /* all zero for the untitled section */
	bool enabled;		 /* the untitled section is present */
	const char *path;	 /* a pattern for config_scratch_path() */
	struct config_list variables;
	int64_t max_keep_ms;
	enum config_scope per; /* CONFIG_SCOPE_USER for a user's folder */
	bool remove;	       /* of a user's folder */
	struct config_storage storage;
};

/* The settings of one of the private directories. */
struct config_private {
	struct config_head head; /* the title is the directory */
	const char *location;
	struct config_storage storage;
};

struct config_action {
	struct config_head head;
	enum config_scope before; /* a scope or 0; before or after is set, or both */
	enum config_scope after;
	struct config_list run; /* not empty; the program's path is absolute */
	int64_t timeout_ms;
	const char *nodes; /* a Slurm host list; NULL for every node */
	unsigned jobs;	   /* enum config_jobs bits, all of which a job must have */
	enum config_on_failure on_failure;
	bool resume; /* if false, its fault stands until an administrator resumes the node */
};

/* What every check has. head.section tells its kind. */
struct config_check {
	struct config_head head;
	const char *name; /* keeps it apart from another of the same kind, title and nodes */
	unsigned when;	  /* enum config_when bits */
	const char *nodes;
	unsigned jobs; /* as for an action; only the hooks heed it */
	int64_t interval_ms;
	int64_t timeout_ms;
	unsigned failures; /* how many periodic runs in a row must fail; in a hook, one is enough */
	enum config_on_failure on_failure;
	bool resume;		   /* as for an action */
	struct config_list repair; /* a program and its arguments; empty if there is none */
	int64_t repair_timeout_ms; /* 0 stands for CONFIG_REPAIR_TIMEOUT_MS */
	void *settings;		   /* the values of the keys that only this kind of check has */
};

/* Where a value is given. FILE is NULL for a default. */
struct config_origin {
	const char *file;
	unsigned line;
};

struct config {
	enum config_mode mode;
	unsigned scopes; /* enum config_scope bits */
	uid_t min_uid;
	enum config_logins logins;
	struct config_list exempt_users; /* names or decimal ids, not looked up */
	struct config_list exempt_groups;
	struct config_list protect_cgroups;
	int64_t deadline_ms;
	int64_t age_interval_ms;
	const char *node_name;
	bool subuids;

	struct {
		bool enabled;
	} ipc;
	struct {
		bool drop_caches;
	} idle;
	struct {
		bool enabled;
		int64_t grace_ms;
		int64_t kill_wait_ms;
	} processes;
	struct config_scratch scratch; /* the untitled one */
	struct {
		bool enabled; /* the section is present */
		struct config_list directories;
		bool ipc;
		bool allow_opt_out;
	} private;
	struct {
		enum config_drain_state state;
		bool resume;
		bool adopt;
		unsigned max_resumes;
		int64_t timeout_ms;
	} drain;
	struct {
		bool enabled; /* the section is present */
		const char *file;
	} metrics;

	/* Each array is in the order in which the files name them, with disabled sweeps too. */
	size_t sweep_count;
	size_t scratch_folder_count;
	size_t private_folder_count;
	size_t action_count;
	size_t check_count;
	struct config_sweep sweeps[CONFIG_MAX_SWEEPS];
	struct config_scratch scratch_folders[CONFIG_MAX_SCRATCH - 1];
	struct config_private private_folders[CONFIG_MAX_JOB_NAMES];
	struct config_action actions[CONFIG_MAX_ACTIONS];
	struct config_check checks[CONFIG_MAX_CHECKS];

	const char *node; /* the node that it is for; NULL if nothing in it depends on that */
	bool is_preview;  /* it was loaded on another node, or may have been */
	struct config_list other_files; /* those whose nodes do not include it */
	struct config_list files;	/* those that were read, in order */
	struct config_list empty_files; /* those of them that hold nothing, not even a comment */
	struct config_assignment *assignments; /* for config_origin_of(), the newest first */
	struct config_block *blocks; /* owns all the memory that the members above point to */
};

struct config_error {
	char file[512];
	unsigned line; /* 0 if the error concerns the whole file */
	char cause[512];
	char text[1040]; /* "FILE:LINE: CAUSE", one printable line */
};

/* Set the file that later errors name. */
void config_error_set_file(struct config_error *error, const char *file);

/* Fill ERROR with a cause at LINE, which is 0 for the whole file. Returns -EINVAL. */
int config_fail(struct config_error *error, unsigned line, const char *format, ...) printf_like(3);

/*
 * Load FILE and the conf.d beside it. NULL means CONFIG_DEFAULT_FILE, and only that may be missing.
 * Returns 0 and a configuration that the caller frees, or -errno with *RET NULL and ERROR filled.
 * Makes no name-service call and does not look at any swept, scratch or checked path.
 * Not thread-safe, because libconfuse is not.
 */
int config_load(const char *file, struct config **ret, struct config_error *error);

/* The same as NODE would load it, except that nothing is validated against this host. */
int config_preview(const char *file, const char *node, struct config **ret,
		   struct config_error *error);

/*
 * Loading stops reading a file at a `nodes` line for other nodes. This validates the syntax, keys
 * and values in the rest of those files. Returns 0, or -errno with ERROR filled.
 */
int config_validate_other_files(const struct config *config, struct config_error *error);

/* Take out the actions and checks for other nodes. config_origin_of() is of no use afterwards. */
void config_drop_elsewhere(struct config *config);

/*
 * Load TEXT, such as config_to_text() gives, without reading any file. "" gives the defaults.
 * NAME stands for the file in an error. Results are as for config_load().
 */
int config_from_text(const char *name, const char *text, struct config **ret,
		     struct config_error *error);

/* CONFIG as text that loads to the same values. The caller frees it. NULL if memory runs out. */
char *config_to_text(const struct config *config);

/* The same as a jansson object that the caller owns. Durations are seconds and sizes bytes. */
struct json_t *config_to_json(const struct config *config);

/* VALUE is the address of a field in CONFIG, or for a list, one of its items. */
struct config_origin config_origin_of(const struct config *config, const void *value);

/* Why the file PROGRAM cannot be run, or NULL. This can hang on a dead mount. */
const char *config_program_problem(const char *program);

/* CONFIG may be NULL. */
void config_free(struct config *config);

static inline void config_freep(struct config **config)
{
	config_free(*config);
}
#define auto_config __attribute__((cleanup(config_freep)))

/* The value of AMOUNT. If it is a percentage, that is taken of TOTAL. */
uint64_t config_amount_of(struct config_amount amount, uint64_t total);

/*
 * Why the folder PATH must not be swept ("a system folder"), or NULL if it may. Pure. Loading tests
 * a path only as it is written, so a caller that follows a symbolic link must test its target too.
 */
const char *config_sweep_refusal(const char *path);

/* Whether PATH is a system folder that `system_folder = yes` lets a sweep name. Pure. */
bool config_is_service_folder(const char *path);

/* The untitled scratch section for INDEX 0, and then the titled ones. NULL where there is none. */
const struct config_scratch *config_scratch_at(const struct config *config, size_t index);

/* The titled private section for DIRECTORY, or NULL. */
const struct config_private *config_private_of(const struct config *config, const char *directory);

bool config_has_job_folders(const struct config *config);

/* The longest that a job can keep its scratch: the least of the max_keep that are set, or 0. */
int64_t config_max_keep_ms(const struct config *config);

/* The deepest mount_point of any section that has PATH in it, or NULL. */
const char *config_mount_point_of(const struct config *config, const char *path);

/* Whether PATTERN has the placeholder %LETTER. */
bool config_pattern_has(const char *pattern, char letter);

struct config_job {
	uint32_t id;
	uid_t uid;
	const char *user; /* NULL if unknown; the uid then stands in for it */
	const char *node;
};

/*
 * Fill in %u, %U, %j, %n and %% of PATTERN. Pure. Returns 0, -ENAMETOOLONG, or -EINVAL if the
 * pattern needs a name that is empty, starts with a dot, or holds a slash or a control character.
 */
int config_scratch_path(const char *pattern, const struct config_job *job, char *path, size_t size);
