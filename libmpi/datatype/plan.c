/* Builds copy plans, which say where a datatype's bytes are (plan.h). Plans are simplified as they are built: adjacent
 * blocks are merged, and evenly spaced ones become a strided loop. */
#include "libmpi/datatype/plan.h"

#include <stdlib.h>

/* hf_layout_list_add flattens a plan of at most this many contiguous blocks: it adds the blocks one by one instead of
 * nesting the plan. That saves a level of recursion in packing. */
enum { MOST_INLINED_RUNS = 4 };

int hf_narrow_count(__int128 value, MPI_Count *result)
{
    if (value > INT64_MAX || value < INT64_MIN)
        return hf_fail(MPI_ERR_VALUE_TOO_LARGE, "the datatype's size or bounds do not fit in an MPI_Count");
    *result = (MPI_Count)value;
    return MPI_SUCCESS;
}

void hf_plan_release(struct hf_plan *plan)
{
    if (!plan || --plan->references)
        return;
    for (MPI_Count i = 0; plan->inners && i < plan->count; i++)
        hf_plan_release(plan->inners[i]);
    hf_plan_release(plan->inner);
    free(plan);
}

/* Sets the plan's bounds to `low - offset` and `high - offset`. Fails if `low`, `high` or their difference overflows an
 * MPI_Count, or if the plan nests too deep. */
static int finish_plan(struct hf_plan *plan, MPI_Count offset, __int128 low, __int128 high)
{
    if (plan->depth > HF_DEEPEST_TYPE)
        return hf_fail(MPI_ERR_TYPE, "the datatype's loops nest more than %d deep", HF_DEEPEST_TYPE);
    MPI_Count unused;
    HF_TRY(hf_narrow_count(low, &unused));
    HF_TRY(hf_narrow_count(high, &unused));
    HF_TRY(hf_narrow_count(high - low, &unused));
    plan->low = (MPI_Count)(low - offset);
    plan->high = (MPI_Count)(high - offset);
    plan->references = 1;
    return MPI_SUCCESS;
}

int hf_layout_shift(struct hf_layout *layout, __int128 displacement)
{
    if (!layout->size)
        return MPI_SUCCESS;
    MPI_Count unused;
    HF_TRY(hf_narrow_count(displacement + hf_layout_low(*layout), &unused));
    HF_TRY(hf_narrow_count(displacement + hf_layout_high(*layout), &unused));
    layout->offset = (MPI_Count)(displacement + layout->offset);
    return MPI_SUCCESS;
}

/* Returns whether a block lies after the data `before`, overlaps it or precedes it, given that the block starts
 * `distance` bytes after the first byte of `before`. */
static enum hf_order order_after(struct hf_layout before, __int128 distance)
{
    return distance < 0                                        ? HF_UNORDERED
           : distance < hf_layout_high(before) - before.offset ? HF_OVERLAPPING
                                                               : HF_ASCENDING;
}

int hf_layout_repeat(struct hf_layout *layout, MPI_Count count, MPI_Count stride)
{
    if (count == 1)
        return MPI_SUCCESS;
    struct hf_layout repeated = {0};
    HF_TRY(hf_narrow_count((__int128)layout->size * count, &repeated.size));
    if (repeated.size) {
        __int128 last = (__int128)(count - 1) * stride;
        struct hf_plan loop = hf_plan_loop(*layout, count, stride);
        loop.runs = count * hf_layout_runs(*layout);
        loop.order = HF_MAX(hf_layout_order(*layout), order_after(*layout, stride));
        repeated.offset = layout->offset;
        HF_TRY(finish_plan(&loop, layout->offset, hf_layout_low(*layout) + HF_MIN(last, 0),
                           hf_layout_high(*layout) + HF_MAX(last, 0)));
        if (loop.inner)
            loop.inner->references++;
        if (loop.inner || loop.stride != loop.part_size)
            repeated.plan = hf_duplicate(&loop, sizeof loop);
    }
    hf_plan_release(layout->plan);
    *layout = repeated;
    return MPI_SUCCESS;
}

static int append(struct hf_layout_list *list, struct hf_layout layout)
{
    struct hf_layout *last = list->count ? &list->parts[list->count - 1] : NULL;
    if (last && !last->plan && !layout.plan && last->offset + last->size == layout.offset)
        return hf_narrow_count((__int128)last->size + layout.size, &last->size);
    if (list->count == list->capacity) {
        size_t capacity = HF_MAX(2 * list->capacity, 8);
        struct hf_layout *parts = reallocarray(list->parts, capacity, sizeof *parts);
        if (!parts)
            return hf_out_of_memory(capacity * sizeof *parts);
        list->parts = parts;
        list->capacity = capacity;
    }
    list->parts[list->count++] = hf_layout_retain(layout);
    return MPI_SUCCESS;
}

int hf_layout_list_add(struct hf_layout_list *list, struct hf_layout layout)
{
    if (!layout.plan || layout.plan->depth > 1 || layout.plan->count > MOST_INLINED_RUNS)
        return layout.size ? append(list, layout) : MPI_SUCCESS;
    for (MPI_Count i = 0; i < layout.plan->count; i++) {
        struct hf_layout run = hf_plan_part(layout.plan, i);
        run.offset += layout.offset;
        HF_TRY(append(list, run));
    }
    return MPI_SUCCESS;
}

/* Totals over a list of layouts, and whether they all have the same size, plan and spacing. */
struct survey {
    bool same_size, same_plan, same_stride;
    int depth;
    enum hf_order order;
    __int128 size, runs, stride;
    MPI_Count low, high;
};

static struct survey survey_of(const struct hf_layout *parts, size_t count)
{
    struct survey survey = {true, true, true, .low = INT64_MAX, .high = INT64_MIN};
    for (size_t i = 0; i < count; i++) {
        __int128 stride = i ? (__int128)parts[i].offset - parts[i - 1].offset : 0;
        survey.same_size &= parts[i].size == parts[0].size;
        survey.same_plan &= parts[i].plan == parts[0].plan;
        survey.same_stride &= i < 2 || stride == survey.stride;
        survey.stride = stride;
        survey.size += parts[i].size;
        survey.runs += hf_layout_runs(parts[i]);
        survey.order = HF_MAX(survey.order, hf_layout_order(parts[i]));
        if (i)
            survey.order = HF_MAX(survey.order, order_after(parts[i - 1], stride));
        survey.depth = HF_MAX(survey.depth, parts[i].plan ? parts[i].plan->depth : 0);
        survey.low = HF_MIN(survey.low, hf_layout_low(parts[i]));
        survey.high = HF_MAX(survey.high, hf_layout_high(parts[i]));
    }
    return survey;
}

/* Makes the plan for `parts` that do not form a strided loop. One allocation holds a copy of `head` and an array of the
 * parts' offsets. Arrays of packed positions and nested plans follow only if the parts differ in size or plan. */
static int tabulate(const struct hf_plan *head, const struct hf_layout *parts, const struct survey *survey,
                    struct hf_plan **result)
{
    size_t count = (size_t)head->count, starts = survey->same_size ? 0 : count + 1;
    size_t bytes = sizeof *head + (count + starts) * sizeof(MPI_Count) + !survey->same_plan * count * sizeof head;
    struct hf_plan *plan = *result = malloc(bytes);
    if (!plan)
        return hf_out_of_memory(bytes);
    *plan = *head;
    plan->offsets = (MPI_Count *)(plan + 1);
    if (survey->same_size) {
        plan->part_size = parts[0].size;
    } else {
        plan->starts = plan->offsets + count;
        plan->starts[0] = 0;
    }
    if (survey->same_plan)
        plan->inner = hf_layout_retain(parts[0]).plan;
    else
        plan->inners = (struct hf_plan **)(plan->offsets + count + starts);
    for (size_t i = 0; i < count; i++) {
        plan->offsets[i] = parts[i].offset - parts[0].offset;
        if (plan->starts)
            plan->starts[i + 1] = plan->starts[i] + parts[i].size;
        if (plan->inners)
            plan->inners[i] = hf_layout_retain(parts[i]).plan;
    }
    return MPI_SUCCESS;
}

int hf_layout_list_join(const struct hf_layout_list *list, struct hf_layout *joined)
{
    *joined = (struct hf_layout){0};
    if (!list->count)
        return MPI_SUCCESS;
    struct survey survey = survey_of(list->parts, list->count);
    struct hf_plan head = {.depth = survey.depth + (list->count > 1), .count = (MPI_Count)list->count};
    HF_TRY(finish_plan(&head, list->parts[0].offset, survey.low, survey.high));
    if (survey.same_size && survey.same_plan && survey.same_stride) {
        *joined = hf_layout_retain(list->parts[0]);
        return hf_layout_repeat(joined, head.count, (MPI_Count)survey.stride);
    }
    joined->offset = list->parts[0].offset;
    HF_TRY(hf_narrow_count(survey.size, &joined->size));
    head.runs = (MPI_Count)survey.runs;
    head.order = survey.order;
    return tabulate(&head, list->parts, &survey, &joined->plan);
}

void hf_layout_list_clear(struct hf_layout_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        hf_plan_release(list->parts[i].plan);
    free(list->parts);
    *list = (struct hf_layout_list){0};
}
