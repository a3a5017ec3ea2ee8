/* Bundles a user's callbacks and their state, so that a binding can pass them as a single extra_state pointer. */
#pragma once

typedef void hf_function(void);

struct hf_closure {
    hf_function *functions[3];
    void *state;
};

/* Returns a copy of `closure` that is never freed, since the library never says when it is done with a callback. Equal
 * closures share one copy. */
struct hf_closure *hf_closure_keep(struct hf_closure closure);
