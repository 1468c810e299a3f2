/*
 * --status and --request, which reach running gangs from outside. DIR is a gang's folder, or the
 * lock folder that holds it. JOB picks one job there, and may be NULL. Each function logs its
 * errors and returns an exit code.
 */
#pragma once

enum gangs_format {
	GANGS_AS_TABLE,
	GANGS_AS_JSON,
};

int gangs_print(const char *dir, const char *job, enum gangs_format format);
int gangs_evict(const char *dir, const char *job);
