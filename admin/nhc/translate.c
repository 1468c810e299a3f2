#include "admin/nhc/translate.h"

#include <fnmatch.h>
#include <string.h>

#include "admin/nhc/hosts.h"
#include "admin/nhc/section.h"
#include "admin/nhc/shell.h"
#include "admin/nhc/stock.h"
#include "admin/nhc/variables.h"
#include "sys/scope.h"

enum {
	MAX_ATTEMPTS = 512 /* at one line, for different nodes */
};

/* What may replace a function of the site's own, to judge by its name. */
static const struct {
	const char *glob;
	const char *advice;
} successors[] = {
	{ "*@(nccl|_bw|stream|diag)*", "a command check with when = {idle} suits a long test" },
	{ "*_@(gpu|nv_|nvlink|xid)*", "the gpu check may cover it" },
	{ "*_ipoib*", "the link check may cover it" },
	{ "*_ib_*", "the infiniband check has flap_limit and error_limit" },
	{ "*_nvme*", "the device check can count devices" },
	{ "*", "a command check can run a script" },
};

static const struct stock_check *find_stock(const char *name)
{
	static const struct stock_check *const tables[] = { stock_hardware, stock_files,
							    stock_processes, stock_commands };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct stock_check *check = tables[i]; check->name; check++)
			if (strcmp(check->name, name) == 0)
				return check;
	return NULL;
}

static void refuse_unknown(struct nhc_line *line, const char *name)
{
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(successors) && fnmatch(successors[i].glob, name, FNM_EXTMATCH))
		i++;
	line_refuse(line, "%s is not one of NHC's stock checks; %s", name, successors[i].advice);
}

static void assign(struct nhc_line *line)
{
	bool exports = strcmp(line_word(line, 0), "export") == 0;

	for (size_t i = exports; *line_word(line, i) && !line->refusal[0]; i++) {
		const char *word = line_word(line, i);

		if (shell_is_assignment(word))
			variable_set(line, word, strchr(word, '=') + 1, exports);
		else if (!exports || word[variable_name_length(word)])
			line_refuse(line, "it sets a variable for one command");
		else if (variable_get(line, word))
			variable_set(line, word, variable_get(line, word), exports);
	}
	if (strstr(line->command, "MARK_OFFLINE=0"))
		line_note(line, "the checks below it only warn, since NHC would not drain");
	if (fnmatch("*DF?(I)_FLAGS=*-*([A-Za-z])[lx]*", line->command, FNM_EXTMATCH) == 0)
		line_note(line,
			  "a space check also looks at a file system that df would leave out");
}

/* After a line that was not understood, nothing is known of the variables that it may set. */
static void forget_assigned(struct nhc_line *line)
{
	bool unsets = text_after(line->command, "unset ");

	if (text_after(line->command, "check_"))
		return;
	for (const char *word = line->command; *word; word += strspn(word, " ;&|")) {
		if (shell_is_assignment(word) || (unsets && variable_name_length(word) > 0))
			variable_set(line, word, NULL, false);
		word += strcspn(word, " ;&|");
	}
}

static void translate_check(struct nhc_line *line)
{
	const char *name = line_word(line, 0);
	const struct stock_check *check = find_stock(name);

	optind = 0;
	if (check && check->translate)
		check->translate(line);
	else if (check)
		line_refuse(line, "%s", check->refusal);
	else if (*name == '/')
		stock_translate_program(line);
	else
		refuse_unknown(line, name);
	section_close(line);
	if (line->counts_cpus)
		line_refuse(line, "only a limit of the load can depend on the node's CPUs");
}

/* Translate LINE for its hosts. Unless that works, leave nothing of the attempt. */
static void attempt(struct nhc_line *line)
{
	struct strings *sections = &line->file->sections;
	size_t section_count = sections->count;
	long start = ftell(line->out);
	const char *name = TEXT("%.*s", (int)strcspn(line->command, " "), line->command);

	line->split = NULL;
	line->refusal[0] = '\0';
	line->counts_cpus = line->lacks_variable = line->only_warns = false;
	/* This is the better reason, whatever the arguments are. */
	if (text_after(name, "check_") && !find_stock(name))
		refuse_unknown(line, name);

	shell_split(line);
	if (!line->refusal[0] && (strcmp(name, "export") == 0 || shell_is_assignment(name)))
		assign(line);
	else if (!line->refusal[0] && line->words.count > 1)
		translate_check(line);
	strings_free(&line->words);

	while (line->refusal[0] && sections->count > section_count)
		free(sections->items[--sections->count]);
	if (line->refusal[0])
		(void)fseek(line->out, start, SEEK_SET);
}

/*
 * Translate LINE for the nodes of its included terms, where a variable may have several values. The
 * key nodes cannot name those that two patterns share, so the other pattern's are left out.
 */
static void attempt_included(struct nhc_line *line, unsigned *attempts)
{
	for (attempt(line); line->split && ++*attempts < MAX_ATTEMPTS; attempt(line)) {
		line_note(line, "a node that is both %s and %s does not get this",
			  line->hosts.included + 1, line->split->included + 1);
		hosts_exclude(line, line->split->included);
	}
}

/* Translate LINE once for each group of nodes that has its own value of a variable. */
static void attempt_groups(struct nhc_line *line)
{
	unsigned attempts = 0;

	for (attempt(line); line->split && ++attempts < MAX_ATTEMPTS; attempt(line)) {
		const struct nhc_hosts rest = line->hosts;
		const struct nhc_hosts *group = line->split;

		(void)text_copy(line->hosts.included, sizeof(rest.included), group->included);
		attempt_included(line, &attempts);
		line->hosts = rest;
		if (line->refusal[0])
			return;
		hosts_exclude(line, group->included);
	}
	if (attempts > 0 && line->lacks_variable) {
		line_note(line, "the other nodes do not get this, since for them %s",
			  line->refusal);
		line->refusal[0] = '\0';
	}
}

void translate_line(struct nhc_line *line)
{
	const char *assignment = text_after(line->command, "export ") ?: line->command;
	const struct nhc_hosts hosts = line->hosts;

	if (line->refusal[0]) {
		line->hosts = (struct nhc_hosts){ 0 };
		forget_assigned(line);
		return;
	}
	/* Sites set this so that NHC drains the right node. tidynode asks Slurm for the name. */
	if (text_after(assignment, "HOSTNAME=") && !strpbrk(assignment, ";&"))
		return;

	if (*hosts.included)
		attempt_included(line, &(unsigned){ 0 });
	else
		attempt_groups(line);
	line->hosts = hosts;
	if (line->refusal[0])
		forget_assigned(line);
}
