/* The simulated version of src/os/native/os/atomic.h, which says what each of these means. */
#ifndef WEFT_OS_ATOMIC_H
#define WEFT_OS_ATOMIC_H

#include <weft/detail/api.h>
#include <weft/detail/primitives.h>

typedef enum { WEFT_SIM_EXCHANGE, WEFT_SIM_ADD, WEFT_SIM_OR, WEFT_SIM_AND } weft_sim_operator;

uint64_t weft_sim_update(void *address, size_t size, weft_sim_operator how, uint64_t operand,
                         int order);
bool weft_sim_cas(void *address, size_t size, void *expected, uint64_t desired, int order);

#define WEFT_SIM_UPDATE(atomic, how, operand, order)                                               \
    WEFT_SIM_TYPED(atomic, weft_sim_update(WEFT_SIM_PLACE(atomic), how, operand, __ATOMIC_##order))

#define weft_atomic_init(atomic, desired) ((void)((atomic)->value = (desired)))
#define weft_load(atomic, order) weft_detail_load(atomic, order)
#define weft_store(atomic, desired, order) weft_detail_store(atomic, desired, order)
#define weft_exchange(atomic, desired, order)                                                      \
    WEFT_SIM_UPDATE(atomic, WEFT_SIM_EXCHANGE, WEFT_SIM_BITS(atomic, desired), order)
#define weft_fetch_add(atomic, amount, order)                                                      \
    WEFT_SIM_UPDATE(atomic, WEFT_SIM_ADD, (uint64_t)(amount), order)
#define weft_fetch_sub(atomic, amount, order)                                                      \
    WEFT_SIM_UPDATE(atomic, WEFT_SIM_ADD, -(uint64_t)(amount), order)
#define weft_fetch_or(atomic, bits, order)                                                         \
    WEFT_SIM_UPDATE(atomic, WEFT_SIM_OR, (uint64_t)(bits), order)
#define weft_fetch_and(atomic, bits, order)                                                        \
    WEFT_SIM_UPDATE(atomic, WEFT_SIM_AND, (uint64_t)(bits), order)
#define weft_cas(atomic, expected, desired, order)                                                 \
    weft_sim_cas(WEFT_SIM_PLACE(atomic), expected, WEFT_SIM_BITS(atomic, desired), __ATOMIC_##order)

void weft_os_relax(void);

#define WEFT_TUNED(native, simulated) (simulated)

#endif
