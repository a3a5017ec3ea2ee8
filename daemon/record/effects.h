/* Effects: the actions that the daemon must carry out, in order, after a change to a job's record. */
#pragma once

#include "proto/base/util.h"

enum hf_effect_kind {
    HF_EFFECT_APPEARED, /* set up this daemon's state for the job, whose record is new here */
    HF_EFFECT_FINISHED,
    HF_EFFECT_PUBLISH,   /* broadcast `message`, a JobFact */
    HF_EFFECT_CONFIRMED, /* act on `message`, a Decision that all of the job's daemons now have */
    HF_EFFECT_KILL_ALL,  /* kill this node's ranks, since the job ends or restarts */
    HF_EFFECT_CANCEL,    /* send the ranks the signal `number`, and begin the grace period */
    HF_EFFECT_RESTARTED, /* free this node's ranks from before the restart */
    HF_EFFECT_EVENT,     /* show `message`, an Event, to the user */
    HF_EFFECT_LOG,       /* write the text of `message`, an Event, to the daemon's log */
    HF_EFFECT_DEBUG_LOG,
    HF_EFFECT_FIRST_LOG_FILE, /* tell any attached client that output has gone to a log file */
    HF_EFFECT_SINK_MOVED,
    /* `message` is the SnapshotOrder that ends it. `number` is 0 if the snapshot was only put off. */
    HF_EFFECT_SNAPSHOT_ENDED,
    HF_EFFECT_RESTORE_ENDED,

    /* The effects below apply to the `count` processes whose ids start at `first`. */
    HF_EFFECT_LAUNCHED,
    HF_EFFECT_FATE_CHANGED,
    HF_EFFECT_FINALIZING, /* tell interested ranks how far these processes have got with finalizing */
    HF_EFFECT_RELEASED,   /* let the processes return from MPI_Finalize */
    HF_EFFECT_KILL,       /* kill the processes; if `message` is a Cause, their deaths count as failures */
    HF_EFFECT_FORGOTTEN,

    /* Tell the survivors that the processes in `message`, a JobFact, are lost. `number` is 1 if their node was lost. */
    HF_EFFECT_SURVIVED,
};

struct hf_effect {
    enum hf_effect_kind kind;
    uint32_t first, count, number;
    void *message;
};

/* A queue of effects. A zeroed struct is an empty queue. */
struct hf_effects {
    struct hf_effect *all;
    size_t count, taken;
    bool wants_debug_log; /* if false, no text is formatted for HF_EFFECT_DEBUG_LOG */
};

/* Appends the effect to the queue, with a copy of its message. */
void hf_effects_add(struct hf_effects *effects, struct hf_effect effect);

/* Dequeues the oldest effect, or returns false if there is none. The caller frees the effect's message. */
bool hf_effects_take(struct hf_effects *effects, struct hf_effect *effect);
