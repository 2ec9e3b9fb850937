/* Runs scenarios under many seeds. It has no global variables, as each schedule resets them. */
#define _DEFAULT_SOURCE
#include "options.h"
#include "scenario.h"

#include <fnmatch.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Scenarios take turns of this many seeds, so that a shallow fault in any is found early. */
#define ROUND 64

extern const scenario *const registered[] __asm__("__start_weft_scenarios");
extern const scenario *const registered_end[] __asm__("__stop_weft_scenarios");

typedef struct {
    const scenario *about;
    atomic_ullong schedules, steps;
    atomic_bool failed, caught;
} entry;

/* Shared by the processes. */
typedef struct {
    options chosen;
    double ends_at;
    atomic_bool stopping;
    size_t count;
    entry entries[];
} search;

static double seconds_now(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static sim_verdict expected(const search *all, const entry *one) {
    return all->chosen.no_expect ? SIM_PASSED : one->about->expect;
}

static bool is_over(search *all, entry *one) {
    return all->stopping || one->failed || one->caught;
}

/* In one write, so that the reports of two processes do not mix. */
static void report(const options *chosen, const char *name, const sim_plan *plan, bool failed) {
    char *text = NULL;
    size_t size = 0;
    FILE *buffer = open_memstream(&text, &size);
    FILE *out = buffer ? buffer : stdout;
    unsigned long long seed = plan->seed;
    fprintf(out, "%s%s, seed %llu: ", failed ? "FAILED " : "", name, seed);
    sim_report(out, chosen->trace);
    fprintf(out, "replay: %s %s --replay %llu", chosen->program, name, seed);
    if (plan->fault_at)
        fprintf(out, " --fault %u%s", plan->fault_at, plan->fault_lasts ? "+" : "");
    fputs("\n\n", out);
    if (buffer && fclose(buffer) == 0)
        (void)fwrite(text, 1, size, stdout);
    (void)fflush(stdout);
    free(text);
}

/* Returns whether a fault was injected. */
static bool run_schedule(search *all, entry *one, const sim_plan *plan) {
    const options *chosen = &all->chosen;
    sim_outcome outcome = sim_run(plan);
    one->schedules++;
    one->steps += outcome.steps;
    if (chosen->digests)
        printf("%s, seed %llu: digest %016llx\n", one->about->name, (unsigned long long)plan->seed,
               (unsigned long long)sim_digest());
    if (outcome.verdict == SIM_PASSED) {
        if (chosen->replay)
            report(chosen, one->about->name, plan, false);
    } else if (outcome.verdict == expected(all, one)) {
        one->caught = true;
    } else if (!atomic_exchange(&one->failed, true)) {
        if (chosen->stop)
            all->stopping = true;
        report(chosen, one->about->name, plan, true);
    }
    return outcome.faulted;
}

static void run_seed(search *all, entry *one, uint64_t seed) {
    const options *chosen = &all->chosen;
    sim_plan plan = {.main = one->about->main,
                     .machine = one->about->machine,
                     .seed = seed,
                     .fault_at = chosen->fault_at,
                     .fault_lasts = chosen->fault_lasts};
    bool injects = run_schedule(all, one, &plan);
    /* A scenario that injects faults of its own has replaced the sweep's. */
    if (injects || chosen->replay || chosen->fault_at || !(chosen->sweep || one->about->sweep))
        return;
    /* A schedule is the same up to its fault, so the first N that is not reached is the end. */
    for (plan.fault_at = 1; !is_over(all, one); plan.fault_at++) {
        plan.fault_lasts = false;
        if (!run_schedule(all, one, &plan) || is_over(all, one))
            break;
        plan.fault_lasts = true;
        run_schedule(all, one, &plan);
    }
}

/* Turn `turn` of a scenario, if it has one. Returns whether there can be more. */
static bool run_turn(search *all, entry *one, uint64_t turn, unsigned job) {
    const options *chosen = &all->chosen;
    if (is_over(all, one) || (chosen->explore_seconds && seconds_now() >= all->ends_at))
        return false;
    unsigned cost = one->about->cost ? one->about->cost : 1;
    if (turn % cost == 0 && turn / cost % chosen->jobs == job)
        run_seed(all, one, chosen->first_seed + turn / cost);
    return true;
}

static void run_job(search *all, unsigned job) {
    uint64_t turns = all->chosen.explore_seconds ? UINT64_MAX : all->chosen.schedules;
    sim_start_up();
    bool more = true;
    for (uint64_t first = 0; more && first < turns; first += ROUND) {
        more = false;
        for (entry *one = all->entries; one < all->entries + all->count; one++)
            for (uint64_t turn = first; turn < first + ROUND && turn < turns; turn++)
                more |= run_turn(all, one, turn, job);
    }
}

/* The first job runs in this process, where a debugger can follow it. */
static bool run_jobs(search *all) {
    bool sound = true;
    (void)fflush(stdout);
    for (unsigned job = 1; job < all->chosen.jobs; job++) {
        pid_t child = fork();
        if (child == 0) {
            run_job(all, job);
            exit(0);
        }
        sound &= child > 0;
    }
    run_job(all, 0);
    for (int status; wait(&status) > 0;)
        sound &= status == 0;
    if (!sound)
        puts("FAILED: a search process did not start, or died");
    return sound;
}

static unsigned summarise(search *all, unsigned failed, double seconds) {
    unsigned passed = 0;
    unsigned long long total = 0;
    for (entry *one = all->entries; one < all->entries + all->count; one++) {
        unsigned long long schedules = one->schedules;
        total += schedules;
        if (!one->failed && !one->caught && (all->stopping || schedules == 0))
            continue; /* cut short, so there is no verdict */
        sim_verdict expect = expected(all, one);
        bool ok = !one->failed && (expect == SIM_PASSED || one->caught);
        *(ok ? &passed : &failed) += 1;
        printf("%-4s %-48s %8llu schedules of %6llu steps", ok ? "ok" : "FAIL", one->about->name,
               schedules, one->steps / schedules);
        if (expect != SIM_PASSED)
            printf(", %s %s", sim_verdict_name(expect), one->caught ? "caught" : "not caught");
        putchar('\n');
    }
    printf("%u passed, %u failed (%llu schedules in %.1f s)\n", passed, failed, total, seconds);
    return failed;
}

static int by_name(const void *left, const void *right) {
    return strcmp(((const entry *)left)->about->name, ((const entry *)right)->about->name);
}

static search *select_scenarios(const options *chosen) {
    size_t known = ((uintptr_t)registered_end - (uintptr_t)registered) / sizeof(scenario *);
    for (int i = 0; i < chosen->pattern_count; i++) {
        size_t at = 0;
        while (at < known && fnmatch(chosen->patterns[i], registered[at]->name, 0) != 0)
            at++;
        if (at == known) {
            fprintf(stderr, "weft_search: no scenario is named '%s'\n", chosen->patterns[i]);
            return NULL;
        }
    }
    search *all = mmap(NULL, sizeof *all + known * sizeof(entry), PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (all == MAP_FAILED) {
        perror("weft_search");
        return NULL;
    }
    all->chosen = *chosen;
    for (size_t at = 0; at < known; at++)
        if (options_select(chosen, registered[at]->name))
            all->entries[all->count++].about = registered[at];
    qsort(all->entries, all->count, sizeof(entry), by_name);
    return all;
}

int main(int argc, char **argv) {
    options chosen = options_parse(argc, argv);
    search *all = select_scenarios(&chosen);
    if (!all)
        return 2;
    if (chosen.list) {
        for (size_t i = 0; i < all->count; i++)
            puts(all->entries[i].about->name);
        return 0;
    }
    if (chosen.explore_seconds)
        printf("exploring from seed %llu\n", (unsigned long long)chosen.first_seed);
    double began = seconds_now();
    all->ends_at = began + chosen.explore_seconds;
    bool sound = run_jobs(all);
    return summarise(all, !sound, seconds_now() - began) ? 1 : 0;
}
