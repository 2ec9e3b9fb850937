// The task operations, for any C++ library whose Pool::post takes a closure.
#pragma once

#include "harness/contender.h"

#include <array>
#include <atomic>
#include <cstring>

template <class Pool>
void submit(task work, size_t count) {
    for (size_t i = 0; i < count; i++)
        Pool::post([work] { work.fn(work.arg); });
}

template <class Pool, size_t Bytes>
void submit_words(task work, size_t count) {
    std::array<uint64_t, Bytes / sizeof(uint64_t)> words;
    std::memcpy(words.data(), work.arg, Bytes);
    for (size_t i = 0; i < count; i++)
        Pool::post([fn = work.fn, words] { fn(const_cast<uint64_t *>(words.data())); });
}

template <class Pool>
void submit_copy(task work, size_t count, size_t bytes) {
    if (bytes == SMALL_COPY)
        submit_words<Pool, SMALL_COPY>(work, count);
    else
        submit_words<Pool, LARGE_COPY>(work, count);
}

// For pools with no wait of their own: the last task to finish posts a Signal.
template <class Pool, class Signal>
void signalled_burst(task work, size_t count) {
    struct {
        task work;
        std::atomic<size_t> unfinished;
        Signal finished;
    } burst{work, count, {}};
    for (size_t i = 0; i < count; i++) {
        Pool::post([&burst] {
            burst.work.fn(burst.work.arg);
            if (burst.unfinished.fetch_sub(1) == 1)
                burst.finished.post();
        });
    }
    burst.finished.wait();
}

// Calls post(lane, ticket) for each task of the feed.
template <class Lanes, class Post>
void for_tickets(feed work, Lanes &lanes, Post post) {
    for (uint64_t turn = work.first_turn; turn < work.first_turn + work.turns; turn++) {
        size_t index = 0;
        for (auto &lane : lanes)
            post(lane, ticket_for(index++, turn));
    }
}
