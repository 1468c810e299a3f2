/*
 * soak-job SEED: a job that makes a random mess, watches it for a random time and leaves it behind.
 * It adds a line to /shared/soak.started, and one to /shared/soak.lost if anything of its own goes.
 * With a GPU of tests/system/lib/gpus.bash it holds that open, and nobody may reset it meanwhile.
 */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "sys/deadline.h"
#include "sys/scope.h"
#include "sys/text.h"

enum {
	MAX_PATHS = 32,
	LOOK_INTERVAL_US = 50000,
	DOOMED_S = 5
};

struct mess {
	unsigned short random[3];
	const char *job;
	char paths[MAX_PATHS][TEXT_MAX];
	size_t path_count;
	int segment;
	int semaphores;
	int queue;
	pid_t child;
	FILE *gpu_changes; /* from this job's start on, or NULL */
	long gpu;	   /* as NVML counts */
};

static int below(struct mess *mess, int limit)
{
	return (int)(nrand48(mess->random) % limit);
}

static void tell(const char *log, const struct mess *mess, const char *text)
{
	auto_close int fd = open(log, O_WRONLY | O_APPEND | O_CLOEXEC);

	(void)dprintf(fd, "job %s of uid %u on %s: %s\n", mess->job, getuid(),
		      getenv("SLURMD_NODENAME"), text);
}

static void watch_path(struct mess *mess, const char *path)
{
	(void)text_copy(mess->paths[mess->path_count++], TEXT_MAX, path);
}

static void litter(struct mess *mess, const char *folder, int file_count)
{
	const char *top = TEXT("%s/soak.%s.%d", folder, mess->job, getpid());

	(void)mkdir(top, 0700);
	(void)mkdir(TEXT("%s/inner", top), 0700);
	for (int file = 0; file < file_count; file++)
		(void)mknod(TEXT("%s/inner/%d", top, file), S_IFREG | 0600, 0);
	(void)mkfifo(TEXT("%s.fifo", top), 0600);
	watch_path(mess, TEXT("%s/inner/%d", top, below(mess, file_count)));
	watch_path(mess, TEXT("%s.fifo", top));
}

static void make_files(struct mess *mess)
{
	static const char *const folders[] = { "/tmp", "/var/tmp", "/dev/shm" };
	const char *scratch = TEXT("/scratch/%u/job_%s", getuid(), mess->job);
	const char *queue = TEXT("/dev/mqueue/soak.%s.%d", mess->job, getpid());

	for (size_t index = 0; index < ARRAY_SIZE(folders); index++)
		if (below(mess, 3) > 0)
			litter(mess, folders[index], 1 + below(mess, 20));
	/* Slurm 22.05 may start a requeued job with no Prolog, and so with no scratch. */
	if (access(TEXT("/run/prolog.%s.%s", mess->job, getenv("SLURM_RESTART_COUNT") ?: "0"),
		   F_OK) == 0)
		litter(mess, scratch, 1 + below(mess, below(mess, 10) == 0 ? 1000 : 10));
	else
		tell("/shared/soak.skipped", mess, "no Prolog");
	if (below(mess, 2) == 0 && close(open(queue, O_CREAT | O_CLOEXEC, 0600)) == 0)
		watch_path(mess, queue);
}

static void use_gpu(struct mess *mess)
{
	const char *minor = getenv("SLURM_JOB_GPUS");
	FILE *changes = minor ? fopen("/run/nvml/changes", "a+e") : NULL;
	if (!changes)
		return;

	(void)open(TEXT("/dev/nvidia%s", minor), O_RDONLY | O_CLOEXEC);
	mess->gpu = strtol(minor, NULL, 10) ^ 2;
	mess->gpu_changes = changes;
	(void)fprintf(changes, "%ld job %s\n", mess->gpu, mess->job);
	(void)fflush(changes);
	tell("/shared/soak.gpus", mess, minor);
}

static bool gpu_was_changed(const struct mess *mess)
{
	char line[TEXT_MAX];

	if (!mess->gpu_changes)
		return false;
	clearerr(mess->gpu_changes);
	while (fgets(line, sizeof(line), mess->gpu_changes))
		if (strtol(line, NULL, 10) == mess->gpu)
			return true;
	return false;
}

static void start_child(struct mess *mess)
{
	bool stubborn = below(mess, 4) == 0;

	mess->child = fork();
	if (mess->child != 0)
		return;
	(void)setsid();
	if (stubborn)
		(void)signal(SIGTERM, SIG_IGN);
	_exit(pause());
}

/* What is missing, or NULL. */
static const char *find_loss(const struct mess *mess)
{
	struct shmid_ds segment;
	struct msqid_ds queue;

	for (size_t index = 0; index < mess->path_count; index++)
		if (access(mess->paths[index], F_OK) < 0)
			return mess->paths[index];
	if (shmctl(mess->segment, IPC_STAT, &segment) < 0 ||
	    semctl(mess->semaphores, 0, GETVAL) < 0 || msgctl(mess->queue, IPC_STAT, &queue) < 0)
		return "an IPC object";
	if (gpu_was_changed(mess))
		return "its GPU's settings";
	if (waitpid(mess->child, NULL, WNOHANG) == 0)
		return NULL;

	/* Slurm may be killing the whole job, and have come to the child first. */
	(void)sleep(DOOMED_S);
	return "its child";
}

int main(int argc, char **argv)
{
	static struct mess mess;

	mess.job = getenv("SLURM_JOB_ID");
	if (argc != 2 || !mess.job)
		return 2;
	uint64_t seed = text_hash(argv[1]);
	memcpy(mess.random, &seed, sizeof(mess.random));

	tell("/shared/soak.started", &mess, "started");
	make_files(&mess);
	mess.segment = shmget(IPC_PRIVATE, 4096, 0600);
	mess.semaphores = semget(IPC_PRIVATE, 1, 0600);
	mess.queue = msgget(IPC_PRIVATE, 0600);
	use_gpu(&mess);
	start_child(&mess);

	struct deadline end = deadline_in(below(&mess, below(&mess, 8) == 0 ? 5000 : 500));
	do {
		(void)usleep(LOOK_INTERVAL_US);
		const char *loss = find_loss(&mess);
		if (loss) {
			tell("/shared/soak.lost", &mess, loss);
			return 1;
		}
	} while (!deadline_passed(end));
	return 0;
}
