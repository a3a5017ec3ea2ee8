! Uses what the Fortran modules of MPI 3.1 have, for two ranks.
program modules
    use mpi_f08
    implicit none
    type(MPI_Comm) :: copy
    type(MPI_Request) :: requests(2)
    type(MPI_Status) :: status
    integer :: rank, other, numbers(4), length
    character(MPI_MAX_OBJECT_NAME) :: name

    call MPI_Init()
    call MPI_Comm_dup(MPI_COMM_WORLD, copy)
    call MPI_Comm_rank(copy, rank)
    if (copy == MPI_COMM_WORLD .or. .not. copy /= MPI_COMM_NULL) error stop 'handles'
    numbers = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, numbers, 4, MPI_INTEGER, MPI_SUM, copy)
    if (any(numbers /= 3)) error stop 'in place'
    call MPI_Irecv(other, 1, MPI_INTEGER, MPI_ANY_SOURCE, 5, copy, requests(1))
    call MPI_Isend(rank, 1, MPI_INTEGER, 1 - rank, 5, copy, requests(2))
    call MPI_Wait(requests(1), status)
    call MPI_Get_count(status, MPI_INTEGER, length)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    if (status%MPI_SOURCE /= 1 - rank .or. status%MPI_TAG /= 5 .or. length /= 1) error stop 'status'
    call MPI_Comm_get_name(MPI_COMM_WORLD, name, length)
    if (name /= 'MPI_COMM_WORLD') error stop 'name'
    call with_integers(copy%MPI_VAL)
    call MPI_Comm_free(copy)
    call MPI_Finalize()
    print '(a)', 'finished'
end program

subroutine with_integers(comm)
    use mpi
    implicit none
    integer :: comm, error
    double precision :: total

    total = 2
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_DOUBLE_PRECISION, MPI_PROD, comm, error)
    if (error /= MPI_SUCCESS .or. total /= 4 .or. MPI_Wtime() < 0) error stop 'use mpi'
end subroutine
