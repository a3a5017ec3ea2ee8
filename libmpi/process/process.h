/* Spawning processes, connecting groups, and replacing dead ranks. Of these calls, only those for ports, MPI_Comm_join
 * and published names work between different jobs. */
#pragma once

#include "libmpi/core/communicator.h"

/* These check the arguments before `root` themselves. The generated MPI entry points do not, since those arguments are
 * significant only at the root. */
int hf_comm_spawn(const char *command, char *argv[], int count, MPI_Info info, int root, struct hf_comm *comm,
                  struct hf_comm **children, int errors[]);
int hf_comm_spawn_multiple(int program_count, char *commands[], char **argvs[], const int counts[],
                           const MPI_Info infos[], int root, struct hf_comm *comm, struct hf_comm **children,
                           int errors[]);
int hf_comm_get_parent(struct hf_comm **parent);
int hf_comm_disconnect(struct hf_comm **comm);

int hf_open_port(char *name);
int hf_close_port(const char *name);
int hf_comm_accept(const char *port, MPI_Info info, int root, struct hf_comm *comm, struct hf_comm **made);
int hf_comm_connect(const char *port, MPI_Info info, int root, struct hf_comm *comm, struct hf_comm **made);
int hf_comm_join(int fd, struct hf_comm **made);

int hf_publish_name(const char *service, const char *port);
int hf_unpublish_name(const char *service, const char *port);
int hf_lookup_name(const char *service, char *port);

int hf_comm_repair(struct hf_comm *comm, struct hf_comm **repaired);
int hf_comm_rejoin(struct hf_comm **repaired);
