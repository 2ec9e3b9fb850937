// The fork operations, for any C++ library with a task group. Group has run(closure) and wait(),
// and Group::both(first, second) runs two closures.
#pragma once

#include "harness/contender.h"

template <class Group>
void fan(task work, size_t count) {
    Group group;
    for (size_t i = 0; i < count; i++)
        group.run([work] { work.fn(work.arg); });
    group.wait();
}

template <class Group>
uint64_t fib(unsigned n) {
    if (n < 2)
        return n;
    uint64_t first, other;
    Group::both([&first, n] { first = fib<Group>(n - 1); },
                [&other, n] { other = fib<Group>(n - 2); });
    return first + other;
}

template <class Group>
uint64_t queens(board position) {
    if (board_full(position))
        return 1;
    uint32_t moves = board_moves(position);
    if (!moves)
        return 0;
    uint64_t found[QUEENS];
    size_t count = 0;
    Group group;
    for (; moves; moves &= moves - 1) {
        group.run([out = &found[count++], next = board_play(position, moves)] {
            *out = queens<Group>(next);
        });
    }
    group.wait();
    uint64_t solutions = 0;
    for (size_t i = 0; i < count; i++)
        solutions += found[i];
    return solutions;
}

template <class Group>
uint64_t sum_tree(const tree *node) {
    if (!node->left)
        return node->value;
    uint64_t left, right;
    Group::both([&left, node] { left = sum_tree<Group>(node->left); },
                [&right, node] { right = sum_tree<Group>(node->right); });
    return left + right;
}

template <class Group>
void merge_sort(span keys) {
    if (keys.count <= SORT_LEAF)
        return sort_leaf(keys);
    Group::both([&keys] { merge_sort<Group>(span_front(keys)); },
                [&keys] { merge_sort<Group>(span_back(keys)); });
    sort_merge(keys);
}
