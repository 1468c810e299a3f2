#include "cleanup/scope.h"

#include <errno.h>

#include "cleanup/account.h"
#include "cleanup/action.h"
#include "cleanup/folders.h"
#include "cleanup/shelter.h"
#include "cleanup/vacancy.h"
#include "cleanup/worker.h"
#include "ledger/mark.h"
#include "sweep/ipc.h"

#define PROCESS_CAUSE(uid) TEXT("user.%u.process", (uid))

struct visit {
	struct vacancy vacancy; /* first, for vacancy_is_over() */
	struct account account;
	struct worker worker;
	_Atomic int doubt; /* why a process was spared unjudged, which leaves it owed */
};

/* Whether a process in the cgroup NAME is left to its job: a live one, or one still to clean. */
static bool belongs_to_job(const struct vacancy *vacancy, const struct cgroup_name *name)
{
	const struct resident *resident = census_find(&vacancy->census, name->job_id, name->sluid);

	if (!resident || !resident->id || resident_is_live(resident))
		return true;
	return pass_has_scope(vacancy->pass, CONFIG_SCOPE_JOB) &&
	       (resident->own || resident->ended_ms != RESIDENT_NEVER);
}

/* Returns whether the process is somebody else's business, or -errno. */
static int is_protected(const struct vacancy *vacancy, int proc_fd,
			const struct proc_status *status)
{
	struct cgroup_name name;

	int place = cgroup_path_of_process(proc_fd, &name);
	if (place < 0)
		return place;
	if (place == CGROUP_UNKNOWN || (place == CGROUP_IN_JOB && belongs_to_job(vacancy, &name)))
		return true;

	int shelter = shelter_of(vacancy->pass->config, proc_fd, status);
	return shelter < 0 ? shelter : shelter != SHELTER_NONE;
}

static bool spare(int proc_fd, const struct proc_status *status, void *data)
{
	struct visit *visit = data;
	int rc = is_protected(&visit->vacancy, proc_fd, status);

	if (rc < 0 && rc != -ESRCH && rc != -ENOENT)
		visit->doubt = rc;
	return rc != 0;
}

static int end_processes(struct sweep *sweep, void *data)
{
	struct visit *visit = data;
	int rc =
		process_end_of_user(sweep, &visit->account.uids, visit->worker.waits, spare, visit);

	return rc < 0 ? rc : visit->doubt;
}

static int remove_belongings(struct sweep *sweep, void *data)
{
	const struct visit *visit = data;
	const struct pass *pass = visit->vacancy.pass;
	const struct uid_set *uids = &visit->account.uids;

	int ipc_rc = pass->config->ipc.enabled ? ipc_remove_of_user(sweep, uids) : 0;
	int files_rc = folders_sweep(pass, sweep,
				     &(struct policy){ .rule = POLICY_BY_OWNER, .uids = uids });
	return ipc_rc < 0 ? ipc_rc : files_rc;
}

/* The processes go first, or they would make new files behind the sweep. */
static int sweep_user(struct pass *pass, struct visit *visit, char why[static TEXT_MAX])
{
	const struct job *job = visit->vacancy.owner;
	int process_rc = 0;

	visit->worker = (struct worker){ .work = end_processes,
					 .must_give_way = vacancy_is_over,
					 .data = visit };
	if (pass->config->processes.enabled &&
	    (user_has_process(job->uid) || visit->account.uids.range_count > 0))
		process_rc = worker_end_processes(pass, &visit->worker, job,
						  PROCESS_CAUSE(job->uid), why);
	else
		pass_clear_fault(pass, PROCESS_CAUSE(job->uid));
	if (worker_was_stopped(process_rc))
		return process_rc;

	visit->worker.work = remove_belongings;
	int rc = worker_run(pass, &visit->worker);
	if (rc == 0 || (process_rc < 0 && !worker_was_stopped(rc)))
		return process_rc;
	(void)worker_explain(pass, rc, why);
	return rc;
}

/*
 * Of a user's jobs that end together, each may find them absent, and a sweep that fails is tried
 * again and again. The actions are not repeated for either.
 */
static int run_actions(struct pass *pass, const struct job *job, int sweep_rc)
{
	bool may_have_run = pass->hook_job_id ? !pass->prolog_missed : sweep_rc < 0;
	if (may_have_run && !mark_is_set(MARK_USER(job->uid)))
		return 0;

	int rc = actions_run(pass, ACTION_AFTER, CONFIG_SCOPE_USER, job);
	if (rc == 0 && (pass->hook_job_id || pass_may_destroy(pass)))
		(void)mark_clear(MARK_USER(job->uid));
	return rc;
}

static int conclude(struct pass *pass, const struct debt *debt, enum event_result result,
		    const char *why)
{
	event_set_scope(&pass->event, SCOPE_USER, result, why);
	pass_clear_fault(pass, PROCESS_CAUSE(debt->job.uid));
	pass_paid(pass, debt);
	return 0;
}

static int visit_absent_user(struct pass *pass, struct visit *visit, struct debt *debt)
{
	struct account *account = &visit->account;
	char why[TEXT_MAX] = "";
	struct deadline next_look = deadline_in(WORKER_LOOK_INTERVAL_MS);
	int rc = 0;

	if (account->standing == ORDINARY)
		account_look_up(pass, &debt->job, account);
	if (account->standing == STANDING_UNKNOWN)
		return vacancy_defer(pass, SCOPE_USER, debt, PRESENCE_UNKNOWN, account->why);

	/* The name service may have taken seconds, and work outside Slurm waits for no lock. */
	if (deadline_passed(next_look) && shelter_find(pass->config, &debt->job, why) != ABSENT)
		return vacancy_defer(pass, SCOPE_USER, debt, PRESENT_OTHERWISE, why);

	if (account->standing == ORDINARY)
		rc = sweep_user(pass, visit, why);
	if (!worker_was_stopped(rc) && run_actions(pass, &debt->job, rc) < 0) {
		rc = -ETIME;
		(void)worker_explain(pass, rc, why);
	}
	if (rc < 0)
		return vacancy_defer(pass, SCOPE_USER, debt, PRESENCE_UNKNOWN, why);
	return conclude(pass, debt, account->standing == ORDINARY ? RESULT_DONE : RESULT_SKIPPED,
			account->why);
}

static void visit_end(struct visit *visit)
{
	vacancy_release(&visit->vacancy);
}

int user_scope(struct pass *pass, const struct job *job)
{
	__attribute__((cleanup(visit_end))) struct visit visit = { .vacancy.lock = -1 };
	struct debt debt = { .kind = DEBT_USER, .job = *job };
	struct account *account = &visit.account;

	if (!pass_has_scope(pass, CONFIG_SCOPE_USER))
		(void)text_printed(account->why, "not in scopes");
	if (account->why[0] || account_is_plainly_exempt(pass->config, job->uid, account->why))
		account->standing = EXEMPT;
	if (account->standing == EXEMPT && !actions_exist(pass->config, CONFIG_SCOPE_USER))
		return conclude(pass, &debt, RESULT_SKIPPED, account->why);

	enum presence presence = vacancy_claim(&visit.vacancy, pass, job);
	if (presence == ABSENT)
		return visit_absent_user(pass, &visit, &debt);
	return vacancy_defer(pass, SCOPE_USER, &debt, presence, visit.vacancy.why);
}
