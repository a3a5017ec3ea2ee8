/* An intrusive, circular, doubly linked list. A link that is in no list points at itself. */
#pragma once

#include "proto/base/util.h"

struct hf_list {
    struct hf_list *next, *previous;
};

#define HF_LIST_INIT(list) \
    {                      \
        &(list), &(list)   \
    }
#define HF_LIST_FIRST(list, type, member) (hf_list_empty(list) ? NULL : HF_CONTAINER((list)->next, type, member))

/* Loops over the list's elements. The loop's body may remove `item`, but no other element. */
#define HF_LIST_EACH(item, list, type, member)                 \
    for (type *item = NULL, *item##_at = (void *)(list)->next; \
         (void *)item##_at != (list) &&                        \
         (item = HF_CONTAINER(item##_at, type, member), item##_at = (void *)item->member.next);)

static inline void hf_list_init(struct hf_list *list)
{
    list->next = list->previous = list;
}

static inline bool hf_list_empty(const struct hf_list *list)
{
    return list->next == list;
}

/* Inserts `link` just before `list`, which may be an element or the head. Given the head, it appends `link`. */
static inline void hf_list_append(struct hf_list *list, struct hf_list *link)
{
    link->next = list;
    link->previous = list->previous;
    list->previous->next = link;
    list->previous = link;
}

static inline void hf_list_remove(struct hf_list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    hf_list_init(link);
}

/* Moves every element of `from` to the list `to`, which need not be initialised and must have no elements. */
static inline void hf_list_move(struct hf_list *to, struct hf_list *from)
{
    hf_list_append(from, to);
    hf_list_remove(from);
}
