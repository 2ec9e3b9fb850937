/* Runs, forks and loops: calls that return when their work is over. */
#include "run.h"

static int run_body(void *arg) {
    const struct op *body = arg;
    check_start(body);
    run_children(body);
    int result = finish_code(body);
    record_of(body)->done = true;
    return result;
}

int run_call(const struct op *call) {
    const struct op *body = call->child;
    int result = weft_run(pool_at(call->set), run_body, (void *)body);
    bool started = record_of(body)->done;
    EXPECT(call, started || result != 0, "a run that succeeds has run");
    check_admission(call, result, started);
    if (started)
        check_passed_on(call, body, result);
    return result;
}

int run_fork(const struct op *fork) {
    const struct op *first = fork->child;
    const struct op *second = first->next;
    if (fork->form == FORK_BOTH) {
        int result = weft_both(run_body, (void *)first, run_body, (void *)second);
        check_passed_on(fork, first->fails ? first : second, result);
    } else {
        weft_job job;
        weft_fork(&job, run_body, (void *)second);
        check_passed_on(fork, first, run_body((void *)first));
        bool withdrawn = fork->form == FORK_UNFORK && weft_unfork(&job);
        check_passed_on(fork, second, withdrawn ? run_body((void *)second) : weft_join(&job));
    }
    EXPECT(fork, record_of(first)->done && record_of(second)->done, "a join awaits its job");
    return 0;
}

/* ---- Loops ---- */

/* Plain, so that the race detectors see two threads in one iteration or one slot. */
struct loop {
    const struct op *op;
    bool visited[MAX_ITERATIONS];
    bool slot_busy[MAX_ITERATIONS];
};

static int run_range(size_t begin, size_t end, void *arg) {
    struct loop *loop = arg;
    const struct op *op = loop->op;
    EXPECT(op, begin < end && end <= op->size, "a range is in bounds and not empty");
    EXPECT(op,
           op->least == 0 || (begin % op->least == 0 && end - begin <= op->least &&
                              (end - begin == op->least || end == op->size)),
           "ranges follow the grain");
    for (size_t i = begin; i < end; i++) {
        EXPECT(op, !loop->visited[i], "an iteration runs at most once");
        loop->visited[i] = true;
    }
    EACH_CHILD(body, op) {
        int result = body->size >= begin && body->size < end ? run_body((void *)body) : 0;
        if (result != 0)
            return result;
    }
    return 0;
}

static int run_in_slot(size_t begin, size_t end, unsigned slot, void *arg) {
    struct loop *loop = arg;
    const struct op *op = loop->op;
    EXPECT(op, slot < (op->threads ? op->threads : MAX_ITERATIONS) && !loop->slot_busy[slot],
           "a slot has one body at a time");
    loop->slot_busy[slot] = true;
    int result = run_range(begin, end, arg);
    loop->slot_busy[slot] = false;
    return result;
}

/* Joining neighbouring spans is associative, and does not commute. */
struct span {
    size_t begin, end;
};

static void combine(void *value, const void *later, void *arg) {
    struct span *span = value;
    const struct span *next = later;
    const struct loop *loop = arg;
    EXPECT(loop->op, span->end == 0 || span->end == next->begin, "a reduce combines in order");
    *span = (struct span){span->end ? span->begin : next->begin, next->end};
}

static int fold(size_t begin, size_t end, void *value, void *arg) {
    combine(value, &(struct span){begin, end}, arg);
    return run_range(begin, end, arg);
}

static int call_loop(struct loop *loop) {
    const struct op *op = loop->op;
    weft_pool *pool = pool_at(op->set);
    weft_loop_config config = {.grain = op->least, .max_threads = op->threads};
    if (op->form == LOOP_FOR)
        return weft_for(pool, op->size, run_range, loop);
    if (op->form == LOOP_FOR_WITH)
        return weft_for_with(pool, op->size, run_in_slot, loop, &config);
    struct span span = {0};
    int result = weft_reduce(pool, op->size, fold, combine, &span, sizeof span, loop, &config);
    EXPECT(op, span.begin == 0 && span.end == (result == 0 ? op->size : 0),
           "a reduce gives the whole value, or leaves it alone");
    return result;
}

int run_loop(const struct op *op) {
    struct loop loop = {.op = op};
    int result = call_loop(&loop);
    unsigned visited = 0;
    for (unsigned i = 0; i < op->size; i++)
        visited += loop.visited[i];
    bool failed = false;
    EACH_CHILD(body, op) {
        EXPECT(op, has_begun(body) == record_of(body)->done, "no body outlasts its loop");
        failed |= has_begun(body) && body->fails;
    }
    check_admission(op, result, visited > 0);
    if (failed)
        EXPECT(op, result != 0 && check_report(op, result), "a loop returns its body's failure");
    else if (result == 0)
        EXPECT(op, visited == op->size, "a loop that succeeds has done every iteration");
    else if (visited > 0)
        check_signal(op, result);
    return result;
}
