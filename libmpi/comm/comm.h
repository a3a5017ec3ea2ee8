/* Making, freeing and asking about communicators and groups. */
#pragma once

#include "libmpi/core/communicator.h"

int hf_comm_dup(struct hf_comm *comm, struct hf_comm **copy);
int hf_comm_split(struct hf_comm *comm, int color, int key, struct hf_comm **part);
int hf_comm_free(struct hf_comm **comm);
int hf_comm_group(struct hf_comm *comm, struct hf_group **group);

int hf_group_free(struct hf_group **group);
int hf_group_translate_ranks(struct hf_group *from, int count, const int ranks[], struct hf_group *to,
                             int translated[]);
