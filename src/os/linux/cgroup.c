/* /proc/self/cgroup names the process's group in each hierarchy, and /proc/self/mountinfo says
 * where a hierarchy, or a subtree of it, can be read. The formats are in cgroups(7) and proc(5). */
#define _GNU_SOURCE

#include "os/linux/cgroup.h"
#include "os/linux/lines.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *root;
    enum { NO_GROUP, VERSION_1, VERSION_2 } version;
    char group[PATH_MAX]; /* the process's, in the hierarchy that has the CPU controller */
    char path[PATH_MAX];
    char line[PATH_MAX];
} search;

static unsigned smaller(unsigned a, unsigned b) {
    return a < b ? a : b;
}

static bool lists_cpu(char *names) {
    while (names)
        if (strcmp(strsep(&names, ","), "cpu") == 0)
            return true;
    return false;
}

/* Puts `first` and `second` after the first `length` bytes of the path; false if too long. */
static bool set_path(search *s, size_t length, const char *first, const char *second) {
    size_t room = sizeof s->path - length;
    return (size_t)snprintf(s->path + length, room, "%s%s", first, second) < room;
}

static bool open_listing(search *s, weft_os_lines *lines, const char *name) {
    return set_path(s, 0, s->root, name) &&
           weft_os_lines_open(lines, s->path, s->line, sizeof s->line);
}

/* ---- Limits. The group's folder is the first `length` bytes of the path. ---- */

/* The numbers that start a file. Zero stands for one that is missing, "max" or negative. */
typedef struct {
    uint64_t first, second;
} numbers;

static uint64_t parse_number(const char *word) {
    return word && !word[strspn(word, "0123456789")] ? strtoull(word, NULL, 10) : 0;
}

static numbers read_numbers(search *s, size_t length, const char *name) {
    numbers found = {0};
    char buffer[64];
    weft_os_lines lines;
    if (set_path(s, length, "/", name) &&
        weft_os_lines_open(&lines, s->path, buffer, sizeof buffer)) {
        char *line = weft_os_lines_next(&lines);
        found.first = parse_number(strsep(&line, " "));
        found.second = parse_number(line);
        weft_os_lines_close(&lines);
    }
    return found;
}

static unsigned whole_cpus(uint64_t quota, uint64_t period) {
    if (!quota || !period)
        return WEFT_OS_NO_QUOTA;
    uint64_t cpus = (quota - 1) / period + 1;
    return cpus < WEFT_OS_NO_QUOTA ? (unsigned)cpus : WEFT_OS_NO_QUOTA;
}

static unsigned group_quota(search *s, size_t length) {
    if (s->version == VERSION_2) {
        numbers max = read_numbers(s, length, "cpu.max");
        return whole_cpus(max.first, max.second);
    }
    uint64_t quota = read_numbers(s, length, "cpu.cfs_quota_us").first;
    return whole_cpus(quota, quota ? read_numbers(s, length, "cpu.cfs_period_us").first : 0);
}

/* The smallest from the mount point down to the group, which is at `below` under it. */
static unsigned branch_quota(search *s, const char *mount_point, char *below) {
    unsigned quota = WEFT_OS_NO_QUOTA;
    if (!set_path(s, 0, s->root, mount_point))
        return quota;
    for (;;) {
        size_t length = strlen(s->path);
        quota = smaller(quota, group_quota(s, length));
        below += strspn(below, "/");
        size_t name_length = strcspn(below, "/");
        if (!name_length || length + 1 + name_length >= sizeof s->path)
            return quota;
        /* The group is outside the cgroup namespace, so what was read is not of its ancestors. */
        if (name_length == 2 && memcmp(below, "..", 2) == 0)
            return WEFT_OS_NO_QUOTA;
        s->path[length] = '/';
        memcpy(s->path + length + 1, below, name_length);
        s->path[length + 1 + name_length] = '\0';
        below += name_length;
    }
}

/* ---- Mounts ---- */

/* The kernel writes a space, tab, newline or backslash as a backslash and three octal digits. */
static char *unescape(char *text) {
    char *out = text;
    for (const char *in = text; *in; in++) {
        if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out++ = (char)((in[1] - '0') * 64 + (in[2] - '0') * 8 + (in[3] - '0'));
            in += 3;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return text;
}

/* The rest of `group` after `ancestor`, or NULL if that is no ancestor of it. */
static char *path_below(char *group, const char *ancestor) {
    size_t length = strcmp(ancestor, "/") == 0 ? 0 : strlen(ancestor);
    if (strncmp(group, ancestor, length) != 0)
        return NULL;
    return group[length] == '/' || group[length] == '\0' ? group + length : NULL;
}

/* Skips `count` fields and takes the next; NULL if there are too few. */
static char *field_after(char **fields, int count) {
    while (count--)
        strsep(fields, " ");
    return strsep(fields, " ");
}

/* id parent device subtree mount-point options [optional fields] - type source super-options */
static unsigned mount_quota(search *s, char *line) {
    char *subtree = field_after(&line, 3);
    char *mount_point = field_after(&line, 0);
    const char *type = s->version == VERSION_1 ? " - cgroup " : " - cgroup2 ";
    char *rest = line ? strstr(line, type) : NULL;
    if (!rest)
        return WEFT_OS_NO_QUOTA;
    rest += strlen(type);
    if (s->version == VERSION_1 && !lists_cpu(field_after(&rest, 1)))
        return WEFT_OS_NO_QUOTA;
    char *below = path_below(s->group, unescape(subtree));
    return below ? branch_quota(s, unescape(mount_point), below) : WEFT_OS_NO_QUOTA;
}

/* Each line is id:controllers:path, and version 2's is 0::path. A controller is in one hierarchy
 * only, so on a hybrid system a version 1 line that names it settles the matter. */
static void find_group(search *s) {
    weft_os_lines lines;
    if (!open_listing(s, &lines, "/proc/self/cgroup"))
        return;
    for (char *line; s->version != VERSION_1 && (line = weft_os_lines_next(&lines));) {
        const char *id = strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (!line)
            continue;
        bool unified = strcmp(id, "0") == 0;
        if (unified || lists_cpu(controllers)) {
            s->version = unified ? VERSION_2 : VERSION_1;
            memcpy(s->group, line, strlen(line) + 1);
        }
    }
    weft_os_lines_close(&lines);
}

unsigned weft_os_cgroup_quota(const char *root) {
    search s = {.root = root};
    find_group(&s);

    /* A hierarchy can be mounted more than once, and one mount may show more ancestors. */
    unsigned quota = WEFT_OS_NO_QUOTA;
    weft_os_lines mounts;
    if (s.version != NO_GROUP && open_listing(&s, &mounts, "/proc/self/mountinfo")) {
        for (char *line; (line = weft_os_lines_next(&mounts));)
            quota = smaller(quota, mount_quota(&s, line));
        weft_os_lines_close(&mounts);
    }
    return quota;
}
