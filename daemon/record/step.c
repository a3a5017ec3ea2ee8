#include "daemon/record/step.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* Splits the span that contains process `id`, if necessary, so that a span begins at `id`. */
static void split_at(Hf__Record *record, uint32_t id)
{
    size_t at = hf_record_span_index(record, id);
    if (id == record->proc_count || record->spans[at]->first == id)
        return;
    Hf__Span *rest = hf_message_copy(record->spans[at++]);
    rest->first = id;
    (void)HF_APPEND(record->spans, record->n_spans);
    memmove(record->spans + at + 1, record->spans + at, (record->n_spans - 1 - at) * sizeof *record->spans);
    record->spans[at] = rest;
}

struct hf_proc hf_step_run(struct hf_step *step, uint32_t id, uint32_t end)
{
    struct hf_proc proc = hf_record_run(step->record, id, end);
    if (!proc.count)
        return proc;
    split_at(step->record, id);
    split_at(step->record, id + proc.count);
    step->changed_first = step->changed_end ? HF_MIN(step->changed_first, id) : id;
    step->changed_end = HF_MAX(step->changed_end, id + proc.count);
    proc.state = step->record->spans[hf_record_span_index(step->record, id)];
    return proc;
}

Hf__Span *hf_change(struct hf_proc proc)
{
    assert(proc.state->first == proc.id);
    return (Hf__Span *)proc.state;
}

static bool have_same_state(const Hf__Span *one, const Hf__Span *other)
{
    for (unsigned i = 0; i < hf__span__descriptor.n_fields; i++) {
        size_t at = hf__span__descriptor.fields[i].offset;
        if (at != offsetof(Hf__Span, first) &&
            memcmp((const char *)one + at, (const char *)other + at, sizeof(uint32_t)))
            return false;
    }
    return true;
}

void hf_step_end(struct hf_step *step)
{
    Hf__Record *record = step->record;
    if (!step->changed_end)
        return;
    size_t kept = HF_MAX(hf_record_span_index(record, step->changed_first), 1), next = kept;
    for (; next < record->n_spans && record->spans[next]->first <= step->changed_end; next++) {
        if (have_same_state(record->spans[kept - 1], record->spans[next]))
            hf_message_free(record->spans[next]);
        else
            record->spans[kept++] = record->spans[next];
    }
    memmove(record->spans + kept, record->spans + next, (record->n_spans - next) * sizeof *record->spans);
    record->n_spans -= next - kept;
    step->changed_end = 0;
}

void hf_step_write_off(struct hf_step *step, struct hf_proc proc)
{
    step->record->written_off_count += proc.state->written_off || proc.state->retired ? 0 : proc.count;
    hf_change(proc)->written_off = true;
}
