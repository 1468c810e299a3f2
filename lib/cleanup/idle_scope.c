#include "cleanup/scope.h"

#include <fcntl.h>
#include <unistd.h>

#include "cleanup/action.h"
#include "cleanup/vacancy.h"
#include "cleanup/worker.h"
#include "ledger/mark.h"

static int drop_caches(struct sweep *sweep, void *data)
{
	(void)data;
	if (sweep->mode == SWEEP_DRY_RUN)
		return 0;

	/* Only clean pages are dropped. */
	sync();
	return file_write(AT_FDCWD, "/proc/sys/vm/drop_caches", "3\n");
}

static bool wants_caches_dropped(const struct pass *pass)
{
	return pass_has_scope(pass, CONFIG_SCOPE_IDLE) && pass->config->idle.drop_caches;
}

static int skip(struct pass *pass, const struct debt *debt, const char *why)
{
	event_set_scope(&pass->event, SCOPE_IDLE, RESULT_SKIPPED, why);
	pass_paid(pass, debt);
	return 0;
}

/* With nothing to do there is nothing to prove. The mark is kept right for actions added later. */
static void note_if_empty(const struct pass *pass)
{
	char why[TEXT_MAX];

	if (pass->hook_job_id &&
	    !presence_is_recorded(pass, (struct subject){ .kind = SUBJECT_ANYONE }, why))
		(void)mark_clear(MARK_BUSY);
}

static int tidy_idle_node(struct pass *pass, struct vacancy *vacancy, struct debt *debt)
{
	struct worker worker = { .work = drop_caches,
				 .must_give_way = vacancy_is_over,
				 .data = vacancy };
	char why[TEXT_MAX];

	int rc = wants_caches_dropped(pass) ? worker_run(pass, &worker) : 0;
	if (rc < 0 && !worker_was_stopped(rc))
		event_add_problem(&pass->event, "cannot drop the caches: %s",
				  worker_explain(pass, rc, why));
	if (!worker_was_stopped(rc))
		rc = actions_run(pass, ACTION_AFTER, CONFIG_SCOPE_IDLE, &debt->job);
	if (rc < 0)
		return vacancy_defer(pass, SCOPE_IDLE, debt, PRESENCE_UNKNOWN,
				     worker_explain(pass, rc, why));

	if (pass->hook_job_id || pass_may_destroy(pass))
		(void)mark_clear(MARK_BUSY);
	event_set_scope(&pass->event, SCOPE_IDLE, RESULT_DONE, "");
	pass_paid(pass, debt);
	return 0;
}

int idle_scope(struct pass *pass, const struct job *job)
{
	auto_vacancy struct vacancy vacancy = VACANCY_NONE;
	struct debt debt = { .kind = DEBT_IDLE, .job = *job };

	if (!wants_caches_dropped(pass) && !actions_exist(pass->config, CONFIG_SCOPE_IDLE)) {
		note_if_empty(pass);
		return skip(pass, &debt,
			    pass_has_scope(pass, CONFIG_SCOPE_IDLE) ? "nothing is asked for"
								    : "not in scopes");
	}

	enum presence presence = vacancy_claim(&vacancy, pass, NULL);
	if (presence != ABSENT)
		return vacancy_defer(pass, SCOPE_IDLE, &debt, presence, vacancy.why);
	if (pass->hook_job_id && !pass->prolog_missed && !mark_is_set(MARK_BUSY))
		return skip(pass, &debt, "another Epilog has done it");
	return tidy_idle_node(pass, &vacancy, &debt);
}
