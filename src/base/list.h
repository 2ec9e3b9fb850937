/* An intrusive doubly linked list. Zero is the empty list. */
#ifndef WEFT_BASE_LIST_H
#define WEFT_BASE_LIST_H

#include <stddef.h>

struct weft_link {
    struct weft_link *previous, *next;
};

struct weft_list {
    struct weft_link *first, *last;
};

#define WEFT_CONTAINER(pointer, type, member)                                                      \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Just before `next`, or last if that is NULL. */
static inline void weft_list_insert(struct weft_list *list, struct weft_link *link,
                                    struct weft_link *next) {
    struct weft_link **previous = next ? &next->previous : &list->last;
    *link = (struct weft_link){*previous, next};
    *(*previous ? &(*previous)->next : &list->first) = link;
    *previous = link;
}

static inline void weft_list_append(struct weft_list *list, struct weft_link *link) {
    weft_list_insert(list, link, NULL);
}

static inline void weft_list_remove(struct weft_list *list, struct weft_link *link) {
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
}

#endif
