/* NHC's host patterns as the terms of the key nodes. */
#pragma once

#include "admin/nhc/line.h"

/* Fill LINE's hosts from PATTERN: a glob, a /regular expression/ or a {range}, perhaps after !. */
void hosts_translate(struct nhc_line *line, const char *pattern);

/* Take the nodes that the terms INCLUDED name out of LINE's. */
void hosts_exclude(struct nhc_line *line, const char *included);

/* Whether hosts_exclude() has taken those out of HOSTS. */
bool hosts_lack(const struct nhc_hosts *hosts, const char *included);

/* Whether ALL surely has every node of SOME. */
bool hosts_cover(const struct nhc_hosts *all, const struct nhc_hosts *some);
