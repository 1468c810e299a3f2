/* The facts from which cleanup/rules.c decides what may go. That file explains each decision. */
#pragma once

#include "config/config.h"
#include "report/sweep.h"
#include "slurm/cgroup_path.h"
#include "state/job.h"
#include "sys/proc.h"

/* Users */

enum {
	UID_SET_MAX_RANGES = 32
};

struct uid_range {
	uid_t first;
	uid_t last;
};

/* The ids that count as one user: the uid, and the subordinate ids of rootless containers. */
struct uid_set {
	uid_t uid;
	size_t range_count;
	struct uid_range ranges[UID_SET_MAX_RANGES];
};

bool uid_set_overlaps(const struct uid_set *set, struct uid_range range);
bool uid_set_has(const struct uid_set *set, uid_t uid);

/* All but the uid comes from the name service. */
struct user_facts {
	uid_t uid;
	bool is_slurm_user;
	bool in_exempt_users;
	const char *exempt_group; /* the first of exempt_groups that they are in, or NULL */
	char failure[TEXT_MAX];	  /* the first lookup that failed, or "" */
};

enum exemption {
	NOT_EXEMPT,
	EXEMPT,
	EXEMPTION_UNKNOWN,
};

/* Sets WHY to the reason, or to "" for NOT_EXEMPT. */
enum exemption rules_judge_user(const struct config *config, const struct user_facts *user,
				char why[static TEXT_MAX]);

/* Whether UID is exempt by its number alone. */
bool rules_uid_is_exempt(const struct config *config, uid_t uid, char why[static TEXT_MAX]);

/* Jobs */

enum {
	JOB_NEVER = -1 /* in place of a time */
};

enum job_at_controller {
	AT_CONTROLLER_NOT_ASKED,
	AT_CONTROLLER_RUNNING, /* or suspended */
	AT_CONTROLLER_COMPLETING,
	AT_CONTROLLER_GONE,
};

/* What is known of one job id on this node. Times are those of proc_uptime_ms(). */
struct job_status {
	uint32_t id; /* 0 for a cgroup whose SLUID is in no record */
	char sluid[JOB_SLUID_MAX];
	uid_t uid; /* or JOB_UID_UNKNOWN */

	bool recorded;	  /* a run of it is live in the ledger */
	bool ending;	  /* an Epilog is at its job scope */
	bool own;	  /* we are cleaning up after it */
	int64_t ended_ms; /* when its last Epilog began */

	bool in_cgroup;		  /* its cgroup has a process */
	bool of_other_slurmd;	  /* and that cgroup bears another node's name */
	int64_t stepd_started_ms; /* of its newest step daemon that answers */
	bool search_incomplete;	  /* cgroups or step daemons could not all be looked at */

	enum job_at_controller at_controller;
	int64_t asked_ms;
};

struct job_list {
	struct job_status *items;
	size_t count;
	char unsearched[TEXT_MAX]; /* what could not be looked at on the node, or "" */
	char error[TEXT_MAX];	   /* why the list could not be made */
	bool prolog_at_alloc;	   /* as the controller says */
};

/* The job ID or, if that is 0, SLUID. NULL if there is none. */
struct job_status *job_list_find(const struct job_list *jobs, uint32_t id, const char *sluid);

bool rules_job_is_live(const struct job_status *job);

/* Whether it is live although no Prolog recorded it. */
bool rules_job_is_unrecorded(const struct job_status *job);

/* Whether a step daemon, ours or another slurmd's, still looks after it. */
bool rules_job_is_supervised(const struct job_status *job);

/* Whether nothing but its record shows it, so that its Epilog may never have run. */
bool rules_job_may_be_lost(const struct job_status *job);

/* Whether it surely is. HERE is from the node and ASKED from the controller; each may be NULL. */
bool rules_job_is_lost(const struct job_status *here, const struct job_status *asked);

struct subject {
	enum {
		SUBJECT_JOB,
		SUBJECT_USER,
		SUBJECT_ANYONE
	} kind;
	uint32_t id; /* the job's, or the uid */
};

/* After ABSENT, the more certain answer comes first. */
enum presence {
	ABSENT,
	PRESENT_RECORDED, /* through a job whose own Epilog will clean up what we leave */
	PRESENT_OTHERWISE,
	PRESENCE_UNKNOWN,
};

/* Sets WHY to the reason, or to "" for ABSENT. */
enum presence rules_judge_presence(const struct job_status *jobs, size_t count,
				   struct subject subject, char why[static TEXT_MAX]);

/* Whether JOBS shows that the ledger lacks a job, or cannot show that it lacks none. */
bool rules_ledger_is_in_doubt(const struct job_list *jobs);

/* Processes */

enum protection {
	UNPROTECTED,
	PROTECTED_BY_STEPD, /* it is part of some job, which need not be its owner's */
	PROTECTED_BY_CONDOR,
	PROTECTED_BY_CGROUP,
	PROTECTED_BY_LOGIN,
};

enum protection rules_protection_by_ancestor(const struct config *config,
					     const struct proc_status *process,
					     const struct proc_status *ancestor);

/* Whether ANCESTOR is the parent that Docker or Podman, run by root, gives a container. */
bool rules_is_container_shim(const struct proc_status *ancestor);
bool rules_is_condor_starter(const struct config *config, const struct proc_status *process);

/* TEXT is that of /proc/PID/cgroup, and is overwritten. */
enum protection rules_protection_by_cgroups(const struct config *config, char *text);

struct process_facts {
	const struct proc_status *status;
	bool is_our_ancestor; /* or is the caller itself, or pid 1 */

	/* For a job's processes. */
	bool in_the_job;
	bool in_our_cgroups;
	bool is_kernel_thread;

	/* For a user's. */
	enum cgroup_location location;
	struct cgroup_name cgroup;
	enum protection protection;
};

enum process_verdict {
	PROCESS_UNRELATED,
	PROCESS_OURS,
	PROCESS_SPARED,
	PROCESS_KILL,
};

enum process_verdict rules_judge_job_process(const struct process_facts *process);

/* JOBS is the list that showed the user to be absent. */
enum process_verdict rules_judge_user_process(const struct config *config,
					      const struct uid_set *user,
					      const struct job_list *jobs,
					      const struct process_facts *process);

/* A process that has a GPU open, which a job has left and no live job has. */
struct holder_facts {
	const struct proc_status *status;
	enum cgroup_location location;
	struct cgroup_name cgroup;
	enum protection protection;
	bool is_exempt;	      /* its owner is, or may be, or is a subordinate id */
	bool in_container;    /* it is below a shim, as for rules_is_container_shim() */
	bool began_after_job; /* after the job that has left the GPU began */
	bool holds_taken_gpu; /* it also has one open that a live job has */
	uint32_t started_for; /* SLURM_JOB_ID in its environment, or 0 */
};

/* Of several holders, the last in this order decides about the GPU. */
enum gpu_holder {
	HOLDER_NONE,
	HOLDER_EXEMPT,	   /* it stays, and memory that is still in use drains the node */
	HOLDER_OTHER_WORK, /* it stays, and such memory is taken to be its own */
	HOLDER_CONTAINER,  /* it stays, and drains the node */
	HOLDER_STRAY,	   /* it is killed */
};

/* JOBS was listed after the process was found. */
enum gpu_holder rules_judge_gpu_holder(const struct config *config, const struct job_list *jobs,
				       const struct holder_facts *holder);
enum process_verdict rules_judge_gpu_process(enum gpu_holder holder,
					     const struct process_facts *process);

/* IPC objects. USER is NULL in a job's own IPC namespace. */

bool rules_ipc_may_go(const struct uid_set *user, uid_t owner, uid_t creator);

/* Files */

struct file_rule {
	enum {
		FILES_BY_OWNER,
		FILES_BY_AGE,
		FILES_ALL,
	} kind;
	/* Whose entries go. With FILES_ALL: who must own the top folder, or NULL for anyone. */
	const struct uid_set *uids;
	bool keep_folders;
	char *const *keep; /* by owner: globs for names that stay, ending with NULL; or NULL */
	char *const *kept_scratch; /* the same for scratch folders, which stay by age too */
	bool processes_are_gone;   /* those of the user have just been killed */
	bool others_have_jobs;	   /* on this node, or may have before the sweep is over */
	bool in_a_hurry;	   /* other owners' large folders are left for later */
	int64_t now_s;		   /* by age */
	int64_t max_age_s;
};

struct file_facts {
	const char *name;
	bool at_top;
	bool path_is_open; /* each folder above it lets in its group or others */
	mode_t mode;
	uid_t uid;
	int64_t accessed_s;
	int64_t modified_s;
	int64_t changed_s;
	int64_t born_s; /* 0 if unknown */
};

/* SWEEP_REMOVED, or why FILE stays. */
enum sweep_verdict rules_judge_file(const struct file_rule *rule, const struct file_facts *file);

/* Whether to look into a folder that got VERDICT. */
bool rules_enter_folder(enum sweep_verdict verdict);

/* Whether an entry that may go, or a folder that is entered, must be found unlocked first. */
bool rules_lock_matters(const struct file_rule *rule, const struct file_facts *file);

/* OWNER is the user who made a FUSE mount, and root for any other kind. */
bool rules_mount_may_go(const struct file_rule *rule, const char *name, uid_t owner);

/* Who may own the folder of a job of UID's. PARENT_TRUSTED is as in sys/safe_dir.h. */
struct uid_set rules_job_dir_owners(uid_t uid, bool parent_trusted);

/* IS_LOCAL says that the folder is on a file system that no other node can have. */
bool rules_scratch_may_go(const struct scratch *folder, bool is_local);
