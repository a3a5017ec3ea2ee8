/* Keeps the daemons' job databases alike. A daemon passes each change on to its neighbours in the view's tree. In a new
 * view, each daemon with a new parent compares its unfinished jobs with the parent's, from the leaves up. Meanwhile it
 * fetches from each new neighbour the history that it has missed. */
#pragma once

#include "daemon/database/entries.h"
#include "proto/wire/archive.h"

/* `on_synchronized` is called at the coordinator when hf_database_is_synchronized becomes true. */
void hf_database_sync_start(void (*on_synchronized)(void));

/* Whether this daemon is the coordinator, and has all that any member knew of unfinished jobs when the view began. */
bool hf_database_is_synchronized(void);

void hf_database_view_changed(void);
void hf_database_receive(uint64_t from, const Hf__DatabaseMessage *message);

/* Sends the changes of this turn of the event loop. */
void hf_database_send_news(void);

/* Save it once the news has been sent. Load it once the file is open, and before there are listeners. */
void hf_database_serialize(struct hf_archive *archive);
