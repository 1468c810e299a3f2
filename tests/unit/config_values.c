#include <jansson.h>

#include "config/schema.h"
#include "tests/unit/config_text.h"

static const char everything[] =
	"mode = enforce  scopes = {job}  exempt_users = {7, bob}  exempt_groups = 'domain users'\n"
	"node_name = gpu7  deadline = 1.5s\n"
	"scratch { path = '/s/%u/%j'  max_keep = 2h }  private {}  metrics { file = /m/t.prom }\n"
	"sweep /data { max_age = never }\n"
	"action a { before = user  run = {/x, '', 'a\\\\', \"it's\", '\\\\\\\\.'}\n"
	"           nodes = 'g[1-3,7]' }\n"
	"space /tmp { min_free = 0.25%  min_free_inodes = 10000 }\n"
	"memory { total = 1025K  tolerance = 0  min_available = 1.5G }\n"
	"mount /home { type = nfs4  when = {prolog, epilog} }  cpus { cores = 96 }\n"
	"link eth0 { min_speed = 25000 }  infiniband 'mlx5_0:1' { min_rate = 200 }\n"
	"process munged { user = munge }  file /etc/passwd { matches = '^root:\\.' }\n"
	"device '/dev/nvidia[0-9]*' { count = 8 }  command c { run = /x  on_failure = warn }\n";

Test(config_values, has_safe_defaults)
{
	auto_config struct config *config = accepted("");

	cr_expect_eq(config->mode, CONFIG_REPORT);
	cr_expect_eq(config->min_uid, 1000);
	cr_expect_eq(config->deadline_ms, 50000);
	cr_expect_eq(config->processes.kill_wait_ms, 30000);
	cr_expect_eq(config->sweep_count, 4);
	cr_expect_str_eq(config->sweeps[3].head.title, "/dev/hugepages");
	cr_expect_eq(config->sweeps[3].max_age_ms, 7 * 24 * 3600 * 1000);
	cr_expect(!config->scratch.enabled && !config->private.enabled && !config->metrics.enabled);
	cr_expect(!config->idle.drop_caches && !config->subuids);
}

Test(config_values, fills_each_kind_of_section)
{
	auto_config struct config *config = accepted(everything);
	const struct config_check *checks = config->checks;

	cr_expect(config->private.enabled && config->private.ipc);
	cr_expect_eq(config->private.directories.count, 3);
	cr_expect_eq(config->sweeps[4].max_age_ms, CONFIG_NEVER);
	cr_expect_eq(config->actions[0].before, CONFIG_SCOPE_USER);
	cr_expect_eq(config->actions[0].after, 0);
	cr_assert_eq(config->check_count, 10);
	cr_expect_eq(config_amount_of(SETTING(&checks[0], "min_free", struct config_amount), 4000),
		     10);
	cr_expect_eq(
		config_amount_of(SETTING(&checks[0], "min_free_inodes", struct config_amount), 1),
		10000);
	cr_expect_eq(SETTING(&checks[1], "total", uint64_t), 1025 * 1024);
	cr_expect_eq(checks[2].when, CONFIG_WHEN_PROLOG | CONFIG_WHEN_EPILOG);
	cr_expect_str_eq(checks[3].head.section->name, "cpus");
	cr_expect_eq(SETTING(&checks[3], "sockets", unsigned), 0);
	cr_expect_str_eq(checks[9].head.section->name, "command");
	cr_expect_eq(checks[9].failures, 2);
}

Test(config_values, prints_text_that_reads_back_the_same)
{
	auto_config struct config *config = accepted(everything);
	auto_free char *text = config_to_text(config);
	auto_config struct config *again = accepted(text);
	json_auto_t *before = config_to_json(config);
	json_auto_t *after = config_to_json(again);

	cr_expect(json_equal(before, after), "%s", text);
	expect_same(text, everything);
}

Test(config_values, gives_json_in_seconds_and_bytes)
{
	auto_config struct config *config = accepted(everything);
	json_auto_t *json = config_to_json(config);
	double deadline = 0, percent = 0;
	json_int_t keep = 0, total = 0;

	cr_assert_eq(json_unpack(json, "{sf s{sI} s[{s{sf} sn}{sI}]}", "deadline", &deadline,
				 "scratch", "max_keep", &keep, "checks", "min_free", "percent",
				 &percent, "nodes", "total", &total),
		     0);
	cr_expect(deadline == 1.5 && keep == 7200 && percent == 0.25 && total == 1049600);
}

Test(config_values, has_room_for_the_keys_of_every_section)
{
	cr_expect_null(config_key_at(&config_top_level, CONFIG_MAX_KEYS));
	for (size_t i = 0; config_section_at(i); i++) {
		cr_assert_lt(i, CONFIG_MAX_SECTIONS);
		cr_expect_null(config_key_at(config_section_at(i), CONFIG_MAX_KEYS));
	}
}

/* A new kind of check could otherwise hide a section, or one of the keys that all checks have. */
Test(config_values, gives_no_name_to_two_sections_or_keys)
{
	const struct config_section *section = NULL;
	const struct config_key *key = NULL;

	for (size_t i = 0; (section = config_section_at(i)); i++) {
		cr_expect_eq(config_section_find(section->name), section, "%s", section->name);
		cr_expect_null(config_key_find(&config_top_level, section->name), "%s",
			       section->name);
		for (size_t k = 0; (key = config_key_at(section, k)); k++)
			cr_expect_eq(config_key_find(section, key->name), key, "%s", key->name);
	}
}

Test(config_values, reads_numbers_as_decimal)
{
	expect_same("min_uid = 0500  exempt_users = {01000, 00}",
		    "min_uid=500 exempt_users={1000,0}");
	expect_same("min_uid = 08", "min_uid = 8");
	expect_refused("min_uid = 0x10", 1, "whole number");
	expect_refused("min_uid = ''", 1, "whole number");
	expect_refused("min_uid = -1", 1, "min_uid '-1'");
	expect_refused("min_uid = 0", 1, "more than 0");
	expect_refused("min_uid = 4294967296", 1, "out of range");
}

Test(config_values, reads_booleans_and_units_as_people_write_them)
{
	expect_same("subuids = 1  ipc { enabled = False }", "subuids = y  ipc { enabled = off }");
	expect_same("age_interval = 1h30m", "age_interval = 90 minutes");
	expect_same("deadline = 45", "deadline = 45s");
	expect_same("memory { total = 8GiB  tolerance = 1 % }",
		    "memory{total=8192 MB tolerance=1%}");
	expect_refused("subuids = maybe", 1, "yes or no");
	expect_refused("space /x { min_free = 101% }", 1, "out of range");
	expect_refused("space /x { min_free = 0.001% }", 1, "out of range");
}

Test(config_values, does_not_guess_a_unit)
{
	expect_refused("sweep /tmp { max_age = 7 }", 1, "needs a unit");
	expect_refused("sweep /tmp { max_age = 6M }", 1, "minutes or months");
	expect_refused("sweep /tmp { max_age = 0 }", 1, "more than 0");
	expect_refused("memory { total = 512000 }", 1, "needs a unit");
	expect_refused("space /x { min_free = 5 }", 1, "needs a unit");
	expect_refused("deadline = never", 1, "expected a duration");
	expect_refused("deadline = 999999d", 1, "out of range");
}

Test(config_values, refuses_a_name_that_would_never_match)
{
	expect_refused("exempt_users = {1000-2000}", 1, "ranges are not read");
	expect_refused("exempt_users = 'alice,bob'", 1, "a list is written");
	expect_refused("exempt_users = 1001 1002", 1, "a list is written");
	expect_refused("exempt_users = {svc_*}", 1, "plain name");
	expect_refused("exempt_users = {4294967296}", 1, "too large");
	expect_refused("exempt_groups = {@wheel}", 1, "plain name");
	expect_refused("sweep /tmp { keep = '/tmp/mine*' }", 1, "cannot hold a slash");
	expect_refused("sweep /tmp { keep = 'a*, b*' }", 1, "one pattern");
	expect_refused("protect_cgroups = /sys/fs/cgroup/x.slice", 1, "/proc/PID/cgroup");
	expect_refused("protect_cgroups = x.slice", 1, "/proc/PID/cgroup");
	expect_same("protect_cgroups = /x.slice/", "protect_cgroups = /x.slice");
	expect_refused("cpus { nodes = 'gpu[01-16' }", 1, "not a host list");
	expect_refused("cpus { nodes = 'gpu1 gpu2' }", 1, "not a host list");
	expect_refused("file /x { matches = '(' }", 1, "regular expression");
	expect_refused("scratch { path = /s/%j  variables = 'A=B' }", 1, "environment variable");
}

Test(config_values, refuses_a_section_that_lacks_what_it_needs)
{
	expect_refused("scratch {}", 1, "needs path");
	expect_refused("metrics {}", 1, "needs file");
	expect_refused("command c { run = {} }", 1, "needs run");
	expect_refused("action a { run = /x }", 1, "before or after");
	expect_refused("action a { after = age  run = /x }", 1, "job, user or idle");
	expect_refused("command c { run = nhc }", 1, "full path");
	expect_refused("command c { run = '/usr/sbin/nhc -t 5' }", 1, "no shell");
}
