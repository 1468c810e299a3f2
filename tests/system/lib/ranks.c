/* An MPI program in which every rank must hear from every other. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	int rank;
	int size;
	int sum;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	if (rank == 0)
		printf("%d ranks, sum %d\n", size, sum);
	return MPI_Finalize();
}
