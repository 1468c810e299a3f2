#include "config/schema.h"

#include <string.h>

#include "config/folders.h"
#include "config/validate.h"
#include "sys/scope.h"

#define MAIN(key, type, field) CONFIG_KEY(key, type, struct config, field)
#define SWEEP(key, type, field) CONFIG_KEY(key, type, struct config_sweep, field)
#define SCRATCH(key, type, field) CONFIG_KEY(key, type, struct config_scratch, field)
#define PRIVATE(key, type, field) CONFIG_KEY(key, type, struct config_private, field)
#define ACTION(key, type, field) CONFIG_KEY(key, type, struct config_action, field)
#define CHECK(key, type, field) CONFIG_KEY(key, type, struct config_check, field)

static const struct config_choice mode_choices[] = {
	{ "report", CONFIG_REPORT },
	{ "enforce", CONFIG_ENFORCE },
	{},
};

static const struct config_choice scope_choices[] = {
	{ "job", CONFIG_SCOPE_JOB },
	{ "user", CONFIG_SCOPE_USER },
	{ "idle", CONFIG_SCOPE_IDLE },
	{ "age", CONFIG_SCOPE_AGE },
	{},
};

static const struct config_choice action_scope_choices[] = {
	{ "job", CONFIG_SCOPE_JOB },
	{ "user", CONFIG_SCOPE_USER },
	{ "idle", CONFIG_SCOPE_IDLE },
	{},
};

static const struct config_choice before_choices[] = {
	{ "job", CONFIG_SCOPE_JOB },
	{ "user", CONFIG_SCOPE_USER },
	{ "idle", CONFIG_SCOPE_IDLE },
	{ "cleanup", CONFIG_SCOPE_CLEANUP },
	{},
};

static const struct config_choice per_choices[] = {
	{ "job", CONFIG_SCOPE_JOB },
	{ "user", CONFIG_SCOPE_USER },
	{},
};

static const struct config_choice logins_choices[] = {
	{ "kill", CONFIG_LOGINS_KILL },
	{ "keep", CONFIG_LOGINS_KEEP },
	{},
};

static const struct config_choice state_choices[] = {
	{ "drain", CONFIG_STATE_DRAIN },
	{ "fail", CONFIG_STATE_FAIL },
	{},
};

static const struct config_choice on_failure_choices[] = {
	{ "drain", CONFIG_FAILURE_DRAIN },
	{ "warn", CONFIG_FAILURE_WARN },
	{},
};

static const struct config_choice when_choices[] = {
	{ "prolog", CONFIG_WHEN_PROLOG },
	{ "epilog", CONFIG_WHEN_EPILOG },
	{ "periodic", CONFIG_WHEN_PERIODIC },
	{ "idle", CONFIG_WHEN_IDLE },
	{},
};

static const struct config_choice jobs_choices[] = {
	{ "gpu", CONFIG_JOBS_GPU },
	{ "whole_node", CONFIG_JOBS_WHOLE_NODE },
	{ "multi_node", CONFIG_JOBS_MULTI_NODE },
	{},
};

static const struct config_key top_keys[] = {
	{ MAIN("mode", CHOICE, mode), .default_text = "report", .choices = mode_choices },
	{ MAIN("scopes", FLAGS, scopes), .default_text = "job user idle age",
	  .choices = scope_choices },
	{ MAIN("min_uid", NUMBER, min_uid), .default_text = "1000", .positive = true },
	{ MAIN("exempt_users", LIST, exempt_users), .default_text = "",
	  .validate = config_validate_user },
	{ MAIN("exempt_groups", LIST, exempt_groups), .default_text = "",
	  .validate = config_validate_group },
	{ MAIN("logins", CHOICE, logins), .default_text = "kill", .choices = logins_choices },
	{ MAIN("protect_cgroups", LIST, protect_cgroups), .default_text = "",
	  .validate = config_validate_cgroup_glob },
	{ MAIN("subuids", BOOL, subuids), .default_text = "no" },
	{ MAIN("deadline", DURATION, deadline_ms), .default_text = "50s", .positive = true },
	{ MAIN("age_interval", DURATION, age_interval_ms), .default_text = "1h",
	  .needs_unit = true },
	{ MAIN("node_name", STRING, node_name), .validate = config_validate_word },
	{},
};

static const struct config_key processes_keys[] = {
	{ MAIN("enabled", BOOL, processes.enabled), .default_text = "yes" },
	{ MAIN("grace", DURATION, processes.grace_ms), .default_text = "2s" },
	{ MAIN("kill_wait", DURATION, processes.kill_wait_ms), .default_text = "30s",
	  .positive = true },
	{},
};

static const struct config_key ipc_keys[] = {
	{ MAIN("enabled", BOOL, ipc.enabled), .default_text = "yes" },
	{},
};

static const struct config_key sweep_keys[] = {
	{ SWEEP("enabled", BOOL, enabled), .default_text = "yes" },
	{ SWEEP("max_age", AGE, max_age_ms), .default_text = "7d", .positive = true,
	  .needs_unit = true },
	{ SWEEP("keep", LIST, keep), .default_text = "krb5cc_*",
	  .validate = config_validate_name_glob },
	{ SWEEP("directories", BOOL, directories), .default_text = "yes" },
	{ SWEEP("system_folder", BOOL, system_folder) },
	{},
};

/* The keys of STORAGE, a struct config_storage among the fields that KEY names. */
/* NOLINTBEGIN(bugprone-macro-parentheses): offsetof() takes no parentheses. */
/* clang-format off */
#define STORAGE_KEYS(KEY, storage)                                                                   \
	{ KEY("mount_point", STRING, storage.mount_point), .validate = config_validate_fixed_path }, \
	{ KEY("size", SIZE, storage.size) },                                                         \
	{ KEY("max_size", SIZE, storage.max_size) },                                                 \
	{ KEY("tmpfs", BOOL, storage.tmpfs) }
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

static const struct config_key scratch_keys[] = {
	{ MAIN("path", STRING, scratch.path), .required = true,
	  .validate = config_validate_scratch_path },
	{ MAIN("variables", LIST, scratch.variables), .default_text = "SCRATCH",
	  .validate = config_validate_variable, .max_items = CONFIG_MAX_JOB_NAMES },
	{ MAIN("max_keep", DURATION, scratch.max_keep_ms), .default_text = "0",
	  .needs_unit = true },
	STORAGE_KEYS(MAIN, scratch.storage),
	{},
};

static const struct config_key titled_scratch_keys[] = {
	{ SCRATCH("path", STRING, path), .required = true,
	  .validate = config_validate_path_pattern },
	{ SCRATCH("variables", LIST, variables), .default_text = "",
	  .validate = config_validate_variable, .max_items = CONFIG_MAX_JOB_NAMES },
	{ SCRATCH("max_keep", DURATION, max_keep_ms), .default_text = "0", .needs_unit = true },
	{ SCRATCH("per", CHOICE, per), .default_text = "job", .choices = per_choices },
	{ SCRATCH("remove", BOOL, remove), .default_text = "yes" },
	STORAGE_KEYS(SCRATCH, storage),
	{},
};

static const struct config_key titled_private_keys[] = {
	{ PRIVATE("location", STRING, location), .validate = config_validate_swept_path },
	STORAGE_KEYS(PRIVATE, storage),
	{},
};

static const struct config_key private_keys[] = {
	{ MAIN("directories", LIST, private.directories), .default_text = "/tmp /var/tmp /dev/shm",
	  .validate = config_validate_swept_path, .max_items = CONFIG_MAX_JOB_NAMES },
	{ MAIN("ipc", BOOL, private.ipc), .default_text = "yes" },
	{ MAIN("allow_opt_out", BOOL, private.allow_opt_out), .default_text = "no" },
	{},
};

static const struct config_key idle_keys[] = {
	{ MAIN("drop_caches", BOOL, idle.drop_caches), .default_text = "no" },
	{},
};

static const struct config_key drain_keys[] = {
	{ MAIN("state", CHOICE, drain.state), .default_text = "drain", .choices = state_choices },
	{ MAIN("resume", BOOL, drain.resume), .default_text = "yes" },
	{ MAIN("adopt", BOOL, drain.adopt), .default_text = "no" },
	{ MAIN("max_resumes", NUMBER, drain.max_resumes), .default_text = "3" },
	{ MAIN("timeout", DURATION, drain.timeout_ms), .default_text = "5s", .positive = true },
	{},
};

static const struct config_key metrics_keys[] = {
	{ MAIN("file", STRING, metrics.file), .required = true,
	  .validate = config_validate_metrics_path },
	{},
};

static const struct config_key action_keys[] = {
	{ ACTION("before", CHOICE, before), .choices = before_choices },
	{ ACTION("after", CHOICE, after), .choices = action_scope_choices },
	{ ACTION("run", LIST, run), .required = true },
	{ ACTION("nodes", STRING, nodes), .validate = config_validate_host_list },
	{ ACTION("jobs", FLAGS, jobs), .choices = jobs_choices },
	{ ACTION("timeout", DURATION, timeout_ms), .default_text = "20s", .positive = true },
	{ ACTION("on_failure", CHOICE, on_failure), .default_text = "drain",
	  .choices = on_failure_choices },
	{ ACTION("resume", BOOL, resume), .default_text = "yes" },
	{},
};

const struct config_key config_check_keys[] = {
	{ CHECK("name", STRING, name), .validate = config_validate_name },
	{ CHECK("when", FLAGS, when), .default_text = "periodic", .choices = when_choices },
	{ CHECK("nodes", STRING, nodes), .validate = config_validate_host_list },
	{ CHECK("jobs", FLAGS, jobs), .choices = jobs_choices },
	{ CHECK("interval", DURATION, interval_ms), .needs_unit = true },
	{ CHECK("timeout", DURATION, timeout_ms), .default_text = "5s", .positive = true },
	{ CHECK("failures", NUMBER, failures), .default_text = "2", .positive = true },
	{ CHECK("on_failure", CHOICE, on_failure), .default_text = "drain",
	  .choices = on_failure_choices },
	{ CHECK("resume", BOOL, resume), .default_text = "yes" },
	{ CHECK("repair", LIST, repair) },
	{ CHECK("repair_timeout", DURATION, repair_timeout_ms), .positive = true },
	{},
};

static const char *validate_action(const void *record)
{
	const struct config_action *action = record;

	if (!action->before && !action->after)
		return "it needs before or after";
	if (action->jobs &&
	    ((action->before | action->after) & (CONFIG_SCOPE_USER | CONFIG_SCOPE_IDLE)))
		return "jobs is for an action before or after each job, not for user or idle";
	return config_validate_program(&action->run);
}

#define ARRAY(thing, limit)                                              \
	.name = #thing "s", .offset = offsetof(struct config, thing##s), \
	.count_offset = offsetof(struct config, thing##_count),          \
	.record_size = sizeof(*((struct config *)0)->thing##s), .capacity = (limit)

const struct config_array config_arrays[CONFIG_ARRAYS] = {
	[CONFIG_ARRAY_SWEEPS] = { ARRAY(sweep, CONFIG_MAX_SWEEPS) },
	[CONFIG_ARRAY_SCRATCH_FOLDERS] = { ARRAY(scratch_folder, CONFIG_MAX_SCRATCH - 1) },
	[CONFIG_ARRAY_PRIVATE_FOLDERS] = { ARRAY(private_folder, CONFIG_MAX_JOB_NAMES) },
	[CONFIG_ARRAY_ACTIONS] = { ARRAY(action, CONFIG_MAX_ACTIONS) },
	[CONFIG_ARRAY_CHECKS] = { ARRAY(check, CONFIG_MAX_CHECKS) },
};

const struct config_section config_top_level = { .keys = top_keys };

static const struct config_section titled_scratch = {
	.name = "scratch",
	.keys = titled_scratch_keys,
	.array = &config_arrays[CONFIG_ARRAY_SCRATCH_FOLDERS],
	.validate_title = config_validate_scratch_title,
	.validate = config_validate_scratch,
};

static const struct config_section titled_private = {
	.name = "private",
	.keys = titled_private_keys,
	.array = &config_arrays[CONFIG_ARRAY_PRIVATE_FOLDERS],
	.validate_title = config_validate_swept_path,
	.validate = config_validate_private,
};

#define SECTION(section) .name = #section, .keys = section##_keys

static const struct config_section sections[] = {
	{ SECTION(processes) },
	{ SECTION(ipc) },
	{ SECTION(scratch), .enabled_offset = offsetof(struct config, scratch.enabled),
	  .validate = config_validate_untitled_scratch, .titled = &titled_scratch },
	{ SECTION(private), .enabled_offset = offsetof(struct config, private.enabled),
	  .titled = &titled_private },
	{ SECTION(idle) },
	{ SECTION(drain) },
	{ SECTION(metrics), .enabled_offset = offsetof(struct config, metrics.enabled) },
	{ SECTION(sweep), .array = &config_arrays[CONFIG_ARRAY_SWEEPS],
	  .validate_title = config_validate_sweep_title, .validate = config_validate_sweep },
	{ SECTION(action), .array = &config_arrays[CONFIG_ARRAY_ACTIONS],
	  .validate_title = config_validate_name, .validate = validate_action },
};

const struct config_section *config_section_at(size_t index)
{
	if (index < ARRAY_SIZE(sections))
		return &sections[index];
	return config_check_sections[index - ARRAY_SIZE(sections)];
}

const struct config_section *config_section_find(const char *name)
{
	const struct config_section *section = NULL;

	for (size_t i = 0; (section = config_section_at(i)); i++)
		if (strcmp(section->name, name) == 0)
			break;
	return section;
}

const struct config_key *config_key_at(const struct config_section *section, size_t index)
{
	const struct config_key *const tables[] = { section->keys, section->common_keys, NULL };

	for (size_t i = 0; tables[i]; i++)
		for (const struct config_key *key = tables[i]; key->name; key++)
			if (index-- == 0)
				return key;
	return NULL;
}

const struct config_key *config_key_find(const struct config_section *section, const char *name)
{
	const struct config_key *key = NULL;

	for (size_t i = 0; (key = config_key_at(section, i)); i++)
		if (strcmp(key->name, name) == 0)
			break;
	return key;
}

const char *config_text_of(const struct config_head *head, const char *name)
{
	const struct config_key *key = config_key_find(head->section, name);

	return key ? *(const char **)config_field_of(key, head).value : NULL;
}

size_t config_array_count(const struct config *config, const struct config_array *array)
{
	return *(const size_t *)((const char *)config + array->count_offset);
}

struct config_head *config_array_at(const struct config *config, const struct config_array *array,
				    size_t index)
{
	return (struct config_head *)((char *)config + array->offset + index * array->record_size);
}

bool config_section_is_on(const struct config *config, const struct config_section *section)
{
	return !section->enabled_offset || *((const bool *)config + section->enabled_offset);
}
