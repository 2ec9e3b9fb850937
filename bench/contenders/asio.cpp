// Boost.Asio's thread_pool.
#include "closures.hpp"

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <optional>
#include <semaphore.h>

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

} // namespace

const variant variants[] = {
    {.name = "default",
     .start = start,
     .stop = stop,
     .submit = submit<Pool>,
     .submit_copy = submit_copy<Pool>,
     .burst = signalled_burst<Pool, Semaphore>},
    {},
};
