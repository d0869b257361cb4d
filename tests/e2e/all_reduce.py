"""An MPI job that checks all-reduces and one-sided puts.

usage: all_reduce.py ROUNDS [FILE]
With a file, the rounds count only from when rank 0 finds that file.
"""
import array
import os
import sys

from mpi4py import MPI

WORDS = 1 << 15
world = MPI.COMM_WORLD
rank, size = world.Get_rank(), world.Get_size()


def series(first, step):
    return array.array("q", range(first, first + step * WORDS, step))


left = int(sys.argv[1])
done = 0
total = series(0, 1)
while left > 0:
    world.Allreduce(series(done + rank, 1), total)
    assert total == series(size * done + sum(range(size)), size), f"round {done} is wrong"
    done += 1
    if rank == 0 and done == 10:
        print("under way", flush=True)
    left -= world.bcast(len(sys.argv) < 3 or os.path.exists(sys.argv[2]))

window = MPI.Win.Create(total, comm=world)
# MPI may read a put's source until the next fence, so the source must live that long.
source = series(rank, 3)
window.Fence()
window.Put(source, (rank + 1) % size)
window.Fence()
assert total == series((rank - 1) % size, 3), "the put is wrong"
window.Free()
print(f"rank {rank} is right", flush=True)
