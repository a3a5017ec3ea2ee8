/* Point-to-point calls. */
#pragma once

#include "libmpi/core/communicator.h"
#include "libmpi/message/transfer.h"

int hf_send(const void *buffer, MPI_Count count, struct hf_datatype *type, int dest, int tag, struct hf_comm *comm,
            enum hf_send_flags flags);
int hf_isend(const void *buffer, MPI_Count count, struct hf_datatype *type, int dest, int tag, struct hf_comm *comm,
             struct hf_request **request, enum hf_send_flags flags);
int hf_recv(void *buffer, MPI_Count count, struct hf_datatype *type, int source, int tag, struct hf_comm *comm,
            MPI_Status *status);
int hf_irecv(void *buffer, MPI_Count count, struct hf_datatype *type, int source, int tag, struct hf_comm *comm,
             struct hf_request **request);

int hf_send_init(const void *buffer, MPI_Count count, struct hf_datatype *type, int dest, int tag, struct hf_comm *comm,
                 struct hf_request **request, enum hf_send_flags flags);
int hf_bsend_init(const void *buffer, MPI_Count count, struct hf_datatype *type, int dest, int tag,
                  struct hf_comm *comm, struct hf_request **request);
int hf_recv_init(void *buffer, MPI_Count count, struct hf_datatype *type, int source, int tag, struct hf_comm *comm,
                 struct hf_request **request);

int hf_sendrecv(const void *send_buffer, MPI_Count send_count, struct hf_datatype *send_type, int dest, int send_tag,
                void *receive_buffer, MPI_Count receive_count, struct hf_datatype *receive_type, int source,
                int receive_tag, struct hf_comm *comm, MPI_Status *status);
int hf_sendrecv_replace(void *buffer, MPI_Count count, struct hf_datatype *type, int dest, int send_tag, int source,
                        int receive_tag, struct hf_comm *comm, MPI_Status *status);
int hf_isendrecv(const void *send_buffer, MPI_Count send_count, struct hf_datatype *send_type, int dest, int send_tag,
                 void *receive_buffer, MPI_Count receive_count, struct hf_datatype *receive_type, int source,
                 int receive_tag, struct hf_comm *comm, struct hf_request **request);
int hf_isendrecv_replace(void *buffer, MPI_Count count, struct hf_datatype *type, int dest, int send_tag, int source,
                         int receive_tag, struct hf_comm *comm, struct hf_request **request);

/* What an MPI_Message refers to: a message that a matching probe has removed from its queue. */
struct hf_message;

/* Implements MPI_Probe, MPI_Iprobe, MPI_Mprobe and MPI_Improbe. It does not block if `found` is not NULL, and is a
 * matching probe if `message` is not NULL. */
int hf_probe(int source, int tag, struct hf_comm *comm, int *found, struct hf_message **message, MPI_Status *status);
int hf_mrecv(void *buffer, MPI_Count count, struct hf_datatype *type, struct hf_message **message, MPI_Status *status);
int hf_imrecv(void *buffer, MPI_Count count, struct hf_datatype *type, struct hf_message **message,
              struct hf_request **request);
