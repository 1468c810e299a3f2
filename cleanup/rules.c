/*
 * The second of the three files that an audit reads. epilog/epilog.c says when a question is asked,
 * and this file answers it: may this user, process, IPC object or file go? Every function is pure.
 * Others gather the facts, and cleanup/destroy.c acts on the answer.
 *
 * Whatever cannot be found out counts as a reason to spare: a process or file whose facts cannot be
 * read never comes here, and stays. The verdict SWEEP_REMOVED means that the thing may go.
 */
#include "cleanup/rules.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "sys/scope.h"
#include "sys/units.h"

enum {
	NOBODY = 65534,
	/* How far ahead a file's time may honestly be: a long sweep, or a file server's clock. */
	FUTURE_SLACK_S = 24 * 60 * 60,
};

/*
 * Is this user exempt? Only what belongs to an exempt user's jobs alone is ever removed: what is in
 * a job's cgroup and in its own folders. If a lookup fails, the cleanup waits for a later try.
 */

bool rules_uid_is_exempt(const struct config *config, uid_t uid, char why[static TEXT_MAX])
{
	int64_t listed;

	why[0] = '\0';
	if (uid == 0 || uid < config->min_uid)
		(void)text_printed(why, "exempt: below min_uid");
	else if (uid == NOBODY)
		(void)text_printed(why, "exempt: nobody");
	for (size_t i = 0; !why[0] && i < config->exempt_users.count; i++)
		if (number_parse(config->exempt_users.items[i], uid, uid, &listed) == 0)
			(void)text_printed(why, "exempt: in exempt_users");
	return why[0];
}

enum exemption rules_judge_user(const struct config *config, const struct user_facts *user,
				char why[static TEXT_MAX])
{
	if (rules_uid_is_exempt(config, user->uid, why))
		return EXEMPT;

	if (user->is_slurm_user)
		(void)text_printed(why, "exempt: SlurmUser");
	else if (user->in_exempt_users)
		(void)text_printed(why, "exempt: in exempt_users");
	else if (user->exempt_group)
		(void)text_printed(why, "exempt: in group %s", ESCAPED(user->exempt_group));
	if (why[0])
		return EXEMPT;

	(void)text_copy(why, TEXT_MAX, user->failure);
	return user->failure[0] ? EXEMPTION_UNKNOWN : NOT_EXEMPT;
}

/* A set has ranges only with `subuids = yes`, and never one that overlaps another user's ids. */
bool uid_set_overlaps(const struct uid_set *set, struct uid_range range)
{
	for (size_t i = 0; i < set->range_count; i++)
		if (set->ranges[i].first <= range.last && range.first <= set->ranges[i].last)
			return true;
	return false;
}

bool uid_set_has(const struct uid_set *set, uid_t uid)
{
	return uid == set->uid || uid_set_overlaps(set, (struct uid_range){ uid, uid });
}

/*
 * Is this job live? There are four sources of evidence: the ledger, in which each Prolog records
 * its job; Slurm's cgroups; the sockets of its step daemons; and its controller. The controller is
 * asked unless the ledger is known to hold every job of the node. If it must be asked and does not
 * answer, nobody counts as absent.
 */

struct job_status *job_list_find(const struct job_list *jobs, uint32_t id, const char *sluid)
{
	for (size_t i = 0; i < jobs->count; i++) {
		struct job_status *job = &jobs->items[i];
		if (id ? job->id == id : sluid[0] && strcmp(job->sluid, sluid) == 0)
			return job;
	}
	return NULL;
}

/* A requeued job comes back under its id, and Slurm 22.05 may then skip the Prolog. */
static bool has_started_again(const struct job_status *job)
{
	return job->stepd_started_ms > job->ended_ms ||
	       (job->at_controller == AT_CONTROLLER_RUNNING && job->asked_ms > job->ended_ms);
}

bool rules_job_is_live(const struct job_status *job)
{
	/* Its Prolog has recorded it and no Epilog has begun, or it is another slurmd's. */
	if (job->recorded || job->of_other_slurmd)
		return true;
	/* It is the job that we are cleaning up after. */
	if (job->own)
		return false;
	/* Its Epilog has begun. */
	if (job->ended_ms != JOB_NEVER)
		return has_started_again(job);
	/* It has no record, but a step daemon of it answers. */
	if (job->stepd_started_ms != JOB_NEVER)
		return true;

	/* What is left is its cgroup, and whether all cgroups and sockets could be searched. */
	switch (job->at_controller) {
	case AT_CONTROLLER_RUNNING:
		return true;
	case AT_CONTROLLER_COMPLETING: /* it may be saving its work until KillWait is over */
		return job->in_cgroup || job->search_incomplete;
	case AT_CONTROLLER_GONE:
		return job->in_cgroup && job->search_incomplete;
	default:
		return job->in_cgroup;
	}
}

bool rules_job_is_unrecorded(const struct job_status *job)
{
	return !job->recorded && rules_job_is_live(job);
}

bool rules_job_is_supervised(const struct job_status *job)
{
	return job->stepd_started_ms != JOB_NEVER || job->of_other_slurmd;
}

bool rules_job_may_be_lost(const struct job_status *job)
{
	return job->recorded && !rules_job_is_supervised(job) &&
	       !(job->search_incomplete && job->in_cgroup);
}

/* A job whose Epilog never ran counts as over only once the controller says that it is gone. */
bool rules_job_is_lost(const struct job_status *here, const struct job_status *asked)
{
	return here && rules_job_may_be_lost(here) && asked &&
	       asked->at_controller == AT_CONTROLLER_GONE;
}

bool rules_ledger_is_in_doubt(const struct job_list *jobs)
{
	for (size_t i = 0; i < jobs->count; i++)
		if (rules_job_is_unrecorded(&jobs->items[i]))
			return true;
	return jobs->unsearched[0];
}

/* Does this job, this user or anybody at all have a live job here? */

static bool concerns(const struct job_status *job, struct subject subject)
{
	if (subject.kind == SUBJECT_ANYONE)
		return true;
	return subject.id == (subject.kind == SUBJECT_JOB ? job->id : job->uid);
}

static enum presence presence_by(const struct job_status *job, struct subject subject)
{
	/* An Epilog that is still at its job scope comes to the wider scopes after us. */
	bool comes_after_us = job->ending && !job->own && subject.kind != SUBJECT_JOB;

	if (!rules_job_is_live(job))
		return comes_after_us && concerns(job, subject) ? PRESENT_RECORDED : ABSENT;
	if (concerns(job, subject))
		return job->recorded ? PRESENT_RECORDED : PRESENT_OTHERWISE;
	/* A live job whose owner is not known may be anybody's. */
	if (subject.kind == SUBJECT_USER && job->uid == JOB_UID_UNKNOWN)
		return PRESENCE_UNKNOWN;
	return ABSENT;
}

enum presence rules_judge_presence(const struct job_status *jobs, size_t count,
				   struct subject subject, char why[static TEXT_MAX])
{
	enum presence verdict = ABSENT;

	why[0] = '\0';
	for (const struct job_status *job = jobs; count > 0; job++, count--) {
		enum presence presence = presence_by(job, subject);
		/* The most certain reason is told, and that is the first in the enum. */
		if (presence == ABSENT || (verdict != ABSENT && presence >= verdict))
			continue;

		const char *name = job->id ? TEXT("%" PRIu32, job->id) : job->sluid;
		verdict = presence;
		if (presence == PRESENCE_UNKNOWN)
			(void)text_printed(why, "the owner of job %s is unknown", name);
		else
			(void)text_printed(why, "job %s is %s", name,
					   rules_job_is_live(job) ? "still on the node"
								  : "ending too");
	}
	return verdict;
}

/*
 * Is this process protected? One that is protected is never killed as a user's leftover. Unless it
 * is merely below a step daemon, it also makes its owner present, so that nothing else of theirs
 * goes either. With `logins = keep`, so does a live session in utmp.
 */

enum protection rules_protection_by_ancestor(const struct config *config,
					     const struct proc_status *process,
					     const struct proc_status *ancestor)
{
	static const char *const login_daemons[] = { "sshd", "sshd-session", "login" };

	/* Anybody can give their own process such a name, and a job may start its own HTCondor. */
	if (ancestor->uid == process->uid)
		return UNPROTECTED;
	if (strcmp(ancestor->name, "slurmstepd") == 0)
		return PROTECTED_BY_STEPD;
	if (strcmp(ancestor->name, "condor_starter") == 0)
		return PROTECTED_BY_CONDOR;
	if (config->logins == CONFIG_LOGINS_KEEP &&
	    text_index(login_daemons, ARRAY_SIZE(login_daemons), ancestor->name) >= 0)
		return PROTECTED_BY_LOGIN;
	return UNPROTECTED;
}

/*
 * HTCondor has Docker start its container jobs, so those have no condor_starter above them. While
 * any condor_starter runs on the node, whatever is below such a shim counts as HTCondor's job.
 */
bool rules_is_container_shim(const struct proc_status *ancestor)
{
	/* The kernel cuts a name to 15 characters. */
	static const char *const shims[] = { "containerd-shim", "docker-containe", "conmon" };

	return ancestor->uid == 0 && text_index(shims, ARRAY_SIZE(shims), ancestor->name) >= 0;
}

/* An ordinary user can give a process that name, but cannot run it under a system account. */
bool rules_is_condor_starter(const struct config *config, const struct proc_status *process)
{
	return strcmp(process->name, "condor_starter") == 0 &&
	       (process->uid == 0 || process->uid < config->min_uid);
}

enum protection rules_protection_by_cgroups(const struct config *config, char *text)
{
	for (char *line; (line = strsep(&text, "\n"));) {
		const char *colon = strstr(line, ":/");
		if (!colon)
			continue;

		const char *path = colon + 1;
		for (size_t i = 0; i < config->protect_cgroups.count; i++)
			if (fnmatch(config->protect_cgroups.items[i], path, FNM_LEADING_DIR) == 0)
				return PROTECTED_BY_CGROUP;
		if (config->logins == CONFIG_LOGINS_KEEP &&
		    fnmatch("/user.slice/user-*.slice/session-*.scope", path,
			    FNM_PATHNAME | FNM_LEADING_DIR) == 0)
			return PROTECTED_BY_LOGIN;
	}
	return UNPROTECTED;
}

/* May this process be killed? The question is asked again before each signal. */

/* After a job: whatever is in its cgroup, whoever owns it and whatever else protects it. */
enum process_verdict rules_judge_job_process(const struct process_facts *process)
{
	/* A user can name a process slurmstepd, but cannot make it root's. */
	bool runs_the_hook =
		process->status->uid == 0 &&
		(strcmp(process->status->name, "slurmstepd") == 0 || process->in_our_cgroups);

	if (!process->in_the_job || process->is_kernel_thread)
		return PROCESS_UNRELATED;
	return runs_the_hook || process->is_our_ancestor ? PROCESS_OURS : PROCESS_KILL;
}

/*
 * A process in a job's cgroup stays if that job is live, or is not known at all (JOB is NULL). If
 * the job is over, the process is left to that job's own scope, provided that this will run.
 */
static bool is_left_to_job(const struct config *config, const struct job_status *job)
{
	if (!job || !job->id || rules_job_is_live(job))
		return true;
	return (config->scopes & CONFIG_SCOPE_JOB) && (job->own || job->ended_ms != JOB_NEVER);
}

/* After a user's last job: each process whose real uid is theirs, unless it may be some job's. */
enum process_verdict rules_judge_user_process(const struct config *config,
					      const struct uid_set *user,
					      const struct job_list *jobs,
					      const struct process_facts *process)
{
	const struct cgroup_name *cgroup = &process->cgroup;

	if (!uid_set_has(user, process->status->uid))
		return PROCESS_UNRELATED;
	if (process->protection != UNPROTECTED || process->location == CGROUP_UNKNOWN)
		return PROCESS_SPARED;
	if (process->location == CGROUP_IN_JOB &&
	    is_left_to_job(config, job_list_find(jobs, cgroup->job_id, cgroup->sluid)))
		return PROCESS_SPARED;
	return process->is_our_ancestor ? PROCESS_OURS : PROCESS_KILL;
}

/*
 * What about a process that holds a GPU after its job? The question is asked only about GPUs that
 * no live job has. Whatever is in a job's cgroup is left to that job's scope.
 */

/* A job also has work outside its cgroup: an action's daemon, an MPS server, a Docker container. */
static bool may_work_for(const struct job_status *job, const struct holder_facts *holder)
{
	bool is_owners = job->uid == holder->status->uid || job->uid == JOB_UID_UNKNOWN;

	/* Anybody can name a job in their environment, so that counts only for some. */
	if (holder->started_for && holder->started_for == job->id)
		return is_owners || holder->is_exempt;
	/* Without a cgroup, nothing tells a job's processes from its owner's others. */
	return is_owners && (!job->in_cgroup || holder->in_container || holder->holds_taken_gpu);
}

/* A container with one of these may be restarted at any time. Names are cut to 15 characters. */
static bool is_gpu_daemon(const struct proc_status *process)
{
	static const char *const daemons[] = { "nvidia-persiste",
					       "nvidia-smi",
					       "nvidia-cuda-mps",
					       "nv-hostengine",
					       "nv-fabricmanage",
					       "dcgm-exporter",
					       "gpud",
					       "gpuagent",
					       "rdcd" };

	return text_index(daemons, ARRAY_SIZE(daemons), process->name) >= 0;
}

enum gpu_holder rules_judge_gpu_holder(const struct config *config, const struct job_list *jobs,
				       const struct holder_facts *holder)
{
	if (holder->location == CGROUP_IN_JOB) {
		const struct job_status *job =
			job_list_find(jobs, holder->cgroup.job_id, holder->cgroup.sluid);

		return job && !rules_job_is_live(job) && !config->processes.enabled
			       ? HOLDER_EXEMPT
			       : HOLDER_OTHER_WORK;
	}
	if (holder->location == CGROUP_UNKNOWN || holder->protection != UNPROTECTED ||
	    (holder->in_container && holder->holds_taken_gpu))
		return HOLDER_OTHER_WORK;
	for (size_t i = 0; i < jobs->count; i++)
		if (rules_job_is_live(&jobs->items[i]) && may_work_for(&jobs->items[i], holder))
			return HOLDER_OTHER_WORK;

	if (!holder->is_exempt)
		return HOLDER_STRAY;
	return holder->in_container && holder->began_after_job && !is_gpu_daemon(holder->status)
		       ? HOLDER_CONTAINER
		       : HOLDER_EXEMPT;
}

enum process_verdict rules_judge_gpu_process(enum gpu_holder holder,
					     const struct process_facts *process)
{
	if (holder != HOLDER_STRAY)
		return holder == HOLDER_NONE ? PROCESS_UNRELATED : PROCESS_SPARED;
	return process->is_our_ancestor ? PROCESS_OURS : PROCESS_KILL;
}

/*
 * May this IPC object go? In a job's own IPC namespace all do. In the node's, those do that the
 * user owns, or made and gave to anyone else: its creator can always take it back.
 */

bool rules_ipc_may_go(const struct uid_set *user, uid_t owner, uid_t creator)
{
	return !user || uid_set_has(user, owner) || uid_set_has(user, creator);
}

/*
 * May this file go? The walk that asks follows no link and crosses no mount. It never removes the
 * configured folder at which it starts, and removes a folder only once that is empty.
 */

static bool matches(char *const *globs, const char *name)
{
	for (char *const *glob = globs; glob && *glob; glob++)
		if (fnmatch(*glob, name, 0) == 0)
			return true;
	return false;
}

/*
 * Another owner's entry always stays. Their folder is searched for the user's entries if anyone
 * else can enter it. That includes its group, since a job may have had groups that its user lacks.
 */
static enum sweep_verdict judge_anothers(const struct file_facts *file)
{
	bool closed = S_ISDIR(file->mode) && !(file->mode & (S_IXGRP | S_IXOTH));

	return closed ? SWEEP_CLOSED : SWEEP_OTHER_OWNER;
}

/* In a swept folder, after a user's last job: their entries, unless `keep` names them. */
static enum sweep_verdict judge_by_owner(const struct file_rule *rule,
					 const struct file_facts *file)
{
	bool owned = uid_set_has(rule->uids, file->uid);

	if ((owned || S_ISDIR(file->mode)) && matches(rule->keep, file->name))
		return SWEEP_KEEP_GLOB;
	return owned ? SWEEP_REMOVED : judge_anothers(file);
}

/* A user can set two of the times, and must not keep a file for ever by dating it ahead. */
static int64_t newest_time(const struct file_facts *file, int64_t now_s)
{
	int64_t newest_s = MAX(file->changed_s, file->born_s);

	if (file->accessed_s <= now_s + FUTURE_SLACK_S)
		newest_s = MAX(newest_s, file->accessed_s);
	if (file->modified_s <= now_s + FUTURE_SLACK_S)
		newest_s = MAX(newest_s, file->modified_s);
	return newest_s;
}

/* In a swept folder: an absent user's entries that are older than max_age, despite `keep`. */
static enum sweep_verdict judge_by_age(const struct file_rule *rule, const struct file_facts *file)
{
	if (!uid_set_has(rule->uids, file->uid))
		return judge_anothers(file);
	if (newest_time(file, rule->now_s) >= rule->now_s - rule->max_age_s)
		return SWEEP_RECENT;
	return SWEEP_REMOVED;
}

/* In a job's own folder and in the trash: everything, whoever owns it, if the folder is the job's.
 */
static enum sweep_verdict judge_all(const struct file_rule *rule, const struct file_facts *file)
{
	/* The top is the job's folder itself. */
	if (file->at_top && rule->uids && !uid_set_has(rule->uids, file->uid))
		return S_ISDIR(file->mode) ? SWEEP_CLOSED : SWEEP_OTHER_OWNER;
	return SWEEP_REMOVED;
}

/* The folder is the job's if it is its user's, or root's in a place where only root can rename. */
struct uid_set rules_job_dir_owners(uid_t uid, bool parent_trusted)
{
	const struct uid_set user_or_root = { uid, .range_count = 1, .ranges = { { 0, 0 } } };

	return parent_trusted ? user_or_root : (struct uid_set){ .uid = uid };
}

/*
 * A `per = user` folder goes like a job's, after its user's last job on this node. Where nodes
 * share it, the user's jobs on other nodes may still need it.
 */
bool rules_scratch_may_go(const struct scratch *folder, bool is_local)
{
	return is_local || !folder->must_be_local;
}

enum sweep_verdict rules_judge_file(const struct file_rule *rule, const struct file_facts *file)
{
	enum sweep_verdict verdict;

	/* Scratch that a job has asked to keep may lie in a swept folder. */
	if (S_ISDIR(file->mode) && matches(rule->kept_scratch, file->name))
		verdict = SWEEP_KEEP_GLOB;
	else if (rule->kind == FILES_BY_OWNER)
		verdict = judge_by_owner(rule, file);
	else if (rule->kind == FILES_BY_AGE)
		verdict = judge_by_age(rule, file);
	else
		verdict = judge_all(rule, file);

	/* That is `directories = no`. */
	if (verdict == SWEEP_REMOVED && rule->keep_folders && S_ISDIR(file->mode))
		return SWEEP_KEEP_FOLDERS;
	return verdict;
}

bool rules_enter_folder(enum sweep_verdict verdict)
{
	return verdict != SWEEP_CLOSED && verdict != SWEEP_KEEP_GLOB;
}

/*
 * While other users have jobs here, one of them may be using a file or folder that its owner has
 * left open to them. If it is locked, with flock() or fcntl(), it stays and the sweep is owed.
 */
bool rules_lock_matters(const struct file_rule *rule, const struct file_facts *file)
{
	return rule->others_have_jobs && file->path_is_open && (file->mode & (S_IRWXG | S_IRWXO)) &&
	       (S_ISREG(file->mode) || S_ISDIR(file->mode)) && uid_set_has(rule->uids, file->uid);
}

/*
 * When a mount is detached, the files on it are left whole. Any mount in a job's own folder is. So
 * is a user's FUSE mount that hides such a folder, as one on /scratch/alice hides
 * /scratch/alice/job_7. In a swept folder only the user's own FUSE mounts are, once their servers
 * have been killed.
 */
bool rules_mount_may_go(const struct file_rule *rule, const char *name, uid_t owner)
{
	if (rule->kind == FILES_BY_OWNER)
		return rule->processes_are_gone && owner != 0 && uid_set_has(rule->uids, owner) &&
		       !matches(rule->keep, name);
	return rule->kind == FILES_ALL;
}
