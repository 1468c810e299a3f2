/* The site's own programs, run before a job, a user or a busy spell begins and after it ends. */
#pragma once

#include "cleanup/pass.h"

enum action_moment {
	ACTION_BEFORE,
	ACTION_AFTER,
};

/* Whether any action belongs to SCOPE, at either moment. */
bool actions_exist(const struct config *config, enum config_scope scope);

/*
 * Run the actions of SCOPE and MOMENT for JOB, in order. One that fails is a fault, and is owed a
 * second try. Returns 0, -ETIME if the deadline cut one off, or -ECANCELED if one failed before.
 */
int actions_run(struct pass *pass, enum action_moment moment, enum config_scope scope,
		const struct job *job);

/* The scope of the action that DEBT is for, or 0 if the configuration no longer has it. */
enum config_scope action_scope_of(const struct config *config, const struct debt *debt);

/* Try that action again. One that is no longer configured counts as mended. */
void action_retry(struct pass *pass, struct debt *debt);
