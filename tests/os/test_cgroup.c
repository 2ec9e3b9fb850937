#define _GNU_SOURCE

#include "support/support.h"

#ifdef WEFT_BACKEND_LINUX

#include "os/linux/cgroup.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define NONE WEFT_OS_NO_QUOTA
#define PROC_MOUNT "22 1 0:5 / /proc rw - proc proc rw\n"
#define V2_MOUNT "30 1 0:26 / /v2 rw,nosuid shared:4 master:1 - cgroup2 cgroup2 rw,nsdelegate\n"
#define V1_MOUNT "31 1 0:27 / /v1 rw - cgroup cgroup rw,cpuacct,cpu\n"
#define CPUSET_MOUNT "32 1 0:28 / /set rw - cgroup cpu rw,cpuset\n"

struct layout {
    const char *name;
    unsigned quota;
    const char *groups;
    const char *mounts;
    const char *files[12]; /* a path, then its text */
};

/* clang-format off */
static const struct layout layouts[] = {
    {"v2", 3, "0::/a\n", PROC_MOUNT V2_MOUNT, {"/v2/a/cpu.max", "300000 100000\n"}},
    {"v2, unlimited", NONE, "0::/a\n", V2_MOUNT, {"/v2/a/cpu.max", "max 100000\n"}},
    {"rounds up", 3, "0::/a\n", V2_MOUNT, {"/v2/a/cpu.max", "100001 50000\n"}},
    {"under one CPU", 1, "0::/a\n", V2_MOUNT, {"/v2/a/cpu.max", "1000 100000\n"}},
    {"smallest in an ancestor", 2, "0::/a/b/c/d\n", V2_MOUNT,
     {"/v2/cpu.max", "900 100\n", "/v2/a/cpu.max", "200 100\n", "/v2/a/b/cpu.max", "max 100\n",
      "/v2/a/b/c/d/cpu.max", "400 100\n"}},
    {"smallest in the leaf", 2, "0::/a/b\n", V2_MOUNT,
     {"/v2/a/cpu.max", "400 100\n", "/v2/a/b/cpu.max", "200 100\n"}},
    {"siblings and children do not count", 4, "0::/a\n", V2_MOUNT,
     {"/v2/a/cpu.max", "400 100\n", "/v2/b/cpu.max", "100 100\n", "/v2/a/b/cpu.max", "100 100\n"}},
    {"root of a namespace", 5, "0::/\n", V2_MOUNT, {"/v2/cpu.max", "500 100\n"}},
    {"outside the namespace", NONE, "0::/../b\n", V2_MOUNT,
     {"/v2/cpu.max", "500 100\n", "/b/cpu.max", "100 100\n"}},

    {"v1, in a parent", 2, "4:cpuset:/s\n3:cpuacct,cpu:/a/b\n", V1_MOUNT,
     {"/v1/a/cpu.cfs_quota_us", "100000\n", "/v1/a/cpu.cfs_period_us", "50000\n",
      "/v1/a/b/cpu.cfs_quota_us", "-1\n", "/v1/a/b/cpu.cfs_period_us", "100000\n"}},
    {"v1, unlimited", NONE, "3:cpu:/\n", V1_MOUNT,
     {"/v1/cpu.cfs_quota_us", "-1\n", "/v1/cpu.cfs_period_us", "1000000000000\n"}},
    {"v1, another controller's mount", NONE, "3:cpu:/\n", CPUSET_MOUNT,
     {"/set/cpu.cfs_quota_us", "100\n", "/set/cpu.cfs_period_us", "100\n"}},
    {"hybrid, controller in v1", 6, "3:cpu:/a\n0::/b\n", V2_MOUNT CPUSET_MOUNT V1_MOUNT,
     {"/v1/a/cpu.cfs_quota_us", "600\n", "/v1/a/cpu.cfs_period_us", "100\n"}},
    {"hybrid, listed the other way", 6, "0::/b\n3:cpu:/a\n", V1_MOUNT V2_MOUNT,
     {"/v1/a/cpu.cfs_quota_us", "600\n", "/v1/a/cpu.cfs_period_us", "100\n"}},
    {"hybrid, controller in v2", 7, "4:cpuset:/s\n2:cpuacct:/s\n0::/b\n", CPUSET_MOUNT V2_MOUNT,
     {"/v2/b/cpu.max", "700 100\n"}},

    {"mounted subtree", 3, "0::/pod/box/a\n", "30 1 0:26 /pod/box /m/v2 rw - cgroup2 none rw\n",
     {"/m/v2/a/cpu.max", "300 100\n", "/m/cpu.max", "100 100\n"}},
    {"subtree that only starts alike", NONE, "0::/box2\n",
     "30 1 0:26 /box /v2 rw - cgroup2 none rw\n", {"/v2/cpu.max", "100 100\n"}},
    {"second mount shows more", 2, "0::/a/b\n", "29 1 0:26 /a/b /in rw - cgroup2 none rw\n" V2_MOUNT,
     {"/in/cpu.max", "800 100\n", "/v2/a/cpu.max", "200 100\n"}},
    {"escapes and colons", 4, "0::/my box/a:b\n",
     "30 1 0:26 /my\\040box /c\\040g\\134 rw - cgroup2 none rw\n",
     {"/c g\\/a:b/cpu.max", "400 100\n"}},

    {"no files", NONE, NULL, NULL, {"/v2/cpu.max", "100 100\n"}},
    {"no mounts", NONE, "0::/\n", "", {"/v2/cpu.max", "100 100\n"}},
    {"no final newlines", 2, "0::/a", "30 1 0:26 / /v2 rw - cgroup2 none rw",
     {"/v2/a/cpu.max", "200 100"}},
    {"malformed lines", 2, "\njunk\n3:cpu\n0::/a\n",
     "\n1\n1 2 3 4\n1 2 3 / /v2\n1 2 3 / /x\\4 rw - cgroup2 \n" V2_MOUNT,
     {"/v2/a/cpu.max", "200 100\n"}},
    {"malformed v1 mount", NONE, "3:cpu:/\n", "1 2 3 / /v1 rw - cgroup cpu\n",
     {"/v1/cpu.cfs_quota_us", "100\n", "/v1/cpu.cfs_period_us", "100\n"}},
    {"malformed limits", 9, "0::/a/b/c/d/e\n", V2_MOUNT,
     {"/v2/cpu.max", "900 100\n", "/v2/a/cpu.max", "", "/v2/a/b/cpu.max", "100\n",
      "/v2/a/b/c/cpu.max", "100 0\n", "/v2/a/b/c/d/cpu.max", "1x 100\n",
      "/v2/a/b/c/d/e/cpu.max", "0 100\n"}},
    {"huge limits", NONE, "0::/a\n", V2_MOUNT,
     {"/v2/cpu.max", "4294967297 1\n", "/v2/a/cpu.max", "99999999999999999999999 100\n"}},
};
/* clang-format on */

static void put_file(const char *root, const char *name, const char *text) {
    char path[PATH_MAX];
    REQUIRE(snprintf(path, sizeof path, "%s%s", root, name) < PATH_MAX);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        REQUIRE(mkdir(path, 0700) == 0 || errno == EEXIST);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    REQUIRE(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static unsigned quota_of(const struct layout *layout) {
    char root[] = P_tmpdir "/weft-cgroup-XXXXXX";
    REQUIRE(mkdtemp(root));
    if (layout->groups)
        put_file(root, "/proc/self/cgroup", layout->groups);
    if (layout->mounts)
        put_file(root, "/proc/self/mountinfo", layout->mounts);
    for (size_t i = 0; i < COUNT_OF(layout->files) && layout->files[i]; i += 2)
        put_file(root, layout->files[i], layout->files[i + 1]);
    unsigned quota = weft_os_cgroup_quota(root);
    REQUIRE_OK(nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS));
    return quota;
}

START_TEST(layout_gives_its_quota) {
    unsigned quota = quota_of(&layouts[_i]);
    ck_assert_msg(quota == layouts[_i].quota, "%s: got %u", layouts[_i].name, quota);
}
END_TEST

/* An overlay's options can run to pages. The lengths put the end of that line, and the line after
 * it, on each side of a buffer's end. */
START_TEST(long_line_is_skipped_whole) {
    static char mounts[3 * PATH_MAX];
    const char *decoy = "1 2 3 / /decoy rw - cgroup2 none rw\n";
    struct layout layout = {.groups = "0::/\n",
                            .mounts = mounts,
                            .files = {"/v2/cpu.max", "200 100\n", "/decoy/cpu.max", "100 100\n"}};
    for (size_t length = 2 * PATH_MAX - 48; length <= 2 * PATH_MAX + 1; length++) {
        memset(mounts, 'x', length);
        snprintf(mounts + length, sizeof mounts - length, "%s%s", decoy, V2_MOUNT);
        ck_assert_uint_eq(quota_of(&layout), 2);
    }
}
END_TEST

START_TEST(group_too_deep_to_open_keeps_its_ancestors_limit) {
    static char groups[PATH_MAX] = "0::";
    for (size_t at = strlen(groups); at < sizeof groups - 4; at++)
        groups[at] = at % 2 ? '/' : 'a';
    struct layout layout = {
        .groups = groups, .mounts = V2_MOUNT, .files = {"/v2/a/cpu.max", "200 100\n"}};
    ck_assert_uint_eq(quota_of(&layout), 2);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("cgroup", long_line_is_skipped_whole,
                         group_too_deep_to_open_keeps_its_ancestors_limit);
    suite_add_loop(suite, layout_gives_its_quota, COUNT_OF(layouts));
    return suite;
}

#else

#include "os/os.h"

#include <unistd.h>

START_TEST(without_quotas_every_online_cpu_counts) {
    weft_os_cpus *cpus = weft_os_cpus_create();
    ck_assert_int_eq(weft_os_cpus_count(cpus), sysconf(_SC_NPROCESSORS_ONLN));
    weft_os_cpus_destroy(cpus);
}
END_TEST

Suite *test_suite(void) {
    return SUITE("cgroup", without_quotas_every_online_cpu_counts);
}

#endif
