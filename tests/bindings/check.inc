  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(len=*), intent(in) :: what
    integer :: ignored
    if (holds) return
    write (0, '(2a)') 'failed: ', what
    call MPI_Abort(MPI_COMM_WORLD, 99, ignored)
  end subroutine
