// Boost.Asio's thread_pool, with its strands and timers.
#include "closures.hpp"

#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/thread_pool.hpp>
#include <optional>
#include <semaphore.h>
#include <vector>

namespace {

std::optional<boost::asio::thread_pool> pool;

void start() {
    pool.emplace(THREADS);
}

void stop() {
    pool->join();
    pool.reset();
}

struct Pool {
    template <class Closure>
    static void post(Closure &&closure) {
        boost::asio::post(*pool, std::forward<Closure>(closure));
    }
};

// Cheaper than the std::future that Asio offers.
class Semaphore {
  public:
    Semaphore() {
        sem_init(&semaphore, 0, 0);
    }
    ~Semaphore() {
        sem_destroy(&semaphore);
    }
    void post() {
        sem_post(&semaphore);
    }
    void wait() {
        sem_wait(&semaphore);
    }

  private:
    sem_t semaphore;
};

// Naming the executor's type spares each call the polymorphic wrapper.
using Executor = boost::asio::thread_pool::executor_type;
using Clock = std::chrono::steady_clock;
using Timer = boost::asio::basic_waitable_timer<Clock, boost::asio::wait_traits<Clock>, Executor>;

std::vector<boost::asio::strand<Executor>> strands;

void serial_lanes(size_t count) {
    strands.reserve(count);
    for (size_t i = 0; i < count; i++)
        strands.emplace_back(pool->get_executor());
}

void feed_lanes(feed work) {
    for_tickets(work, strands, [fn = work.fn](auto &strand, void *ticket) {
        boost::asio::post(strand, [fn, ticket] { fn(ticket); });
    });
}

uint64_t timers(size_t count) {
    static std::vector<Timer> pending;
    pending.reserve(count);
    for (size_t i = 0; i < count; i++) {
        pending.emplace_back(pool->get_executor(), std::chrono::seconds(DISTANT_SECONDS))
            .async_wait([](boost::system::error_code error) {
                require(error.failed(), "a canceled timer does not fire");
            });
    }
    uint64_t canceled = 0;
    for (Timer &timer : pending)
        canceled += timer.cancel();
    pending.clear();
    return canceled;
}

} // namespace

const variant variants[] = {
    {.name = "default",
     .start = start,
     .stop = stop,
     .submit = submit<Pool>,
     .submit_copy = submit_copy<Pool>,
     .burst = signalled_burst<Pool, Semaphore>,
     .serial_lanes = serial_lanes,
     .feed_lanes = feed_lanes,
     .timers = timers},
    {},
};
