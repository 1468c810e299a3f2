/*
 * A program that can be evicted. On SIGUSR1 it saves and exits, and when it is run again it goes on
 * from there. random-walk.py is the same in Python.
 *
 *	cc -o random-walk random-walk.c
 *	tidynode-evict ./random-walk STEPS [MICROSECONDS_PER_STEP]
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct walk {
	uint64_t step;
	uint64_t random;
	int64_t position;
};

static volatile sig_atomic_t asked_to_save;

/* A handler only takes note. The program saves between two steps, where its state is whole. */
static void take_note(int signal_number)
{
	(void)signal_number;
	asked_to_save = 1;
}

static void take_step(struct walk *walk)
{
	walk->random = walk->random * UINT64_C(6364136223846793005) + 1;
	walk->position += walk->random >> 63 ? 1 : -1;
	walk->step++;
}

/* Under another name first, so that a save that is cut short leaves the last one intact. */
static int save(const struct walk *walk, const char *path)
{
	char draft[80];

	snprintf(draft, sizeof(draft), "%s.new", path);
	FILE *file = fopen(draft, "wbe");
	if (!file || fwrite(walk, sizeof(*walk), 1, file) != 1 || fflush(file) != 0 ||
	    fsync(fileno(file)) != 0 || fclose(file) != 0 || rename(draft, path) != 0) {
		perror(draft);
		return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}

static void resume(struct walk *walk, const char *path)
{
	FILE *file = fopen(path, "rbe");

	if (file && (fread(walk, sizeof(*walk), 1, file) != 1 || fclose(file) != 0)) {
		fprintf(stderr, "%s is damaged\n", path);
		exit(EXIT_FAILURE);
	}
}

int main(int argc, char *argv[])
{
	if (argc < 2) {
		fprintf(stderr, "usage: %s STEPS [MICROSECONDS_PER_STEP]\n", argv[0]);
		return EXIT_FAILURE;
	}
	uint64_t steps = strtoull(argv[1], NULL, 10);
	useconds_t pause_us = argc > 2 ? (useconds_t)strtoul(argv[2], NULL, 10) : 0;
	const char *task = getenv("SLURM_PROCID");
	uint64_t rank = task ? strtoull(task, NULL, 10) : 0;
	struct walk walk = { .random = rank + 1 };
	char path[64];

	snprintf(path, sizeof(path), "walk.%" PRIu64, rank);
	resume(&walk, path);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = take_note }, NULL);
	printf("rank %" PRIu64 " starts at step %" PRIu64 "\n", rank, walk.step);
	fflush(stdout);

	while (walk.step < steps) {
		take_step(&walk);
		if (asked_to_save) {
			printf("rank %" PRIu64 " saves at step %" PRIu64 "\n", rank, walk.step);
			return save(&walk, path);
		}
		if (pause_us > 0)
			usleep(pause_us);
	}
	printf("rank %" PRIu64 " ends at position %" PRId64 "\n", rank, walk.position);
	/* Kept, in case another rank is evicted and the job is run again. */
	return save(&walk, path);
}
