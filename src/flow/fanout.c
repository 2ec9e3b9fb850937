/* A fan-out's beginning, its failures and its end. */
#include "flow/runner.h"
#include "sched/task.h"

int weft_fanout_check(weft_pool **pool, struct weft_fanout_plan *plan) {
    int code = weft_check_duration(plan->timeout, "timeout");
    if (code == 0)
        code = weft_pool_resolve(pool);
    if (code != 0)
        return code;
    if (plan->max_running == 0)
        plan->max_running = plan->blocking ? WEFT_BLOCKING_LIMIT : weft_pool_limit(*pool);
    unsigned threads = (*pool)->config.max_threads + plan->is_led; /* a leader may be a guest */
    plan->max_running = WEFT_MIN(plan->max_running, threads);
    return 0;
}

/* The group heeds its pool's token anyway, and takes one other. */
static int create_group(struct weft_fanout *fanout, weft_pool *pool) {
    const struct weft_fanout_plan *plan = &fanout->plan;
    const struct weft_scope *caller = fanout->caller;
    weft_token *inherited = caller && caller->token != &pool->set.token ? caller->token : NULL;
    /* A full pool may run a task on its submitter, but never that of a group with a limit. */
    bool has_limit = plan->blocking || pool->set.bound;
    unsigned limit = has_limit ? plan->max_running : 0;
    if (plan->is_led) /* its group has other tasks too, and the runners limit themselves */
        limit = plan->blocking ? UINT_MAX : 0;
    weft_group_config config = {.name = plan->label || !caller ? plan->label : caller->name,
                                .done = weft_fanout_runner_done,
                                .max_running = limit,
                                .token = inherited ? inherited : plan->token,
                                .priority = caller && caller->pool == pool ? caller->priority : 0,
                                .blocking = plan->blocking};
    bool has_timeout = plan->timeout != 0 && plan->timeout != WEFT_FOREVER;
    if (!has_timeout && !(inherited && plan->token))
        return weft_group_create(&fanout->group, pool, &config);

    int code =
        weft_token_create_with(&config.token, &(weft_token_config){.parent = inherited,
                                                                   .parents = &plan->token,
                                                                   .parent_count = 1,
                                                                   .timeout = plan->timeout});
    if (code != 0)
        return code;
    code = weft_group_create(&fanout->group, pool, &config);
    weft_token_destroy(config.token);
    return code;
}

/* Gives the reason why runners were dropped, if any were, and leaves the last error alone. */
static const weft_error *destroy_group(weft_group *group) {
    struct weft_verdict saved = weft_last_error_take();
    const weft_error *dropped = weft_last_error_claim(weft_group_destroy(group));
    weft_last_error_restore(saved);
    return dropped;
}

int weft_fanout_open(struct weft_fanout *fanout, weft_pool *pool,
                     const struct weft_fanout_plan *plan) {
    struct weft_station *station = plan->blocking ? NULL : weft_own_station(pool);
    *fanout = (struct weft_fanout){.has_vacancy = {plan->is_led},
                                   .pool = pool,
                                   .plan = *plan,
                                   .has_spare = !plan->is_led,
                                   .caller = weft_self()->scope,
                                   .host = station ? weft_load(&station->host, RELAXED) : NULL,
                                   .fp_mode = weft_os_fp_get()};
    weft_event_init(&fanout->has_more);
    weft_event_init(&fanout->spare_is_missed);
    int code = create_group(fanout, pool);
    if (code != 0)
        return code;
    struct weft_token *token = &fanout->group->set.token;
    fanout->given = token->second_parent ? token->second_parent : token;
    code = weft_token_check(token);
    if (code != 0)
        weft_error_release(destroy_group(fanout->group));
    return code;
}

int weft_fanout_begin(struct weft_fanout *fanout, weft_pool *pool,
                      const struct weft_fanout_plan *plan) {
    int code = weft_fanout_open(fanout, pool, plan);
    if (code != 0 || plan->max_running == 0)
        return code;
    const struct weft_token *token = &fanout->group->set.token;
    code = weft_group_submit(fanout->group, weft_fanout_run, fanout);
    if (code == WEFT_ECLOSED && weft_token_cause(token))
        code = weft_token_check(token);
    if (code != 0)
        weft_error_release(destroy_group(fanout->group));
    return code;
}

struct weft_verdict weft_fanout_end(struct weft_fanout *fanout, bool is_complete) {
    const weft_error *cause = weft_error_keep(weft_token_cause(&fanout->group->set.token));
    const weft_error *dropped = destroy_group(fanout->group);
    struct weft_verdict verdict = weft_ledger_close(&fanout->ledger);
    if (!verdict.error && !is_complete) {
        const weft_error *reason = cause ? cause : dropped;
        verdict.error = reason ? weft_error_keep(reason) : weft_error_stock(WEFT_ECANCELED);
    }
    weft_error_release(cause);
    weft_error_release(dropped);
    return verdict;
}

/* ---- Failures ---- */

const weft_error *weft_fanout_claim_error(int code, const char *format, ...) {
    if (code == weft_error_code(weft_last_error()))
        return weft_last_error_claim(code);
    va_list arguments;
    va_start(arguments, format);
    const weft_error *subject = weft_error_vmake(NULL, code, format, arguments);
    va_end(arguments);
    if (weft_error_stock(code))
        code = weft_fail(code, "%s failed: %s", weft_error_message(subject), weft_strerror(code));
    else
        code = weft_fail(code, "%s failed with code %d", weft_error_message(subject), code);
    weft_error_release(subject);
    return weft_last_error_claim(code);
}

/* The cancel comes last, so that no failure which it causes can be recorded ahead of this one. */
void weft_fanout_record(struct weft_fanout *fanout, weft_failure failure, bool is_fatal,
                        bool is_kept) {
    struct weft_set *set = &fanout->group->set;
    if (!weft_ledger_record(&fanout->ledger, failure, &set->token) && !is_kept)
        weft_failure_uncollected(set->pool, failure);
    if (is_fatal)
        weft_group_fail(fanout->group, failure.error);
}

/* The gate comes first, as the rest takes time. */
void weft_fanout_fail(struct weft_fanout *fanout, size_t index, int code, bool is_fatal,
                      const weft_error **error) {
    const char *label = fanout->group->set.name;
    if (is_fatal)
        weft_fanout_close(fanout, WEFT_FANOUT_CLOSED | WEFT_FANOUT_HALTED);
    weft_failure failure = {weft_fanout_claim_error(code, "item %zu of '%s'", index, label), label,
                            index};
    weft_fanout_record(fanout, failure, is_fatal, error != NULL);
    if (error)
        *error = failure.error;
    else
        weft_error_release(failure.error);
}
