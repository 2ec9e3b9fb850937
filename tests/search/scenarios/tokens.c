/* Tokens: the tree, callbacks, deadlines and descriptors. */
#include "base/error.h"
#include "base/token.h"
#include "kit.h"

#include <string.h>

#define NEW_TOKEN(...) new_token(&(weft_token_config){__VA_ARGS__})
static weft_token *new_token(const weft_token_config *config) {
    weft_token *token;
    OK(weft_token_create_with(&token, config));
    return token;
}

static weft_token *root, *leaf;
static weft_subscription *subscription;
static int calls;

static void cancel(void *token) {
    weft_token_cancel_with(token, "stop");
}

static void destroy(void *token) {
    weft_token_destroy(token);
}

/* Reads the reason, which the canceler wrote. */
static void check_stopped(const weft_error *reason) {
    SIM_CHECK_EQ(weft_error_code(reason), WEFT_ECANCELED);
    SIM_CHECK_EQ(strcmp(weft_error_message(reason), "stop"), 0);
}

static void count_call(const weft_error *reason, void *counter) {
    SIM_CHECK(weft_error_code(reason) != 0);
    dawdle();
    ++*(int *)counter;
}

/* ---- The tree ---- */

static void cancel_and_check_leaf(void *token) {
    cancel(token);
    check_stopped(weft_token_reason(leaf));
}

SCENARIO(token_cancels_overlap) {
    root = NEW_TOKEN(0);
    weft_token *sides[] = {NEW_TOKEN(.parent = root), NEW_TOKEN(.parent = root)};
    weft_token *joint = NEW_TOKEN(.parents = sides, .parent_count = 2);
    leaf = NEW_TOKEN(.parent = joint);
    OK(weft_token_subscribe(&subscription, leaf, count_call, &calls));
    enum { CHOICES = 4 };
    weft_token *choices[CHOICES] = {root, sides[0], sides[1], joint};
    race(cancel_and_check_leaf, choices[sim_random(CHOICES)], cancel_and_check_leaf,
         choices[sim_random(CHOICES)], 40);
    SIM_CHECK_EQ(calls, 1);
    for (size_t i = 0; i < CHOICES; i++)
        destroy(choices[i]);
    destroy(leaf);
    weft_subscription_destroy(subscription);
}

enum { LEAVES = 4 };
static weft_token *leaves[LEAVES];

static void cancel_and_check_leaves(void *token) {
    cancel(token);
    for (size_t i = 0; i < LEAVES; i++)
        check_stopped(weft_token_reason(leaves[i]));
}

/* Each spread is in one branch as it comes to wait for the other. */
SCENARIO(token_cancels_cross) {
    weft_token *tops[] = {NEW_TOKEN(0), NEW_TOKEN(0)};
    weft_token *sides[] = {NEW_TOKEN(.parent = tops[0]), NEW_TOKEN(.parent = tops[1])};
    for (size_t i = 0; i < 2; i++) {
        weft_token *parents[] = {sides[i], tops[1 - i]};
        weft_token *branch = NEW_TOKEN(.parents = parents, .parent_count = 2);
        weft_token *twig = NEW_TOKEN(.parent = branch);
        leaves[2 * i] = NEW_TOKEN(.parent = twig);
        leaves[2 * i + 1] = NEW_TOKEN(.parent = branch);
        destroy(twig);
        destroy(branch);
        destroy(sides[i]);
    }
    race(cancel_and_check_leaves, tops[0], cancel_and_check_leaves, tops[1], 100);
    for (size_t i = 0; i < LEAVES; i++)
        destroy(leaves[i]);
    destroy(tops[0]);
    destroy(tops[1]);
}

static void make_leaf(void *parent) {
    weft_token *middle = NEW_TOKEN(.parent = parent);
    leaf = NEW_TOKEN(.parent = middle);
    destroy(middle);
    if (weft_token_reason(leaf))
        check_stopped(weft_token_reason(leaf));
}

SCENARIO(token_is_made_as_its_parent_is_canceled) {
    root = NEW_TOKEN(0);
    if (sim_random(2))
        race(make_leaf, root, cancel, root, 16);
    else
        race(cancel, root, make_leaf, root, 16);
    SIM_CHECK(weft_token_reason(leaf) == weft_token_reason(root));
    race(destroy, root, destroy, leaf, 8);
}

SCENARIO(token_is_destroyed_as_its_parent_is_canceled) {
    root = NEW_TOKEN(0);
    make_leaf(root);
    if (sim_random(2))
        race(destroy, leaf, cancel, root, 16);
    else
        race(cancel, root, destroy, leaf, 24);
    destroy(root);
}

static void destroy_once_canceled(void *token) {
    while (!weft_token_reason(token))
        weft_os_relax();
    check_stopped(weft_token_reason(token));
    destroy(token);
}

static void unsubscribe(void *which) {
    weft_subscription_destroy(which);
}

SCENARIO(token_is_destroyed_by_whoever_sees_it_canceled) {
    root = NEW_TOKEN(0);
    int fd;
    if (sim_random(2))
        OK(weft_token_fd(root, &fd));
    if (sim_random(2))
        make_leaf(root);
    if (sim_random(2))
        OK(weft_token_subscribe(&subscription, root, count_call, &calls));
    sim_thread *owner = sim_spawn(destroy_once_canceled, root);
    sim_thread *subscriber = sim_spawn(unsubscribe, subscription);
    sim_thread *child = sim_spawn(destroy, leaf);
    cancel(root);
    sim_join(child);
    sim_join(subscriber);
    sim_join(owner);
}

/* ---- Embedded parents ---- */

static void end_and_free(void *embedded) {
    weft_token_end(embedded);
    sim_free(embedded, sizeof(struct weft_token));
}

static void cancel_root_or_not_then_destroy(void *token) {
    if (sim_random(2))
        cancel_and_check_leaf(root);
    destroy(token);
}

SCENARIO(token_outlives_its_embedded_parent) {
    root = NEW_TOKEN(0);
    struct weft_token *embedded = sim_alloc(sizeof *embedded);
    *embedded = (struct weft_token){0};
    *(sim_random(2) ? &embedded->parent : &embedded->second_parent) = root;
    make_leaf(embedded);
    int fd;
    if (sim_random(2))
        OK(weft_token_fd(embedded, &fd));
    race(end_and_free, embedded, cancel_root_or_not_then_destroy, leaf, 16);
    destroy(root);
}

static struct weft_token lowered;

static void spread(void *reason) {
    weft_token_spread(&lowered, reason);
}

static void lower_and_make_leaf(void *unused) {
    (void)unused;
    weft_error_release(weft_token_lower(&lowered));
    make_leaf(&lowered);
}

SCENARIO(token_is_lowered_before_its_mark_is_spread) {
    const weft_error *reason = weft_error_make(NULL, WEFT_ECANCELED, "stop");
    OK(weft_token_subscribe(&subscription, &lowered, count_call, &calls));
    SIM_CHECK(weft_token_mark(&lowered, reason));
    race(spread, (void *)reason, lower_and_make_leaf, NULL, 8);
    SIM_CHECK(calls == 1 && !weft_token_reason(leaf));
    weft_error_release(reason);
    weft_token_end(&lowered);
    weft_subscription_destroy(subscription);
    destroy(leaf);
}

static int leave_a_leaf(void *unused) {
    (void)unused;
    make_leaf(weft_current_token());
    return 0;
}

static int sleep_for_ever(void *unused) {
    (void)unused;
    int code = weft_sleep(WEFT_FOREVER);
    check_stopped(weft_last_error());
    return code;
}

static int cancel_as_a_job(void *token) {
    cancel(token);
    return 0;
}

static int sleep_until_a_job_cancels(void *unused) {
    OK(weft_run(NULL, leave_a_leaf, unused));
    return weft_both(sleep_for_ever, NULL, cancel_as_a_job, weft_current_token());
}

SCENARIO(token_of_a_run_wakes_its_sleep_and_reaches_a_child) {
    weft_pool *pool = NEW_POOL(.max_workers = 2);
    SIM_CHECK_EQ(weft_run(pool, sleep_until_a_job_cancels, NULL), WEFT_ECANCELED);
    SIM_CHECK(weft_token_reason(leaf) == weft_last_error());
    OK(weft_pool_destroy(pool));
    destroy(leaf);
}

/* ---- Watches ---- */

static struct weft_event event;
static weft_atomic_u32 news;

static bool has_news(const struct weft_token *token) {
    return weft_token_cause(token) || weft_load(&news, SEQ_CST);
}

static void await_news(void *token) {
    for (uint32_t key = weft_event_prepare(&event); !has_news(token);
         key = weft_event_prepare(&event))
        weft_event_sleep(&event, key, WEFT_FOREVER);
}

static void watch_for_news(void *token) {
    weft_token_while_watching(token, &event, await_news, token);
}

static void nudge_or_cancel(void *token) {
    if (sim_random(2)) {
        cancel(sim_random(2) ? token : root);
    } else {
        weft_store(&news, true, SEQ_CST);
        weft_token_nudge(token);
    }
}

SCENARIO(token_watcher_hears_of_an_ancestor) {
    root = NEW_TOKEN(0);
    leaf = NEW_TOKEN(.parent = root);
    struct weft_token first = {0};
    struct weft_token embedded = {.parent = &first, .second_parent = leaf};
    race(watch_for_news, &embedded, nudge_or_cancel, sim_random(2) ? &first : leaf, 16);
    weft_token_end(&embedded);
    weft_token_end(&first);
    destroy(root);
    destroy(leaf);
}

SCENARIO(token_watcher_hears_of_a_distant_ancestor) {
    struct weft_token chain[12] = {0}; /* too many to be watched one by one */
    root = NEW_TOKEN(0);
    for (size_t i = 0; i < COUNT_OF(chain); i++)
        chain[i].parent = i ? &chain[i - 1] : root;
    race(watch_for_news, &chain[COUNT_OF(chain) - 1], nudge_or_cancel,
         &chain[sim_random(COUNT_OF(chain))], 24);
    weft_token_cancel(root); /* which must find no watch left */
    for (size_t i = COUNT_OF(chain); i > 0; i--)
        weft_token_end(&chain[i - 1]);
    destroy(root);
}

static void count_notice(struct weft_watch *watch) {
    (void)watch;
    calls++;
}

SCENARIO(token_is_still_heard_when_its_last_child_goes) {
    struct weft_watch watch = {.notify = count_notice};
    int fd = -1;
    root = NEW_TOKEN(0);
    make_leaf(root);
    if (sim_random(2))
        weft_token_watch(root, &watch);
    else
        OK(weft_token_fd(root, &fd));
    race(destroy, leaf, cancel, root, 24);
    SIM_CHECK(fd == -1 ? calls == 1 : sim_is_readable(fd));
    destroy(root);
    weft_token_unwatch(&watch);
}

/* ---- Callbacks ---- */

static void subscribe_for_a_while(void *token) {
    int *own_calls = sim_alloc(sizeof *own_calls);
    *own_calls = 0;
    weft_subscription *own;
    bool is_late = weft_token_reason(token);
    OK(weft_token_subscribe(&own, token, count_call, own_calls));
    SIM_CHECK(!is_late || *own_calls == 1);
    dawdle();
    weft_subscription_destroy(own);
    SIM_CHECK(*own_calls <= 1);
    sim_free(own_calls, sizeof *own_calls);
}

SCENARIO(token_callback_is_over_when_it_is_removed) {
    root = NEW_TOKEN(0);
    if (sim_random(2))
        race(subscribe_for_a_while, root, cancel, root, 16);
    else
        race(cancel, root, subscribe_for_a_while, root, 24);
    destroy(root);
}

SCENARIO(token_callback_that_is_late_runs_on_its_subscriber) {
    root = NEW_TOKEN(0);
    struct weft_token embedded = {.parent = root};
    cancel(root);
    race(subscribe_for_a_while, &embedded, cancel, &embedded, 24);
    weft_token_end(&embedded);
    destroy(root);
}

static sim_latch called;

static void signal_and_count(const weft_error *reason, void *counter) {
    sim_latch_signal(&called);
    count_call(reason, counter);
}

static void unsubscribe_once_called(void *unused) {
    (void)unused;
    sim_latch_wait(&called, 1);
    weft_subscription_destroy(subscription);
    SIM_CHECK_EQ(calls, 1);
}

SCENARIO(token_callback_that_is_late_is_awaited_too) {
    root = NEW_TOKEN(0);
    cancel(root);
    sim_thread *remover = sim_spawn(unsubscribe_once_called, NULL);
    OK(weft_token_subscribe(&subscription, root, signal_and_count, &calls));
    destroy(root);
    sim_join(remover);
}

/* The counter is plain, so a second thread that took a callback would race with the first. */
SCENARIO(token_callbacks_stay_with_one_canceler) {
    root = NEW_TOKEN(0);
    leaf = NEW_TOKEN(.parent = root);
    weft_subscription *first;
    OK(weft_token_subscribe(&first, leaf, count_call, &calls));
    OK(weft_token_subscribe(&subscription, leaf, count_call, &calls));
    race(cancel, sim_random(2) ? root : leaf, cancel, leaf, 32);
    SIM_CHECK_EQ(calls, 2);
    race(unsubscribe, first, unsubscribe, subscription, 8);
    destroy(leaf);
    destroy(root);
}

static void destroy_everything(const weft_error *reason, void *token) {
    weft_subscription_destroy(subscription);
    destroy(token);
    count_call(reason, &calls);
    sim_latch_signal(&called);
}

static void subscribe_once(void *token) {
    weft_token *own = NEW_TOKEN(.parent = token, .timeout = sim_random(2) ? 0 : 1000);
    weft_token *held;
    OK(weft_token_hold(own, &held));
    OK(weft_token_subscribe(&subscription, own, destroy_everything, held));
    destroy(own);
}

SCENARIO(token_callback_destroys_everything) {
    root = NEW_TOKEN(0);
    race(subscribe_once, root, cancel, root, 40);
    destroy(root);
    sim_latch_wait(&called, 1);
    sim_settle();
    SIM_CHECK_EQ(calls, 1);
}

/* ---- Deadlines ---- */

static void note_time_out(const weft_error *reason, void *due) {
    SIM_CHECK_EQ(weft_error_code(reason), WEFT_ETIMEDOUT);
    SIM_CHECK(sim_now() >= *(weft_instant *)due);
    sim_latch_signal(&called);
}

SCENARIO(token_deadline_reaches_a_grandchild) {
    weft_instant due = sim_now() + WEFT_MS(3);
    root = NEW_TOKEN(.timeout = WEFT_MS(3));
    sim_limit_idle(WEFT_MS(4));
    make_leaf(NULL);
    weft_token *child = NEW_TOKEN(.parent = leaf, .parents = &root, .parent_count = 1);
    OK(weft_token_subscribe(&subscription, child, note_time_out, &due));
    destroy(root);
    destroy(child);
    sim_latch_wait(&called, 1);
    weft_subscription_destroy(subscription);
    destroy(leaf);
}

SCENARIO(token_is_destroyed_at_its_deadline) {
    root = NEW_TOKEN(.timeout = 1 + sim_random(2000));
    for (unsigned turns = sim_random(6); turns > 0; turns--)
        dawdle();
    destroy(root);
    SIM_CHECK_EQ(sim_count().threads, 0);
    SIM_CHECK_EQ(sim_count().allocations, 0);
}

/* ---- Descriptors ---- */

static void ask_for_fd(void *fd) {
    bool is_late = weft_token_reason(root);
    OK(weft_token_fd(leaf, fd));
    if (is_late)
        cancel(root); /* after which it has been spread */
    SIM_CHECK(!is_late || sim_is_readable(*(int *)fd));
}

SCENARIO(token_descriptor_is_made_as_it_is_canceled) {
    root = NEW_TOKEN(0);
    struct weft_token embedded = {.parent = root};
    leaf = sim_random(2) ? &embedded : NEW_TOKEN(.parent = root);
    int fds[2];
    sim_thread *other = sim_spawn(ask_for_fd, &fds[1]);
    race(ask_for_fd, &fds[0], cancel, root, 24);
    sim_join(other);
    SIM_CHECK(fds[0] == fds[1] && sim_is_readable(fds[0]));
    destroy(leaf);
    weft_token_end(&embedded);
    destroy(root);
}

/* ---- fork(), and refusals ---- */

SCENARIO(token_is_used_in_a_forked_child) {
    root = NEW_TOKEN(.timeout = WEFT_MS(3600000));
    leaf = NEW_TOKEN(.parent = root);
    int fd;
    OK(weft_token_fd(leaf, &fd));
    OK(weft_token_subscribe(&subscription, leaf, count_call, &calls));
    sim_spawn(watch_for_news, leaf);
    sim_thread *canceler = sim_spawn(cancel, root);
    sim_suspend_after(canceler, sim_random(50));
    sim_await_suspension(canceler);
    sim_become_fork_child();

    bool was_readable = sim_is_readable(fd);
    weft_token *fresh = NEW_TOKEN(.parent = leaf);
    weft_token_cancel(leaf);
    SIM_CHECK(weft_token_reason(fresh));
    weft_token_cancel(root); /* which must not wait for the spread that was under way */
    SIM_CHECK_EQ(sim_is_readable(fd), was_readable);
    weft_subscription_destroy(subscription);
    destroy(fresh);
    destroy(leaf);
    destroy(root);
}

static void become_child(const weft_error *reason, void *own) {
    (void)reason;
    sim_become_fork_child();
    weft_subscription_destroy(*(weft_subscription **)own);
}

SCENARIO(token_callbacks_stay_behind_when_one_forks) {
    root = NEW_TOKEN(0);
    weft_subscription *first;
    OK(weft_token_subscribe(&first, root, become_child, (void *)&first));
    OK(weft_token_subscribe(&subscription, root, count_call, &calls));
    cancel(root);
    SIM_CHECK_EQ(calls, 0);
    weft_subscription_destroy(subscription);
    destroy(root);
}

static bool was_granted(int code) {
    SIM_CHECK(code == 0 || ((code == WEFT_ENOMEM || code == WEFT_ESYSTEM) &&
                            sim_count().faults > 0 && weft_error_code(weft_last_error()) == code));
    weft_clear_error();
    return code == 0;
}

SCENARIO(token_sweep, .sweep = true, .cost = 20) {
    if (!was_granted(weft_token_create(&root, NULL)))
        return;
    struct weft_token embedded = {.parent = root};
    weft_token_config config = {.parent = &embedded, .timeout = WEFT_MS(3600000)};
    bool made = was_granted(weft_token_create_with(&leaf, &config));
    SIM_CHECK_EQ(leaf != NULL, made);
    bool subscribed = was_granted(weft_token_subscribe(&subscription, root, count_call, &calls));
    int fd;
    bool pollable = was_granted(weft_token_fd(&embedded, &fd));

    cancel(root);
    SIM_CHECK_EQ(weft_error_code(weft_token_reason(root)), WEFT_ECANCELED);
    SIM_CHECK_EQ(weft_token_reason(leaf) != NULL, made);
    SIM_CHECK_EQ(calls, subscribed);
    SIM_CHECK(pollable ? sim_is_readable(fd) : fd == -1);
    weft_subscription_destroy(subscription);
    destroy(leaf);
    weft_token_end(&embedded);
    destroy(root);
}
