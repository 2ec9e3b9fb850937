// folly's CPUThreadPoolExecutor, as it comes, and with fixed threads and unthrottled wake-ups.
#include "closures.hpp"

#include <folly/CancellationToken.h>
#include <folly/executors/CPUThreadPoolExecutor.h>
#include <folly/executors/SerialExecutor.h>
#include <folly/executors/task_queue/LifoSemMPMCQueue.h>
#include <folly/futures/Future.h>
#include <folly/synchronization/Baton.h>
#include <optional>
#include <vector>

namespace {

using Executor = folly::CPUThreadPoolExecutor;

constexpr std::pair<size_t, size_t> fixed_threads(THREADS, THREADS);

std::optional<Executor> executor;

void start_default() {
    executor.emplace(size_t{THREADS});
}

void start_lifo() {
    executor.emplace(fixed_threads, Executor::makeLifoSemQueue());
}

void start_levels() {
    executor.emplace(size_t{THREADS}, int8_t{LEVELS});
}

void start_lifo_levels() {
    executor.emplace(fixed_threads, Executor::makeLifoSemPriorityQueue(LEVELS));
}

void start_bounded(size_t places) {
    using Queue = folly::LifoSemMPMCQueue<Executor::CPUTask, folly::QueueBehaviorIfFull::BLOCK>;
    executor.emplace(fixed_threads, std::make_unique<Queue>(places));
}

void stop() {
    executor->join();
    executor.reset();
}

// ---- Tasks ----

struct Pool {
    template <class Closure>
    static void post(Closure &&closure) {
        executor->add(std::forward<Closure>(closure));
    }
};

// Its levels are numbered around 0.
void submit_levels(task work, size_t count) {
    for (size_t i = 0; i < count; i++)
        executor->addWithPriority([work] { work.fn(work.arg); }, int(i % LEVELS) - LEVELS / 2);
}

void submit_timed(task work, size_t count) {
    for (size_t i = 0; i < count; i++)
        executor->add([work] { work.fn(work.arg); }, std::chrono::seconds(DISTANT_SECONDS));
}

void submit_token(task work, size_t count) {
    static folly::CancellationSource source;
    for (size_t i = 0; i < count; i++) {
        executor->add([work, token = source.getToken()] {
            if (!token.isCancellationRequested())
                work.fn(work.arg);
        });
    }
}

template <class Serial>
struct Lanes {
    static inline std::vector<folly::Executor::KeepAlive<Serial>> lanes;

    static void open(size_t count) {
        lanes.reserve(count);
        for (size_t i = 0; i < count; i++)
            lanes.push_back(Serial::create(&*executor));
    }

    static void fill(feed work) {
        for_tickets(work, lanes, [fn = work.fn](auto &lane, void *ticket) {
            lane->add([fn, ticket] { fn(ticket); });
        });
    }
};

// ---- Futures ----

using Future = folly::Future<uint64_t>;

Future submit_successor(uint64_t value) {
    return folly::via(&*executor, [value] { return successor(value); });
}

uint64_t future(size_t count) {
    uint64_t value = 0;
    for (size_t i = 0; i < count; i++)
        value = submit_successor(value).get();
    return value;
}

uint64_t promise(size_t count) {
    uint64_t value = 0;
    for (size_t i = 0; i < count; i++) {
        auto [promised, result] = folly::makePromiseContract<uint64_t>();
        executor->add(
            [value, kept = std::move(promised)]() mutable { kept.setValue(successor(value)); });
        value = std::move(result).get();
    }
    return value;
}

// An inline continuation skips the queue when its antecedent ends on the same executor.
template <bool Inline>
uint64_t chain(size_t count) {
    auto link = [](uint64_t value) { return successor(value); };
    Future last = submit_successor(0);
    for (size_t i = 1; i < count; i++)
        last = Inline ? std::move(last).thenValueInline(link) : std::move(last).thenValue(link);
    return std::move(last).get();
}

std::vector<Future> submit_many(size_t count) {
    std::vector<Future> futures;
    futures.reserve(count);
    for (size_t i = 0; i < count; i++)
        futures.push_back(submit_successor(0));
    return futures;
}

uint64_t all(size_t count) {
    uint64_t sum = 0;
    for (const auto &result : folly::collectAll(submit_many(count)).get())
        sum += *result;
    return sum;
}

uint64_t any(size_t count) {
    return *folly::collectAny(submit_many(count)).get().second;
}

// With continuations, since a get() on each worker would deadlock the pool.
Future fib_later(unsigned n) {
    if (n < 2)
        return folly::makeFuture<uint64_t>(n);
    Future other = folly::via(&*executor, [n] { return fib_later(n - 2); });
    return folly::collectUnsafe(fib_later(n - 1), std::move(other))
        .thenValue([](std::tuple<uint64_t, uint64_t> parts) {
            return std::get<0>(parts) + std::get<1>(parts);
        });
}

uint64_t fib_future(unsigned n) {
    return fib_later(n).get();
}

// ---- Cancellation ----

// A source that can be canceled by itself or with its parent.
struct Child {
    explicit Child(folly::CancellationToken parent)
        : link(std::move(parent), [this] { source.requestCancellation(); }) {}

    folly::CancellationSource source;
    folly::CancellationCallback link;
};

uint64_t tokens(size_t count) {
    static std::vector<std::optional<Child>> children(MAX_HANDLES);
    folly::CancellationSource root;
    for (size_t i = 1; i < count; i++)
        children[i].emplace(root.getToken());
    root.requestCancellation();
    uint64_t canceled = root.isCancellationRequested();
    for (size_t i = 1; i < count; i++) {
        canceled += children[i]->source.isCancellationRequested();
        children[i].reset();
    }
    return canceled;
}

uint64_t callbacks(size_t count) {
    static std::vector<std::optional<folly::CancellationCallback>> subscribed(MAX_HANDLES);
    folly::CancellationSource source;
    uint64_t calls = 0;
    for (size_t i = 0; i < count; i++)
        subscribed[i].emplace(source.getToken(), [&calls] { calls++; });
    source.requestCancellation();
    for (size_t i = 0; i < count; i++)
        subscribed[i].reset();
    return calls;
}

// ---- Variants ----

constexpr variant plain(const char *name, void (*start)()) {
    return {.name = name,
            .start = start,
            .stop = stop,
            .submit = submit<Pool>,
            .submit_timed = submit_timed,
            .submit_token = submit_token,
            .submit_copy = submit_copy<Pool>,
            .burst = signalled_burst<Pool, folly::Baton<>>,
            .serial_lanes = Lanes<folly::SerialExecutor>::open,
            .feed_lanes = Lanes<folly::SerialExecutor>::fill,
            .future = future,
            .promise = promise,
            .chain = chain<false>,
            .all = all,
            .any = any,
            .fib_future = fib_future};
}

constexpr variant one_producer(const char *name, void (*start)()) {
    using Serial = Lanes<folly::SPSerialExecutor>;
    return {.name = name, .start = start, .serial_lanes = Serial::open, .feed_lanes = Serial::fill};
}

} // namespace

const variant variants[] = {
    plain("default", start_default),
    plain("lifo", start_lifo),
    one_producer("sp", start_default),
    one_producer("lifo-sp", start_lifo),
    {.name = "inline", .start = start_default, .inline_chain = chain<true>},
    {.name = "lifo-inline", .start = start_lifo, .inline_chain = chain<true>},
    {.name = "levels", .start = start_levels, .submit_levels = submit_levels},
    {.name = "lifo-levels", .start = start_lifo_levels, .submit_levels = submit_levels},
    {.name = "bounded", .start_bounded = start_bounded, .submit_bounded = submit<Pool>},
    {.name = "tokens", .tokens = tokens, .callbacks = callbacks},
    {},
};
