! An operation on an array section writes only what it received, whoever else writes to the section. Needs two ranks.
program shared_sections
  use mpi_f08
  implicit none
  type, bind(c) :: particle
    integer :: number
    real :: mass
  end type
  integer, asynchronous, target :: grid(20, 6), sent(12)
  integer :: expected(20, 6), rank, peer, i
  type(MPI_Datatype) :: low, high, mixed
  type(MPI_Request) :: requests(2)

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  peer = 1 - rank
  sent = [(i, i = 1, 12)]
  call MPI_Type_create_subarray(2, [10, 6], [1, 6], [0, 0], MPI_ORDER_FORTRAN, MPI_INTEGER, low)
  call MPI_Type_create_subarray(2, [10, 6], [1, 6], [9, 0], MPI_ORDER_FORTRAN, MPI_INTEGER, high)
  call MPI_Type_create_struct(2, [1, 1], [integer(MPI_ADDRESS_KIND) :: 0, 40], [MPI_INTEGER, MPI_LOGICAL], mixed)
  call MPI_Type_commit(low)
  call MPI_Type_commit(high)
  call MPI_Type_commit(mixed)
  call two_halos()
  call persistent_receives()
  call short_and_cancelled_receives()
  call freed_receive()
  call partitions()
  call long_types()
  call collectives()
  call components()
  call one_sided()
  call files()
  call MPI_Finalize()
  print '(a)', 'finished'
contains
  include 'check.inc'

  subroutine clear()
    grid = -1
    expected = -1
  end subroutine

  subroutine compute()
    grid(2:9, :) = 77
    expected(2:9, :) = 77
  end subroutine

  subroutine check_halos(what)
    character(len=*), intent(in) :: what
    expected(1, :) = sent(1:6)
    expected(10, :) = sent(7:12)
    call check(all(grid == expected), what)
  end subroutine

  subroutine send_halos()
    call MPI_Send(sent(1:6), 6, MPI_INTEGER, peer, 1, MPI_COMM_WORLD)
    call MPI_Send(sent(7:12), 6, MPI_INTEGER, peer, 2, MPI_COMM_WORLD)
  end subroutine

  subroutine two_halos()
    call clear()
    call MPI_Irecv(grid(1:10, :), 1, low, peer, 1, MPI_COMM_WORLD, requests(1))
    call MPI_Irecv(grid(1:10, :), 1, high, peer, 2, MPI_COMM_WORLD, requests(2))
    call compute()
    call send_halos()
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    call check_halos('two receives')
    call MPI_Sendrecv(grid(10:1:-1, 6:1:-1), 1, low, 0, 0, grid(11:20, :), 1, high, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
    expected(20, :) = sent(12:7:-1)
    call check_halos('a section that runs backwards')
  end subroutine

  subroutine persistent_receives()
    integer :: round
    call MPI_Recv_init(grid(1:10, :), 1, low, peer, 1, MPI_COMM_WORLD, requests(1))
    call MPI_Recv_init(grid(1:10, :), 1, high, peer, 2, MPI_COMM_WORLD, requests(2))
    do round = 1, 2
      call clear()
      call MPI_Startall(2, requests)
      call compute()
      call send_halos()
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
      call check_halos('persistent receives')
    end do
    call MPI_Request_free(requests(1))
    call MPI_Request_free(requests(2))
  end subroutine

  subroutine short_and_cancelled_receives()
    type(MPI_Status) :: statuses(2)
    integer :: elements
    call clear()
    call MPI_Irecv(grid(1:10, :), 1, low, peer, 1, MPI_COMM_WORLD, requests(1))
    call MPI_Irecv(grid(1:10, :), 1, high, peer, 99, MPI_COMM_WORLD, requests(2))
    call MPI_Cancel(requests(2))
    call compute()
    call MPI_Send(sent, 2, MPI_INTEGER, peer, 1, MPI_COMM_WORLD)
    call MPI_Waitall(2, requests, statuses)
    call MPI_Get_elements(statuses(1), low, elements)
    expected(1, 1:2) = [1, 2]
    call check(all(grid == expected) .and. elements == 2, 'a short message and a cancelled receive')
  end subroutine

  subroutine freed_receive()
    call clear()
    call MPI_Irecv(grid(1:10, :), 1, mixed, 0, 0, MPI_COMM_SELF, requests(1))
    call MPI_Request_free(requests(1))
    call MPI_Ssend(sent, 8, MPI_BYTE, 0, 0, MPI_COMM_SELF)
    expected(1, 1:2) = [1, 2]
    call check(all(grid == expected), 'a receive whose request was freed')
  end subroutine

  subroutine partitions()
    integer :: error, class
    call clear()
    call MPI_Precv_init(grid(1:10:9, 6:1:-1), 3, 4_MPI_COUNT_KIND, MPI_INTEGER, peer, 1, MPI_COMM_WORLD, MPI_INFO_NULL, requests(1))
    call MPI_Psend_init(sent(12:1:-1), 2, 6_MPI_COUNT_KIND, MPI_INTEGER, peer, 1, MPI_COMM_WORLD, MPI_INFO_NULL, requests(2))
    call MPI_Startall(2, requests)
    call compute()
    call MPI_Pready_range(0, 1, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    expected(10:1:-9, :) = reshape(sent, [2, 6])
    call check(all(grid == expected), 'partitions')
    call MPI_Request_free(requests(1))
    call MPI_Request_free(requests(2))
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN)
    call MPI_Precv_init(grid(1:10, :), 2, 7_MPI_COUNT_KIND, MPI_INTEGER, 0, 1, MPI_COMM_SELF, MPI_INFO_NULL, requests(1), error)
    call MPI_Error_class(error, class)
    call check(class == MPI_ERR_BUFFER, 'partitions that differ in their gaps')
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL)
  end subroutine

  ! Against the same type on a contiguous array.
  subroutine long_types()
    integer :: cube(81, 5, 4), flat(41 * 3 * 4), numbers(400), length, stride
    type(MPI_Datatype) :: vector
    numbers = [(i, i = 1, 400)]
    do length = 1, 100, 9
      do stride = length, length + 3
        call MPI_Type_vector(400 / stride, length, stride, MPI_INTEGER, vector)
        call MPI_Type_commit(vector)
        cube = 0
        flat = 0
        call MPI_Sendrecv(numbers, 400 / stride * length, MPI_INTEGER, 0, 0, flat, 1, vector, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
        call MPI_Sendrecv(flat, 1, vector, 0, 0, cube(81:1:-2, 1:5:2, :), 1, vector, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
        call check(all(cube(81:1:-2, 1:5:2, :) == reshape(flat, [41, 3, 4])) .and. sum(cube) == sum(flat), 'a long type')
        call MPI_Type_free(vector)
      end do
    end do
  end subroutine

  subroutine collectives()
    integer :: round
    call clear()
    call MPI_Iscatter(sent(1:6), 6, MPI_INTEGER, grid(1:10, :), 1, low, 0, MPI_COMM_SELF, requests(1))
    call MPI_Iscatter(sent(7:12), 6, MPI_INTEGER, grid(1:10, :), 1, high, 0, MPI_COMM_SELF, requests(2))
    call compute()
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    call check_halos('two collectives')
    call MPI_Allgatherv_init(sent, 1, MPI_INTEGER, grid(1:10, :), [1, 1], [0, 59], MPI_INTEGER, MPI_COMM_WORLD, &
                             MPI_INFO_NULL, requests(1))
    do round = 1, 2
      call clear()
      call MPI_Start(requests(1))
      call compute()
      call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
      expected(1, 1) = 1
      expected(10, 6) = 1
      call check(all(grid == expected), 'a persistent collective')
    end do
    call MPI_Request_free(requests(1))
  end subroutine

  subroutine components()
    type(particle), asynchronous :: particles(6)
    complex, asynchronous :: waves(6)
    real(8), asynchronous :: values(6)
    type(MPI_Datatype) :: first
    call MPI_Type_create_resized(MPI_INTEGER, 0_MPI_ADDRESS_KIND, 8_MPI_ADDRESS_KIND, first)
    call MPI_Type_commit(first)
    particles = particle(rank, 0.)
    call MPI_Ibcast(particles(1:6:2), 3, first, 1, MPI_COMM_WORLD, requests(1))
    particles%mass = 2.
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call check(all(particles(1:6:2)%number == 1) .and. all(particles%mass == 2.), 'one component of a derived type')
    waves = cmplx(rank, 0)
    values = rank / 3d0
    call MPI_Ibcast(waves(1:6:2), 3, first, 1, MPI_COMM_WORLD, requests(1))
    call MPI_Ibcast(values(1:6:2), 2, MPI_REAL8, 1, MPI_COMM_WORLD, requests(2))
    waves%im = 2.
    values(5) = 2
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    call check(all(waves(1:6:2) == cmplx(1, 2)), 'the real parts of complex numbers')
    call check(all(values(1:6:2) == [1 / 3d0, 1 / 3d0, 2d0]), 'the first elements of a section')
    call MPI_Type_free(first)
  end subroutine

  subroutine one_sided()
    type(MPI_Win) :: window
    call clear()
    call MPI_Win_create(sent, 48_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, window)
    call MPI_Win_lock_all(0, window)
    call MPI_Get(grid(1:10, :), 1, low, peer, 0_MPI_ADDRESS_KIND, 6, MPI_INTEGER, window)
    call MPI_Rget_accumulate(sent, 0, MPI_INTEGER, grid(1:10, :), 1, high, peer, 6_MPI_ADDRESS_KIND, 6, MPI_INTEGER, &
                             MPI_NO_OP, window, requests(1))
    call compute()
    call MPI_Win_unlock_all(window)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call check_halos('one-sided reads')
    call MPI_Barrier(MPI_COMM_WORLD)
    call MPI_Win_fence(0, window)
    call MPI_Accumulate(grid(1:10, :), 1, high, peer, 0_MPI_ADDRESS_KIND, 6, MPI_INTEGER, MPI_SUM, window)
    call MPI_Win_fence(0, window)
    call MPI_Win_free(window)
    call check(all(sent(1:6) == [(2 * i + 6, i = 1, 6)]), 'an accumulate')
  end subroutine

  subroutine files()
    type(MPI_File) :: file
    call MPI_File_open(MPI_COMM_WORLD, 'halos', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, &
                       MPI_INFO_NULL, file)
    call MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL)
    call MPI_File_set_view(file, 48_MPI_OFFSET_KIND * rank, MPI_BYTE, MPI_BYTE, 'external32', MPI_INFO_NULL)
    call MPI_File_write_at(file, 0_MPI_OFFSET_KIND, sent, 12, MPI_INTEGER, MPI_STATUS_IGNORE)
    call clear()
    call MPI_File_iread_at(file, 0_MPI_OFFSET_KIND, grid(1:10, :), 1, low, requests(1))
    call MPI_File_read_at_all_begin(file, 24_MPI_OFFSET_KIND, grid(1:10, :), 1, high)
    call compute()
    call MPI_File_read_at_all_end(file, grid(1:10, :), MPI_STATUS_IGNORE)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call check_halos('reads of a file')
    call clear()
    call MPI_File_iread_at(file, 0_MPI_OFFSET_KIND, grid(1:10, :), 1, mixed, requests(1))
    call compute()
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    expected(1, 1:2) = sent(1:2)
    call check(all(grid == expected), 'a read that converts several basic types')
    call MPI_File_close(file)
  end subroutine
end program
