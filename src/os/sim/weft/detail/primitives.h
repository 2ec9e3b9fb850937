/* The simulated version of include/weft/detail/primitives.h, which it hides by coming first on
 * the include path. */
#ifndef WEFT_DETAIL_PRIMITIVES_H
#define WEFT_DETAIL_PRIMITIVES_H

#include <stddef.h>
#include <stdint.h>

#define WEFT_ATOMIC(type)                                                                          \
    struct {                                                                                       \
        type value;                                                                                \
    }

uint64_t weft_sim_load(const void *address, size_t size, int order);
void weft_sim_store(void *address, size_t size, uint64_t desired, int order);
void weft_sim_light_fence(void);
void *weft_sim_local(const void *variable);

/* Values of every type, pointers included, travel as 64 bits. */
#define WEFT_SIM_TYPE(atomic) __typeof__((atomic)->value)
#define WEFT_SIM_PLACE(atomic) &(atomic)->value, sizeof(WEFT_SIM_TYPE(atomic))
#define WEFT_SIM_BITS(atomic, typed) ((uint64_t)(WEFT_SIM_TYPE(atomic)){(typed)})
#define WEFT_SIM_TYPED(atomic, bits) __extension__({ (WEFT_SIM_TYPE(atomic))(bits); })

#define weft_detail_load(atomic, order)                                                            \
    WEFT_SIM_TYPED(atomic, weft_sim_load(WEFT_SIM_PLACE(atomic), __ATOMIC_##order))
#define weft_detail_store(atomic, desired, order)                                                  \
    weft_sim_store(WEFT_SIM_PLACE(atomic), WEFT_SIM_BITS(atomic, desired), __ATOMIC_##order)
#define weft_detail_light_fence() weft_sim_light_fence()

/* The section only lays the variables out. Each simulated thread has its own zeroed copy. */
#define WEFT_THREAD_LOCAL __attribute__((section("weft_locals")))
#define WEFT_LOCAL(variable) ((__typeof__(&(variable)))weft_sim_local(&(variable)))

#endif
