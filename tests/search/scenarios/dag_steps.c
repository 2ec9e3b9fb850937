/* A graph's ready nodes, with no leader to make up for a runner that misses one. */
#include "kit.h"

#include "flow/dag_lead.h"

static struct weft_dag_run run;
static int begun;
static sim_latch finished;

static int finish(void *arg) {
    (void)arg;
    sim_tally(&begun, 1);
    return signal_latch(&finished);
}

static void post(weft_node node) {
    weft_dag_move(run.dag, node, WEFT_NODE_PENDING, WEFT_NODE_READY);
    weft_dag_post(&run, (struct weft_dag_list){node, node, 1});
    weft_dag_call_crews(&run);
}

SCENARIO(dag_ready_node_or_vacancy_is_seen) {
    weft_pool *pool = NEW_POOL(.max_workers = 1);
    weft_dag *dag;
    OK(weft_dag_create(&dag, pool, NULL));
    for (int i = 0; i < 2; i++)
        OK(weft_dag_add(dag, NULL, NULL, finish, NULL));
    weft_dag_run_config config = {.max_running = sim_random(2)}; /* a queue, or a heap */
    OK(weft_dag_run_prepare(&run, dag, &config, sizeof config));
    run.place = &(struct weft_dag_place){dag, WEFT_NO_NODE, NULL};
    run.crews[WEFT_CPU_CREW].run = &run;
    struct weft_fanout *fanout = weft_dag_main_fanout(&run);
    OK(weft_fanout_open(fanout, pool,
                        &(struct weft_fanout_plan){.max_running = 1,
                                                   .work = weft_dag_work,
                                                   .has_item = weft_dag_has_ready,
                                                   .tiny_move = 1,
                                                   .is_led = true}));
    post(0);
    await_tally(&begun, 1);
    dawdle();
    post(1);
    sim_latch_wait(&finished, 2);
    weft_group_await_quiet(fanout->group, WEFT_FOREVER, false);
    SIM_CHECK(!weft_fanout_end(fanout, true).error);
    weft_dag_run_end(&run);
    weft_dag_destroy(dag);
    OK(weft_pool_destroy(pool));
}
