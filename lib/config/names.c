#include "config/names.h"

#include <regex.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "sys/text.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static bool made_of(const char *text, const char *characters)
{
	return text[strspn(text, characters)] == '\0';
}

const char *config_vet_name(char *text)
{
	if (!*text)
		return "it is empty";
	return *text == ' ' || text[strlen(text) - 1] == ' ' ? "it starts or ends with a space"
							     : NULL;
}

const char *config_vet_word(char *text)
{
	return strpbrk(text, " ,/") ? "expected a single name" : config_vet_name(text);
}

/* 01000 is the id 1000, whatever a reader of C would think. */
static const char *vet_id(char *text)
{
	size_t zeros = strspn(text, "0");

	zeros -= text[zeros] == '\0';
	memmove(text, text + zeros, strlen(text + zeros) + 1);
	return strtoull(text, NULL, 10) >= UINT32_MAX ? "the id is too large" : NULL;
}

/* A directory service's groups may have spaces in their names. */
const char *config_vet_group(char *text)
{
	if (*text && made_of(text, DIGITS))
		return vet_id(text);
	if (*text && made_of(text, DIGITS "-+. "))
		return "expected a name or one id; ranges are not read";
	if (strpbrk(text, ",:/*?[") || strspn(text, "@%$") > 0)
		return "expected one plain name or id; a list is written {a, b}";
	return config_vet_name(text);
}

const char *config_vet_user(char *text)
{
	return strchr(text, ' ') ? "expected one name or id; a list is written {a, b}"
				 : config_vet_group(text);
}

const char *config_vet_variable(char *text)
{
	if (!*text || strchr(DIGITS, *text) || !made_of(text, LETTERS DIGITS "_"))
		return "not the name of an environment variable";
	return NULL;
}

const char *config_vet_host_list(char *text)
{
	static const char objection[] = "not a host list such as 'gpu[01-16],fat1'";

	if (!*text || !made_of(text, LETTERS DIGITS "_-.,[]"))
		return objection;
	for (const char *next = text; (next = strpbrk(next, "[]"));) {
		size_t length = strspn(next + 1, DIGITS "-,");

		if (*next != '[' || length == 0 || next[1 + length] != ']')
			return objection;
		next += length + 2;
	}
	return NULL;
}

static const char *vet_glob(char *text)
{
	if (strchr(text, ','))
		return "expected one pattern; a list is written {'a', 'b'}";
	return config_vet_name(text);
}

const char *config_vet_cgroup_glob(char *text)
{
	if ((*text != '/' && *text != '*') || text_after(text, "/sys/fs/cgroup"))
		return "expected a path as /proc/PID/cgroup shows it, such as '/system.slice/x*'";
	for (size_t length = strlen(text); length > 1 && text[length - 1] == '/';)
		text[--length] = '\0';
	return vet_glob(text);
}

const char *config_vet_name_glob(char *text)
{
	if (strchr(text, '/'))
		return "the pattern is matched against names, so it cannot hold a slash";
	return vet_glob(text);
}

const char *config_vet_regex(char *text)
{
	regex_t regex;

	if (!*text || regcomp(&regex, text, REG_EXTENDED | REG_NOSUB) != 0)
		return "not a POSIX extended regular expression";
	regfree(&regex);
	return NULL;
}
