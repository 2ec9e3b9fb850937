#include "support/support.h"

#include <stdio.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    weft_log_level level;
    char message[1024];
} entries[512];
static size_t entry_count;

static void keep_entry(weft_log_level level, const char *message, void *arg) {
    REQUIRE(arg == entries && strlen(message) < sizeof entries[0].message);
    pthread_mutex_lock(&lock);
    if (entry_count < COUNT_OF(entries)) {
        entries[entry_count].level = level;
        (void)snprintf(entries[entry_count++].message, sizeof entries[0].message, "%s", message);
    }
    pthread_mutex_unlock(&lock);
}

void catch_logs(weft_log_level level) {
    weft_set_logger(keep_entry, level, entries);
}

unsigned logs_caught(weft_log_level level, const char *text) {
    unsigned count = 0;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < entry_count; i++)
        count += entries[i].level == level && strstr(entries[i].message, text) != NULL;
    pthread_mutex_unlock(&lock);
    return count;
}
