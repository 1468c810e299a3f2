#include "cleanup/presence.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <slurm/slurm_version.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <utmp.h>

#include "cleanup/cgroup.h"
#include "cleanup/exempt.h"
#include "slurm/controller.h"
#include "state/ledger.h"
#include "state/lock.h"
#include "sys/scope.h"

enum {
	UTMP_FILE_MAX = 16 << 20
};

/* The list of jobs, from its four sources. */

static struct job_status *find_or_add(struct job_list *jobs, uint32_t id, const char *sluid)
{
	struct job_status *status = job_list_find(jobs, id, sluid);
	if (status)
		return status;

	status = array_push(jobs->items, jobs->count);
	if (status) {
		*status = (struct job_status){ .id = id,
					       .uid = JOB_UID_UNKNOWN,
					       .ended_ms = JOB_NEVER,
					       .stepd_started_ms = JOB_NEVER };
		(void)text_copy(status->sluid, sizeof(status->sluid), sluid);
	}
	return status;
}

static int add_past_record(struct job_list *jobs, const struct job *job)
{
	struct job_status *status = find_or_add(jobs, job->id, job->sluid);
	if (!status)
		return -ENOMEM;

	/* Of several runs, the live one gives the owner. */
	if (!status->recorded) {
		status->uid = job->uid;
		(void)text_copy(status->sluid, sizeof(status->sluid), job->sluid);
	}
	status->ending |= job->state == JOB_ENDING;
	status->ended_ms = MAX(status->ended_ms, job->ended_ms);
	return 0;
}

/* The name of a live record says all that is needed of it, but for the SLUID. */
static int add_live_record(struct job_list *jobs, const struct ledger_name *name)
{
	struct job_status *status = find_or_add(jobs, name->id, "");
	if (!status)
		return -ENOMEM;

	status->uid = name->uid;
	status->recorded = true;
	return 0;
}

static int add_records(const struct run *run, const struct ledger *ledger, struct job_list *jobs)
{
	struct job job;
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < ledger->count; i++) {
		const struct ledger_name *name = &ledger->names[i];

		if (name->state != JOB_LIVE && ledger_read(name, &job))
			rc = add_past_record(jobs, &job);
		else if (name->state == JOB_LIVE &&
			 !run_knows_over(run, name->id, name->generation))
			rc = add_live_record(jobs, name);
	}
	return rc;
}

static void add_live_sluids(const struct run *run, const struct ledger *ledger,
			    struct job_list *jobs)
{
	for (size_t i = 0; i < ledger->count; i++) {
		const struct ledger_name *name = &ledger->names[i];

		if (name->state == JOB_LIVE && !run_knows_over(run, name->id, name->generation))
			ledger_read_sluid(name, job_list_find(jobs, name->id, "")->sluid);
	}
}

static bool any_has_sluid(const struct cgroup_jobs *cgroups)
{
	for (size_t i = 0; i < cgroups->count; i++)
		if (cgroups->items[i].name.sluid[0])
			return true;
	return false;
}

/* A job with a live record is live whatever else is found, so that is rarely looked for. */
static bool wants_signs_of(const struct job_list *jobs, enum job_search search, uint32_t id,
			   const char *sluid)
{
	const struct job_status *status = job_list_find(jobs, id, sluid);

	return !status || !status->recorded || search == SEARCH_THOROUGH;
}

static int add_cgroups(const struct run *run, enum job_search search, const struct ledger *ledger,
		       struct job_list *jobs)
{
	auto_cgroup_jobs struct cgroup_jobs cgroups = { 0 };
	int rc = cgroup_jobs_list(&cgroups);

	if (rc < 0)
		(void)text_printed(jobs->unsearched, "cannot list the cgroups: %s", strerror(-rc));
	else if (cgroups.layout == CGROUP_LAYOUT_UNKNOWN)
		(void)text_printed(jobs->unsearched, "unknown cgroup layout at %s",
				   ESCAPED(cgroups.unknown));
	if (search != SEARCH_LOCAL || jobs->unsearched[0] || any_has_sluid(&cgroups))
		add_live_sluids(run, ledger, jobs);

	for (size_t i = 0; i < cgroups.count; i++) {
		const struct cgroup_name *name = &cgroups.items[i].name;
		if (!wants_signs_of(jobs, search, name->job_id, name->sluid) ||
		    cgroup_job_populated(&cgroups.items[i]) == 0)
			continue;

		struct job_status *status = find_or_add(jobs, name->job_id, name->sluid);
		if (!status)
			return -ENOMEM;
		status->in_cgroup = true;
		status->of_other_slurmd |=
			name->node[0] && strcmp(name->node, run->node->name) != 0;
		if (status->uid == JOB_UID_UNKNOWN && name->uid != CGROUP_NO_UID)
			status->uid = name->uid;
	}
	return 0;
}

uint32_t stepd_job_id(const char *socket_name)
{
	const char *underscore = strrchr(socket_name, '_');
	if (!underscore || !isdigit((unsigned char)underscore[1]))
		return 0;

	char *end;
	unsigned long long id = strtoull(underscore + 1, &end, 10);
	return end[0] == '.' && isdigit((unsigned char)end[1]) && id <= UINT32_MAX ? (uint32_t)id
										   : 0;
}

static int64_t peer_started_ms(int socket_fd)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);
	struct proc_stat stat;

	if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return INT64_MAX;

	auto_close int proc_fd = proc_open(peer.pid);
	return proc_fd < 0 || proc_stat_read(proc_fd, &stat) < 0 ? INT64_MAX : stat.started_ms;
}

/*
 * When the step daemon behind a socket started, or JOB_NEVER if the socket has outlived it. If that
 * cannot be told the result is INT64_MAX, so the daemon counts as alive and newer than any Epilog.
 */
static int64_t stepd_started_ms(int spool_fd, const char *socket_name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	/* Without NONBLOCK a stopped daemon, whose backlog fills, would hold us. */
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || text_format(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s",
				  spool_fd, socket_name) < 0)
		return INT64_MAX;

	if (connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0)
		return peer_started_ms(fd);
	return errno == ECONNREFUSED || errno == ENOENT ? JOB_NEVER : INT64_MAX;
}

static int add_stepds_in(const char *spool, enum job_search search, struct job_list *jobs)
{
	auto_closedir DIR *dir = folder_open(AT_FDCWD, spool);
	if (!dir)
		return -errno;

	const char *name = NULL;
	int rc;
	while ((rc = folder_next(dir, &name)) > 0) {
		uint32_t id = stepd_job_id(name);
		int64_t started_ms = id && wants_signs_of(jobs, search, id, "")
					     ? stepd_started_ms(dirfd(dir), name)
					     : JOB_NEVER;
		if (started_ms == JOB_NEVER)
			continue;

		struct job_status *status = find_or_add(jobs, id, "");
		if (!status)
			return -ENOMEM;
		status->stepd_started_ms = MAX(status->stepd_started_ms, started_ms);
	}
	return rc;
}

static void add_stepds(const struct run *run, enum job_search search, struct job_list *jobs)
{
	const struct settings *settings = run->settings;
	char spool[PATH_MAX];

	if (settings->slurmconf_error < 0) {
		(void)text_printed(jobs->unsearched, "cannot read slurm.conf: %s",
				   strerror(-settings->slurmconf_error));
		return;
	}
	int rc = slurmconf_spool_dir(&settings->slurmconf, run->node->name, spool, sizeof(spool));
	if (rc == 0)
		rc = add_stepds_in(spool, search, jobs);
	if (rc < 0)
		(void)text_printed(jobs->unsearched, "cannot look for step daemons in %s: %s",
				   ESCAPED(spool), strerror(-rc));
}

static int ask_controller(const struct run *run, struct controller_jobs *jobs)
{
	struct settings *settings = run->settings;
	struct controller controller = { .node = &settings->node,
					 .timeout_ms = run->config->drain.timeout_ms,
					 .deadline = run->deadline };
	if (settings->controller_error[0])
		return -EHOSTDOWN;

	int rc = controller_list_jobs(&controller, jobs);
	if (rc < 0)
		(void)text_copy(settings->controller_error, sizeof(settings->controller_error),
				controller.error);
	return rc;
}

static int add_answer(struct job_list *jobs, const struct controller_jobs *answer)
{
	for (size_t i = 0; i < jobs->count; i++)
		jobs->items[i].at_controller = AT_CONTROLLER_GONE;

	for (size_t i = 0; i < answer->count; i++) {
		const struct controller_job *job = &answer->items[i];
		struct job_status *status = find_or_add(jobs, job->id, "");
		if (!status)
			return -ENOMEM;
		status->at_controller =
			job->live ? AT_CONTROLLER_RUNNING : AT_CONTROLLER_COMPLETING;
		if (!status->recorded)
			status->uid = job->uid;
	}
	jobs->prolog_at_alloc = answer->prolog_at_alloc;
	return 0;
}

int presence_list_jobs(const struct run *run, enum job_search search, struct job_list *jobs)
{
	auto_controller_jobs struct controller_jobs answer = { 0 };
	auto_ledger struct ledger ledger = { 0 };
	int64_t asked_ms = proc_uptime_ms();

	job_list_free(jobs);
	/* The answer may be seconds old, so the node is searched after it has come. */
	int rc = search == SEARCH_CONTROLLER ? ask_controller(run, &answer) : 0;
	if (rc < 0) {
		(void)text_copy(jobs->error, TEXT_MAX, run->settings->controller_error);
		return rc;
	}

	/* The ledger comes first, since a job has its record before it has a process. */
	rc = ledger_list(&ledger, LEDGER_ANY_JOB) ?: add_records(run, &ledger, jobs);
	if (rc == 0) {
		add_stepds(run, search, jobs);
		rc = add_cgroups(run, search, &ledger, jobs);
	}
	if (rc == 0 && search == SEARCH_CONTROLLER)
		rc = add_answer(jobs, &answer);
	if (rc < 0)
		(void)text_printed(jobs->error, "cannot read the ledger: %s", strerror(-rc));

	for (size_t i = 0; i < jobs->count; i++) {
		struct job_status *status = &jobs->items[i];
		status->own = run->over && status->id == run->over->id;
		status->asked_ms = asked_ms;
		status->search_incomplete = jobs->unsearched[0];
	}
	return rc;
}

void job_list_free(struct job_list *jobs)
{
	free(jobs->items);
	*jobs = (struct job_list){ 0 };
}

/* Whether somebody has a job here. */

bool presence_is_recorded(const struct run *run, struct subject subject, char why[static TEXT_MAX])
{
	auto_ledger struct ledger ledger = { 0 };

	(void)ledger_list(&ledger, LEDGER_ANY_JOB);
	for (size_t i = 0; i < ledger.count; i++) {
		const struct ledger_name *name = &ledger.names[i];
		struct job_status status = { .id = name->id,
					     .uid = name->uid,
					     .recorded = name->state == JOB_LIVE,
					     .ending = name->state == JOB_ENDING,
					     .ended_ms = JOB_NEVER,
					     .stepd_started_ms = JOB_NEVER };

		if (!run_knows_over(run, name->id, name->generation) &&
		    rules_judge_presence(&status, 1, subject, why) == PRESENT_RECORDED)
			return true;
	}
	return false;
}

/* Otherwise a job can hold the node without a step, and so without having had a Prolog. */
static bool prolog_runs_at_allocation(const struct settings *settings)
{
	return settings->slurmconf_error == 0 &&
	       (slurmconf_prolog_at_alloc(&settings->slurmconf) ||
		(SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(26, 5, 0) &&
		 slurmconf_has_flag(&settings->slurmconf, "PrologFlags", "DeferBatch")));
}

static bool ledger_may_be_complete(const struct run *run, const struct job_list *jobs)
{
	return !run->prolog_missed && !rules_ledger_is_in_doubt(jobs) &&
	       prolog_runs_at_allocation(run->settings);
}

bool presence_ledger_is_complete(const struct run *run, const struct job_list *jobs)
{
	return ledger_may_be_complete(run, jobs) && flag_is_set(FLAG_MATCHED);
}

static int match_with_controller(const struct run *run, struct job_list *jobs)
{
	(void)flag_clear(FLAG_MATCHED);

	int rc = presence_list_jobs(run, SEARCH_CONTROLLER, jobs);
	if (rc == 0 && jobs->prolog_at_alloc && ledger_may_be_complete(run, jobs))
		(void)flag_set(FLAG_MATCHED);
	return rc;
}

static bool has_ended_here(const struct job_list *jobs, struct subject subject)
{
	const struct job_status *status =
		subject.kind == SUBJECT_JOB ? job_list_find(jobs, subject.id, "") : NULL;

	return status && status->ended_ms != JOB_NEVER && !jobs->unsearched[0];
}

static enum presence unknown(const struct job_list *jobs, char why[static TEXT_MAX])
{
	(void)text_printed(why, "cannot tell which jobs are on the node: %s", jobs->error);
	return PRESENCE_UNKNOWN;
}

enum presence presence_find(const struct run *run, struct subject subject, struct job_list *jobs,
			    char why[static TEXT_MAX])
{
	/* Each look costs more than the last, and most questions end at the first. */
	if (presence_is_recorded(run, subject, why))
		return PRESENT_RECORDED;
	if (presence_list_jobs(run, SEARCH_LOCAL, jobs) < 0)
		return unknown(jobs, why);

	enum presence presence = rules_judge_presence(jobs->items, jobs->count, subject, why);
	if (presence == PRESENT_RECORDED)
		return presence;
	if (presence == ABSENT &&
	    (has_ended_here(jobs, subject) || presence_ledger_is_complete(run, jobs)))
		return ABSENT;

	char unsearched[TEXT_MAX];
	(void)text_copy(unsearched, sizeof(unsearched), jobs->unsearched);
	if (match_with_controller(run, jobs) == 0)
		return rules_judge_presence(jobs->items, jobs->count, subject, why);
	if (presence == PRESENT_OTHERWISE)
		return presence;

	(void)unknown(jobs, why);
	if (unsearched[0])
		(void)text_append(why, TEXT_MAX, "; %s", unsearched);
	return PRESENCE_UNKNOWN;
}

/* Whether they have work outside Slurm. */

/* Returns 1 with WHY filled if PID is OWNER's and is such work, 0 if not, or -errno. */
static int is_outside_work(const struct config *config, const struct job *owner, pid_t pid,
			   enum condor_jobs *condor, char why[static TEXT_MAX])
{
	static const char *const kinds[] = {
		[PROTECTED_BY_CONDOR] = "an HTCondor job",
		[PROTECTED_BY_CGROUP] = "a protected cgroup",
		[PROTECTED_BY_LOGIN] = "a login session",
	};
	struct proc_status status;

	auto_close int proc_fd = proc_open_status(pid, &status);
	int rc = MIN(proc_fd, 0);
	if (rc == 0 && (!owner || status.uid == owner->uid) && !proc_is_dead(&status))
		rc = exempt_find_protection(config, proc_fd, &status, condor);
	if (rc < 0)
		return rc == -ESRCH ? 0 : rc;
	if (!kinds[rc])
		return 0;

	(void)text_printed(why, "pid %d (%s) is in %s", pid, ESCAPED(status.name), kinds[rc]);
	return 1;
}

/* Not through getutent(), which waits for a lock that any user can hold. */
static int find_login_record(const struct job *owner, char why[static TEXT_MAX])
{
	auto_free char *records = NULL;
	ssize_t length = file_load(AT_FDCWD, _PATH_UTMP, UTMP_FILE_MAX, &records);
	if (length < 0)
		return length == -ENOENT ? 0 : (int)length;

	for (size_t at = 0; at + sizeof(struct utmp) <= (size_t)length; at += sizeof(struct utmp)) {
		struct utmp entry;
		memcpy(&entry, records + at, sizeof(entry));
		if (entry.ut_type != USER_PROCESS ||
		    (owner && strncmp(entry.ut_user, owner->user, sizeof(entry.ut_user)) != 0))
			continue;

		auto_close int proc_fd = proc_open(entry.ut_pid);
		if (proc_fd != -ESRCH) {
			(void)text_printed(why, "pid %d is in a login session", entry.ut_pid);
			return 1;
		}
	}
	return 0;
}

enum presence presence_outside_slurm(struct absence *absence)
{
	const struct config *config = absence->run->config;
	const struct job *owner = absence->owner;
	enum condor_jobs condor = CONDOR_NOT_ASKED;
	auto_pids struct pids pids = { 0 };

	if (owner && !proc_user_has_any(owner->uid))
		return ABSENT;

	int rc = proc_list(&pids);
	for (size_t i = 0; rc == 0 && i < pids.count; i++)
		rc = is_outside_work(config, owner, pids.items[i], &condor, absence->why);
	if (rc == 0 && config->logins == CONFIG_LOGINS_KEEP)
		rc = find_login_record(owner, absence->why);
	if (rc >= 0)
		return rc ? PRESENT_OTHERWISE : ABSENT;

	(void)text_printed(absence->why, "cannot look for work outside Slurm: %s", strerror(-rc));
	return PRESENCE_UNKNOWN;
}

/* Holding on to an absence. */

static struct subject subject_of(const struct absence *absence)
{
	if (absence->owner)
		return (struct subject){ SUBJECT_USER, absence->owner->uid };
	return (struct subject){ .kind = SUBJECT_ANYONE };
}

enum presence presence_lock_if_absent(struct absence *absence, const struct run *run,
				      const struct job *owner)
{
	absence->run = run;
	absence->owner = owner;
	/* Epilogs that all queued for the lock would find each other ended, and sweep in turn. */
	if (run_is_hook(run) && presence_is_recorded(run, subject_of(absence), absence->why))
		return PRESENT_RECORDED;

	absence->lock =
		lock_take(owner ? LOCK_USER(owner->uid) : LOCK_IDLE, LOCK_EXCLUSIVE, run->deadline);
	if (absence->lock < 0) {
		(void)text_printed(absence->why, "cannot take the lock: %s",
				   strerror(-absence->lock));
		return PRESENCE_UNKNOWN;
	}

	enum presence presence =
		presence_find(run, subject_of(absence), &absence->jobs, absence->why);
	return presence == ABSENT ? presence_outside_slurm(absence) : presence;
}

static bool job_has_started(const struct absence *absence)
{
	auto_job_list struct job_list now = { 0 };
	char why[TEXT_MAX];

	if (presence_list_jobs(absence->run, SEARCH_LOCAL, &now) < 0)
		return true;

	for (size_t i = 0; i < now.count; i++) {
		struct job_status *status = &now.items[i];
		const struct job_status *known =
			job_list_find(&absence->jobs, status->id, status->sluid);

		/* What the controller said of a job without a record still holds. */
		if (known && !status->recorded) {
			status->uid = known->uid;
			status->at_controller = known->at_controller;
			status->asked_ms = known->asked_ms;
		}
		if (rules_job_is_live(status) &&
		    rules_judge_presence(status, 1, subject_of(absence), why) != ABSENT)
			return true;
	}
	return false;
}

bool absence_has_ended(struct absence *absence)
{
	return (absence->ends_with_any_process && proc_user_has_any(absence->owner->uid)) ||
	       job_has_started(absence) || presence_outside_slurm(absence) != ABSENT;
}

void absence_release(struct absence *absence)
{
	close_fdp(&absence->lock);
	job_list_free(&absence->jobs);
}
