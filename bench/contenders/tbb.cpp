// oneTBB, built once for each version found.
#include "closures.hpp"
#include "recursion.hpp"

#include <deque>
#include <functional>
#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/parallel_reduce.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <optional>
#include <vector>

namespace {

using range = tbb::blocked_range<size_t>;

std::optional<tbb::global_control> limit;
std::optional<tbb::task_arena> arena;

// The limit counts the main thread, which here has no place in the arena.
void start_workers() {
    limit.emplace(tbb::global_control::max_allowed_parallelism, THREADS + 1);
    arena.emplace(THREADS, 0);
}

void start_team() {
    limit.emplace(tbb::global_control::max_allowed_parallelism, THREADS);
    arena.emplace(THREADS);
}

void enter(task work) {
    arena->execute([work] { work.fn(work.arg); });
}

void run(task work, size_t count) {
    for (size_t i = 0; i < count; i++)
        enter(work);
}

struct Arena {
    template <class Closure>
    static void post(Closure &&closure) {
        arena->enqueue(std::forward<Closure>(closure));
    }
};

// From a task, a group's run() uses the worker's own deque, which beats enqueue().
void submit_inside(task work, size_t count) {
    static tbb::task_group group;
    for (size_t i = 0; i < count; i++)
        group.run([work] { work.fn(work.arg); });
}

void fill_and_wait(tbb::task_group &group, task work, size_t count) {
    for (size_t i = 0; i < count; i++)
        arena->enqueue(group.defer([work] { work.fn(work.arg); }));
    group.wait();
}

void reuse_group(task work, size_t count) {
    static tbb::task_group group;
    fill_and_wait(group, work, count);
}

void new_group(task work, size_t count) {
    tbb::task_group group;
    fill_and_wait(group, work, count);
}

// A lane is a node of a flow graph. Not a lightweight one, which would run its body in try_put().
std::optional<tbb::flow::graph> lane_graph;
std::deque<tbb::flow::function_node<task>> nodes;

template <size_t Concurrency>
void open_lanes(size_t count) {
    arena->execute([] { lane_graph.emplace(); }); // a graph runs in the arena where it is made
    for (size_t i = 0; i < count; i++)
        nodes.emplace_back(*lane_graph, Concurrency, [](task work) { work.fn(work.arg); });
}

void feed_lanes(feed work) {
    for_tickets(work, nodes, [fn = work.fn](auto &node, void *ticket) {
        require(node.try_put({fn, ticket}), "a node accepts a task");
    });
}

void feed_lanes_inside(feed work) {
    arena->execute([work] { feed_lanes(work); });
}

void wait_for_graph() {
    lane_graph->wait_for_all();
}

struct Group : tbb::task_group {
    template <class First, class Second>
    static void both(const First &first, const Second &second) {
        tbb::task_group group;
        group.run(second);
        group.run_and_wait(first);
    }
};

struct Invoke {
    template <class First, class Second>
    static void both(const First &first, const Second &second) {
        tbb::parallel_invoke(second, first); // the caller runs the last one
    }
};

// The partitioner outlives the loop, which is how affinity_partitioner learns.
template <class Partitioner>
void for_ranges(const loop *work, size_t grain) {
    static Partitioner partitioner;
    tbb::parallel_for(
        range(0, work->count, grain),
        [work](const range &part) { work->body(part.begin(), part.end(), work->arg); },
        partitioner);
}

template <class Partitioner>
void plain_loop(const loop *work) {
    for_ranges<Partitioner>(work, 1);
}

void grain_loop(const loop *work) {
    for_ranges<tbb::simple_partitioner>(work, work->grain);
}

template <class Partitioner>
double reduce(const double *values, size_t count) {
    return tbb::parallel_reduce(
        range(0, count), 0.0,
        [values](const range &part, double sum) {
            return sum + sum_range(values, part.begin(), part.end());
        },
        std::plus<>(), Partitioner());
}

void run_pipeline(const pipeline *stages) {
    auto source = [stages](tbb::flow_control &control) {
        void *item = stages->source(stages->arg);
        if (!item)
            control.stop();
        return item;
    };
    auto work = [stages](void *item) {
        stages->work(item, stages->arg);
        return item;
    };
    auto sink = [stages](void *item) { stages->sink(item, stages->arg); };
    constexpr auto in_order = tbb::filter_mode::serial_in_order;
    tbb::parallel_pipeline(WINDOW,
                           tbb::make_filter<void, void *>(in_order, source) &
                               tbb::make_filter<void *, void *>(tbb::filter_mode::parallel, work) &
                               tbb::make_filter<void *, void>(in_order, sink));
}

// A dependence graph of continue_nodes. A lightweight one runs inside the call that makes it
// ready, provided that its body is noexcept.
template <class... Policy>
class Dag {
    using message = tbb::flow::continue_msg;

    tbb::flow::graph flow;
    std::vector<tbb::flow::continue_node<message, Policy...>> steps;
    std::vector<uint32_t> roots;

  public:
    explicit Dag(const graph *source) {
        steps.reserve(source->count);
        for (uint32_t node = 0; node < source->count; node++)
            steps.emplace_back(flow,
                               [node](const message &) noexcept { visit_node(node_arg(node)); });
        for (uint32_t node = 0; node < source->count; node++) {
            if (source->first[node] == source->first[node + 1])
                roots.push_back(node);
            EACH_DEPENDENCY(on, source, node) {
                tbb::flow::make_edge(steps[*on], steps[node]);
            }
        }
    }

    void run() {
        for (uint32_t root : roots)
            steps[root].try_put(message());
        flow.wait_for_all();
    }
};

template <class Kind>
std::optional<Kind> dag;

template <class Kind>
constexpr graph_ops dag_ops = {[](const graph *source) { dag<Kind>.emplace(source); },
                               [](const graph *) { dag<Kind>->run(); }, [] { dag<Kind>.reset(); }};

using PlainDag = Dag<>;
using LightDag = Dag<tbb::flow::lightweight>;

// oneTBB's own malloc, which makes edges cheaper.
constexpr const char *scalable_malloc[] = {"LD_PRELOAD", "libtbbmalloc_proxy.so.2", nullptr};

} // namespace

const variant variants[] = {
    {.name = "enqueue",
     .start = start_workers,
     .submit = submit<Arena>,
     .submit_inside = submit_inside,
     .submit_copy = submit_copy<Arena>,
     .burst = reuse_group,
     .group = reuse_group,
     .new_group = new_group},
    {.name = "flow",
     .start = start_workers,
     .serial_lanes = open_lanes<tbb::flow::serial>,
     .wide_lanes = open_lanes<2>,
     .feed_lanes = feed_lanes},
    {.name = "flow-team",
     .start = start_team,
     .wait = wait_for_graph,
     .serial_lanes = open_lanes<tbb::flow::serial>,
     .wide_lanes = open_lanes<2>,
     .feed_lanes = feed_lanes_inside},
    {.name = "invoke",
     .start = start_team,
     .enter = enter,
     .run = run,
     .fib = fib<Invoke>,
     .tree = sum_tree<Invoke>,
     .sort = merge_sort<Invoke>},
    {.name = "group",
     .start = start_team,
     .enter = enter,
     .fan = fan<Group>,
     .fib_group = fib<Group>,
     .queens = queens<Group>},
    {.name = "auto",
     .start = start_team,
     .enter = enter,
     .loop = plain_loop<tbb::auto_partitioner>,
     .nested_loop = plain_loop<tbb::auto_partitioner>,
     .grain_loop = grain_loop,
     .reduce = reduce<tbb::auto_partitioner>},
    {.name = "static",
     .start = start_team,
     .enter = enter,
     .loop = plain_loop<tbb::static_partitioner>,
     .nested_loop = plain_loop<tbb::static_partitioner>,
     .reduce = reduce<tbb::static_partitioner>},
    {.name = "affinity",
     .start = start_team,
     .enter = enter,
     .loop = plain_loop<tbb::affinity_partitioner>},
    {.name = "pipeline", .start = start_team, .enter = enter, .pipeline = run_pipeline},
    {.name = "graph", .start = start_team, .enter = enter, .graph = &dag_ops<PlainDag>},
    {.name = "lightweight",
     .start = start_team,
     .enter = enter,
     .shallow_graph = &dag_ops<LightDag>},
    {.name = "graph-malloc",
     .environment = scalable_malloc,
     .start = start_team,
     .enter = enter,
     .graph = &dag_ops<PlainDag>},
    {.name = "lightweight-malloc",
     .environment = scalable_malloc,
     .start = start_team,
     .enter = enter,
     .shallow_graph = &dag_ops<LightDag>},
    {},
};
