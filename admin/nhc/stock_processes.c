/* NHC's checks of processes. */
#include <limits.h>
#include <string.h>

#include "admin/nhc/section.h"
#include "admin/nhc/stock.h"
#include "sys/scope.h"

#define SERVICE "/sbin/service"
#define CLEANED \
	"the Epilog ends a user's processes after their last job, so no check looks for them"
#define MEASURED "no check measures single processes; Slurm's cgroups limit those of jobs"

enum {
	PATTERN_MAX = 2 * CONFIG_MAX_VALUE_BYTES + sizeof("* *")
};

/* OWNER, which may be NULL, is a name or a uid, perhaps after !. */
static void set_owner(struct nhc_line *line, const char *owner)
{
	if (!owner || strcmp(owner, "*") == 0)
		return;
	if (strpbrk(owner, "*?[/{"))
		line_refuse(line, "a process check takes one user, not the pattern %s", owner);
	section_set_text(line, *owner == '!' ? "not_user" : "user", owner + (*owner == '!'));
}

/* NHC does not tell a stopped process from one that runs. */
static void set_presence(struct nhc_line *line, bool is_forbidden)
{
	section_set(line, is_forbidden ? "forbidden" : "may_be_stopped", "yes");
	section_set_whole_timeout(line);
}

/* "DAEMON [OWNER [ARGUMENTS]]", which may stand anywhere in a command line. */
static void ps_daemon(struct nhc_line *line)
{
	const char *arguments = line_word(line, 3);
	char pattern[PATTERN_MAX];

	(void)text_format(pattern, sizeof(pattern), "*%s%s%s*", line_word(line, 1),
			  *arguments ? " " : "", arguments);
	section_open(line, "process", line_word(line, 1));
	section_set_text(line, "command_line", pattern);
	set_owner(line, line_word(line, 2));
	set_presence(line, strcmp(line_word(line, 0), "check_ps_blacklist") == 0);
}

/* GIVEN has an entry for each option of the line. They rank as they do in NHC. */
static void set_repair(struct nhc_line *line, char *const given[], char *service)
{
	if (given['s'])
		SECTION_SET_REPAIR(line, SERVICE, service, "stop");
	else if (given['E'])
		SECTION_SET_REPAIR(line, "/bin/bash", "-c", given['E']);
	else if (given['S'])
		SECTION_SET_REPAIR(line, SERVICE, service, "start");
	else if (given['r'])
		SECTION_SET_REPAIR(line, SERVICE, service, "restart");
	else if (given['c'])
		SECTION_SET_REPAIR(line, "/bin/sh", "-c",
				   SERVICE " \"$0\" stop; sleep 2; " SERVICE " \"$0\" start",
				   service);
	else if (given['e'])
		SECTION_SET_REPAIR(line, "/bin/bash", "-c", given['e']);
}

static void ps_service(struct nhc_line *line)
{
	char *given[UCHAR_MAX + 1] = { 0 };
	char pattern[PATTERN_MAX];

	for (int letter; (letter = line_option(line, "0E:SVcd:e:fkm:rsu:v"));)
		given[letter] = strchr("Edemu", letter) ? optarg : "";
	if (given['k'])
		line_refuse(line, "a check kills no process; forbidden = yes would report it");

	struct config_list services = line_operands(line, "service");
	if (services.count > 1)
		line_refuse(line, "'%s' follows the name of the service", services.items[1]);
	if (services.count != 1)
		return;

	(void)text_format(pattern, sizeof(pattern), "*%s", given['d'] ?: services.items[0]);
	line->only_warns = given['0'];
	section_open(line, "process", services.items[0]);
	section_set_text(line, given['f'] ? "command_line" : "program",
			 line_pattern(line, given['m'] && *given['m'] ? given['m'] : pattern));
	set_owner(line, given['u']);
	set_presence(line, given['s'] || given['E']);
	set_repair(line, given, services.items[0]);
	if (!given['m'] && strcmp(pattern, "*sshd") == 0)
		line_note(line,
			  "OpenSSH 8.2 and later show as 'sshd:', which fails here as in NHC; "
			  "without the pattern, the check finds any release");
}

const struct stock_check stock_processes[] = {
	{ "check_ps_service", .translate = ps_service },
	{ "check_ps_daemon", .translate = ps_daemon },
	{ "check_ps_blacklist", .translate = ps_daemon },
	{ "check_ps_unauth_users", .refusal = CLEANED },
	{ "check_ps_userproc_lineage", .refusal = CLEANED },
	{ "check_ps_cpu", .refusal = MEASURED },
	{ "check_ps_mem", .refusal = MEASURED },
	{ "check_ps_physmem", .refusal = MEASURED },
	{ "check_ps_time", .refusal = MEASURED },
	{ "check_ps_kswapd", .refusal = "no check compares the processor times of kswapd" },
	{},
};
