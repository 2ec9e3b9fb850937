#define _GNU_SOURCE
#include "options.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char usage[] =
    "usage: weft_search [option...] [scenario...]\n"
    "Runs the named scenarios, or all. A name may hold * and ?.\n"
    "  --schedules N   seeds for each scenario (1000)\n"
    "  --seed N        the first seed (1)\n"
    "  --explore S     go on for S seconds, from a fresh seed unless one is given\n"
    "  --jobs N        processes (1)\n"
    "  --stop          stop at the first failure\n"
    "  --skip NAME     leave these scenarios out\n"
    "  --sweep         sweep faults in every scenario, not only in those that ask\n"
    "  --replay N      run only this seed, and report it even if it passes\n"
    "  --fault N[+]    fail the Nth fallible call, and with + all later ones\n"
    "  --trace N       steps in a report (40)\n"
    "  --no-expect     report the failures that scenarios expect\n"
    "  --digests       print a digest of each schedule\n"
    "  --list          print the scenarios' names\n";

static uint64_t number(const char *text, uint64_t least, uint64_t most) {
    char *end = NULL;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || value < least || value > most) {
        fprintf(stderr, "weft_search: '%s' is not a number from %llu to %llu\n", text,
                (unsigned long long)least, (unsigned long long)most);
        exit(2);
    }
    return value;
}

static void parse_fault(options *into, char *text) {
    size_t length = strlen(text);
    into->fault_lasts = length > 0 && text[length - 1] == '+';
    if (into->fault_lasts)
        text[length - 1] = '\0';
    into->fault_at = (unsigned)number(text, 1, UINT_MAX);
}

static uint64_t fresh_seed(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

options options_parse(int argc, char **argv) {
    static const struct option known[] = {
        {"schedules", required_argument, NULL, 'n'},
        {"seed", required_argument, NULL, 's'},
        {"explore", required_argument, NULL, 'e'},
        {"jobs", required_argument, NULL, 'j'},
        {"stop", no_argument, NULL, 'x'},
        {"skip", required_argument, NULL, 'k'},
        {"sweep", no_argument, NULL, 'w'},
        {"replay", required_argument, NULL, 'r'},
        {"fault", required_argument, NULL, 'f'},
        {"trace", required_argument, NULL, 't'},
        {"no-expect", no_argument, NULL, 'E'},
        {"digests", no_argument, NULL, 'd'},
        {"list", no_argument, NULL, 'l'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    options chosen = {
        .program = argv[0], .first_seed = 1, .schedules = 1000, .jobs = 1, .trace = 40};
    bool has_seed = false;
    for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        switch (option) {
        case 'n':
            chosen.schedules = number(optarg, 1, UINT_MAX);
            break;
        case 'r':
        case 's':
            chosen.replay = option == 'r';
            chosen.first_seed = number(optarg, 0, UINT64_MAX);
            has_seed = true;
            break;
        case 'e':
            chosen.explore_seconds = (unsigned)number(optarg, 1, UINT_MAX);
            break;
        case 'j':
            chosen.jobs = (unsigned)number(optarg, 1, MAX_JOBS);
            break;
        case 'x':
            chosen.stop = true;
            break;
        case 'k':
            chosen.skip = optarg;
            break;
        case 'w':
            chosen.sweep = true;
            break;
        case 'f':
            parse_fault(&chosen, optarg);
            break;
        case 't':
            chosen.trace = (unsigned)number(optarg, 0, UINT_MAX);
            break;
        case 'E':
            chosen.no_expect = true;
            break;
        case 'd':
            chosen.digests = true;
            break;
        case 'l':
            chosen.list = true;
            break;
        default:
            fputs(usage, option == 'h' ? stdout : stderr);
            exit(option == 'h' ? 0 : 2);
        }
    }
    if (chosen.explore_seconds && !has_seed)
        chosen.first_seed = fresh_seed();
    if (chosen.replay) {
        chosen.schedules = chosen.jobs = 1;
        chosen.explore_seconds = 0;
        chosen.no_expect = true;
    }
    chosen.patterns = argv + optind;
    chosen.pattern_count = argc - optind;
    return chosen;
}

bool options_select(const options *chosen, const char *name) {
    if (chosen->skip && fnmatch(chosen->skip, name, 0) == 0)
        return false;
    for (int i = 0; i < chosen->pattern_count; i++)
        if (fnmatch(chosen->patterns[i], name, 0) == 0)
            return true;
    return chosen->pattern_count == 0;
}
