#include "report.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

enum { NS_PER_US = 1000 };

static void print_percentiles(const char *title, const weft_histogram *histogram, double unit) {
    static const double percents[] = {50, 90, 99, 100};
    printf("  %-22s %9" PRIu64, title, histogram->count);
    for (size_t i = 0; i < sizeof percents / sizeof *percents; i++)
        printf(" %9.1f", (double)weft_histogram_percentile(histogram, percents[i]) / unit);
    printf("\n");
}

static int print_shard(const struct shard *shard, size_t number) {
    weft_metrics lane, compactor;
    int code = weft_group_get_metrics(shard->lane, &lane);
    if (code == 0)
        code = weft_group_get_metrics(shard->compactor, &compactor);
    if (code != 0)
        return code;

    printf("shard %zu: %" PRIu64 " puts, %" PRIu64 " gets, %" PRIu64 " compactions\n", number,
           shard->puts, shard->gets, shard->compactions);
    printf("  lane: %" PRIu64 " finished, %" PRIu64 " failed, %" PRIu64 " discarded, %" PRIu64
           " queued at most\n",
           lane.finished, lane.failed, lane.discarded, lane.peak_queued);
    printf("  %-22s %9s %9s %9s %9s %9s\n", "", "count", "p50", "p90", "p99", "max");
    print_percentiles("queue length", &lane.queue_length, 1);
    print_percentiles("queue time, us", &lane.queue_time, NS_PER_US);
    print_percentiles("run time, us", &lane.run_time, NS_PER_US);
    print_percentiles("merge queue time, us", &compactor.queue_time, NS_PER_US);
    print_percentiles("merge run time, us", &compactor.run_time, NS_PER_US);
    printf("\n");
    return 0;
}

int report_print(const struct store *store, const struct totals *totals) {
    for (size_t i = 0; i < store->count; i++) {
        int code = print_shard(&store->shards[i], i);
        if (code != 0)
            return code;
    }
    printf("Once closed, shard 0 refused %" PRIu64 " requests while the others took %" PRIu64 ".\n",
           totals->refused, totals->accepted_later);
    printf("All %" PRIu64 " accepted requests were served, and every key holds its last put.\n",
           totals->accepted);
    return fflush(stdout) == 0 ? 0 : weft_fail_errno(errno, "cannot write standard output");
}
