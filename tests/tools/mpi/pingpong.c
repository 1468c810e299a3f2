/*
 * Two ranks send a message to and fro, and rank 0 prints "pingpong LATENCY_US MIB_PER_S": the time
 * that 8 bytes take one way, and the bandwidth with 1 MiB. Each is the best of many short batches,
 * because a rank that loses its core for a moment spoils a whole batch.
 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum {
	MIB = 1 << 20,
	MEASURING_MS = 200,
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
	double end_s = MPI_Wtime() + MEASURING_MS / 1e3;
	double best_s = 1e9;

	for (int more = 1; more; MPI_Bcast(&more, 1, MPI_INT, 0, MPI_COMM_WORLD)) {
		double start_s = MPI_Wtime();

		for (int i = 0; i < batch; i++)
			exchange(bytes);

		double took_s = (MPI_Wtime() - start_s) / batch / 2;
		best_s = took_s < best_s ? took_s : best_s;
		more = MPI_Wtime() < end_s;
	}
	return best_s;
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	memset(buffer, 1, sizeof(buffer));

	double latency_s = one_way_s(8, 100);
	double mib_s = one_way_s(MIB, 2);
	if (rank == 0)
		printf("pingpong %.3f %.0f\n", latency_s * 1e6, 1 / mib_s);
	return MPI_Finalize();
}
