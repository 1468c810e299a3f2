/*
 * --status and --request: gangs as seen from outside. DIR is a gang's folder, or the lock folder
 * that holds it. JOB picks one job there, and may be NULL. Each logs its errors and returns an exit
 * code.
 */
#pragma once

enum inspect_format {
	INSPECT_TABLE,
	INSPECT_JSON,
};

int inspect_status(const char *dir, const char *job, enum inspect_format format);
int inspect_request(const char *dir, const char *job);
