/* Finds data races: two accesses to a byte, one a write and one not atomic, of which neither
 * happens before the other. A cell drops an access only when a later one stands in for it. */
#include "shadow.h"

#include <string.h>

/* A fixed address makes pointers, and so any hash of them, the same in every process. */
#define ARENA_ADDRESS ((uintptr_t)1 << 44)

char *sim_arena;
static sim_cell *arena_cells, *global_cells;

void sim_shadow_start_up(void) {
    size_t globals = (uintptr_t)sim_globals_end - (uintptr_t)sim_globals;
    sim_arena = sim_map(ARENA_ADDRESS, SIM_ARENA_SIZE);
    arena_cells = sim_map(0, SIM_ARENA_SIZE / SIM_GRANULE * sizeof(sim_cell));
    global_cells = sim_map(0, (globals / SIM_GRANULE + 2) * sizeof(sim_cell));
}

static const char *kind_name(unsigned kind) {
    static const char *const names[] = {"read", "write", "atomic read", "atomic write"};
    return names[kind];
}

static _Noreturn void report_race(const sim_access *earlier, const char *what, sim_site site) {
    sim_add_clue(what, sim.self->id, site);
    sim_add_clue(kind_name(earlier->kind), earlier->slot - SIM_FIRST_SLOT, earlier->site);
    sim_fail(SIM_RACE, "nothing orders this %s after an earlier %s", what,
             kind_name(earlier->kind));
}

static bool happens_before_now(const sim_access *access) {
    return access->epoch <= sim_vector_get(&sim.self->clock, access->slot);
}

static bool conflict(unsigned kind, unsigned other) {
    return ((kind | other) & SIM_WRITE) && !(kind & other & SIM_ATOMIC);
}

/* Whether all that conflicts with `other` conflicts with `kind`. */
static bool at_least_as_strong(unsigned kind, unsigned other) {
    return !(other & ~kind & SIM_WRITE) && !(kind & ~other & SIM_ATOMIC);
}

static void append(sim_cell *cell, sim_access access) {
    if (cell->count == cell->room) {
        cell->room *= 2;
        sim_access *larger = sim_scratch(cell->room * sizeof *larger);
        cell->accesses = memcpy(larger, cell->accesses, cell->count * sizeof *larger);
    }
    cell->accesses[cell->count++] = access;
}

static void record(sim_cell *cell, sim_access access) {
    for (unsigned i = cell->count; i-- > 0;) {
        sim_access *earlier = &cell->accesses[i];
        if (!(earlier->bytes & access.bytes))
            continue;
        if (!happens_before_now(earlier)) {
            if (conflict(access.kind, earlier->kind))
                report_race(earlier, kind_name(access.kind), access.site);
        } else if (at_least_as_strong(access.kind, earlier->kind)) {
            earlier->bytes &= (uint8_t)~access.bytes;
            if (!earlier->bytes)
                *earlier = cell->accesses[--cell->count];
        }
    }
    append(cell, access);
}

static sim_cell *find_cell(uintptr_t address, size_t size, sim_site site) {
    uintptr_t offset = address - (uintptr_t)sim_arena;
    if (offset < SIM_ARENA_SIZE) {
        if (offset < SIM_HEAP_SIZE)
            sim_heap_check(address, size, site);
        else
            sim_stack_check(address, site);
        return &arena_cells[offset / SIM_GRANULE];
    }
    if (address < (uintptr_t)sim_globals || address >= (uintptr_t)sim_globals_end)
        return NULL;
    if (address >= (uintptr_t)sim_locals && address < (uintptr_t)sim_locals_end) {
        sim_add_clue("used", sim.self->id, site);
        sim_fail(SIM_MISUSE, "a thread-local variable was reached without WEFT_LOCAL");
    }
    return &global_cells[address / SIM_GRANULE - (uintptr_t)sim_globals / SIM_GRANULE];
}

sim_cell *sim_touch(uintptr_t address, size_t size, unsigned kind, sim_site site) {
    sim_cell *cell = find_cell(address, size, site);
    if (!cell)
        return NULL;
    if (cell->generation != sim.generation)
        *cell = (sim_cell){.generation = sim.generation, .accesses = cell->first, .room = 2};
    uint8_t bytes = sim_bytes(address, size);
    if (kind == SIM_WRITE)
        cell->atomic_bytes &= (uint8_t)~bytes;
    record(cell, (sim_access){.epoch = sim_epoch(sim.self),
                              .site = site,
                              .slot = (uint16_t)sim_slot(sim.self),
                              .bytes = bytes,
                              .kind = (uint8_t)kind});
    return cell;
}

void sim_touch_range(const void *address, size_t size, unsigned kind, sim_site site) {
    if (!sim.self)
        return;
    for (uintptr_t at = (uintptr_t)address; size > 0;) {
        size_t part = SIM_GRANULE - at % SIM_GRANULE;
        if (part > size)
            part = size;
        if (!sim_touch(at, part, kind, site))
            return;
        at += part;
        size -= part;
    }
}

void sim_retire(uintptr_t from, uintptr_t to, const char *what, sim_site site) {
    sim_cell *cell = &arena_cells[(from - (uintptr_t)sim_arena) / SIM_GRANULE];
    for (from -= from % SIM_GRANULE; from < to; from += SIM_GRANULE, cell++) {
        if (cell->generation != sim.generation)
            continue;
        for (unsigned i = 0; i < cell->count; i++)
            if (!happens_before_now(&cell->accesses[i]))
                report_race(&cell->accesses[i], what, site);
        cell->count = 0;
        cell->atomic_bytes = 0;
    }
}
