/* A child's input and outputs. */
#define _GNU_SOURCE
#include "flow/process_tail.h"
#include "flow/processes.h"

enum { HUGE_SIZE = 4 << 20 };

static char huge[HUGE_SIZE];

struct collected {
    pthread_t thread;
    size_t size;
};

static int collect_in_huge(const char *data, size_t size, void *arg) {
    struct collected *collected = arg;
    REQUIRE(size > 0 && size <= HUGE_SIZE - collected->size);
    REQUIRE(pthread_equal(collected->thread, pthread_self()));
    memcpy(huge + collected->size, data, size);
    collected->size += size;
    return 0;
}

static void require_text_in(int fd, const char *wanted) {
    char text[64] = "";
    REQUIRE(read(fd, text, sizeof text - 1) > 0);
    REQUIRE(strcmp(text, wanted) == 0);
}

/* Returns the read end of a new pipe whose write end is `fd`. */
static int pipe_at(int fd) {
    int ends[2];
    REQUIRE_OK(pipe(ends));
    REQUIRE_EQ(dup2(ends[1], fd), fd);
    REQUIRE_OK(close(ends[1]));
    return ends[0];
}

START_TEST(by_default_the_child_does_not_read_our_stdin) {
    int ends[2];
    REQUIRE_OK(pipe(ends));
    REQUIRE_EQ(write(ends[1], "ours", 4), 4);
    REQUIRE_EQ(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);
    REQUIRE_OK(run(DOES("copy", "1"), NULL));
    ck_assert_str_eq(result.out, "");
    require_text_in(STDIN_FILENO, "ours");
}
END_TEST

START_TEST(input_of_any_size_comes_back_whole) {
    if (_i == 1)
        use_test_allocator();
    for (size_t i = 0; i < HUGE_SIZE; i++)
        huge[i] = (char)(i % 251);
    const size_t sizes[] = {1, 4078, 4079, 4080, 65536, 65537, HUGE_SIZE};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        REQUIRE_OK(run(DOES("copy", "1"), WITH(.input = huge, .input_size = sizes[i])));
        ck_assert_uint_eq(result.out_size, sizes[i]);
        ck_assert(is_filling(result.out, result.out_size) && result.out[result.out_size] == '\0');
    }
}
END_TEST

START_TEST(a_child_that_does_not_read_its_input_raises_no_sigpipe) {
    REQUIRE(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    weft_process_config config = {.input = huge, .input_size = HUGE_SIZE};
    unsigned descriptors = open_descriptors();
    REQUIRE_OK(run(ARGV(PUPPET), &config));
    REQUIRE_OK(run(DOES("close", "0", "fill", "1", "1000000"), &config));
    ck_assert_uint_eq(result.out_size, 1000000);
    ck_assert_uint_eq(open_descriptors(), descriptors);
}
END_TEST

START_TEST(a_child_may_fill_either_pipe_first) {
    const char *first = _i == 0 ? "2" : "1", *second = _i == 0 ? "1" : "2";
    REQUIRE_OK(run(DOES("fill", first, "1000000", "fill", second, "1000000"), NULL));
    ck_assert(result.out_size == 1000000 && is_filling(result.out, result.out_size));
    ck_assert(result.err_size == 1000000 && is_filling(result.err, result.err_size));
}
END_TEST

START_TEST(a_child_that_closes_its_outputs_is_still_fed_and_awaited) {
    REQUIRE_ERROR(run(DOES("close", "1", "close", "2", "skip", "exit", "7"),
                      WITH(.input = huge, .input_size = HUGE_SIZE)),
                  WEFT_EPROCESS, "code 7");
    REQUIRE_ERROR(run(DOES("close", "1", "close", "2", "hang"), WITH(.timeout = WEFT_MS(50))),
                  WEFT_ETIMEDOUT, "timed out");
}
END_TEST

START_TEST(the_capture_limit_is_exact_and_passing_it_stops_the_child) {
    const char *fd = _i == 0 ? "1" : "2";
    weft_process_config config = {.capture_limit = 10000};
    REQUIRE_OK(run(DOES("fill", "1", "10000", "fill", "2", "10000"), &config));
    ck_assert(!result.truncated);
    REQUIRE_ERROR(run(DOES("fill", fd, "10001"), &config), WEFT_EPROCESS,
                  _i == 0 ? "limit of 10000 bytes on stdout" : "limit of 10000 bytes on stderr");
    REQUIRE_ERROR(run(DOES("fill", fd, "10001", "hang"), &config), WEFT_EPROCESS, "limit");
    ck_assert(result.truncated && result.signal == SIGTERM);
    ck_assert_uint_eq(result.out_size + result.err_size, 10000);
    ck_assert(is_filling(_i == 0 ? result.out : result.err, 10000));
}
END_TEST

START_TEST(the_default_limit_is_256_mib) {
    REQUIRE_ERROR(run(DOES("flood", "1"), NULL), WEFT_EPROCESS, "limit of 268435456 bytes");
    ck_assert_uint_eq(result.out_size, 256 << 20);
}
END_TEST

START_TEST(without_a_result_nothing_is_kept_or_limited) {
    use_test_allocator();
    REQUIRE_OK(weft_process_run(DOES("fill", "1", "1000000", "fill", "2", "1000000"),
                                WITH(.capture_limit = 1), NULL));
    ck_assert_uint_eq(allocations_made(), 0);
}
END_TEST

START_TEST(a_lack_of_memory_stops_the_child_and_keeps_the_start) {
    use_test_allocator();
    fail_allocations_after((size_t)_i);
    REQUIRE_ERROR(run(DOES("fill", "1", "100000", "hang"), NULL), WEFT_ENOMEM, "stdout");
    ck_assert(result.truncated && has_no_child());
    ck_assert((result.out_size > 0) == (_i > 0) && is_filling(result.out, result.out_size));
    weft_process_result_free(&result);
    weft_clear_error();
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

START_TEST(a_callback_gets_every_byte_in_order_on_the_calling_thread) {
    struct collected collected = {.thread = pthread_self()};
    weft_process_config config = {.capture_limit = 5};
    *(_i == 0 ? &config.out : &config.err) =
        (weft_process_output){.fn = collect_in_huge, .arg = &collected};
    REQUIRE_OK(run(DOES("fill", _i == 0 ? "1" : "2", "1000000", "say", _i == 0 ? "2" : "1", "kept"),
                   &config));
    ck_assert(collected.size == 1000000 && is_filling(huge, collected.size));
    ck_assert_str_eq(_i == 0 ? result.out : result.err, "");
    ck_assert_str_eq(_i == 0 ? result.err : result.out, "kept");
}
END_TEST

static int refuse_output(const char *data, size_t size, void *error) {
    (void)data, (void)size;
    REQUIRE(*(const weft_error **)error == NULL);
    return fail_and_keep(error);
}

static int return_bare_code(const char *data, size_t size, void *unused) {
    (void)data, (void)size, (void)unused;
    return TASK_FAILURE;
}

START_TEST(a_callbacks_failure_stops_the_child_and_arrives_unchanged) {
    const weft_error *error = NULL;
    ck_assert_int_eq(run(DOES("block-term", "fill", "1", "1000000", "await-term", "exit", "5"),
                         WITH(.out = {.fn = refuse_output, .arg = &error}, .grace = WEFT_FOREVER)),
                     TASK_FAILURE);
    ck_assert_ptr_eq(weft_last_error(), error);
    ck_assert_int_eq(result.exit_code, 5);

    ck_assert_int_eq(run(DOES("say", "1", "x"), WITH(.out.fn = return_bare_code)), TASK_FAILURE);
    ck_assert_ptr_ne(weft_last_error(), error);
    weft_error_release(error);
}
END_TEST

START_TEST(an_output_goes_to_any_descriptor_which_stays_open) {
    const int fds[] = {0, 1, 2, 100};
    int fd = fds[_i], reader = pipe_at(fd);
    REQUIRE_OK(run(DOES("say", "1", "a", "say", "2", "b"), WITH(.out = {.to_fd = true, .fd = fd})));
    REQUIRE(strcmp(result.out, "") == 0 && strcmp(result.err, "b") == 0);
    weft_process_output output = {.to_fd = true, .fd = fd};
    REQUIRE_OK(run(DOES("say", "1", "c", "say", "2", "d"), WITH(.out = output, .err = output)));
    require_text_in(reader, "acd");
}
END_TEST

START_TEST(stdout_and_stderr_can_be_swapped) {
    int our_out = pipe_at(STDOUT_FILENO), our_err = pipe_at(STDERR_FILENO);
    REQUIRE_OK(run(DOES("say", "1", "out", "say", "2", "err"),
                   WITH(.out = {.to_fd = true, .fd = 2}, .err = {.to_fd = true, .fd = 1})));
    require_text_in(our_out, "err");
    require_text_in(our_err, "out");
}
END_TEST

START_TEST(the_message_has_the_end_of_a_long_stderr_wherever_that_goes) {
    struct collected collected = {.thread = pthread_self()};
    weft_process_config config = {.err = {.fn = _i ? collect_in_huge : NULL, .arg = &collected}};
    REQUIRE_ERROR(
        run(DOES("say", "2", "first", "fill", "2", "100000", "say", "2", "last\n", "exit", "1"),
            &config),
        WEFT_EPROCESS, "code 1: ...");
    const char *message = last_message();
    ck_assert_ptr_null(strstr(message, "first"));
    ck_assert_str_eq(message + strlen(message) - 4, "last");
}
END_TEST

START_TEST(the_tail_is_clean_text) {
#define CASE(bytes, text)                                                                          \
    { bytes, sizeof(bytes) - 1, text }
    const struct {
        const char *bytes;
        size_t size;
        const char *text;
    } cases[] = {
        CASE("", ""),
        CASE(" \r\n\t", ""),
        CASE("\n one\r\n\ttwo\rthree \n", ": one\n\ttwo\nthree"),
        CASE("nul\0 bell\a del\x7f csi\xc2\x9b", ": nul? bell? del? csi??"),
        CASE("\x1b[1;31mred\x1b[0m \x1b[1", ": red ?[1"),
        CASE("\xc3\xa9 \xe2\x82\xac \xf0\x9f\x98\x80", ": \xc3\xa9 \xe2\x82\xac \xf0\x9f\x98\x80"),
        CASE("\xff \xc0\xaf \xed\xa0\x80 \xf4\x90\x80\x80 \xc3 \xe2\x82", ": ? ?? ??? ???? ? ??"),
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct weft_tail tail = {0};
        char text[WEFT_TAIL_TEXT_SIZE];
        weft_tail_add(&tail, cases[i].bytes, cases[i].size);
        ck_assert_str_eq(weft_tail_text(&tail, text), cases[i].text);
    }
}
END_TEST

START_TEST(the_tail_is_cut_between_characters) {
    static const char face[] = "\xf0\x9f\x98\x80";
    struct weft_tail tail = {0};
    for (int i = 0; i < WEFT_TAIL_BYTES; i++)
        weft_tail_add(&tail, face, 4);
    for (size_t added = 0; added <= 4; added++) {
        char text[WEFT_TAIL_TEXT_SIZE];
        weft_tail_text(&tail, text);
        ck_assert_mem_eq(text, ": ...\xf0", 6);
        ck_assert_uint_eq(strlen(text), 5 + (WEFT_TAIL_BYTES - added) / 4 * 4 + added);
        weft_tail_add(&tail, "x", 1);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = SUITE("process output", by_default_the_child_does_not_read_our_stdin,
                         a_child_that_does_not_read_its_input_raises_no_sigpipe,
                         a_child_that_closes_its_outputs_is_still_fed_and_awaited,
                         without_a_result_nothing_is_kept_or_limited,
                         a_callbacks_failure_stops_the_child_and_arrives_unchanged,
                         stdout_and_stderr_can_be_swapped, the_tail_is_clean_text,
                         the_tail_is_cut_between_characters);
    SUITE_ADD_LOOPS(suite, 2, input_of_any_size_comes_back_whole,
                    a_child_may_fill_either_pipe_first,
                    the_capture_limit_is_exact_and_passing_it_stops_the_child,
                    a_lack_of_memory_stops_the_child_and_keeps_the_start,
                    a_callback_gets_every_byte_in_order_on_the_calling_thread,
                    the_message_has_the_end_of_a_long_stderr_wherever_that_goes);
    suite_add_loop(suite, an_output_goes_to_any_descriptor_which_stays_open, 4);
    if (!UNDER_SANITIZER) /* their shadows would take gigabytes */
        suite_add_loop(suite, the_default_limit_is_256_mib, 1);
    return suite;
}
