! The mpi_f08 module: handles, large counts and callbacks. `make applications` also builds this with MPICH's module.
module callbacks
  use mpi_f08
  use, intrinsic :: iso_c_binding
  implicit none
  integer :: calls = 0
contains
  subroutine add(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer(MPI_COUNT_KIND) :: len
    type(MPI_Datatype) :: datatype
    integer, pointer :: left(:), right(:)
    call c_f_pointer(invec, left, [len])
    call c_f_pointer(inoutvec, right, [len])
    if (datatype == MPI_INTEGER) right = left + right
  end subroutine

  subroutine copy(oldtype, keyval, extra_state, value_in, value_out, flag, ierror)
    type(MPI_Datatype) :: oldtype
    integer :: keyval, ierror
    integer(MPI_ADDRESS_KIND) :: extra_state, value_in, value_out
    logical :: flag
    value_out = value_in + extra_state
    flag = oldtype == MPI_REAL
    ierror = MPI_SUCCESS
  end subroutine

  subroutine query(extra_state, status, ierror)
    integer(MPI_ADDRESS_KIND) :: extra_state
    type(MPI_Status) :: status
    integer :: ierror
    status%MPI_TAG = int(extra_state)
    call MPI_Status_set_elements(status, MPI_REAL, 6, ierror)
  end subroutine

  subroutine release(extra_state, ierror)
    integer(MPI_ADDRESS_KIND) :: extra_state
    integer :: ierror
    calls = calls + 1
    extra_state = -1
    ierror = MPI_SUCCESS
  end subroutine

  subroutine cancel(extra_state, complete, ierror)
    integer(MPI_ADDRESS_KIND) :: extra_state
    logical :: complete
    integer :: ierror
    if (.not. complete) calls = calls + 10
    ierror = MPI_SUCCESS
  end subroutine

  subroutine note(file, error_code)
    type(MPI_File) :: file
    integer :: error_code
    if (file == MPI_FILE_NULL) calls = error_code
  end subroutine

  subroutine extent_of(datatype, extent, extra_state, ierror)
    type(MPI_Datatype) :: datatype
    integer(MPI_ADDRESS_KIND) :: extent, extra_state
    integer :: ierror
    extent = merge(extra_state, 1_8, datatype == MPI_INTEGER)
    ierror = MPI_SUCCESS
  end subroutine

  subroutine negate(userbuf, datatype, count, filebuf, position, extra_state, ierror)
    type(c_ptr), value :: userbuf, filebuf
    type(MPI_Datatype) :: datatype
    integer :: count, ierror
    integer(MPI_OFFSET_KIND) :: position
    integer(MPI_ADDRESS_KIND) :: extra_state
    integer, pointer :: user(:), stored(:)
    call c_f_pointer(userbuf, user, [position + count])
    call c_f_pointer(filebuf, stored, [count])
    stored = -user(position + 1:)
    ierror = MPI_SUCCESS
  end subroutine
end module

program with_f08
  use callbacks
  implicit none
  integer :: rank, ranks

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call large_counts()
  call attributes()
  call generalized()
  call files()
  call MPI_Finalize()
  print '(a)', 'finished'
contains
  include 'check.inc'

  subroutine large_counts()
    type(MPI_Datatype) :: huge_type
    type(MPI_Op) :: op
    integer(MPI_COUNT_KIND) :: bytes
    integer :: small, numbers(2)
    call MPI_Type_contiguous(3000000000_MPI_COUNT_KIND, MPI_BYTE, huge_type)
    call MPI_Type_size(huge_type, bytes)
    call MPI_Type_size(huge_type, small)
    call check(bytes == 3000000000_8 .and. small == MPI_UNDEFINED, 'a size of either width')
    call check(huge_type /= MPI_DATATYPE_NULL, 'a handle')
    call MPI_Type_free(huge_type)
    call check(huge_type == MPI_DATATYPE_NULL, 'a freed handle')
    numbers = [1, rank]
    call MPI_Op_create_c(add, .true., op)
    call MPI_Allreduce(MPI_IN_PLACE, numbers, 2_MPI_COUNT_KIND, MPI_INTEGER, op, MPI_COMM_WORLD)
    call check(all(numbers == [ranks, ranks * (ranks - 1) / 2]), 'a large reduction')
    call MPI_Op_free(op)
  end subroutine

  subroutine attributes()
    type(MPI_Datatype) :: twin
    integer(MPI_ADDRESS_KIND) :: value
    integer :: keyval
    logical :: flag
    call MPI_Type_create_keyval(copy, MPI_TYPE_NULL_DELETE_FN, keyval, 100_MPI_ADDRESS_KIND)
    call MPI_Type_set_attr(MPI_REAL, keyval, 23_MPI_ADDRESS_KIND)
    call MPI_Type_dup(MPI_REAL, twin)
    call MPI_Type_get_attr(twin, keyval, value, flag)
    call check(flag .and. value == 123, 'a copied attribute')
    call MPI_Type_free(twin)
  end subroutine

  subroutine generalized()
    type(MPI_Request) :: request, none(1)
    type(MPI_Status) :: status
    integer :: count
    integer(MPI_ADDRESS_KIND), volatile :: state
    state = 42
    call MPI_Grequest_start(query, release, cancel, state, request)
    state = 0
    call MPI_Cancel(request)
    call MPI_Grequest_complete(request)
    call MPI_Wait(request, status)
    call MPI_Get_count(status, MPI_REAL, count)
    call check(status%MPI_TAG == 42 .and. count == 6 .and. calls == 11 .and. state == -1, 'a generalized request')
    none = MPI_REQUEST_NULL
    call MPI_Waitall(1, none, MPI_STATUSES_IGNORE)
    call check(MPI_STATUSES_IGNORE(1)%MPI_TAG == 0, 'ignored statuses')
  end subroutine

  subroutine files()
    type(MPI_Errhandler) :: handler
    type(MPI_File) :: file
    type(MPI_Info) :: info
    character(len=20) :: name
    integer :: error, numbers(2)
    logical :: flag
    call MPI_File_create_errhandler(note, handler)
    call MPI_File_set_errhandler(MPI_FILE_NULL, handler)
    call MPI_Errhandler_free(handler)
    call MPI_File_open(MPI_COMM_SELF, 'absent', MPI_MODE_RDONLY, MPI_INFO_NULL, file, error)
    call check(error == MPI_ERR_NO_SUCH_FILE .and. calls == error, "a file's error handler")
    call MPI_Register_datarep('negated', MPI_CONVERSION_FN_NULL, negate, extent_of, 4_MPI_ADDRESS_KIND)
    call MPI_File_open(MPI_COMM_WORLD, 'numbers  ', MPI_MODE_RDWR + MPI_MODE_CREATE + MPI_MODE_DELETE_ON_CLOSE, &
                       MPI_INFO_NULL, file)
    call MPI_File_get_info(file, info)
    call MPI_Info_get(info, 'filename', len(name), name, flag)
    call check(flag .and. name == 'numbers', 'the name that the file was opened by')
    call MPI_Info_free(info)
    call MPI_File_set_view(file, int(8 * rank, MPI_OFFSET_KIND), MPI_INTEGER, MPI_INTEGER, 'negated', MPI_INFO_NULL)
    call MPI_File_write_at(file, 0_MPI_OFFSET_KIND, [3, 4], 2, MPI_INTEGER, MPI_STATUS_IGNORE)
    call MPI_File_read_at(file, 0_MPI_OFFSET_KIND, numbers, 2, MPI_INTEGER, MPI_STATUS_IGNORE)
    call check(all(numbers == [-3, -4]), 'a representation that converts only when writing')
    call MPI_File_close(file)
  end subroutine
end program
