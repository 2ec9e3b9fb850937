#include "base/error.h"

#include "base/arguments.h"

#include <stdio.h>

enum origin { STOCK, HEAP, RESERVE };

struct weft_error {
    weft_atomic_u64 references;
    int code;
    enum origin origin;
    size_t size;
    const char *domain, *message; /* in the bytes that follow, unless stock */
    void *payload;
    void (*destroy_payload)(void *payload);
    const weft_error *cause;
};

#define STOCK_ERROR(name, number, text)                                                            \
    [(number)-WEFT_EINVAL] = {.code = (number), .domain = WEFT_DOMAIN_WEFT, .message = (text)},
static const weft_error stock[] = {WEFT_ERROR_TABLE(STOCK_ERROR)};

/* Keeps a failure's identity when the heap is exhausted, which is when failures come. */
enum { RESERVE_COUNT = 64, RESERVE_DOMAIN_SIZE = 64, RESERVE_MESSAGE_SIZE = 201 };
static struct spare {
    weft_error error;
    char text[RESERVE_DOMAIN_SIZE + RESERVE_MESSAGE_SIZE];
    weft_atomic_u32 taken;
} reserve[RESERVE_COUNT];

const weft_error *weft_error_stock(int code) {
    bool is_stock = code >= WEFT_EINVAL && code < WEFT_EINVAL + (int)(sizeof stock / sizeof *stock);
    return is_stock ? &stock[code - WEFT_EINVAL] : NULL;
}

const char *weft_strerror(int code) {
    const weft_error *error = weft_error_stock(code);
    if (error)
        return error->message;
    return code == 0 ? "success" : "a task's own failure";
}

static weft_error *take_spare(void) {
    for (int i = 0; i < RESERVE_COUNT; i++)
        if (!weft_exchange(&reserve[i].taken, 1, ACQUIRE))
            return &reserve[i].error;
    return NULL;
}

static size_t formatted_size(const char *format, va_list arguments) WEFT_PRINTF(1, 0);
static size_t formatted_size(const char *format, va_list arguments) {
    va_list copy;
    va_copy(copy, arguments);
    int length = vsnprintf(NULL, 0, format, copy);
    va_end(copy);
    return (size_t)WEFT_MAX(length, 0) + 1;
}

const weft_error *weft_error_vmake(const weft_error_config *config, int code, const char *format,
                                   va_list arguments) {
    weft_error_config parts = config ? *config : (weft_error_config){0};
    if (!parts.domain)
        parts.domain = weft_error_stock(code) ? WEFT_DOMAIN_WEFT : WEFT_DOMAIN_USER;
    size_t domain_size = weft_text_size(parts.domain);
    size_t message_size = formatted_size(format, arguments);
    size_t size = sizeof(weft_error) + domain_size + message_size;

    enum origin origin = HEAP;
    weft_error *error = weft_os_alloc(size);
    if (!error && domain_size <= RESERVE_DOMAIN_SIZE) {
        origin = RESERVE;
        message_size = RESERVE_MESSAGE_SIZE;
        error = take_spare();
    }
    if (!error) {
        if (parts.destroy_payload)
            parts.destroy_payload(parts.payload);
        return weft_error_stock(WEFT_ENOMEM);
    }

    char *text = (char *)error + sizeof *error;
    if (vsnprintf(text + domain_size, message_size, format, arguments) < 0)
        text[domain_size] = '\0';
    *error = (weft_error){.references = {1},
                          .code = code,
                          .origin = origin,
                          .size = size,
                          .domain = weft_text_copy(text, parts.domain),
                          .message = text + domain_size,
                          .payload = parts.payload,
                          .destroy_payload = parts.destroy_payload,
                          .cause = weft_error_keep(parts.cause)};
    return error;
}

const weft_error *weft_error_make(const weft_error_config *config, int code, const char *format,
                                  ...) {
    va_list arguments;
    va_start(arguments, format);
    const weft_error *error = weft_error_vmake(config, code, format, arguments);
    va_end(arguments);
    return error;
}

const weft_error *weft_error_keep(const weft_error *error) {
    if (error && error->origin != STOCK)
        weft_fetch_add(&((weft_error *)error)->references, 1, RELAXED);
    return error;
}

/* A loop, since a chain of causes may be longer than the stack is deep. */
void weft_error_release(const weft_error *error) {
    while (error && error->origin != STOCK) {
        weft_error *last = (weft_error *)error;
        if (weft_fetch_sub(&last->references, 1, ACQ_REL) != 1)
            return;
        error = last->cause;
        if (last->destroy_payload)
            last->destroy_payload(last->payload);
        if (last->origin == HEAP)
            weft_os_free(last, last->size);
        else
            weft_store(&((struct spare *)last)->taken, 0, RELEASE);
    }
}

int weft_error_code(const weft_error *error) {
    return error ? error->code : 0;
}

const char *weft_error_domain(const weft_error *error) {
    return error ? error->domain : "";
}

const char *weft_error_message(const weft_error *error) {
    return error ? error->message : "";
}

void *weft_error_payload(const weft_error *error) {
    return error ? error->payload : NULL;
}

const weft_error *weft_error_cause(const weft_error *error) {
    return error ? error->cause : NULL;
}

const weft_error *weft_error_find(const weft_error *error, const char *domain) {
    if (!domain)
        return NULL;
    while (error && strcmp(error->domain, domain) != 0)
        error = error->cause;
    return error;
}
