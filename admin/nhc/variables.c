#include "admin/nhc/variables.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "admin/nhc/hosts.h"
#include "sys/scope.h"

/* NHC's own settings, which mean nothing to a program that it starts. */
#define SETTINGS                                                                            \
	"@(NHC_*|MARK_OFFLINE|DEBUG|VERBOSE|SILENT|TS|TIMEOUT|LOGFILE|DETACHED_MODE*|DF_*|" \
	"DFI_*|MAX_SYS_UID|MCELOG*|NVIDIA_*HEALTHMON*|IGNORE_EMPTY_NOTE|*LINE_NODE|HELPERDIR)"

enum {
	MAX_ASSIGNMENTS = 512
};

size_t variable_name_length(const char *text)
{
	size_t length = 0;

	while (text[length] == '_' || isalnum((unsigned char)text[length]))
		length++;
	return isdigit((unsigned char)*text) ? 0 : length;
}

/* From then on no value is known, since an assignment may have been lost. */
static bool is_past_limit(struct nhc_line *line)
{
	if (line->file->variable_count < MAX_ASSIGNMENTS)
		return false;
	line_refuse(line, "the file has set variables %d times, which is the limit",
		    MAX_ASSIGNMENTS);
	return true;
}

void variable_set(struct nhc_line *line, const char *text, const char *value, bool exported)
{
	struct nhc_file *file = line->file;
	if (is_past_limit(line))
		return;

	auto_free char *name = strndup(text, variable_name_length(text));
	auto_free char *copy = value ? strdup(value) : NULL;
	auto_free struct nhc_hosts *hosts = malloc(sizeof(*hosts));
	struct nhc_variable *variable =
		name && hosts ? array_push(file->variables, file->variable_count) : NULL;

	if (!variable) {
		line_need(line, -ENOMEM);
		return;
	}
	*hosts = line->hosts;
	variable->exported = exported || strcmp(name, "PATH") == 0;
	variable->line = line->number;
	variable->name = take_pointer(name);
	variable->value = take_pointer(copy);
	variable->hosts = take_pointer(hosts);
}

const char *variable_get(struct nhc_line *line, const char *name)
{
	if (is_past_limit(line))
		return NULL;

	for (size_t i = line->file->variable_count; i-- > 0;) {
		const struct nhc_variable *variable = &line->file->variables[i];

		if (strcmp(variable->name, name) != 0 ||
		    hosts_lack(&line->hosts, variable->hosts->included) ||
		    hosts_lack(variable->hosts, line->hosts.included))
			continue;
		if (!hosts_cover(variable->hosts, &line->hosts)) {
			if (!line->refusal[0] && !*variable->hosts->excluded)
				line->split = variable->hosts;
			line_refuse(line, "line %u sets %s for only some of its nodes",
				    variable->line, name);
		} else if (!variable->value) {
			line_refuse(line, "only running line %u would give %s its value",
				    variable->line, name);
		}
		return variable->value;
	}
	return NULL;
}

static bool is_first_export(const struct nhc_file *file, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (file->variables[i].exported &&
		    strcmp(file->variables[i].name, file->variables[index].name) == 0)
			return false;
	return file->variables[index].exported;
}

void variables_add_exported(struct nhc_line *line, struct strings *words)
{
	for (size_t i = 0; i < line->file->variable_count; i++) {
		const char *name = line->file->variables[i].name;
		auto_free char *word = NULL;

		if (!is_first_export(line->file, i) || fnmatch(SETTINGS, name, FNM_EXTMATCH) == 0)
			continue;

		const char *value = variable_get(line, name);
		if (value && asprintf(&word, "%s=%s", name, value) < 0)
			word = NULL;
		if (value)
			line_need(line, word ? strings_add(words, word) : -ENOMEM);
	}
}

void variables_free(struct nhc_file *file)
{
	for (size_t i = 0; i < file->variable_count; i++) {
		free(file->variables[i].name);
		free(file->variables[i].value);
		free(file->variables[i].hosts);
	}
	free(file->variables);
}
