! Our extensions from Fortran. Rank 1 dies once; the others shrink, repair, and restore a checkpoint.
program survive
  use mpi_f08
  implicit none
  type(MPI_Comm) :: comm, smaller, whole
  type(MPI_Request) :: request
  type(MPI_Win) :: window
  integer(MPI_COUNT_KIND), asynchronous :: version
  integer(MPI_ADDRESS_KIND) :: tolerant
  integer, asynchronous :: state, vote
  integer :: rank, ranks, error
  logical :: flag

  call MPI_Init()
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPIX_FT, tolerant, flag)
  call check(flag .and. tolerant == 1, 'MPIX_FT')
  call MPIX_Comm_rejoin(whole)
  if (whole == MPI_COMM_NULL) call lose_a_rank()
  state = 0
  call MPI_Comm_rank(whole, rank)
  call MPI_Win_create(state, 4_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, whole, window)
  call MPIX_Win_restore(window, 'state', version)
  call check(version == 1 .and. state == 100 + rank, 'the restored state')
  call MPIX_Win_icheckpoint(window, 'state', version, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call check(version == 2, 'the nonblocking checkpoint')
  call MPI_Win_free(window)
  call save_a_list()
  call MPI_Finalize()
  print '(a)', 'finished'
contains
  include 'check.inc'

  subroutine save_a_list()
    integer, allocatable, asynchronous :: numbers(:)
    integer(MPI_ADDRESS_KIND) :: addresses(1), sizes(1)
    integer :: count, i
    numbers = [(i, i = 0, rank)]
    call MPI_Get_address(numbers, addresses(1))
    sizes = 4 * size(numbers)
    call MPIX_Comm_checkpoint(whole, 'list', 1, addresses, sizes, version)
    deallocate (numbers)
    count = 1
    addresses = 0
    sizes = 0
    call MPIX_Comm_restore(whole, 'list', count, addresses, sizes, version)
    allocate (numbers(sizes(1) / 4), source=-1)
    call MPI_Get_address(numbers, addresses(1))
    call MPIX_Comm_restore(whole, 'list', count, addresses, sizes, version)
    call check(size(numbers) == rank + 1 .and. all(numbers == [(i, i = 0, rank)]), 'the restored list')
    call MPIX_Checkpoint_delete('list')
    call MPIX_Comm_restore(whole, 'list', count, addresses, sizes, version)
    call check(version == 0, 'the deletion')
  end subroutine

  subroutine lose_a_rank()
    call MPI_Comm_dup(MPI_COMM_WORLD, comm)
    call MPI_Comm_rank(comm, rank)
    state = 100 + rank
    call MPI_Win_create(state, 4_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, comm, window)
    call MPIX_Win_checkpoint(window, 'state   ', version)
    call MPI_Win_free(window)
    vote = 1
    call MPIX_Comm_agree(comm, vote)
    if (rank == 1) call kill(getpid(), 9)
    call MPI_Barrier(comm, error)
    call check(error == MPIX_ERR_PROC_FAILED .or. error == MPIX_ERR_REVOKED, 'the failure')
    call MPI_Comm_revoke(comm)
    call MPIX_Comm_ishrink(comm, smaller, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call MPI_Comm_size(smaller, ranks)
    vote = merge(6, 3, rank == 0)
    call MPIX_Comm_iagree(smaller, vote, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call check(ranks == 2 .and. vote == 2, 'the survivors')
    call MPIX_Comm_repair(comm, whole)
  end subroutine
end program
