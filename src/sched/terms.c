#include "sched/terms.h"

#include "sched/task.h"

#include <float.h>

#define DEFAULT_DELAY WEFT_MS(10)
#define DEFAULT_MAX_DELAY WEFT_MS(30000)
#define DEFAULT_FACTOR 2

int weft_retry_check(const weft_retry *retry) {
    if (retry->factor != 0 && !(retry->factor >= 1 && retry->factor <= DBL_MAX))
        return weft_fail(WEFT_EINVAL, "retry.factor is %g, not a finite number from 1 up",
                         retry->factor);
    if (!(retry->jitter >= 0 && retry->jitter <= 1))
        return weft_fail(WEFT_EINVAL, "retry.jitter is %g, not from 0 to 1", retry->jitter);
    if (retry->max_delay > 0 && retry->max_delay < retry->delay)
        return weft_fail(WEFT_EINVAL, "retry.max_delay (%lld ns) is below retry.delay (%lld ns)",
                         (long long)retry->max_delay, (long long)retry->delay);
    int code = weft_check_duration(retry->delay, "retry.delay");
    return code ? code : weft_check_duration(retry->max_delay, "retry.max_delay");
}

int weft_terms_check(const weft_task_config *config) {
    int code = weft_check_duration(config->timeout, "timeout");
    if (code == 0)
        code = weft_check_duration(config->delay, "delay");
    return code ? code : weft_retry_check(&config->retry);
}

static void ring(struct weft_alarm *alarm) {
    struct weft_terms *terms = WEFT_CONTAINER(alarm, struct weft_terms, alarm);
    if (terms->is_parked) {
        weft_terms_unpark(terms);
        return;
    }
    weft_instant now = weft_os_now();
    if (now < terms->details->token->deadline) /* it was hastened as it left its last parking */
        weft_terms_begin_attempt(terms);
    else
        weft_terms_expire(terms, now);
}

weft_retry weft_retry_complete(weft_retry retry, weft_duration default_delay) {
    if (retry.max_delay == 0)
        retry.max_delay = WEFT_MAX(DEFAULT_MAX_DELAY, retry.delay);
    if (retry.delay == 0)
        retry.delay = WEFT_MIN(default_delay, retry.max_delay);
    if (retry.factor == 0)
        retry.factor = DEFAULT_FACTOR;
    return retry;
}

void weft_terms_init(struct weft_terms *terms, struct weft_details *details,
                     const weft_task_config *config) {
    *terms = (struct weft_terms){.details = details,
                                 .timeout = config->timeout,
                                 .delay = config->delay,
                                 .retry = weft_retry_complete(config->retry, DEFAULT_DELAY),
                                 .alarm.ring = ring,
                                 .shelved.details = details};
    details->terms = terms;
}

void weft_terms_start_clock(struct weft_terms *terms) {
    weft_instant now = weft_os_now();
    if (terms->timeout)
        terms->details->token->deadline = weft_instant_after(now, terms->timeout);
    if (terms->delay)
        terms->not_before = weft_instant_after(now, terms->delay);
}

void weft_terms_expire(struct weft_terms *terms, weft_instant now) {
    struct weft_token *token = terms->details->token;
    if (terms->timeout && now >= token->deadline && !weft_token_cause(token))
        weft_token_raise(token, weft_error_stock(WEFT_ETIMEDOUT));
}

void weft_terms_begin_attempt(struct weft_terms *terms) {
    if (terms->timeout)
        weft_alarm_set(&terms->alarm, terms->details->token->deadline);
}

void weft_terms_end_attempt(struct weft_terms *terms) {
    if (terms->timeout)
        weft_alarm_cancel(&terms->alarm);
}

weft_duration weft_retry_back_off(weft_retry *retry, weft_instant now) {
    weft_duration delay = retry->delay;
    double grown = (double)delay * retry->factor;
    retry->delay = grown < (double)retry->max_delay ? (weft_duration)grown : retry->max_delay;
    double chance = weft_scramble((uint64_t)now + (uintptr_t)retry) / ((double)UINT32_MAX + 1);
    return delay - (weft_duration)((double)delay * retry->jitter * chance);
}

bool weft_retry_is_deserved(const weft_retry *retry, unsigned failures, const weft_error *error,
                            void *arg) {
    if (failures >= retry->max_attempts)
        return false;
    bool deserves = !retry->should_retry || retry->should_retry(error, arg);
    weft_clear_error();
    return deserves;
}

bool weft_terms_plan_retry(struct weft_terms *terms, struct weft_set *set,
                           const weft_error *error) {
    struct weft_details *details = terms->details;
    if (weft_task_doom(set, details) ||
        !weft_retry_is_deserved(&terms->retry, terms->attempts + 1, error, details->brief.arg))
        return false;
    weft_instant now = weft_os_now();
    weft_instant due = weft_instant_after(now, weft_retry_back_off(&terms->retry, now));
    if (terms->timeout && due >= details->token->deadline)
        return false;
    terms->not_before = due;
    terms->attempts++;
    weft_error_release(terms->last_failure);
    terms->last_failure = error;
    return true;
}
