#!/bin/sh
#SBATCH --job-name=app
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=32
#SBATCH --time=00:30:00
# To have every rank sent SIGUSR1 a minute before the time limit, take one # off the next line.
##SBATCH --signal=USR1@60

# One rank for each task. -n, --ppn and --host use a part of the allocation.
mpiexec.rollcall ./app
