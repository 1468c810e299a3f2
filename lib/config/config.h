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

#define CONFIG_DEFAULT_FILE SYSCONFDIR "/tidynode/tidynode.conf"
#define CONFIG_NEVER INT64_MAX /* max_age = never */

enum {
	CONFIG_MAX_FILE_BYTES = 1 << 20,
	CONFIG_MAX_FILES = 256,
	CONFIG_MAX_SWEEPS = 64,
	CONFIG_MAX_ACTIONS = 64,
	CONFIG_MAX_CHECKS = 256,
	CONFIG_MAX_LIST_ITEMS = 4096,
	CONFIG_MAX_JOB_NAMES = 8, /* private directories, or scratch variables */
	CONFIG_MAX_VALUE_BYTES = 4095,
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
};

enum config_check_kind {
	CONFIG_CHECK_MOUNT,
	CONFIG_CHECK_SPACE,
	CONFIG_CHECK_MEMORY,
	CONFIG_CHECK_CPUS,
	CONFIG_CHECK_LINK,
	CONFIG_CHECK_INFINIBAND,
	CONFIG_CHECK_PROCESS,
	CONFIG_CHECK_FILE,
	CONFIG_CHECK_DEVICE,
	CONFIG_CHECK_COMMAND,
};

/* ITEMS ends with NULL, so it can serve as an argv. It is never NULL where the list applies. */
struct config_list {
	char **items;
	size_t count;
};

/* "8G", "10000" or "5%": at most one member is not 0. Use config_amount_of(). */
struct config_amount {
	uint64_t absolute;
	unsigned basis_points; /* hundredths of a percent */
};

/* The first member of each section that can occur many times. */
struct config_head {
	const char *section; /* "sweep", "action", "mount", ... */
	const char *title;   /* the path or name after it; NULL for memory and cpus */
	const char *file;    /* where it was last opened; NULL for a built-in sweep */
	unsigned line;
};

struct config_sweep {
	struct config_head head; /* the title is the folder */
	bool enabled;
	int64_t max_age_ms; /* or CONFIG_NEVER */
	struct config_list keep;
	bool directories;
};

struct config_action {
	struct config_head head;
	enum config_scope before; /* job, user, idle or 0; before or after is set, or both */
	enum config_scope after;
	struct config_list run; /* not empty; the program's path is absolute */
	int64_t timeout_ms;
	const char *nodes; /* a Slurm host list; NULL for every node */
	enum config_on_failure on_failure;
};

struct config_check {
	struct config_head head;
	enum config_check_kind kind;
	unsigned when; /* enum config_when bits */
	const char *nodes;
	int64_t timeout_ms;
	unsigned failures; /* of periodic runs in a row, at least 1; a hook acts on the first */
	enum config_on_failure on_failure;
	union {
		struct {
			const char *type;
			bool writable;
		} mount;
		struct {
			struct config_amount min_free; /* bytes */
			struct config_amount min_free_inodes;
		} space;
		struct {
			uint64_t total_bytes;
			struct config_amount tolerance; /* bytes, or a share of total_bytes */
			struct config_amount min_available;
		} memory;
		struct {
			unsigned sockets; /* each counts the whole node */
			unsigned cores;
			unsigned threads;
		} cpus;
		struct {
			unsigned min_speed_mbps;
		} link;
		struct {
			unsigned min_rate_gbps; /* the title is DEVICE or DEVICE:PORT */
		} infiniband;
		struct {
			const char *user;
		} process;
		struct {
			const char *matches; /* compiles as a POSIX extended regular expression */
		} file;
		struct {
			unsigned count; /* the title is a glob */
			bool held_only_by_jobs;
		} device;
		struct {
			struct config_list run; /* as in an action, but it may be missing */
		} command;
	};
};

struct config {
	enum config_mode mode;
	unsigned scopes; /* enum config_scope bits */
	uid_t min_uid;
	struct config_list exempt_users; /* names or decimal ids, not looked up */
	struct config_list exempt_groups;
	enum config_logins logins;
	struct config_list protect_cgroups;
	bool subuids;
	int64_t deadline_ms;
	int64_t age_interval_ms;
	const char *node_name;

	struct {
		bool enabled;
		int64_t grace_ms;
		int64_t kill_wait_ms;
	} processes;
	struct {
		bool enabled;
	} ipc;
	struct {
		bool enabled;	  /* the section is present */
		const char *path; /* a pattern for config_scratch_path() */
		struct config_list variables;
		int64_t max_keep_ms;
	} scratch;
	struct {
		bool enabled; /* the section is present */
		struct config_list directories;
		bool ipc;
		bool allow_opt_out;
	} private;
	struct {
		bool drop_caches;
	} idle;
	struct {
		enum config_drain_state state;
		bool resume;
		unsigned max_resumes;
		int64_t timeout_ms;
	} drain;
	struct {
		bool enabled; /* the section is present */
		const char *file;
	} metrics;

	/* Each in the order of first mention. Disabled sweeps are listed too. */
	size_t sweep_count;
	size_t action_count;
	size_t check_count;
	struct config_sweep sweeps[CONFIG_MAX_SWEEPS];
	struct config_action actions[CONFIG_MAX_ACTIONS];
	struct config_check checks[CONFIG_MAX_CHECKS];

	struct config_list files;    /* those that were read, in order */
	struct config_block *blocks; /* owns every string and list above */
};

struct config_error {
	char file[512];
	unsigned line; /* 0 if the fault is in the file as a whole */
	char cause[512];
	char text[1040]; /* "FILE:LINE: CAUSE", one printable line */
};

/*
 * Load FILE and the conf.d beside it. NULL means CONFIG_DEFAULT_FILE, which alone may be missing.
 * Returns 0 and a configuration that the caller frees, or -errno with *RET NULL and ERROR filled.
 * Makes no name-service call and does not look at any swept, scratch or checked path.
 * Not thread-safe, because libconfuse is not.
 */
int config_load(const char *file, struct config **ret, struct config_error *error);

/*
 * Load TEXT, as from config_to_text(), looking at nothing outside it. "" gives the defaults.
 * NAME stands for the file in an error. Results are as for config_load().
 */
int config_from_text(const char *name, const char *text, struct config **ret,
		     struct config_error *error);

/* CONFIG as canonical text that reads back the same. The caller frees it. NULL without memory. */
char *config_to_text(const struct config *config);

/* The same as a jansson object that the caller owns. Durations are seconds and sizes bytes. */
struct json_t *config_to_json(const struct config *config);

/* Accepts NULL. */
void config_free(struct config *config);

static inline void config_freep(struct config **config)
{
	config_free(*config);
}
#define auto_config __attribute__((cleanup(config_freep)))

/* What AMOUNT comes to, out of TOTAL. */
uint64_t config_amount_of(struct config_amount amount, uint64_t total);

/*
 * Why the folder PATH must not be swept ("a system folder"), or NULL if it may. Pure. Loading
 * judges a path as it is written, so whoever follows a symbolic link must judge where it leads.
 */
const char *config_sweep_refusal(const char *path);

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
