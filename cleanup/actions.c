#include "cleanup/actions.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "cleanup/destroy.h"
#include "cleanup/job_kind.h"
#include "cleanup/storage.h"
#include "slurm/hostlist.h"
#include "state/ledger.h"
#include "state/lock.h"
#include "state/variables.h"
#include "sys/scope.h"

#define ACTION_CAUSE(name) TEXT("action.%s", (name))

enum {
	NOTE_WAIT_MS = 1000
};

/* Add "NAME=VALUE" to ENVIRONMENT, unless it has that name already. Returns 0 or -ENOMEM. */
static int add_entry(struct strings *environment, const char *entry)
{
	size_t length = strcspn(entry, "=") + 1;

	for (size_t i = 0; i < environment->count; i++)
		if (strncmp(environment->items[i], entry, length) == 0)
			return 0;
	return strings_add(environment, entry);
}

/* Add the variable TIDYNODE_KIND_NAME, with NAME in capitals, for the job's folder at PATH. */
static int add_folder(struct strings *environment, const char *kind, const char *name,
		      const char *path)
{
	char entry[PATH_MAX + TEXT_MAX];

	(void)text_format(entry, TEXT_MAX, "TIDYNODE_%s%s%s", kind, name[0] ? "_" : "", name);
	for (char *at = entry; *at; at++)
		*at = isalnum((unsigned char)*at) ? (char)toupper((unsigned char)*at) : '_';
	return text_append(entry, sizeof(entry), "=%s", path) ?: add_entry(environment, entry);
}

static int add_folders(struct strings *environment, const struct job *job)
{
	const struct setup *setup = &job->setup;
	char path[PATH_MAX];
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < SCRATCH_MAX; i++)
		if (job->scratch[i].path[0])
			rc = add_folder(environment, "SCRATCH", job->scratch[i].title,
					job->scratch[i].path);
	for (size_t i = 0; rc == 0 && i < setup->folders.count; i++)
		rc = text_format(path, sizeof(path), "%s/%s/%s", setup_location(setup, i),
				 JOB_HOLDER(job), SETUP_CONTENTS(setup, i))
			     ?: add_folder(environment, "PRIVATE", setup->folders.names[i] + 1,
					   path);
	return rc;
}

/* An action before cleanup is the Epilog's, although it comes before something. */
static bool is_prologs(const struct config_action *action, const struct owed *owed)
{
	return owed->before && action->before != CONFIG_SCOPE_CLEANUP;
}

static int make_environment(struct strings *environment, const struct run *run,
			    const struct config_action *action, const struct owed *owed)
{
	const struct job *job = &owed->job;
	const char *const ours[][2] = {
		{ "SLURM_JOB_ID", TEXT("%" PRIu32, job->id) },
		{ "SLURM_JOB_UID", TEXT("%u", job->uid) },
		{ "SLURM_JOB_GID", TEXT("%u", job->gid) },
		{ "SLURM_JOB_USER", job->user },
		{ "SLURMD_NODENAME", run->node->name },
		{ "SLURM_CONF", run->node->conf[0] ? run->node->conf : NULL },
	};
	char entry[PATH_MAX + TEXT_MAX];
	int rc = add_entry(environment, "PATH=" CONFIG_PROGRAM_PATH);

	/* The variables may be the other hook's, as when a job's Epilog never ran. */
	if (rc == 0)
		rc = add_entry(environment, is_prologs(action, owed)
						    ? "SLURM_SCRIPT_CONTEXT=prolog_slurmd"
						    : "SLURM_SCRIPT_CONTEXT=epilog_slurmd");
	for (char *const *variable = run->variables; rc == 0 && variable && *variable; variable++)
		rc = add_entry(environment, *variable);
	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(ours); i++)
		if (ours[i][1] &&
		    text_format(entry, sizeof(entry), "%s=%s", ours[i][0], ours[i][1]) == 0)
			rc = add_entry(environment, entry);
	return rc ?: add_folders(environment, job) ?: strings_add(environment, NULL);
}

/* Returns as child_run_program() does. */
static int execute(const struct run *run, const struct config_action *action,
		   const struct owed *owed, struct child_output *output)
{
	auto_strings struct strings environment = { 0 };
	struct deadline deadline = deadline_earlier(run->deadline, deadline_in(action->timeout_ms));

	if (deadline_passed(deadline))
		return -ETIMEDOUT;

	/* It would find nothing to copy, and the folders would go once the disk is back. */
	int rc = owed->before && action->before == CONFIG_SCOPE_CLEANUP && run_is_enforcing(run)
			 ? storage_check_job_folders(run->config, &owed->job, deadline)
			 : 0;
	return rc ?: make_environment(&environment, run, action, owed)
		       ?: destroy_run_action(run->mode, action->run.items, environment.items,
					     deadline, output);
}

/* "action copy-out before job 812". Returns TEXT. */
static char *describe_try(const struct config_action *action, const struct owed *owed,
			  char text[static TEXT_MAX])
{
	const char *moment = is_prologs(action, owed) ? "before"
			     : owed->before	      ? "before the cleanup of"
						      : "after";

	return text_printed(text, "action %s %s job %" PRIu32, ESCAPED(owed->action), moment,
			    owed->job.id);
}

static void describe_failure(const struct config_action *action, const struct owed *owed,
			     int status, char *output, char text[static TEXT_MAX])
{
	(void)text_append(describe_try(action, owed, text), TEXT_MAX, " ");
	if (status == -ENOMEDIUM)
		(void)text_append(text, TEXT_MAX,
				  "could not run: a disk of the job is not mounted");
	else
		child_describe_failure(text, status, action->timeout_ms, output);
}

/* Whether two tries of an action are about the same thing: the same moment, and job or user. */
static bool is_same_try(const struct owed *one, const struct owed *other, enum config_scope scope)
{
	if (one->before != other->before)
		return false;
	if (scope == CONFIG_SCOPE_JOB)
		return one->job.id == other->job.id && one->job.generation == other->job.generation;
	return scope != CONFIG_SCOPE_USER || one->job.uid == other->job.uid;
}

/*
 * An action that failed for one job has not been put right by working for another. So each job's
 * failure is stored under a number of its own. This gives OWED the number of its earlier failure,
 * or else a free one, and returns how many failures of the action there are besides.
 */
static unsigned int number_try(struct owed *owed, enum config_scope scope)
{
	auto_strings struct strings names = { 0 };
	struct owed other;
	unsigned int others = 0;
	unsigned int next = 0;
	bool found = false;

	owed->copy = 0;
	const char *prefix = OWED_NAME(owed);
	(void)owed_list(&names);
	for (size_t i = 0; i < names.count; i++) {
		if (!text_after(names.items[i], prefix) || owed_read(names.items[i], &other) < 0)
			continue;
		if (!found && is_same_try(owed, &other, scope)) {
			owed->copy = other.copy;
			found = true;
		} else {
			next = MAX(next, other.copy + 1);
			others++;
		}
	}
	if (!found)
		owed->copy = next;
	return others;
}

/* Store what came of a try: FAILURE is its text, or NULL. */
static void note_try(struct run *run, struct owed *owed, const struct config_action *action,
		     const char *failure)
{
	const char *cause = ACTION_CAUSE(owed->action);

	/* Hooks that end together must not take the same number, or clear each other's fault. */
	auto_close int lock = lock_take("actions", LOCK_EXCLUSIVE, deadline_in(NOTE_WAIT_MS));
	unsigned int others = number_try(owed, action_scope_of(run->config, owed));

	if (failure) {
		(void)run_store_owed(run, owed, failure);
		run_set_fault(run, cause, failure);
		if (!action->resume)
			(void)fault_hold(cause);
		return;
	}
	if (lock == -ETIMEDOUT) /* the next check tries it once more */
		return;
	if (others == 0)
		run_clear_fault(run, cause);
	run_drop_owed(run, owed);
}

/* Run ACTION if it is for this node. On WORK_FAILED the caller stores FAILURE. */
static enum work_result try_action(struct run *run, const struct config_action *action,
				   const struct owed *owed, char failure[static TEXT_MAX])
{
	char text[TEXT_MAX] = "";
	struct child_leftovers leftovers = { 0 };
	struct child_output output = { .text = text,
				       .size = sizeof(text),
				       .leftovers = &leftovers };

	int status = hostlist_holds(action->nodes, run->node->name);
	if (status > 0) {
		event_add_action(&run->event, action->head.label);
		status = execute(run, action, owed, &output);
	}
	if (leftovers.count > 0)
		event_add_problem(
			&run->event,
			"%s left %s%s running, which was killed; for daemons see tidynode.conf(5)",
			describe_try(action, owed, (char[TEXT_MAX]){ 0 }), ESCAPED(leftovers.name),
			leftovers.count > 1 ? TEXT(" and %u more", leftovers.count - 1) : "");
	/* It might never work, and would drain each node that had a job when enforcing began. */
	if (status == -ENODATA)
		event_add_problem(&run->event, "%s did not run, since that job had no folders",
				  describe_try(action, owed, (char[TEXT_MAX]){ 0 }));
	if (status == 0 || status == -ENODATA)
		return WORK_DONE;
	if (status < 0 && deadline_passed(run->deadline))
		return WORK_OUT_OF_TIME;

	describe_failure(action, owed, status, text, failure);
	if (action->on_failure != CONFIG_FAILURE_WARN && run_may_destroy(run))
		return WORK_FAILED;
	event_add_problem(&run->event, "%s", failure);
	return WORK_DONE;
}

/* The value of SLURM_JOB_GPUS, as in "0,3", among VARIABLES, which may be NULL. */
static const char *gpus_in(char *const *variables)
{
	for (; variables && *variables; variables++)
		if (text_after(*variables, "SLURM_JOB_GPUS="))
			return strchr(*variables, '=') + 1;
	return "";
}

static bool lists_overlap(const char *list, const char *other)
{
	for (size_t length; (length = strcspn(list, ",")); list += length + (list[length] == ','))
		if (strstr(TEXT(",%s,", other), TEXT(",%.*s,", (int)length, list)))
			return true;
	return false;
}

uint32_t actions_find_gpu_user(const struct run *run)
{
	auto_ledger struct ledger ledger = { 0 };
	const char *gpus = gpus_in(run->variables);

	if (gpus[0] && !run_is_hook(run))
		(void)ledger_list(&ledger, LEDGER_ANY_JOB);
	for (size_t i = 0; i < ledger.count; i++) {
		const struct ledger_name *name = &ledger.names[i];
		struct owed live = { OWED_JOB,
				     .job = { .id = name->id, .generation = name->generation } };
		auto_strings struct strings variables = { 0 };

		if (name->state == JOB_LIVE && variables_load(OWED_NAME(&live), &variables) == 0 &&
		    lists_overlap(gpus, gpus_in(variables.items)))
			return name->id;
	}
	return 0;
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
		if (action->head.elsewhere ||
		    (moment == ACTION_BEFORE ? action->before : action->after) != scope ||
		    !job_is_of_kinds(run, action->jobs))
			continue;

		struct owed owed = { .kind = OWED_ACTION,
				     .job = *job,
				     .before = moment == ACTION_BEFORE };
		(void)text_copy(owed.action, sizeof(owed.action), action->head.label);
		char failure[TEXT_MAX];
		enum work_result result = try_action(run, action, &owed, failure);
		if (result == WORK_FAILED ||
		    (result == WORK_DONE && fault_is_known(ACTION_CAUSE(owed.action))))
			note_try(run, &owed, action, result == WORK_FAILED ? failure : NULL);
		if (result == WORK_OUT_OF_TIME ||
		    (result == WORK_FAILED && is_prologs(action, &owed)))
			return result;
	}
	return WORK_DONE;
}

static const struct config_action *find(const struct config *config, const struct owed *owed)
{
	for (size_t index = 0; index < config->action_count; index++)
		if (!config->actions[index].head.elsewhere &&
		    strncmp(config->actions[index].head.label, owed->action,
			    sizeof(owed->action) - 1) == 0)
			return &config->actions[index];
	return NULL;
}

enum config_scope action_scope_of(const struct config *config, const struct owed *owed)
{
	const struct config_action *action = find(config, owed);

	if (!action)
		return 0;
	if (owed->before && action->before == CONFIG_SCOPE_CLEANUP)
		return CONFIG_SCOPE_JOB;
	return owed->before ? action->before : action->after;
}

bool actions_owed_before_cleanup(const struct config *config, const struct owed *owed)
{
	if (owed->kind == OWED_JOB)
		return owed->why[0] && (owed->job.steps_left & STEP_BEFORE_CLEANUP);

	const struct config_action *action =
		owed->kind == OWED_ACTION && owed->before ? find(config, owed) : NULL;
	return action && action->before == CONFIG_SCOPE_CLEANUP;
}

bool actions_need_folders(const struct run *run, const struct job *job)
{
	auto_strings struct strings names = { 0 };
	struct owed owed;

	if (!actions_exist(run->config, CONFIG_SCOPE_CLEANUP))
		return false;
	if ((job->steps_left & STEP_BEFORE_CLEANUP) || owed_list(&names) == -ENOMEM)
		return true;
	for (size_t i = 0; i < names.count; i++)
		if (text_after(names.items[i], owed_kind_name(OWED_ACTION)) &&
		    owed_read(names.items[i], &owed) == 0 && owed.job.id == job->id &&
		    owed.job.generation == job->generation &&
		    actions_owed_before_cleanup(run->config, &owed))
			return true;
	return false;
}

void action_retry(struct run *run, struct owed *owed)
{
	const struct config_action *action = find(run->config, owed);
	enum config_scope scope = action_scope_of(run->config, owed);
	char failure[TEXT_MAX];

	if (scope == CONFIG_SCOPE_JOB && actions_find_gpu_user(run))
		return;

	enum work_result result = scope ? try_action(run, action, owed, failure) : WORK_DONE;
	/* Its job is gone, so what it has just set up is undone as it would be after a job. */
	if (scope && is_prologs(action, owed) &&
	    actions_run(run, ACTION_AFTER, scope, &owed->job) != WORK_DONE)
		return;
	if (result != WORK_OUT_OF_TIME)
		note_try(run, owed, action, result == WORK_FAILED ? failure : NULL);
}
