#include "cleanup/action.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sys/array.h"
#include "sys/child.h"
#include "sys/signals.h"
#include "sys/units.h"

#define ACTION_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define ACTION_CAUSE(name) TEXT("action.%s", (name))

struct environment {
	char **variables;
	size_t count;
	bool incomplete;
};

static void environment_free(struct environment *environment)
{
	for (size_t index = 0; index < environment->count; index++)
		free(environment->variables[index]);
	free(environment->variables);
}

/* The first value of a name stands. VALUE may be NULL if NAME is a whole "NAME=VALUE". */
static void environment_add(struct environment *environment, const char *name, const char *value)
{
	size_t name_length = strcspn(name, "=");

	for (size_t index = 0; index < environment->count; index++) {
		const char *known = environment->variables[index];
		if (known && strncmp(known, name, name_length) == 0 && known[name_length] == '=')
			return;
	}
	char **slot = array_push(environment->variables, environment->count);
	if (slot && asprintf(slot, "%s%s%s", name, value ? "=" : "", value ? value : "") < 0)
		*slot = NULL;
	environment->incomplete |= !slot || !*slot;
}

static int environment_make(struct environment *environment, const struct pass *pass,
			    const struct job *job)
{
	environment_add(environment, "PATH", ACTION_PATH);
	/* Slurm's variables are about the hook's own job. For another we have its record. */
	for (char **variable = environ; job->id == pass->hook_job_id && job->id && *variable;
	     variable++)
		environment_add(environment, *variable, NULL);
	environment_add(environment, "SLURM_JOB_ID", TEXT("%" PRIu32, job->id));
	environment_add(environment, "SLURM_JOB_UID", TEXT("%u", job->uid));
	environment_add(environment, "SLURM_JOB_GID", TEXT("%u", job->gid));
	environment_add(environment, "SLURM_JOB_USER", job->user);
	environment_add(environment, "SLURMD_NODENAME", pass->site->node.name);
	if (pass->site->node.conf[0])
		environment_add(environment, "SLURM_CONF", pass->site->node.conf);
	if (job->scratch[0])
		environment_add(environment, "TIDYNODE_SCRATCH", job->scratch);
	return environment->incomplete || !array_push(environment->variables, environment->count)
		       ? -ENOMEM
		       : 0;
}

/* Returns as child_run_program() does, but -ETIME if it was the pass whose time ran out. */
static int execute(const struct pass *pass, const struct config_action *action,
		   const struct job *job, char output[static TEXT_MAX])
{
	__attribute__((cleanup(environment_free))) struct environment environment = { 0 };
	struct deadline timeout = deadline_in(action->timeout_ms);

	int rc = deadline_passed(pass->deadline) ? -ETIME
						 : environment_make(&environment, pass, job);
	if (rc == 0)
		rc = child_run_program(action->run.items, environment.variables,
				       deadline_earlier(pass->deadline, timeout), output, TEXT_MAX);
	return rc == -ETIMEDOUT && !deadline_passed(timeout) ? -ETIME : rc;
}

static void describe_failure(const struct config_action *action, const struct debt *debt,
			     int status, char *output, char text[static TEXT_MAX])
{
	(void)text_printed(text, "action %s %s job %" PRIu32 " ", ESCAPED(debt->action),
			   debt->before ? "before" : "after", debt->job.id);
	if (status == -ETIMEDOUT)
		(void)text_append(text, TEXT_MAX, "timed out after %s",
				  DURATION_TEXT(action->timeout_ms));
	else if (status < 0)
		(void)text_append(text, TEXT_MAX, "could not run: %s", strerror(-status));
	else if (WIFSIGNALED(status))
		(void)text_append(text, TEXT_MAX, "died of %s", SIGNAL_TEXT(WTERMSIG(status)));
	else
		(void)text_append(text, TEXT_MAX, "exited with %d", WEXITSTATUS(status));

	char *first_line = text_trim(output);
	first_line[strcspn(first_line, "\r\n")] = '\0';
	if (first_line[0])
		(void)text_append(text, TEXT_MAX, ": %.160s", ESCAPED(first_line));
}

static void forgive(const struct pass *pass, const struct debt *debt)
{
	pass_clear_fault(pass, ACTION_CAUSE(debt->action));
	pass_paid(pass, debt);
}

/* Returns 0, -ETIME, or -ECANCELED after a failure that is a fault. */
static int run(struct pass *pass, const struct config_action *action, struct debt *debt)
{
	char output[TEXT_MAX] = "";
	char text[TEXT_MAX];

	int status = node_in_hostlist(&pass->site->node, action->nodes, pass->deadline);
	if (status > 0) {
		event_add_action(&pass->event, action->head.title);
		status = pass->mode == SWEEP_ACT ? execute(pass, action, &debt->job, output) : 0;
	}
	if (status == -ETIME || (status < 0 && deadline_passed(pass->deadline)))
		return -ETIME;
	if (status == 0) {
		forgive(pass, debt);
		return 0;
	}

	describe_failure(action, debt, status, output, text);
	if (action->on_failure == CONFIG_FAILURE_WARN || !pass_may_destroy(pass)) {
		event_add_problem(&pass->event, "%s", text);
		forgive(pass, debt);
		return 0;
	}
	(void)pass_owe(pass, debt, text);
	pass_fault(pass, ACTION_CAUSE(debt->action), text);
	return -ECANCELED;
}

bool actions_exist(const struct config *config, enum config_scope scope)
{
	for (size_t index = 0; index < config->action_count; index++)
		if (config->actions[index].before == scope || config->actions[index].after == scope)
			return true;
	return false;
}

int actions_run(struct pass *pass, enum action_moment moment, enum config_scope scope,
		const struct job *job)
{
	for (size_t index = 0; index < pass->config->action_count; index++) {
		const struct config_action *action = &pass->config->actions[index];
		if ((moment == ACTION_BEFORE ? action->before : action->after) != scope)
			continue;

		struct debt debt = { .kind = DEBT_ACTION,
				     .job = *job,
				     .before = moment == ACTION_BEFORE };
		(void)text_copy(debt.action, sizeof(debt.action), action->head.title);
		int rc = run(pass, action, &debt);
		if (rc == -ETIME || (rc < 0 && moment == ACTION_BEFORE))
			return rc;
	}
	return 0;
}

static const struct config_action *find(const struct config *config, const struct debt *debt)
{
	for (size_t index = 0; index < config->action_count; index++)
		if (strncmp(config->actions[index].head.title, debt->action,
			    sizeof(debt->action) - 1) == 0)
			return &config->actions[index];
	return NULL;
}

enum config_scope action_scope_of(const struct config *config, const struct debt *debt)
{
	const struct config_action *action = find(config, debt);

	if (!action)
		return 0;
	return debt->before ? action->before : action->after;
}

void action_retry(struct pass *pass, struct debt *debt)
{
	if (action_scope_of(pass->config, debt))
		(void)run(pass, find(pass->config, debt), debt);
	else
		forgive(pass, debt);
}
