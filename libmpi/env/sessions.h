/* The sessions model. Starting and ending a session are both local. */
#pragma once

#include "libmpi/core/errhandler.h"
#include "libmpi/core/info.h"
#include "libmpi/core/session.h"

int hf_session_init(const struct hf_info *info, struct hf_errhandler *errhandler, struct hf_session **session);
int hf_session_finalize(struct hf_session **session);
int hf_session_get_info(const struct hf_session *session, struct hf_info **info);

int hf_pset_count(int *count);
int hf_pset_name(int index, int *room, char *name);
int hf_pset_info(const char *name, struct hf_info **info);
int hf_group_from_session_pset(struct hf_session *session, const char *name, struct hf_group **group);

/* Whether the program may start a session later: it has started one before, or a loaded ELF file has MPI_Session_init
 * among its dynamic symbols, or the library is linked into the program, where those symbols do not tell. */
bool hf_sessions_expected(void);
