! Relaxes a rod with OpenMP, and writes sequential, direct and scratch files. It has no provision for failures.
program relax
  use mpi_f08
  implicit none
  integer, parameter :: cells = 20000, steps = 300
  real(8) :: old(0:cells + 1), new(cells), total, earlier, began
  integer :: rank, size, step, i, history, table, scratch, state
  character(16) :: suffix

  call MPI_Init_thread(MPI_THREAD_FUNNELED, i)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, size)
  write (suffix, '(".", i0)') rank
  open (newunit=table, file='table'//suffix, access='direct', recl=8)
  open (newunit=scratch, status='scratch', form='unformatted')
  old = [(mod(i * (rank + 3), 17), i = 0, cells + 1)]
  write (scratch) 0d0
  do step = 1, steps
    began = MPI_Wtime()
    call MPI_Sendrecv(old(cells), 1, MPI_REAL8, mod(rank + 1, size), 0, old(0), 1, MPI_REAL8, &
                      mod(rank + size - 1, size), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    !$omp parallel do num_threads(3)
    do i = 1, cells
      new(i) = (old(i - 1) + old(i) + old(i + 1)) / 3
    end do
    rewind (scratch)
    read (scratch) earlier
    if (step > 5) read (table, rec=mod(step, 5) + 1) new(1)
    old(1:cells) = new + earlier * 1d-9
    call MPI_Allreduce(old(1), total, 1, MPI_REAL8, MPI_MAX, MPI_COMM_WORLD)
    rewind (scratch)
    write (scratch) total
    write (table, rec=mod(step, 5) + 1) total + step
    open (newunit=history, file='history'//suffix, position='append')
    write (history, *) step, total
    close (history)
    open (newunit=state, file='state'//suffix, status='replace', form='unformatted')
    write (state) old
    close (state)
    if (rank == 0) print '("step ", i0, ": ", es24.16)', step, total
    flush (6)
    do while (MPI_Wtime() - began < 0.004)
    end do
  end do
  call MPI_Finalize()
end program
