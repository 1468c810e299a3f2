/*
 * pam_tidynode.so: give a session that pam_slurm_adopt has put into a job what the plugin gives the
 * job's steps. Whatever goes wrong, the login goes on.
 */
#include <errno.h>
#include <fcntl.h>
#include <security/pam_ext.h>
#include <security/pam_modules.h>
#include <security/pam_modutil.h>
#include <syslog.h>

#include "slurm/cgroup_path.h"
#include "state/enter.h"
#include "state/ledger.h"
#include "sys/scope.h"

#define unused __attribute__((unused))

/*
 * The cgroup says which job has adopted us. SLURM_JOB_ID would not do: a user can set it, and it
 * stays when pam_systemd takes the session out of the job again.
 */
static int find_own_cgroup(struct cgroup_name *cgroup)
{
	auto_close int self = open("/proc/self", O_PATH | O_DIRECTORY | O_CLOEXEC);

	return self < 0 ? -errno : cgroup_path_of_process(self, cgroup);
}

/* Returns 1 if this process is in a live job of UID's that the Prolog has recorded, 0, or -errno.
 */
static int find_job(uid_t uid, struct job *job)
{
	auto_ledger struct ledger ledger = { 0 };
	struct cgroup_name cgroup;

	int rc = find_own_cgroup(&cgroup);
	if (rc != CGROUP_IN_JOB)
		return rc < 0 ? rc : 0;

	/* A cgroup that is named by SLUID does not give the job's id. */
	rc = ledger_list(&ledger, cgroup.job_id ?: LEDGER_ANY_JOB);
	for (size_t i = 0; i < ledger.count; i++) {
		if (ledger.names[i].uid != uid)
			continue;

		int found = ledger_find_live(ledger.names[i].id, job);
		if (found == 0 && job->uid == uid &&
		    cgroup_name_is(&cgroup, job->id, job->sluid, NULL))
			return 1;
		if (found < 0 && found != -ENOENT)
			rc = found;
	}
	return rc;
}

static bool set_variable(pam_handle_t *pam, const char *name, const char *value)
{
	char entry[SETUP_NAME_SIZE + PATH_MAX];

	return text_format(entry, sizeof(entry), "%s=%s", name, value) == 0 &&
	       pam_putenv(pam, entry) == PAM_SUCCESS;
}

static bool set_variables(pam_handle_t *pam, const struct job *job)
{
	struct job_variables variables;

	enter_job_variables(job, setup_is_private(&job->setup), &variables);
	for (size_t i = 0; i < variables.count; i++)
		if (!set_variable(pam, variables.items[i].name, variables.items[i].value))
			return false;
	return !variables.tmpdir || (set_variable(pam, "TMPDIR", variables.tmpdir) &&
				     set_variable(pam, ENTER_TMPDIR_VARIABLE, variables.tmpdir));
}

/* Returns NULL, or the reason why the session lacks something that the job's steps have. */
static const char *enter_job(pam_handle_t *pam, const struct job *job, char why[static TEXT_MAX])
{
	if (job->setup.failure[0])
		return job->setup.failure;
	if (!set_variables(pam, job))
		return "cannot set the job's variables";
	if (setup_is_private(&job->setup) &&
	    (enter_job_ipc(job, why) < 0 || enter_job_folders(job, why) < 0))
		return why;
	return NULL;
}

/* sshd shows the message only in an interactive session, so it cannot disturb scp or an MPI. */
static void report_failure(pam_handle_t *pam, int flags, const char *reason)
{
	pam_syslog(pam, LOG_ERR, "the session is not set up like its job: %s", reason);
	if (!((unsigned int)flags & PAM_SILENT))
		(void)pam_error(pam, "tidynode: this session is not set up like its job: %s",
				reason);
}

static const struct passwd *find_user(pam_handle_t *pam)
{
	const void *name = NULL;

	if (pam_get_item(pam, PAM_USER, &name) != PAM_SUCCESS || !name)
		return NULL;
	return pam_modutil_getpwnam(pam, name);
}

int pam_sm_open_session(pam_handle_t *pam, int flags, unused int argc, unused const char **argv)
{
	const struct passwd *user = find_user(pam);
	char why[TEXT_MAX];
	struct job job;

	if (!user || user->pw_uid == 0)
		return PAM_SUCCESS;

	int rc = find_job(user->pw_uid, &job);
	const char *failure = rc > 0 ? enter_job(pam, &job, why) : NULL;
	if (rc < 0)
		failure = text_printed(why, "cannot find the job: %s", record_strerror(rc));
	if (failure)
		report_failure(pam, flags, failure);
	return PAM_SUCCESS;
}

/* The session's mounts go with its last process, and everything else belongs to the job. */
int pam_sm_close_session(unused pam_handle_t *pam, unused int flags, unused int argc,
			 unused const char **argv)
{
	return PAM_SUCCESS;
}
