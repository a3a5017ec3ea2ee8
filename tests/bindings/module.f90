! The mpi module, with a part in C.
program with_module
  use mpi
  use, intrinsic :: iso_c_binding
  implicit none
  integer :: rank, ranks, error

  call MPI_Init(error)
  call MPI_Comm_rank(comm=MPI_COMM_WORLD, rank=rank, ierror=error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  call check(.not. MPI_SUBARRAYS_SUPPORTED, 'no sections')
  call strings()
  call arrays()
  call memory()
  call many_requests()
  call languages()
  call MPI_Finalize(error)
  print '(a)', 'finished'
contains
  include 'check.inc'

  subroutine many_requests()
    integer :: requests(100), values(100), status(MPI_STATUS_SIZE), i, found
    do i = 1, size(requests)
      call MPI_Irecv(values(i), 1, MPI_INTEGER, 0, i, MPI_COMM_SELF, requests(i), error)
      call MPI_Send(i, 1, MPI_INTEGER, 0, i, MPI_COMM_SELF, error)
    end do
    do i = 1, size(requests)
      call MPI_Waitany(size(requests), requests, found, status, error)
      call check(status(MPI_TAG) == found .and. requests(found) == MPI_REQUEST_NULL, 'the index of one of many')
    end do
    call check(all(requests == MPI_REQUEST_NULL), 'each request once')
  end subroutine

  subroutine strings()
    character(len=MPI_MAX_OBJECT_NAME) :: name
    character(len=8) :: value
    integer :: info, length
    logical :: flag
    call MPI_Comm_set_name(MPI_COMM_WORLD, ' indented  ', error)
    call MPI_Comm_get_name(MPI_COMM_WORLD, name, length, error)
    call check(name == ' indented' .and. length == 9, 'a name keeps its leading blanks')
    call MPI_Info_create(info, error)
    call MPI_Info_set(info, ' key ', '  some value ', error)
    length = 4
    call MPI_Info_get_string(info, 'key', length, value, flag, error)
    call check(flag .and. value == 'some' .and. length == 10, 'a value is cut to the length asked for')
    call MPI_Info_get(info, 'absent', 8, value, flag, error)
    call check(.not. flag .and. value == 'some', 'a missing key leaves the value alone')
    call MPI_Info_free(info, error)
  end subroutine

  subroutine arrays()
    integer :: sent(ranks), received(ranks), ones(ranks), places(ranks), types(ranks), requests(3), indices(3)
    integer :: i, graph, count, degrees(2), statuses(MPI_STATUS_SIZE, 3)
    logical :: weighted
    sent = 10 * rank + [(i, i = 1, ranks)]
    ones = 1
    places = [(4 * i, i = 0, ranks - 1)]
    types = MPI_INTEGER
    requests = MPI_REQUEST_NULL
    call MPI_Ialltoallw(sent, ones, places, types, received, ones, places, types, MPI_COMM_WORLD, requests(3), error)
    call MPI_Waitsome(3, requests, count, indices, statuses, error)
    call MPI_F_sync_reg(received)
    call check(count == 1 .and. indices(1) == 3, 'indices count from 1')
    call check(all(received == [(10 * i + rank + 1, i = 0, ranks - 1)]), 'arrays of types')
    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [mod(rank + ranks - 1, ranks)], MPI_UNWEIGHTED, &
                                        1, [mod(rank + 1, ranks)], MPI_UNWEIGHTED, MPI_INFO_NULL, .false., graph, error)
    call MPI_Dist_graph_neighbors_count(graph, degrees(1), degrees(2), weighted, error)
    call check(.not. weighted, 'MPI_UNWEIGHTED')
    call MPI_Neighbor_alltoallw([rank], ones, [0_8], types, received, ones, [0_8], types, graph, error)
    call check(received(1) == mod(rank + ranks - 1, ranks), 'types for neighbours')
    call MPI_Comm_free(graph, error)
  end subroutine

  subroutine memory()
    type(c_ptr) :: base
    integer(MPI_ADDRESS_KIND) :: value
    integer :: window, bytes, untouched
    logical :: flag
    call MPI_Win_allocate(24_MPI_ADDRESS_KIND, 8, MPI_INFO_NULL, MPI_COMM_WORLD, base, window, error)
    call MPI_Win_get_attr(window, MPI_WIN_BASE, value, flag, error)
    call check(value == transfer(base, value), 'MPI_WIN_BASE')
    call MPI_Win_get_attr(window, MPI_WIN_SIZE, value, flag, error)
    call check(value == 24, 'MPI_WIN_SIZE')
    call MPI_Win_get_attr(window, MPI_WIN_CREATE_FLAVOR, value, flag, error)
    call check(value == MPI_WIN_FLAVOR_ALLOCATE, 'MPI_WIN_CREATE_FLAVOR')
    call MPI_Win_free(window, error)
    call MPI_Sizeof([(1d0, 0d0)], bytes, error)
    call check(bytes == 16, 'MPI_Sizeof')
    untouched = 7
    call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0, error)
    call MPI_Buffer_detach(untouched, bytes, error)
    call check(untouched == 7, 'the address of a detached buffer is not stored')
  end subroutine

  subroutine languages()
    interface
      subroutine look_from_c(comm, keyval, status, ignored, address) bind(c)
        import
        integer(c_int), value :: comm, keyval
        integer(c_int) :: status(*), ignored(*)
        integer(c_int64_t) :: address
      end subroutine
    end interface
    integer :: comm, keyval, status(MPI_STATUS_SIZE), numbers(3)
    integer(MPI_ADDRESS_KIND) :: value, address
    logical :: flag
    call MPI_Comm_dup(MPI_COMM_SELF, comm, error)
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, keyval, 0_MPI_ADDRESS_KIND, error)
    call MPI_Comm_set_attr(comm, keyval, 2_MPI_ADDRESS_KIND**40, error)
    call MPI_Sendrecv([1, 2, 3], 3, MPI_INTEGER, 0, 4, numbers, 3, MPI_INTEGER, 0, 4, comm, status, error)
    call look_from_c(comm, keyval, status, MPI_STATUS_IGNORE, address)
    call MPI_Comm_get_attr(comm, keyval, value, flag, error)
    call check(flag .and. value == address, "C's attribute is an address")
    call MPI_Comm_free(comm, error)
  end subroutine
end program
