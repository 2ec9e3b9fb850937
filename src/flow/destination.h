/* Taking in the config of a future or a timer, which names a group and ends with a task's. */
#ifndef WEFT_FLOW_DESTINATION_H
#define WEFT_FLOW_DESTINATION_H

#include "sched/group.h"

/* As weft_copy_struct, where both the struct and the weft_task_config at its end can grow. */
static inline void weft_copy_with_task(void *to, size_t to_size, const void *from, size_t from_size,
                                       size_t from_task_size) {
    size_t head = to_size - sizeof(weft_task_config);
    size_t from_head = from_size - WEFT_MIN(from_task_size, from_size);
    weft_copy_struct(to, head, from, from_head);
    weft_copy_struct((char *)to + head, sizeof(weft_task_config),
                     from ? (const char *)from + from_head : NULL, from_size - from_head);
}

/* Begins a public call that submits to the group if there is one, and else to the pool. */
static inline int weft_destination_resolve(weft_pool *pool, weft_group *group,
                                           struct weft_set **set) {
    int code = group ? weft_group_check(group) : weft_pool_resolve(&pool);
    if (code != 0)
        return code;
    *set = group ? &group->set : &pool->set;
    if (pool && (*set)->pool != pool)
        return weft_fail(WEFT_EINVAL, "group '%s' belongs to another pool", (*set)->name);
    return 0;
}

#endif
