#include "evict/mpi/prepare.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "evict/mpi/environment.h"
#include "sys/log.h"

static int refuse(int error, const char *what, const char *name)
{
	log_error("cannot %s %s: %s", what, ESCAPED(name), strerror(-error));
	return EXIT_CANNOT_START;
}

static int find_program(struct slot *slot)
{
	const char *name = slot->request.command[0];

	int rc = program_find(&slot->program, name, slot->job.scheduler.job);
	if (rc == -ENOEXEC) {
		log_error("%s is not an executable file", ESCAPED(name));
		return EXIT_NOT_EXECUTABLE;
	}
	return rc < 0 ? refuse(rc, "find the executable", name) : 0;
}

static int find_mpi(struct slot *slot)
{
	const char *named = getenv("CONDOR_MPI_PATH");

	int rc = installation_find(&slot->mpi, named);
	if (rc < 0) {
		log_error(
			"cannot find mpirun in %s: %s; set CONDOR_MPI_PATH to the folder that holds "
			"bin/mpirun",
			named && *named ? ESCAPED(named) : "PATH", strerror(-rc));
		return EXIT_CANNOT_START;
	}
	rc = environment_add_installation(&slot->mpi);
	if (rc == 0)
		rc = environment_prepend("LD_LIBRARY_PATH", slot->request.libraries);
	return rc < 0 ? refuse(rc, "set the paths for", slot->mpi.prefix) : 0;
}

static int identify_mpi(struct installation *mpi)
{
	char version[1024] = "";

	installation_identify(mpi, version, sizeof(version));
	if (mpi->kind == MPI_UNKNOWN) {
		log_error("%s is not Open MPI 4 or later, nor MPICH; its --version says \"%s\"",
			  ESCAPED(mpi->mpirun), ESCAPED(text_trim(version)));
		return EXIT_CANNOT_START;
	}
	trace_verbose("%s is %s", ESCAPED(mpi->mpirun), installation_kind_name(mpi->kind));
	return 0;
}

/* *FD stays as it is without a PATH. */
static int open_output(int *fd, const char *path)
{
	if (path)
		*fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
	return *fd < 0 ? refuse(-errno, "append to", path) : 0;
}

static int prepare_mpirun(struct slot *slot)
{
	int code = identify_mpi(&slot->mpi);

	if (code == 0)
		code = open_output(&slot->stdout_fd, slot->request.stdout_path);
	if (code == 0)
		code = open_output(&slot->relay.to_fd, slot->request.stderr_path);
	return code;
}

static int prepare_folders(struct slot *slot)
{
	const struct request *request = &slot->request;

	int rc = gang_configure(&slot->gang_config, &request->evict, &slot->job.scheduler);
	if (rc < 0)
		return refuse(rc, "name a folder in", request->evict.lock_dir);
	attempts_read(&slot->attempts, &request->evict, &slot->job.scheduler, request->command);

	rc = scratch_create(&slot->scratch);
	return rc < 0 ? refuse(rc, "make a folder in", "/dev/shm or /tmp") : 0;
}

static void copy_program(const struct program *program)
{
	int rc = program_make_copy(program);

	if (rc < 0)
		log_warning("cannot copy %s: %s; do not rebuild it while the job runs",
			    ESCAPED(program->path), strerror(-rc));
}

int prepare_slot(struct slot *slot)
{
	slot->stdout_fd = STDOUT_FILENO;
	slot->relay = (struct relay){ .from_fd = -1, .to_fd = STDERR_FILENO, .aborting_rank = -1 };
	if (job_read(&slot->job, &slot->request) < 0)
		return EXIT_CANNOT_START;

	bool first_slot = slot->job.scheduler.rank == 0;
	trace_setup(slot->request.trace_level, slot->job.host, slot->job.scheduler.rank);
	trace_verbose("one of %d slots of job %s", slot->job.scheduler.size,
		      slot->job.scheduler.job);

	int rc = environment_complete();
	int code = rc < 0 ? refuse(rc, "set", "HOME and PATH") : find_program(slot);
	if (code == 0)
		code = find_mpi(slot);
	if (code == 0 && first_slot)
		code = prepare_mpirun(slot);
	if (code == 0)
		code = prepare_folders(slot);
	if (code == 0 && first_slot) {
		job_announce(&slot->job, &slot->request);
		copy_program(&slot->program);
	}
	return code;
}

void prepare_undo(const struct slot *slot)
{
	if (slot->job.scheduler.rank == 0 || slot->course.verdict == VERDICT_LOST)
		program_remove_copy(&slot->program);
	scratch_remove(&slot->scratch);
}
