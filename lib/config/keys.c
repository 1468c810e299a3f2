/* Every section and key, with its default. */
#include "config/schema.h"

#include "config/names.h"
#include "config/paths.h"

#define KEY(record, key, key_type, field) \
	.name = (key), .type = CONFIG_##key_type, .offset = offsetof(struct record, field)
#define MAIN(key, type, field) KEY(config, key, type, field)
#define SWEEP(key, type, field) KEY(config_sweep, key, type, field)
#define ACTION(key, type, field) KEY(config_action, key, type, field)
#define CHECK(key, type, field) KEY(config_check, key, type, field)

static const struct config_choice modes[] = {
	{ "report", CONFIG_REPORT },
	{ "enforce", CONFIG_ENFORCE },
	{},
};

static const struct config_choice scopes[] = {
	{ "job", CONFIG_SCOPE_JOB },
	{ "user", CONFIG_SCOPE_USER },
	{ "idle", CONFIG_SCOPE_IDLE },
	{ "age", CONFIG_SCOPE_AGE },
	{},
};

static const struct config_choice action_scopes[] = {
	{ "job", CONFIG_SCOPE_JOB },
	{ "user", CONFIG_SCOPE_USER },
	{ "idle", CONFIG_SCOPE_IDLE },
	{},
};

static const struct config_choice logins[] = {
	{ "kill", CONFIG_LOGINS_KILL },
	{ "keep", CONFIG_LOGINS_KEEP },
	{},
};

static const struct config_choice states[] = {
	{ "drain", CONFIG_STATE_DRAIN },
	{ "fail", CONFIG_STATE_FAIL },
	{},
};

static const struct config_choice responses[] = {
	{ "drain", CONFIG_FAILURE_DRAIN },
	{ "warn", CONFIG_FAILURE_WARN },
	{},
};

static const struct config_choice occasions[] = {
	{ "prolog", CONFIG_WHEN_PROLOG },
	{ "epilog", CONFIG_WHEN_EPILOG },
	{ "periodic", CONFIG_WHEN_PERIODIC },
	{},
};

static const struct config_key top_keys[] = {
	{ MAIN("mode", CHOICE, mode), .initial = "report", .choices = modes },
	{ MAIN("scopes", FLAGS, scopes), .initial = "job user idle age", .choices = scopes },
	{ MAIN("min_uid", NUMBER, min_uid), .initial = "1000", .positive = true },
	{ MAIN("exempt_users", LIST, exempt_users), .initial = "", .vet = config_vet_user },
	{ MAIN("exempt_groups", LIST, exempt_groups), .initial = "", .vet = config_vet_group },
	{ MAIN("logins", CHOICE, logins), .initial = "kill", .choices = logins },
	{ MAIN("protect_cgroups", LIST, protect_cgroups), .initial = "",
	  .vet = config_vet_cgroup_glob },
	{ MAIN("subuids", BOOL, subuids), .initial = "no" },
	{ MAIN("deadline", DURATION, deadline_ms), .initial = "50s", .positive = true },
	{ MAIN("age_interval", DURATION, age_interval_ms), .initial = "1h", .needs_unit = true },
	{ MAIN("node_name", STRING, node_name), .vet = config_vet_word },
	{},
};

static const struct config_key processes_keys[] = {
	{ MAIN("enabled", BOOL, processes.enabled), .initial = "yes" },
	{ MAIN("grace", DURATION, processes.grace_ms), .initial = "2s" },
	{ MAIN("kill_wait", DURATION, processes.kill_wait_ms), .initial = "30s", .positive = true },
	{},
};

static const struct config_key ipc_keys[] = {
	{ MAIN("enabled", BOOL, ipc.enabled), .initial = "yes" },
	{},
};

static const struct config_key sweep_keys[] = {
	{ SWEEP("enabled", BOOL, enabled), .initial = "yes" },
	{ SWEEP("max_age", AGE, max_age_ms), .initial = "7d", .positive = true,
	  .needs_unit = true },
	{ SWEEP("keep", LIST, keep), .initial = "krb5cc_*", .vet = config_vet_name_glob },
	{ SWEEP("directories", BOOL, directories), .initial = "yes" },
	{},
};

static const struct config_key scratch_keys[] = {
	{ MAIN("path", STRING, scratch.path), .required = true, .vet = config_vet_scratch_path },
	{ MAIN("variables", LIST, scratch.variables), .initial = "SCRATCH",
	  .vet = config_vet_variable, .most_items = CONFIG_MAX_JOB_NAMES },
	{ MAIN("max_keep", DURATION, scratch.max_keep_ms), .initial = "0", .needs_unit = true },
	{},
};

static const struct config_key private_keys[] = {
	{ MAIN("directories", LIST, private.directories), .initial = "/tmp /var/tmp /dev/shm",
	  .vet = config_vet_swept_path, .most_items = CONFIG_MAX_JOB_NAMES },
	{ MAIN("ipc", BOOL, private.ipc), .initial = "yes" },
	{ MAIN("allow_opt_out", BOOL, private.allow_opt_out), .initial = "no" },
	{},
};

static const struct config_key idle_keys[] = {
	{ MAIN("drop_caches", BOOL, idle.drop_caches), .initial = "no" },
	{},
};

static const struct config_key drain_keys[] = {
	{ MAIN("state", CHOICE, drain.state), .initial = "drain", .choices = states },
	{ MAIN("resume", BOOL, drain.resume), .initial = "yes" },
	{ MAIN("max_resumes", NUMBER, drain.max_resumes), .initial = "3" },
	{ MAIN("timeout", DURATION, drain.timeout_ms), .initial = "5s", .positive = true },
	{},
};

static const struct config_key metrics_keys[] = {
	{ MAIN("file", STRING, metrics.file), .required = true, .vet = config_vet_metrics_path },
	{},
};

static const struct config_key action_keys[] = {
	{ ACTION("before", CHOICE, before), .choices = action_scopes },
	{ ACTION("after", CHOICE, after), .choices = action_scopes },
	{ ACTION("run", LIST, run), .required = true },
	{ ACTION("nodes", STRING, nodes), .vet = config_vet_host_list },
	{ ACTION("timeout", DURATION, timeout_ms), .initial = "20s", .positive = true },
	{ ACTION("on_failure", CHOICE, on_failure), .initial = "drain", .choices = responses },
	{},
};

static const struct config_key check_keys[] = {
	{ CHECK("when", FLAGS, when), .initial = "periodic", .choices = occasions },
	{ CHECK("nodes", STRING, nodes), .vet = config_vet_host_list },
	{ CHECK("timeout", DURATION, timeout_ms), .initial = "5s", .positive = true },
	{ CHECK("failures", NUMBER, failures), .initial = "2", .positive = true },
	{ CHECK("on_failure", CHOICE, on_failure), .initial = "drain", .choices = responses },
	{},
};

static const struct config_key mount_keys[] = {
	{ CHECK("type", STRING, mount.type), .vet = config_vet_word },
	{ CHECK("writable", BOOL, mount.writable), .initial = "no" },
	{},
};

static const struct config_key space_keys[] = {
	{ CHECK("min_free", SIZE_SHARE, space.min_free) },
	{ CHECK("min_free_inodes", NUMBER_SHARE, space.min_free_inodes) },
	{},
};

static const struct config_key memory_keys[] = {
	{ CHECK("total", SIZE, memory.total_bytes), .positive = true },
	{ CHECK("tolerance", SIZE_SHARE, memory.tolerance), .initial = "2%" },
	{ CHECK("min_available", SIZE_SHARE, memory.min_available) },
	{},
};

static const struct config_key cpus_keys[] = {
	{ CHECK("sockets", NUMBER, cpus.sockets), .positive = true },
	{ CHECK("cores", NUMBER, cpus.cores), .positive = true },
	{ CHECK("threads", NUMBER, cpus.threads), .positive = true },
	{},
};

static const struct config_key link_keys[] = {
	{ CHECK("min_speed", NUMBER, link.min_speed_mbps) },
	{},
};

static const struct config_key infiniband_keys[] = {
	{ CHECK("min_rate", NUMBER, infiniband.min_rate_gbps) },
	{},
};

static const struct config_key process_keys[] = {
	{ CHECK("user", STRING, process.user), .vet = config_vet_user },
	{},
};

static const struct config_key file_keys[] = {
	{ CHECK("matches", STRING, file.matches), .vet = config_vet_regex },
	{},
};

static const struct config_key device_keys[] = {
	{ CHECK("count", NUMBER, device.count), .positive = true },
	{ CHECK("held_only_by_jobs", BOOL, device.held_only_by_jobs), .initial = "no" },
	{},
};

static const struct config_key command_keys[] = {
	{ CHECK("run", LIST, command.run), .required = true },
	{},
};

#define ARRAY(thing, limit)                                              \
	.name = #thing "s", .offset = offsetof(struct config, thing##s), \
	.count_offset = offsetof(struct config, thing##_count),          \
	.record_size = sizeof(struct config_##thing), .capacity = (limit)

enum {
	SWEEPS,
	ACTIONS,
	CHECKS,
};

const struct config_array config_arrays[CONFIG_ARRAYS] = {
	[SWEEPS] = { ARRAY(sweep, CONFIG_MAX_SWEEPS) },
	[ACTIONS] = { ARRAY(action, CONFIG_MAX_ACTIONS) },
	[CHECKS] = { ARRAY(check, CONFIG_MAX_CHECKS) },
};

#define SECTION(section) .name = #section, .keys = section##_keys
#define CHECK_SECTION(section, check_kind)                                            \
	SECTION(section), .shared_keys = check_keys, .array = &config_arrays[CHECKS], \
			  .kind = CONFIG_CHECK_##check_kind

const struct config_section config_sections[CONFIG_SECTIONS] = {
	{ .keys = top_keys },
	{ SECTION(processes) },
	{ SECTION(ipc) },
	{ SECTION(scratch), .enabled_offset = offsetof(struct config, scratch.enabled) },
	{ SECTION(private), .enabled_offset = offsetof(struct config, private.enabled) },
	{ SECTION(idle) },
	{ SECTION(drain) },
	{ SECTION(metrics), .enabled_offset = offsetof(struct config, metrics.enabled) },
	{ SECTION(sweep), .array = &config_arrays[SWEEPS], .vet_title = config_vet_swept_path },
	{ SECTION(action), .array = &config_arrays[ACTIONS], .vet_title = config_vet_name },
	{ CHECK_SECTION(mount, MOUNT), .vet_title = config_vet_path },
	{ CHECK_SECTION(space, SPACE), .vet_title = config_vet_path },
	{ CHECK_SECTION(memory, MEMORY) },
	{ CHECK_SECTION(cpus, CPUS) },
	{ CHECK_SECTION(link, LINK), .vet_title = config_vet_word },
	{ CHECK_SECTION(infiniband, INFINIBAND), .vet_title = config_vet_word },
	{ CHECK_SECTION(process, PROCESS), .vet_title = config_vet_name },
	{ CHECK_SECTION(file, FILE), .vet_title = config_vet_path },
	{ CHECK_SECTION(device, DEVICE), .vet_title = config_vet_path },
	{ CHECK_SECTION(command, COMMAND), .vet_title = config_vet_name },
};
