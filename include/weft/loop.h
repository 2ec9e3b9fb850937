/* Parallel loops. The caller starts on the loop at once, however busy the pool is, and free
 * workers join in, up to max_workers threads in all (but a pool's own task that blocks gets a
 * stand-in). Loops nest.
 *
 * Bodies run in the caller's floating-point mode, and inherit its context and its cancellation.
 * The first failure stops the loop: ranges not yet begun are skipped, and weft_check tells the
 * bodies that are running. When the call returns, for any reason, no body is running. */
#ifndef WEFT_LOOP_H
#define WEFT_LOOP_H

#include <weft/pool.h>

WEFT_BEGIN_DECLS

/* Does the iterations from `begin` up to, but not including, `end`. The range is never empty. */
typedef int (*weft_range_fn)(size_t begin, size_t end, void *arg);

/* Equals body(0, count, arg), cut into ranges whose sizes follow what the iterations cost. */
WEFT_API int weft_for(weft_pool *pool, size_t count, weft_range_fn body, void *arg);

typedef struct {
    /* Automatic. Otherwise each range starts at a multiple of this and has exactly this many
     * iterations, but for the last, which may have fewer. */
    size_t grain;
    /* The pool's max_workers, which also caps it. The caller counts as one. */
    unsigned max_threads;
} weft_loop_config;

/* `slot` indexes per-thread scratch: no two bodies of one loop have the same slot at once. It is
 * below max_threads, so set that to the number of scratch areas. */
typedef int (*weft_slot_fn)(size_t begin, size_t end, unsigned slot, void *arg);

WEFT_API int weft_for_with_sized(weft_pool *pool, size_t count, weft_slot_fn body, void *arg,
                                 const weft_loop_config *config, size_t size);

/* weft_for with options and a slot index. */
static inline int weft_for_with(weft_pool *pool, size_t count, weft_slot_fn body, void *arg,
                                const weft_loop_config *config) {
    return weft_for_with_sized(pool, count, body, arg, config, sizeof *config);
}

/* Adds the iterations of a range to `value`, which is aligned as malloc's memory is. */
typedef int (*weft_fold_fn)(size_t begin, size_t end, void *value, void *arg);

/* Adds `later`, the value of the iterations that come next, to `value`. */
typedef void (*weft_combine_fn)(void *value, const void *later, void *arg);

WEFT_API int weft_reduce_sized(weft_pool *pool, size_t count, weft_fold_fn fold,
                               weft_combine_fn combine, void *value, size_t value_size, void *arg,
                               const weft_loop_config *config, size_t size);

/* Equals fold(0, count, value, arg) for an associative operation, which need not commute.
 *
 * On entry the `value_size` bytes at `value` hold the identity, such as 0 for a sum. Each block of
 * iterations is folded into a bytewise copy of it, and the caller's thread combines the blocks in
 * order. The blocks depend only on `count`, `value_size` and the grain, so the result is
 * bit-identical for any number of workers. On failure `value` is unchanged. */
static inline int weft_reduce(weft_pool *pool, size_t count, weft_fold_fn fold,
                              weft_combine_fn combine, void *value, size_t value_size, void *arg,
                              const weft_loop_config *config) {
    return weft_reduce_sized(pool, count, fold, combine, value, value_size, arg, config,
                             sizeof *config);
}

WEFT_END_DECLS

#endif
