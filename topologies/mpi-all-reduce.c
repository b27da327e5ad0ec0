/* For mpi-all-reduce.yaml: sums 1 MB over all ranks, checks the result, and prints the time. */
#include <mpi.h>
#include <stdio.h>

enum { COUNT = 250000, ROUNDS = 3 };
static int own[COUNT], sum[COUNT];

int main(int count, char **arguments)
{
	int rank, ranks, wrong = 0;
	double took = 0;

	MPI_Init(&count, &arguments);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	for (int i = 0; i < COUNT; i++)
		own[i] = i * (rank + 1);
	/* The first round also connects the queue pairs, so the last one is timed. */
	for (int round = 0; round < ROUNDS; round++) {
		MPI_Barrier(MPI_COMM_WORLD);
		double began = MPI_Wtime();

		MPI_Allreduce(own, sum, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
		took = MPI_Wtime() - began;
	}
	for (int i = 0; i < COUNT; i++)
		wrong |= sum[i] != i * ranks * (ranks + 1) / 2;
	if (!rank)
		printf("%d ranks: the sum is %s, in %.1f us\n", ranks, wrong ? "wrong" : "right", took * 1e6);
	MPI_Finalize();
	return wrong;
}
