#include "tests/unit/config_text.h"

#define PLAIN "mode = enforce\nsweep '/tmp' { max_age = 3d }\n"

/* PREFIX, then COUNT times ITEM with its number for %u, then SUFFIX. */
static char *repeated(const char *prefix, const char *item, unsigned count, const char *suffix)
{
	char *text = NULL;
	size_t length = 0;
	FILE *out = open_memstream(&text, &length);

	fputs(prefix, out);
	for (unsigned i = 0; i < count; i++)
		fprintf(out, item, i);
	fputs(suffix, out);
	fclose(out);
	return text;
}

Test(config_syntax, reads_a_file_however_it_was_saved)
{
	expect_same("mode = enforce\r\nsweep '/tmp' {\r\n max_age = 3d\r\n}\r\n", PLAIN);
	expect_same("# old Mac\rmode = enforce\rsweep '/tmp' { max_age = 3d }", PLAIN);
	expect_same("\xef\xbb\xbf" PLAIN, PLAIN);
	expect_same("mode\xc2\xa0=\tenforce\xe2\x80\x8b\nsweep'/tmp'{max_age=3d}", PLAIN);
	expect_same("MODE = Enforce\nSweep \"/tmp/\"\n{\n Max-Age = 3 Days\n}", PLAIN);
	expect_same("# caf\xe9, in Latin-1\n" PLAIN, PLAIN);
	expect_same("\n\n# nothing\n", "");
}

Test(config_syntax, names_an_encoding_that_it_cannot_read)
{
	expect_refused("\xff\xfem", 1, "UTF-16");
	expect_refused("\nsweep '/caf\xe9' {}", 2, "not UTF-8");
	expect_refused("node_name = \xe2\x80\x98gpu7\xe2\x80\x99", 1, "typographic");
	expect_refused("node_name = 'a\033b'", 1, "control character");
}

Test(config_syntax, keeps_a_bare_star)
{
	auto_config struct config *config = accepted(
		"sweep /tmp { keep = {krb5cc_*, *.lock} }\nprotect_cgroups = /system.slice/*");

	cr_expect_str_eq(config->sweeps[0].keep.items[0], "krb5cc_*");
	cr_expect_str_eq(config->sweeps[0].keep.items[1], "*.lock");
	cr_expect_str_eq(config->protect_cgroups.items[0], "/system.slice/*");
	expect_refused("sweep /tmp/* {}", 1, "pattern is not allowed");
}

Test(config_syntax, expands_no_variable)
{
	auto_config struct config *config = accepted("command x { run = {/bin/echo, '${HOME}'} }");

	cr_expect_str_eq(SETTING(config->checks, "run", struct config_list).items[1], "${HOME}");
	expect_refused("sweep \"/scratch/${UNSET}\" {}", 1, "not expanded");
	expect_refused("node_name = ${HOSTNAME}", 1, "not expanded");
	expect_refused("scratch { path = '/scratch/$USER/%j' }", 1, "not expanded");
}

Test(config_syntax, keeps_backslashes)
{
	auto_config struct config *config = accepted(
		"command x { run = {/x, \"a\\.b\\n\", 'it\\'s', \"\\\"\\\\\", c\\d, g++} }");
	char **run = SETTING(config->checks, "run", struct config_list).items;

	cr_expect_str_eq(run[1], "a\\.b\\n");
	cr_expect_str_eq(run[2], "it's");
	cr_expect_str_eq(run[3], "\"\\");
	cr_expect_str_eq(run[4], "c\\d");
	cr_expect_str_eq(run[5], "g++");
	cr_expect_null(run[6]);
}

Test(config_syntax, cuts_no_value_short)
{
	expect_refused("sweep /scratch#2 {}", 1, "# touches a word");
	expect_refused("node_name = gpu7;", 1, "semicolon");
	expect_refused("exempt_users = alice, bob", 1, "more than one value");
	expect_refused("exempt_users = alice bob", 1, "more than one value");
	expect_refused("exempt_users = {alice bob}", 1, "expected a comma");
	expect_refused("min_uid = 1,000", 1, "more than one value");
	expect_refused("mode = {report, enforce}", 1, "takes one value");
	expect_refused("mode += enforce", 1, "takes one value");
}

Test(config_syntax, takes_no_value_from_the_next_line)
{
	expect_refused("node_name =\nenforce\n", 1, "node_name has no value");
	expect_refused("processes { grace = }", 1, "grace has no value");
	expect_same("exempt_users =\n{alice}", "exempt_users = {alice}");
}

Test(config_syntax, tells_a_quantity_from_the_next_key)
{
	expect_same("processes { grace = 1 min 30 s  kill_wait = 2 s }",
		    "processes { grace = 90s\nkill_wait = 2s }");
	expect_same("min_uid = 500 idle { drop_caches = 1 }", "min_uid=500\nidle{drop_caches=yes}");
}

Test(config_syntax, refuses_what_is_given_twice)
{
	expect_refused("mode = report\n\nMODE = enforce", 3, "already given on line 1");
	expect_refused("drain {\nresume = no\nresume = yes }", 3, "already given on line 2");
	expect_refused("ipc {}\nipc {}", 2, "already given on line 1");
	expect_refused("sweep /tmp {}\nsweep '/tmp' {}", 2, "already given on line 1");
	expect_refused("sweep /tmp {}\nsweep /tmp/ {}", 2, "already given on line 1");
}

Test(config_syntax, keeps_titles_apart_that_differ_in_case)
{
	auto_config struct config *config = accepted("sweep /Data {}\nsweep /data {}");

	cr_expect_eq(config->sweep_count, 6);
}

Test(config_syntax, replaces_or_extends_a_list)
{
	expect_same("sweep /tmp { keep += x }", "sweep /tmp { keep = {'krb5cc_*', x} }");
	expect_same("scopes = job\nscopes += {age}", "scopes = {age, job}");
	expect_same("exempt_users = {\n a, # one\n b, /* two */\n}", "exempt_users = {a, b}");

	auto_config struct config *config = accepted("scopes = {}\nsweep /tmp { keep = {} }");
	cr_expect_eq(config->scopes, 0);
	cr_expect_null(config->sweeps[0].keep.items[0]);
}

Test(config_syntax, refuses_what_is_left_open)
{
	expect_refused("\n/* never closed\nmode = enforce\n", 2, "comment is never closed");
	expect_refused("\nprocesses {\n grace = 1s\n", 2, "processes { is never closed");
	expect_refused("ipc {\n\nidle {}", 3, "inside the ipc { of line 1");
	expect_refused("scopes = {job,\nuser\n", 1, "list is never closed");
	expect_refused("node_name = 'gpu7\nmode = 'enforce'", 1, "quote is not closed");
	expect_refused("ipc {}\n}", 2, "not '}'");
}

Test(config_syntax, counts_lines_past_comments)
{
	expect_refused("# 1\n# 2\n// 3\nmode = force\n", 4, "expected report or enforce");
	expect_refused("/* 1\r\n2 */\r\ndrain { # 3\r\n\r\n state = down\r\n}", 5, "drain or fail");
	expect_refused("# 1\nsweep '/' {\n\n}", 2, "system folder");
}

Test(config_syntax, says_which_names_it_knows)
{
	expect_refused("grace = 2s", 1, "unknown key 'grace'; the top level takes mode, scopes");
	expect_refused("processes {\ngrase = 2s }", 2, "processes takes enabled, grace, kill_wait");
	expect_refused("swep '/tmp' {}", 1, "unknown section 'swep'; there are processes");
	expect_refused("sweep {}", 1, "needs a name or path");
	expect_refused("memory 'x' {}", 1, "takes no name");
	expect_refused("include('/etc')", 1, "expected key = value");
	expect_refused("mode: enforce", 1, "expected key = value");
	expect_refused("mode enforce", 1, "expected = or {");
}

Test(config_syntax, holds_to_its_limits)
{
	auto_free char *full_list = repeated("exempt_users = {", "%u,", 4096, "}");
	auto_free char *long_list = repeated("exempt_users = {", "%u,", 4097, "}");
	auto_free char *grown_list = repeated("", "exempt_users += %u\n", 4097, "");
	auto_free char *private = repeated("private { directories = {", "/p%u,", 9, "}}");
	auto_free char *sweeps = repeated("", "sweep /s%u {}\n", 61, "");
	auto_free char *checks = repeated("", "link eth%u {}\n", 257, "");
	auto_free char *flood = repeated("", "link eth%u {}\n", 50000, "");
	auto_free char *value = repeated("node_name = ", "n", 4096, "");

	config_free(accepted(full_list));
	expect_refused(long_list, 1, "at most 4096 items");
	expect_refused(grown_list, 4097, "at most 4096 items");
	expect_refused(private, 1, "at most 8 items");
	expect_refused(sweeps, 61, "at most 64 sweeps");
	expect_refused(checks, 257, "at most 256 checks");
	expect_refused(flood, 4097, "at most 4096 keys and sections");
	expect_refused(value, 1, "longer than");
}
