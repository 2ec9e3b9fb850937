/* Each page is an item of a blocking map. It waits for its renderer on a thread that takes no
 * worker's place, and then hands the image to the workers to compress. As it waits for that too,
 * the work folder never holds more images than there are jobs. */
#include "convert.h"

#include "common/bar.h"
#include "compress.h"
#include "status.h"

#include <stdio.h>
#include <stdlib.h>

/* Numbers are padded to one width, so that the names sort. */
static struct path page_path(const struct conversion *conversion, const char *folder, size_t index,
                             const char *suffix) {
    int width = snprintf(NULL, 0, "%zu", conversion->pdf->page_count);
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/page-%0*zu%s", folder, width, index + 1, suffix);
    return path;
}

struct page {
    struct path image, packed;
};

static int compress_page(void *arg, void **no_result) {
    (void)no_result;
    const struct page *page = arg;
    return compress_file(page->image.text, page->packed.text);
}

static int compress_on_a_worker(struct page *page) {
    const weft_future_config config = {.task.token = weft_current_token()};
    weft_future *compressed;
    int code = weft_future_submit_with(&compressed, NULL, compress_page, page, &config);
    if (code == 0)
        code = weft_future_wait(compressed);
    weft_future_release(compressed);
    return code;
}

static int convert_page(size_t index, void *arg) {
    const struct conversion *conversion = arg;
    struct page page = {
        .image = page_path(conversion, conversion->folders->work, index, ".ppm"),
        .packed = page_path(conversion, conversion->folders->staging, index, ".ppm.gz"),
    };
    int code = pdf_render(conversion->pdf, index + 1, page.image.text);
    if (code == 0)
        code = compress_on_a_worker(&page);
    remove(page.image.text);
    return code;
}

static int publish(const struct conversion *conversion, const weft_error *const *errors,
                   const weft_error *first_failure) {
    for (size_t i = 0; i < conversion->pdf->page_count; i++) {
        struct path from = page_path(conversion, conversion->folders->staging, i, ".ppm.gz");
        struct path to = page_path(conversion, conversion->folders->output, i, ".ppm.gz");
        if (errors[i] == NULL && rename(from.text, to.text) != 0)
            return fail_on_file(STATUS_STORAGE, "create", to.text);
        if (errors[i] != NULL && errors[i] != first_failure)
            fprintf(stderr, "pages: %s\n", weft_error_message(errors[i]));
    }
    return weft_error_code(first_failure);
}

int convert(weft_pool *pool, struct conversion *conversion) {
    weft_pool_stats stats;
    int code = weft_pool_get_stats(pool, &stats);
    if (code != 0)
        return code;
    size_t count = conversion->pdf->page_count;
    const weft_map_config config = {
        .blocking = true,
        .max_running = stats.max_workers,
        .keep_going = conversion->keep_going,
        .token = conversion->token,
        .progress = bar_draw,
        .errors = calloc(count, sizeof(const weft_error *)),
    };
    if (config.errors == NULL)
        return weft_fail(WEFT_ENOMEM, "out of memory for %zu pages", count);

    bar_draw(0, count, NULL);
    code = weft_map(pool, count, convert_page, conversion, &config);
    bar_erase();

    /* The token is canceled a moment after the signal, so the map may not have seen it. */
    if (weft_interrupt_signal() != 0)
        code = weft_fail(WEFT_ECANCELED, "interrupted");
    else if (code == 0 || conversion->keep_going)
        code = publish(conversion, config.errors, code != 0 ? weft_last_error() : NULL);
    for (size_t i = 0; i < count; i++)
        weft_error_release(config.errors[i]);
    free(config.errors);
    return code;
}
