/* Open MPI 4's mpi.h makes every C++ program refer to these parts of the C++ bindings that MPI 3.0 removed, even if it
 * makes only C calls. They let such a program load. */
#include <stdio.h>
#include <stdlib.h>

#include "libmpi/bindings/foreign/translate.h"

static void refuse_cxx(void)
{
    fputs("holdfast: this program uses the C++ bindings that MPI 3.0 removed, which Holdfast does not have\n", stderr);
    abort();
}

HF_ALIAS(_ZN3MPI3Win4FreeEv, refuse_cxx, refuse_cxx);
HF_ALIAS(_ZN3MPI4CommC2Ev, refuse_cxx, refuse_cxx);
HF_ALIAS(_ZN3MPI8Datatype4FreeEv, refuse_cxx, refuse_cxx);
HF_ALIAS(ompi_mpi_cxx_op_intercept, refuse_cxx, refuse_cxx);
HF_ALIAS(ompi_op_set_cxx_callback, refuse_cxx, refuse_cxx);
