/* The public ways to submit that need a record: with options, with a copy, or many at once. */
#include "sched/admission.h"
#include "sched/group.h"

static int submit_brief(struct weft_submission *submission, weft_fn fn, void *arg,
                        const weft_task_config *config) {
    submission->kind = WEFT_SLOT_BRIEF;
    submission->task.arg = weft_brief_create(submission->set->pool, fn, arg, config);
    if (!submission->task.arg)
        return weft_fail_stock(WEFT_ENOMEM);
    weft_level_use(submission->level);
    int code = weft_enqueue(submission);
    if (code != 0)
        weft_arena_free(submission->task.arg);
    return code;
}

static int submit_with(struct weft_set *set, weft_fn fn, void *arg, const weft_task_config *config,
                       bool is_sequel) {
    if (!fn)
        return weft_fail_null("fn");
    struct weft_submission submission = {.set = set,
                                         .kind = WEFT_SLOT_TASK,
                                         .count = 1,
                                         .is_unattended = is_sequel,
                                         .is_sequel = is_sequel};
    submission.level = weft_task_config_check(config, set, arg);
    if (!submission.level)
        return weft_error_code(weft_last_error());
    if (!config->token && !weft_task_config_has_terms(config) &&
        weft_goes_straight_in(set, submission.level))
        return submit_brief(&submission, fn, arg, config);
    struct weft_details *details;
    int code = weft_details_create(&details, set, fn, arg, config, NULL, NULL);
    if (code != 0)
        return code;
    submission.task.arg = details;
    code = weft_submit_fully(&submission);
    if (code != 0)
        weft_details_destroy(details);
    return code;
}

int weft_submit_sequel(struct weft_set *set, weft_fn fn, void *arg,
                       const weft_task_config *config) {
    return submit_with(set, fn, arg, config, true);
}

static int submit_sized(struct weft_set *set, weft_fn fn, void *arg, const weft_task_config *given,
                        size_t given_size) {
    if (given && given_size >= sizeof *given)
        return submit_with(set, fn, arg, given, false);
    weft_task_config config;
    weft_copy_struct(&config, sizeof config, given, given_size);
    return submit_with(set, fn, arg, &config, false);
}

static int submit_copy(struct weft_set *set, weft_fn fn, const void *arg, size_t size) {
    if (size == 0 || size > WEFT_MAX_COPY)
        return weft_fail(WEFT_EINVAL, "size is %zu, not from 1 to WEFT_MAX_COPY (%d)", size,
                         WEFT_MAX_COPY);
    return submit_with(set, fn, (void *)arg, &(weft_task_config){.copy_size = size}, false);
}

static int submit_batch(struct weft_set *set, struct weft_level *level, const weft_task *tasks,
                        size_t count) {
    if (count == 0)
        return 0;
    if (!tasks)
        return weft_fail_null("tasks");
    if (count > PTRDIFF_MAX / sizeof *tasks)
        return weft_fail(WEFT_EINVAL, "count is %zu, more than any array holds", count);
    for (size_t i = 0; i < count; i++)
        if (!tasks[i].fn)
            return weft_fail(WEFT_EINVAL, "tasks[%zu].fn is NULL", i);

    struct weft_many *many = weft_arena_alloc(sizeof *many + count * sizeof *tasks, set->pool);
    if (!many)
        return weft_fail_stock(WEFT_ENOMEM);
    many->count = count;
    many->taken = 0;
    memcpy(many->tasks, tasks, count * sizeof *tasks);
    int code = weft_submit_fully(&(struct weft_submission){
        .set = set, .level = level, .task.arg = many, .kind = WEFT_SLOT_MANY, .count = count});
    if (code != 0)
        weft_arena_free(many);
    return code;
}

int weft_submit_copy(weft_pool *pool, weft_fn fn, const void *arg, size_t size) {
    int code = weft_pool_resolve(&pool);
    return code ? code : submit_copy(&pool->set, fn, arg, size);
}

int weft_submit_batch_at(weft_pool *pool, weft_priority priority, const weft_task *tasks,
                         size_t count) {
    int code = weft_pool_resolve(&pool);
    if (code != 0)
        return code;
    struct weft_level *level = weft_level_find(pool, priority);
    return level ? submit_batch(&pool->set, level, tasks, count)
                 : weft_error_code(weft_last_error());
}

int weft_submit_batch(weft_pool *pool, const weft_task *tasks, size_t count) {
    return weft_submit_batch_at(pool, 0, tasks, count);
}

int weft_submit_with_sized(weft_pool *pool, weft_fn fn, void *arg, const weft_task_config *config,
                           size_t size) {
    int code = weft_pool_resolve(&pool);
    return code ? code : submit_sized(&pool->set, fn, arg, config, size);
}

int weft_group_submit_copy(weft_group *group, weft_fn fn, const void *arg, size_t size) {
    int code = weft_group_check(group);
    return code ? code : submit_copy(&group->set, fn, arg, size);
}

int weft_group_submit_batch(weft_group *group, const weft_task *tasks, size_t count) {
    int code = weft_group_check(group);
    return code ? code : submit_batch(&group->set, group->level, tasks, count);
}

int weft_group_submit_with_sized(weft_group *group, weft_fn fn, void *arg,
                                 const weft_task_config *config, size_t size) {
    int code = weft_group_check(group);
    return code ? code : submit_sized(&group->set, fn, arg, config, size);
}
