/* ULFM programs include this header. Holdfast's extensions are all declared by mpi.h. */
#ifndef HOLDFAST_MPI_EXT_H
#define HOLDFAST_MPI_EXT_H

#include "mpi.h"

#endif
