// Taskflow 4, with silent_async for tasks and TaskGroup for recursion.
#include "closures.hpp"
#include "recursion.hpp"

#include <optional>
#include <taskflow/algorithm/for_each.hpp>
#include <taskflow/algorithm/pipeline.hpp>
#include <taskflow/taskflow.hpp>
#include <vector>

namespace {

constexpr size_t tiles = 256;

std::optional<tf::Executor> executor;

void start() {
    executor.emplace(THREADS);
}

void stop() {
    executor.reset();
}

void enter(task work) {
    executor->async([work] { work.fn(work.arg); }).get();
}

struct Pool {
    template <class Closure>
    static void post(Closure &&closure) {
        executor->silent_async(std::forward<Closure>(closure));
    }
};

void wait_all() {
    executor->wait_for_all();
}

void burst(task work, size_t count) {
    submit<Pool>(work, count);
    wait_all();
}

class Group {
  public:
    template <class Closure>
    void run(Closure &&closure) {
        group.silent_async(std::forward<Closure>(closure));
    }

    void wait() {
        group.corun();
    }

    template <class First, class Second>
    static void both(First first, Second second) {
        Group pair;
        pair.run(std::move(second));
        first();
        pair.wait();
    }

  private:
    tf::TaskGroup group = executor->task_group();
};

// A process times one loop, so its graph is built once and run many times.
template <class Partitioner>
void run_graph(const loop *work, Partitioner partitioner) {
    static tf::Taskflow graph;
    if (graph.empty()) {
        graph.for_each_by_index(
            tf::IndexRange<size_t>(0, work->count, 1),
            [work](tf::IndexRange<size_t> part) {
                work->body(part.begin(), part.end(), work->arg);
            },
            partitioner);
    }
    executor->corun(graph);
}

void static_loop(const loop *work) {
    run_graph(work, tf::StaticPartitioner());
}

void dynamic_loop(const loop *work) {
    run_graph(work, tf::DynamicPartitioner(work->grain ? work->grain : work->count / tiles + 1));
}

// Built once, like the loops. A line holds one item from the source to the sink.
void run_pipeline(const pipeline *stages) {
    static struct { alignas(128) void *item; } lines[WINDOW];
    auto source = [stages](tf::Pipeflow &flow) {
        lines[flow.line()].item = stages->source(stages->arg);
        if (!lines[flow.line()].item)
            flow.stop();
    };
    auto work = [stages](tf::Pipeflow &flow) {
        stages->work(lines[flow.line()].item, stages->arg);
    };
    auto sink = [stages](tf::Pipeflow &flow) {
        stages->sink(lines[flow.line()].item, stages->arg);
    };
    static tf::Pipeline pipes(WINDOW, tf::Pipe{tf::PipeType::SERIAL, std::move(source)},
                              tf::Pipe{tf::PipeType::PARALLEL, std::move(work)},
                              tf::Pipe{tf::PipeType::SERIAL, std::move(sink)});
    pipes.reset();
    executor->corun(pipes);
}

std::optional<tf::Taskflow> dag;
std::vector<tf::Task> handles; // keeps its memory, as it is no part of the graph

void build_dag(const graph *source) {
    dag.emplace();
    handles.resize(source->count);
    for (uint32_t node = 0; node < source->count; node++) {
        handles[node] = dag->emplace([node] { visit_node(node_arg(node)); });
        if (source->names)
            handles[node].name(source->names[node]);
    }
    for (uint32_t node = 0; node < source->count; node++) {
        EACH_DEPENDENCY(on, source, node) {
            handles[*on].precede(handles[node]);
        }
    }
}

void destroy_dag() {
    dag.reset();
}

const graph_ops outside_dag = {build_dag, [](const graph *) { executor->run(*dag).wait(); },
                               destroy_dag};
const graph_ops inside_dag = {build_dag, [](const graph *) { executor->corun(*dag); }, destroy_dag};

} // namespace

const variant variants[] = {
    {.name = "async",
     .start = start,
     .stop = stop,
     .enter = enter,
     .submit = submit<Pool>,
     .submit_copy = submit_copy<Pool>,
     .wait = wait_all,
     .burst = burst,
     .fan = fan<Group>,
     .fib = fib<Group>,
     .fib_group = fib<Group>,
     .queens = queens<Group>,
     .tree = sum_tree<Group>,
     .sort = merge_sort<Group>},
    {.name = "static", .start = start, .enter = enter, .loop = static_loop},
    {.name = "dynamic",
     .start = start,
     .enter = enter,
     .loop = dynamic_loop,
     .grain_loop = dynamic_loop},
    {.name = "pipeline", .start = start, .enter = enter, .pipeline = run_pipeline},
    {.name = "run", .start = start, .graph = &outside_dag},
    {.name = "corun", .start = start, .enter = enter, .graph = &inside_dag},
    {},
};
