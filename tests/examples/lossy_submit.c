/* Takes the place of weft_group_submit_copy in a build of examples/shards, and loses the first
 * task, to show that the example's own checks can fail. */
#undef weft_group_submit_copy

#include <stdatomic.h>
#include <weft/group.h>

int lossy_submit_copy(weft_group *group, weft_fn fn, const void *arg, size_t size) {
    static atomic_flag lost_one = ATOMIC_FLAG_INIT;
    return atomic_flag_test_and_set(&lost_one) ? weft_group_submit_copy(group, fn, arg, size) : 0;
}
