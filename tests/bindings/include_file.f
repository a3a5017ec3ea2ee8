! mpif.h in fixed form, as old programs use it. For both ABIs.
      program old
      implicit none
      include 'mpif.h'
      integer rank, ranks, error, key, value, copy, op, at, total, type
      integer status(MPI_STATUS_SIZE), requests(2), first, second
      integer children, parent, length, handler, handled
      integer(MPI_ADDRESS_KIND) wide, place(1)
      double precision numbers(2)
      character(len=MPI_MAX_LIBRARY_VERSION_STRING) version
      character(len=4096) self
      character(len=12) words(3)
      logical flag
      common /handling/ handled
      external product, note
      call MPI_INIT(error)
      call MPI_COMM_GET_PARENT(parent, error)
      if (parent .ne. MPI_COMM_NULL) then
        call get_command_argument(1, words(1))
        call check(words(1) .eq. 'two words', 'an argument')
        call check(command_argument_count() .eq. 2, 'arguments')
        call MPI_COMM_DISCONNECT(parent, error)
        call MPI_FINALIZE(error)
        stop
      end if
      call MPI_COMM_RANK(MPI_COMM_WORLD, rank, error)
      call MPI_COMM_SIZE(MPI_COMM_WORLD, ranks, error)
      call MPI_GET_LIBRARY_VERSION(version, length, error)
      call check(version(1:8) .eq. 'Holdfast', 'the library')
      call check(len_trim(version) .eq. length, 'padding')
      call check(MPI_WTIME() .gt. 0 .and. MPI_WTICK() .lt. 1, 'time')

      requests(1) = MPI_REQUEST_NULL
      call MPI_IRECV(numbers, 2, MPI_DOUBLE_PRECISION, MPI_ANY_SOURCE,
     &               MPI_ANY_TAG, MPI_COMM_WORLD, requests(2), error)
      call MPI_SEND((/1d0, 2d0/), 2, MPI_DOUBLE_PRECISION,
     &              mod(rank + 1, ranks), 7, MPI_COMM_WORLD, error)
      call MPI_WAITANY(2, requests, at, status, error)
      call check(at .eq. 2 .and. numbers(2) .eq. 2, 'an index')
      call check(requests(2) .eq. MPI_REQUEST_NULL, 'a request')
      call check(status(MPI_TAG) .eq. 7, 'a tag')
      call check(status(MPI_SOURCE) .eq. mod(rank + ranks - 1, ranks),
     &           'a source')
      call MPI_WAITANY(2, requests, at, MPI_STATUS_IGNORE, error)
      call check(at .eq. MPI_UNDEFINED, 'no index')
      call check(all(MPI_STATUS_IGNORE .eq. 0), 'an ignored status')

      total = 2
      call MPI_OP_CREATE(product, .true., op, error)
      call MPI_ALLREDUCE(MPI_IN_PLACE, total, 1, MPI_INTEGER, op,
     &                   MPI_COMM_WORLD, error)
      call MPI_OP_FREE(op, error)
      call check(total .eq. 2**ranks, 'a reduction in place')

      value = rank + 5
      call MPI_GET_ADDRESS(value, place(1), error)
      call MPI_TYPE_CREATE_HINDEXED(1, (/1/), place, MPI_INTEGER, type,
     &                              error)
      call MPI_TYPE_COMMIT(type, error)
      call MPI_BCAST(MPI_BOTTOM, 1, type, 0, MPI_COMM_WORLD, error)
      call MPI_F_SYNC_REG(value)
      call check(value .eq. 5, 'MPI_BOTTOM')
      call MPI_TYPE_FREE(type, error)

      call MPI_ADDRESS(numbers(1), first, error)
      call MPI_ADDRESS(numbers(2), second, error)
      call MPI_TYPE_STRUCT(2, (/1, 1/), (/0, second - first/),
     &                     (/MPI_INTEGER, MPI_REAL/), type, error)
      call MPI_TYPE_EXTENT(type, length, error)
      call check(length .eq. 12, 'removed calls')
      call MPI_TYPE_FREE(type, error)

      call MPI_ATTR_GET(MPI_COMM_WORLD, MPI_TAG_UB, value, flag, error)
      call check(flag .and. value .eq. huge(0), 'MPI_TAG_UB')
      call MPI_COMM_GET_ATTR(MPI_COMM_WORLD, MPI_IO, wide, flag, error)
      call check(flag .and. wide .eq. MPI_ANY_SOURCE, 'MPI_IO')
      call MPI_KEYVAL_CREATE(MPI_DUP_FN, MPI_NULL_DELETE_FN, key, 0,
     &                       error)
      call MPI_ATTR_PUT(MPI_COMM_WORLD, key, -9, error)
      call MPI_COMM_DUP(MPI_COMM_WORLD, copy, error)
      call MPI_COMM_GET_ATTR(copy, key, wide, flag, error)
      call check(flag .and. wide .eq. -9, 'a copied attribute')

      call MPI_COMM_CREATE_ERRHANDLER(note, handler, error)
      call MPI_COMM_SET_ERRHANDLER(copy, handler, error)
      call MPI_BCAST(value, 1, MPI_INTEGER, ranks, copy, error)
      call check(error .eq. MPI_ERR_ROOT, 'an error')
      call check(handled .eq. copy, 'its handler')
      call MPI_ERRHANDLER_FREE(handler, error)
      call MPI_COMM_FREE(copy, error)

      call get_command_argument(0, self)
      words = (/' two words', 'more      ', '          '/)
      call MPI_COMM_SPAWN(self, words, 1, MPI_INFO_NULL, 0,
     &     MPI_COMM_WORLD, children, MPI_ERRCODES_IGNORE, error)
      call MPI_COMM_DISCONNECT(children, error)
      call MPI_FINALIZE(error)
      print '(a)', 'finished'
      end

      subroutine product(in, inout, count, type)
      include 'mpif.h'
      integer count, type, in(count), inout(count)
      call check(type .eq. MPI_INTEGER, 'the type of a reduction')
      inout = in * inout
      end

      subroutine note(comm, code)
      include 'mpif.h'
      integer comm, code, handled
      common /handling/ handled
      if (code .eq. MPI_ERR_ROOT) handled = comm
      end

      subroutine check(holds, what)
      include 'mpif.h'
      logical holds
      character*(*) what
      if (holds) return
      write (0, *) 'failed: ', what
      call MPI_ABORT(MPI_COMM_WORLD, 99, ignored)
      end
