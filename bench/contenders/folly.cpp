// folly's CPUThreadPoolExecutor, as it comes, and with fixed threads and unthrottled wake-ups.
#include "closures.hpp"

#include <folly/executors/CPUThreadPoolExecutor.h>
#include <folly/synchronization/Baton.h>
#include <optional>

namespace {

using Executor = folly::CPUThreadPoolExecutor;

std::optional<Executor> executor;

void start_default() {
    executor.emplace(size_t{THREADS});
}

void start_lifo() {
    executor.emplace(std::pair<size_t, size_t>(THREADS, THREADS), Executor::makeLifoSemQueue());
}

void stop() {
    executor->join();
    executor.reset();
}

struct Pool {
    template <class Closure>
    static void post(Closure &&closure) {
        executor->add(std::forward<Closure>(closure));
    }
};

constexpr variant started_by(const char *name, void (*start)()) {
    return {.name = name,
            .start = start,
            .stop = stop,
            .submit = submit<Pool>,
            .submit_copy = submit_copy<Pool>,
            .burst = signalled_burst<Pool, folly::Baton<>>};
}

} // namespace

const variant variants[] = {
    started_by("default", start_default), started_by("lifo", start_lifo), {}};
