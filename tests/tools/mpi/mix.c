/*
 * An MPI program that saves its work on SIGUSR1 and resumes from it. At every step each rank's
 * value is mixed with all the others', so one lost or repeated step changes the result.
 *
 * usage: mix [WHAT RANK]
 *   slow RANK     that rank takes ten times as long to save
 *   stuck RANK    that rank never finishes saving
 *   exit RANK     that rank exits 3 half way
 *   quit RANK     that rank exits 0 half way, without MPI_Finalize
 *   crash RANK    that rank dies of SIGSEGV half way
 *   abort RANK    that rank calls MPI_Abort with code 7 half way
 *   bail RANK     the same after a line of output; exits 0 if the call returns, as in MPICH 4.2
 *   init RANK     that rank prints the time at which MPI_Init was done, and all stop there
 *   share         each rank prints whose numbers it can read in shared memory, and all stop there
 *
 * If the file "pause" exists, the program removes it and waits half way for a signal, or for the
 * file "resume". The ranks sleep while they wait, so that many fit on few cores.
 */
#include <inttypes.h>
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
	STEPS = 10,
	HALF_WAY = STEPS / 2,
	SAVE_MS = 100,
};

/* What to do next. The ranks agree on the greatest. */
enum order {
	ORDER_STEP,
	ORDER_WAIT,
	ORDER_SAVE,
};

struct state {
	uint64_t step;
	uint64_t value;
};

static volatile sig_atomic_t signals_seen;
static int rank;
static const char *quirk = "";

static void count_signal(int number)
{
	(void)number;
	signals_seen++;
}

static void sleep_ms(long ms)
{
	struct timespec left = { .tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000 };

	while (nanosleep(&left, &left) < 0)
		continue;
}

static void require(bool condition, const char *complaint)
{
	if (condition)
		return;
	(void)fprintf(stderr, "rank %d: %s\n", rank, complaint);
	MPI_Abort(MPI_COMM_WORLD, 1);
}

/* An MPI_Allreduce that does not spin. */
static uint64_t reduce(uint64_t mine, MPI_Op operation)
{
	uint64_t all = 0;
	MPI_Request request;
	int done = 0;

	MPI_Iallreduce(&mine, &all, 1, MPI_UINT64_T, operation, MPI_COMM_WORLD, &request);
	while (MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done)
		sleep_ms(2);
	return all; // NOLINT(clang-analyzer-optin.mpi.MPI-Checker): MPI_Test has completed it
}

static const char *state_name(int owner)
{
	static char name[32];

	(void)snprintf(name, sizeof(name), "state.%d", owner);
	return name;
}

static struct state load(void)
{
	struct state state = { .value = (uint64_t)rank + 1 };

	FILE *file = fopen(state_name(rank), "re");
	if (file) {
		require(fread(&state, sizeof(state), 1, file) == 1, "the checkpoint is torn");
		(void)fclose(file);
		printf("rank %d resumed at step %" PRIu64 "\n", rank, state.step);
	}
	require(reduce(state.step, MPI_MAX) == state.step, "the checkpoint is behind the others");
	return state;
}

/* Writes in place, slowly: a rank that is killed while it saves spoils the next run. */
static void save(const struct state *state)
{
	FILE *file = fopen(state_name(rank), "we");

	require(file != NULL, "cannot create the checkpoint");
	sleep_ms(strcmp(quirk, "slow") == 0 ? 10 * SAVE_MS : SAVE_MS);
	while (strcmp(quirk, "stuck") == 0)
		pause();
	require(fwrite(state, sizeof(*state), 1, file) == 1 && fclose(file) == 0, "cannot save");
	printf("rank %d saved after %d signal(s)\n", rank, (int)signals_seen);
}

/* Open MPI 5 aborts a rank that is still in the library when a peer's sockets close. */
static void await_all_saving(void)
{
	int size = 0;

	MPI_Comm_size(MPI_COMM_WORLD, &size);
	for (int other = 0; other < size; other++)
		while (access(state_name(other), F_OK) < 0)
			sleep_ms(10);
}

static void misbehave(void)
{
	if (strcmp(quirk, "exit") == 0)
		exit(3);
	if (strcmp(quirk, "quit") == 0)
		exit(0);
	if (strcmp(quirk, "abort") == 0)
		MPI_Abort(MPI_COMM_WORLD, 7);
	if (strcmp(quirk, "bail") == 0) {
		puts("bailing out");
		MPI_Abort(MPI_COMM_WORLD, 7);
		exit(0);
	}
	if (strcmp(quirk, "crash") == 0) {
		(void)signal(SIGSEGV, SIG_DFL);
		(void)raise(SIGSEGV);
	}
}

static enum order agree(bool pausing)
{
	enum order mine = ORDER_STEP;

	if (signals_seen > 0)
		mine = ORDER_SAVE;
	else if (pausing && access("resume", F_OK) < 0)
		mine = ORDER_WAIT;
	return (enum order)reduce(mine, MPI_MAX);
}

static enum order stop_half_way(void)
{
	bool pausing = rank == 0 && unlink("pause") == 0;
	enum order order = agree(pausing);

	if (pausing)
		puts("paused");
	for (; order == ORDER_WAIT; order = agree(pausing))
		sleep_ms(50);
	misbehave();
	return order;
}

static void compute(struct state *state)
{
	for (; state->step < STEPS; state->step++) {
		if ((state->step == HALF_WAY ? stop_half_way() : agree(false)) == ORDER_SAVE) {
			save(state);
			await_all_saving();
			/* No MPI_Finalize: left to itself, mpirun now kills the slower ranks. */
			exit(0);
		}
		state->value = state->value * 6364136223846793005U + reduce(state->value, MPI_BXOR);
	}
}

/* The blocking collectives take other paths through the library, so use them once. */
static void print_result(const struct state *state)
{
	uint64_t result = 0;
	int size = 0;

	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Allreduce(&state->value, &result, 1, MPI_UINT64_T, MPI_BXOR, MPI_COMM_WORLD);
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 0)
		printf("result %016" PRIx64 " from %d ranks\n", result, size);
}

static void print_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	printf("initialised at %lld%06ld\n", (long long)now.tv_sec, now.tv_nsec / 1000);
}

static void print_sharers(void)
{
	MPI_Comm host;
	MPI_Win window;
	int *numbers = NULL;
	int count = 0;
	int own = 0;

	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &host);
	MPI_Comm_size(host, &count);
	MPI_Comm_rank(host, &own);
	MPI_Win_allocate_shared(sizeof(int), sizeof(int), MPI_INFO_NULL, host, &numbers, &window);
	*numbers = rank;
	MPI_Win_fence(0, window);

	printf("rank %d shares with", rank);
	for (int other = 0; other < count; other++)
		printf(" %d", numbers[other - own]);
	putchar('\n');
	MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
	(void)signal(SIGUSR1, count_signal);
	/* MPICH leaves stdout a buffer of one byte, with which the ranks' lines would mingle. */
	static char line[BUFSIZ];

	MPI_Init(&argc, &argv);
	(void)setvbuf(stdout, line, _IOLBF, sizeof(line));
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (argc == 3 && strtol(argv[2], NULL, 10) == rank)
		quirk = argv[1];

	if (argc >= 2 && strcmp(argv[1], "share") == 0) {
		print_sharers();
	} else if (argc < 2 || strcmp(argv[1], "init") != 0) {
		struct state state = load();

		compute(&state);
		print_result(&state);
	} else if (*quirk) {
		print_time();
	}
	return MPI_Finalize();
}
