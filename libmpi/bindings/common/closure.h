/* A user's callbacks and their state, as the one pointer that the library keeps for a binding. */
#pragma once

typedef void hf_function(void);

struct hf_closure {
    hf_function *functions[3];
    void *state;
};

/* The library does not say when it is done with a callback, so the copy is never freed, and equal ones are shared. */
struct hf_closure *hf_closure_keep(struct hf_closure closure);
