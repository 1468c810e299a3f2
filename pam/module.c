/*
 * pam_tidynode.so: give a session that pam_slurm_adopt has put into a job what the plugin gives the
 * job's steps. Whatever goes wrong, the login goes on.
 */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <security/pam_ext.h>
#include <security/pam_modules.h>
#include <security/pam_modutil.h>
#include <sys/wait.h>
#include <syslog.h>

#include "slurm/cgroup_path.h"
#include "state/enter.h"
#include "state/ledger.h"
#include "sys/scope.h"

#define unused __attribute__((unused))

enum {
	HELPER_STACK_BYTES = 4 << 20
};

struct session {
	uid_t uid;
	bool has_job;
	struct job job;
	int mounts_fd;		/* a mount namespace with the job's private folders, or -1 */
	char failure[TEXT_MAX]; /* why it lacks something that the job's steps have, or "" */
};

static int fail(struct session *session, const char *what, int error)
{
	(void)text_printed(session->failure, "cannot %s: %s", what, record_strerror(error));
	return error;
}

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
	struct cgroup_name cgroup = { 0 };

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

/* The helper's work. It leaves its mount namespace to the session. */
static int prepare(void *data)
{
	struct session *session = data;
	const struct job *job = &session->job;

	int rc = find_job(session->uid, &session->job);
	session->has_job = rc > 0;
	if (rc < 0)
		return fail(session, "find the job", rc);
	if (session->has_job && job->setup.failure[0])
		return text_copy(session->failure, TEXT_MAX, job->setup.failure);
	if (!session->has_job || !setup_is_private(&job->setup) ||
	    enter_job_ipc(job, session->failure) < 0 ||
	    enter_job_folders(job, session->failure) < 0)
		return 0;

	session->mounts_fd = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
	return session->mounts_fd < 0 ? fail(session, "open the mount namespace", -errno) : 0;
}

/*
 * If Slurm gives the job a pid namespace, pam_slurm_adopt has left us with a /proc that shows only
 * our children. So a child does all that needs /proc/self. It shares our memory and descriptors
 * while we wait, and sends no SIGCHLD that sshd could take for its own.
 */
static void prepare_in_helper(struct session *session)
{
	const int flags = CLONE_VM | CLONE_FILES | CLONE_VFORK;
	auto_free char *stack = malloc(HELPER_STACK_BYTES);

	pid_t pid = stack ? clone(prepare, stack + HELPER_STACK_BYTES, flags, session) : -1;
	if (pid < 0)
		(void)fail(session, "start a process", -errno);
	else
		(void)TEMP_FAILURE_RETRY(waitpid(pid, NULL, __WALL));
}

static void enter_prepared(struct session *session)
{
	auto_close int fd = session->mounts_fd;

	if (fd < 0 || enter_job_ipc(&session->job, session->failure) < 0)
		return;
	/* setns() refuses a caller that shares its working directory with a thread. */
	if (unshare(CLONE_FS) < 0 || setns(fd, CLONE_NEWNS) < 0)
		(void)fail(session, "join the mount namespace", -errno);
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
	if (!user || user->pw_uid == 0)
		return PAM_SUCCESS;

	struct session session = { .uid = user->pw_uid, .mounts_fd = -1 };
	prepare_in_helper(&session);
	enter_prepared(&session);
	if (session.has_job && !set_variables(pam, &session.job))
		(void)fail(&session, "set the job's variables", -ENOMEM);
	if (session.failure[0])
		report_failure(pam, flags, session.failure);
	return PAM_SUCCESS;
}

/* The session's mounts go with its last process, and everything else belongs to the job. */
int pam_sm_close_session(unused pam_handle_t *pam, unused int flags, unused int argc,
			 unused const char **argv)
{
	return PAM_SUCCESS;
}
