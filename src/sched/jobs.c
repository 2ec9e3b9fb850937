#include "sched/jobs.h"

#include "sched/task.h"
#include "sched/wait.h"

void weft_station_share(struct weft_station *station, uint32_t mode) {
    weft_station_show(station);
    weft_forks_share(&station->forks, mode);
    weft_station_announce(station);
}

struct theft {
    struct weft_station *thief, *victim;
    const weft_job *awaited;
    struct weft_station *host; /* whose seat the thief has taken */
};

/* The victim's lock keeps the job alive, and so all the scopes that it is part of. */
static bool accept(const weft_job *job, void *arg) {
    struct theft *theft = arg;
    struct weft_station *host = weft_load(&theft->victim->host, RELAXED);
    if (theft->awaited)
        return host == weft_load(&theft->thief->host, RELAXED) &&
               (!host || weft_load(&host->members, ACQUIRE) <= weft_pool_limit(host->pool)) &&
               weft_scope_is_part_of(job->of.scope, theft->awaited);
    weft_priorities level = weft_load(&theft->victim->level, RELAXED);
    if (!(level & weft_station_serves(theft->thief)))
        return false;
    weft_station_set_level(theft->thief, level);
    theft->host = host;
    return !host || weft_host_take_seat(host);
}

static void run_job(weft_job *job) {
    struct weft_frame frame;
    frame.scope = weft_scope_within(job->of.scope);
    frame.scope.awaited = job;
    weft_frame_enter(&frame, weft_os_fp_get());
    int code = job->fn(job->arg);
    struct weft_verdict verdict = code ? weft_last_error_claim_all(code) : (struct weft_verdict){0};
    job->error = verdict.error;
    job->of.report = verdict.report;
    weft_frame_leave(&frame);
}

bool weft_station_run_stolen(struct weft_station *station, struct weft_station *victim,
                             const weft_job *awaited, bool thorough) {
    struct theft theft = {.thief = station, .victim = victim, .awaited = awaited};
    weft_job *job = weft_forks_steal(&victim->forks, thorough, accept, &theft);
    if (!job)
        return false;
    if (!awaited)
        weft_workers_hand_on(station->pool, false);

    if (theft.host)
        weft_store(&station->host, theft.host, RELAXED);
    if (!weft_station_is_guest(station))
        weft_station_take_place(station);
    run_job(job);
    weft_station_leave_place(station);
    /* The joiner may now free the job. If it gave up its seat, it gets ours, so that nobody else
     * can take that and overfill the call: a thief that is itself a joiner stops helping. */
    struct weft_station *host = weft_load(&station->host, RELAXED);
    if (weft_exchange(&job->state, WEFT_JOB_DONE, ACQ_REL) == WEFT_JOB_AWAITED) {
        if (host)
            weft_fetch_add(&host->members, 1, RELAXED);
        weft_event_signal(&victim->joined);
    }
    if (theft.host)
        weft_station_leave_call(station);
    return true;
}

struct join {
    struct weft_station *station;
    weft_job *job;
};

static bool job_is_done(void *arg, bool thorough) {
    (void)thorough;
    return weft_load(&((struct join *)arg)->job->state, ACQUIRE) == WEFT_JOB_DONE;
}

static bool help_job(void *arg, bool thorough) {
    struct join *join = arg;
    uint32_t wanted = thorough ? ~(uint32_t)WEFT_FORKS_OPEN : WEFT_FORKS_SHARED;
    WEFT_EACH_STATION (victim, join->station->pool)
        if (victim != join->station && (weft_forks_status(&victim->forks) & wanted) &&
            weft_station_run_stolen(join->station, victim, join->job, thorough))
            return true;
    return false;
}

void weft_station_await_job(struct weft_station *station, weft_job *job) {
    struct join join = {station, job};
    weft_wait(&(struct weft_wait){.pool = station->pool,
                                  .event = &station->joined,
                                  .is_over = job_is_done,
                                  .help = weft_wait_may_help(station->pool) ? help_job : NULL,
                                  .job = job,
                                  .arg = &join},
              WEFT_FOREVER);
}
