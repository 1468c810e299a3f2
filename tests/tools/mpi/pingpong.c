/*
 * Two ranks send a message to and fro, and rank 0 prints "pingpong LATENCY_US MIB_PER_S": the time
 * that 8 bytes take one way, and the bandwidth with 1 MiB. Each is the best of many short batches,
 * because a rank that loses its core for a moment spoils a whole batch.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

enum {
	MIB = 1 << 20,
	BATCHES = 200,
	LONGEST_MS = 1500,
};

static char buffer[MIB];
static int rank;

static void exchange(int bytes)
{
	if (rank == 0)
		MPI_Send(buffer, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
	MPI_Recv(buffer, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	if (rank == 1)
		MPI_Send(buffer, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
}

static double one_way_s(int bytes, int batch)
{
	double end_s = MPI_Wtime() + LONGEST_MS / 1e3;
	double best_s = 1e9;

	for (int more = BATCHES; more; MPI_Bcast(&more, 1, MPI_INT, 0, MPI_COMM_WORLD)) {
		double start_s = MPI_Wtime();

		for (int i = 0; i < batch; i++)
			exchange(bytes);

		double took_s = (MPI_Wtime() - start_s) / batch / 2;
		best_s = took_s < best_s ? took_s : best_s;
		more = MPI_Wtime() < end_s ? more - 1 : 0;
	}
	return best_s;
}

/* Two ranks on one core would each wait for the other's time slice. Some launchers bind them. */
static void take_own_core(void)
{
	cpu_set_t cpus;
	int seen = 0;

	if (sched_getaffinity(0, sizeof(cpus), &cpus) < 0 || CPU_COUNT(&cpus) < 2)
		return;
	for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &cpus) && seen++ != rank)
			CPU_CLR(cpu, &cpus);
	(void)sched_setaffinity(0, sizeof(cpus), &cpus);
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	take_own_core();
	memset(buffer, 1, sizeof(buffer));

	double latency_s = one_way_s(8, 20);
	double mib_s = one_way_s(MIB, 1);
	if (rank == 0)
		printf("pingpong %.3f %.0f\n", latency_s * 1e6, 1 / mib_s);
	return MPI_Finalize();
}
