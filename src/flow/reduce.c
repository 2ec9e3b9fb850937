/* A reduce is a loop over blocks that are fixed in advance, each with a value of its own. Which
 * thread folds which block then cannot change the result. */
#include "flow/loop.h"

#include "base/arguments.h"
#include "base/last_error.h"

/* More blocks balance better; fewer cost less time and memory. Changing these changes results. */
enum { FEW_BLOCKS = 32, MOST_BLOCKS = 4096, MOST_BYTES = 16 << 20, BYTES_ON_STACK = 1024 };

struct reduce {
    weft_fold_fn fold;
    void *arg;
    const void *identity;
    size_t value_size, stride;
    size_t block_size;
    unsigned char *values;
};

/* About the square root of the units, so that the cost of the blocks fades as the loop grows. */
static size_t count_blocks(size_t units, size_t stride) {
    size_t blocks = FEW_BLOCKS;
    while (blocks < MOST_BLOCKS && blocks * blocks * 4 <= units &&
           stride <= MOST_BYTES / blocks / 2)
        blocks *= 2;
    return WEFT_MIN(blocks, units);
}

static int fold_range(size_t begin, size_t end, void *arg) {
    const struct reduce *reduce = arg;
    void *value = reduce->values + begin / reduce->block_size * reduce->stride;
    if (begin % reduce->block_size == 0)
        memcpy(value, reduce->identity, reduce->value_size);
    return reduce->fold(begin, end, value, reduce->arg);
}

static int check_arguments(weft_fold_fn fold, weft_combine_fn combine, const void *value,
                           size_t value_size) {
    if (!fold || !combine || !value)
        return weft_fail_null(!fold ? "fold" : !combine ? "combine" : "value");
    if (value_size == 0 || value_size > SIZE_MAX / MOST_BLOCKS)
        return weft_fail(WEFT_EINVAL, "value_size is %zu", value_size);
    return 0;
}

int weft_reduce_sized(weft_pool *pool, size_t count, weft_fold_fn fold, weft_combine_fn combine,
                      void *value, size_t value_size, void *arg, const weft_loop_config *config,
                      size_t size) {
    int code = check_arguments(fold, combine, value, value_size);
    if (code != 0)
        return code;
    struct reduce reduce = {.fold = fold, .arg = arg, .identity = value, .value_size = value_size};
    struct weft_loop_plan plan = {
        .count = count, .range_body = fold_range, .arg = &reduce, .identity = (uintptr_t)fold};
    weft_copy_struct(&plan.config, sizeof plan.config, config, size);

    size_t unit = WEFT_MAX(plan.config.grain, 1);
    size_t units = WEFT_MAX(weft_divide_up(count, unit), 1);
    reduce.stride = weft_divide_up(value_size, _Alignof(max_align_t)) * _Alignof(max_align_t);
    reduce.block_size = weft_divide_up(units, count_blocks(units, reduce.stride)) * unit;
    plan.unit = reduce.block_size;
    if (plan.config.grain == 0)
        plan.config.grain = reduce.block_size;

    size_t bytes = weft_divide_up(count, reduce.block_size) * reduce.stride;
    _Alignas(max_align_t) unsigned char on_stack[BYTES_ON_STACK];
    reduce.values = bytes <= sizeof on_stack ? on_stack : weft_os_alloc(bytes);
    if (!reduce.values)
        return weft_fail_stock(WEFT_ENOMEM);

    code = weft_loop_run(pool, &plan);
    for (size_t offset = 0; code == 0 && offset < bytes; offset += reduce.stride)
        combine(value, reduce.values + offset, arg);
    if (reduce.values != on_stack)
        weft_os_free(reduce.values, bytes);
    return code;
}
