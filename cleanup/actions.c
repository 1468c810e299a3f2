#include "cleanup/actions.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cleanup/destroy.h"
#include "sys/scope.h"
#include "sys/signals.h"
#include "sys/units.h"

#define ACTION_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define ACTION_CAUSE(name) TEXT("action.%s", (name))

/* Add "NAME=VALUE" to ENVIRONMENT, unless it has that name already. Returns 0 or -ENOMEM. */
static int add_entry(struct strings *environment, const char *entry)
{
	size_t length = strcspn(entry, "=") + 1;

	for (size_t i = 0; i < environment->count; i++)
		if (strncmp(environment->items[i], entry, length) == 0)
			return 0;
	return strings_add(environment, entry);
}

static int make_environment(struct strings *environment, const struct run *run,
			    const struct job *job)
{
	const char *const ours[][2] = {
		{ "SLURM_JOB_ID", TEXT("%" PRIu32, job->id) },
		{ "SLURM_JOB_UID", TEXT("%u", job->uid) },
		{ "SLURM_JOB_GID", TEXT("%u", job->gid) },
		{ "SLURM_JOB_USER", job->user },
		{ "SLURMD_NODENAME", run->node->name },
		{ "SLURM_CONF", run->node->conf[0] ? run->node->conf : NULL },
		{ "TIDYNODE_SCRATCH", job->scratch[0] ? job->scratch : NULL },
	};
	char entry[PATH_MAX + TEXT_MAX];
	int rc = add_entry(environment, "PATH=" ACTION_PATH);

	/* Only a hook has Slurm's variables for the job. Anyone else has just its record. */
	for (char **variable = environ; rc == 0 && run_is_hook(run) && *variable; variable++)
		rc = add_entry(environment, *variable);
	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(ours); i++)
		if (ours[i][1] &&
		    text_format(entry, sizeof(entry), "%s=%s", ours[i][0], ours[i][1]) == 0)
			rc = add_entry(environment, entry);
	return rc ?: strings_add(environment, NULL);
}

/* Returns as child_run_program() does. */
static int execute(const struct run *run, const struct config_action *action, const struct job *job,
		   char output[static TEXT_MAX])
{
	auto_strings struct strings environment = { 0 };
	struct deadline deadline = deadline_earlier(run->deadline, deadline_in(action->timeout_ms));

	if (deadline_passed(deadline))
		return -ETIMEDOUT;
	return make_environment(&environment, run, job)
		       ?: destroy_run_action(run->mode, action->run.items, environment.items,
					     deadline, output, TEXT_MAX);
}

static void describe_failure(const struct config_action *action, const struct owed *owed,
			     int status, char *output, char text[static TEXT_MAX])
{
	(void)text_printed(text, "action %s %s job %" PRIu32 " ", ESCAPED(owed->action),
			   owed->before ? "before" : "after", owed->job.id);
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

static void drop_failure(const struct run *run, const struct owed *owed)
{
	run_clear_fault(run, ACTION_CAUSE(owed->action));
	run_drop_owed(run, owed);
}

static enum work_result run_action(struct run *run, const struct config_action *action,
				   struct owed *owed)
{
	char output[TEXT_MAX] = "";
	char text[TEXT_MAX];

	int status = node_in_hostlist(run->node, action->nodes, run->deadline);
	if (status > 0) {
		event_add_action(&run->event, action->head.title);
		status = execute(run, action, &owed->job, output);
	}
	if (status < 0 && deadline_passed(run->deadline))
		return WORK_OUT_OF_TIME;
	if (status == 0) {
		drop_failure(run, owed);
		return WORK_DONE;
	}

	describe_failure(action, owed, status, output, text);
	if (action->on_failure == CONFIG_FAILURE_WARN || !run_may_destroy(run)) {
		event_add_problem(&run->event, "%s", text);
		drop_failure(run, owed);
		return WORK_DONE;
	}
	(void)run_store_owed(run, owed, text);
	run_set_fault(run, ACTION_CAUSE(owed->action), text);
	return WORK_FAILED;
}

bool actions_exist(const struct config *config, enum config_scope scope)
{
	for (size_t index = 0; index < config->action_count; index++)
		if (config->actions[index].before == scope || config->actions[index].after == scope)
			return true;
	return false;
}

enum work_result actions_run(struct run *run, enum action_moment moment, enum config_scope scope,
			     const struct job *job)
{
	for (size_t index = 0; index < run->config->action_count; index++) {
		const struct config_action *action = &run->config->actions[index];
		if ((moment == ACTION_BEFORE ? action->before : action->after) != scope)
			continue;

		struct owed owed = { .kind = OWED_ACTION,
				     .job = *job,
				     .before = moment == ACTION_BEFORE };
		(void)text_copy(owed.action, sizeof(owed.action), action->head.title);
		enum work_result result = run_action(run, action, &owed);
		if (result == WORK_OUT_OF_TIME ||
		    (result == WORK_FAILED && moment == ACTION_BEFORE))
			return result;
	}
	return WORK_DONE;
}

static const struct config_action *find(const struct config *config, const struct owed *owed)
{
	for (size_t index = 0; index < config->action_count; index++)
		if (strncmp(config->actions[index].head.title, owed->action,
			    sizeof(owed->action) - 1) == 0)
			return &config->actions[index];
	return NULL;
}

enum config_scope action_scope_of(const struct config *config, const struct owed *owed)
{
	const struct config_action *action = find(config, owed);

	if (!action)
		return 0;
	return owed->before ? action->before : action->after;
}

void action_retry(struct run *run, struct owed *owed)
{
	if (action_scope_of(run->config, owed))
		(void)run_action(run, find(run->config, owed), owed);
	else
		drop_failure(run, owed);
}
