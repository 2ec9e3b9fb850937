#include "base/arguments.h"

int weft_set_allocator_sized(const weft_allocator *allocator, size_t size) {
    weft_allocator copy;
    weft_copy_struct(&copy, sizeof copy, allocator, size);
    if (allocator && !copy.allocate)
        return weft_fail_null("allocate");
    if (allocator && !copy.release)
        return weft_fail_null("release");
    if (!weft_os_set_allocator(allocator ? &copy : NULL))
        return weft_fail(WEFT_EINVAL, "the allocator cannot change once Weft has allocated");
    return 0;
}
