#include "sched/details.h"

#include "sched/group.h"
#include "sched/terms.h"

static int check_copy(size_t size, const void *arg) {
    if (size > WEFT_MAX_COPY)
        return weft_fail(WEFT_EINVAL, "copy_size is %zu, above WEFT_MAX_COPY (%d)", size,
                         WEFT_MAX_COPY);
    return size > 0 && !arg ? weft_fail_null("arg") : 0;
}

struct weft_level *weft_task_config_check(const weft_task_config *config, struct weft_set *set,
                                          const void *arg) {
    if (check_copy(config->copy_size, arg) != 0 || weft_terms_check(config) != 0)
        return NULL;
    if (!set->group)
        return weft_level_find(set->pool, config->priority);
    struct weft_level *level = set->group->level;
    if (config->priority == 0 || config->priority == level->index + 1)
        return level;
    weft_fail(WEFT_EINVAL, "priority is %u, but the tasks of group '%s' have %u", config->priority,
              set->name, level->index + 1);
    return NULL;
}

static size_t aligned(size_t size) {
    return (size + _Alignof(max_align_t) - 1) / _Alignof(max_align_t) * _Alignof(max_align_t);
}

/* Copies the argument and the name to `room`. */
static inline void fill_brief(struct weft_brief *brief, char *room, weft_fn fn, void *arg,
                              const weft_task_config *config) {
    *brief = (struct weft_brief){fn, config->copy_size ? memcpy(room, arg, config->copy_size) : arg,
                                 weft_text_copy(room + config->copy_size, config->name),
                                 config->done, config->context};
}

struct weft_brief *weft_brief_create(weft_pool *pool, weft_fn fn, void *arg,
                                     const weft_task_config *config) {
    size_t room_at =
        config->copy_size ? aligned(sizeof(struct weft_brief)) : sizeof(struct weft_brief);
    struct weft_brief *brief =
        weft_arena_alloc(room_at + config->copy_size + weft_text_size(config->name), pool);
    if (brief)
        fill_brief(brief, (char *)brief + room_at, fn, arg, config);
    return brief;
}

int weft_details_create(struct weft_details **result, struct weft_set *set, weft_fn fn, void *arg,
                        const weft_task_config *config, struct weft_token *token,
                        struct weft_details *in_place) {
    bool has_terms = weft_task_config_has_terms(config);
    bool makes_token = !token && (config->token || config->timeout);
    weft_token *held = NULL;
    int code = has_terms ? weft_alarms_start() : 0;
    if (code == 0 && config->token)
        code = weft_token_hold(config->token, &held);
    if (code != 0)
        return code;

    size_t token_at = sizeof(struct weft_details);
    size_t terms_at = token_at + (makes_token ? sizeof *token : 0);
    size_t copy_at = aligned(terms_at + (has_terms ? sizeof(struct weft_terms) : 0));
    size_t name_at = copy_at + config->copy_size;
    bool allocates = !in_place || has_terms || config->copy_size || config->name;
    struct weft_details *details =
        allocates ? weft_arena_alloc(name_at + weft_text_size(config->name), set->pool) : in_place;
    if (!details) {
        weft_token_destroy(held);
        return weft_fail_stock(WEFT_ENOMEM);
    }

    char *bytes = (char *)details;
    *details = (struct weft_details){.index = WEFT_NO_INDEX, .record = allocates ? details : NULL};
    fill_brief(&details->brief, allocates ? bytes + copy_at : bytes, fn, arg, config);
    details->token = makes_token ? memset(bytes + token_at, 0, sizeof *token) : token;
    if (details->token) {
        details->token->parent = &set->token;
        details->token->second_parent = held;
    }
    if (has_terms)
        weft_terms_init((void *)(bytes + terms_at), details, config);
    *result = details;
    return 0;
}

void weft_details_destroy(struct weft_details *details) {
    if (details->token) {
        weft_token_end(details->token);
        if (details->token->second_parent)
            weft_token_destroy(details->token->second_parent);
    }
    if (details->record)
        weft_arena_free(details->record);
}
