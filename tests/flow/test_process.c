/* Starting a child, and what its end means. */
#define _GNU_SOURCE
#include "flow/processes.h"

#include <limits.h>

static void write_file(const char *path, const char *text, mode_t mode) {
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, mode);
    REQUIRE_EQ(write(fd, text, strlen(text)), strlen(text));
    REQUIRE_OK(close(fd));
}

START_TEST(a_run_gives_both_outputs_and_leaves_nothing) {
    use_test_allocator();
    unsigned descriptors = open_descriptors();
    REQUIRE_OK(run(DOES("say", "1", "out", "say", "2", "error"), NULL));
    ck_assert(result.exit_code == 0 && result.signal == 0 && !result.truncated);
    ck_assert(result.out_size == 3 && result.err_size == 5);
    ck_assert_str_eq(result.out, "out");
    ck_assert_str_eq(result.err, "error");
    for (int i = 0; i < 2; i++) {
        weft_process_result_free(&result);
        ck_assert(!result.out && !result.err && result.out_size == 0 && result.err_size == 0);
    }
    weft_process_result_free(NULL);
    ck_assert(has_no_child());
    ck_assert_uint_eq(open_descriptors(), descriptors);
    ck_assert_uint_eq(live_blocks(), 0);
}
END_TEST

START_TEST(arguments_arrive_as_they_are) {
    REQUIRE_OK(run(DOES("echo", "a b", "", "$HOME", "*", "'; \"\n"), NULL));
    ck_assert_str_eq(result.out, "[a b][][$HOME][*]['; \"\n]");
    REQUIRE_ERROR(run(ARGV("echo a"), NULL), WEFT_ESYSTEM, "'echo a'");
}
END_TEST

START_TEST(the_environment_is_inherited_or_replaced) {
    REQUIRE_OK(setenv("WEFT_TEST", "inherited", 1));
    REQUIRE_OK(run(DOES("env"), NULL));
    ck_assert_ptr_nonnull(strstr(result.out, "[WEFT_TEST=inherited]"));
    REQUIRE_OK(run(DOES("env"), WITH(.env = ARGV("A=1", "B=x=y"))));
    ck_assert_str_eq(result.out, "[A=1][B=x=y]");
    REQUIRE_OK(run(DOES("env"), WITH(.env = (const char *[]){NULL})));
    ck_assert_str_eq(result.out, "");
}
END_TEST

START_TEST(the_directory_is_the_childs_alone_and_relative_paths_start_there) {
    enter_scratch();
    REQUIRE_OK(mkdir("sub", 0700));
    REQUIRE_OK(symlink(PUPPET, "sub/tool"));
    char wanted[PATH_MAX];
    REQUIRE(realpath("sub", wanted) != NULL);
    REQUIRE_OK(run(ARGV("./tool", "directory"), WITH(.directory = "sub")));
    ck_assert_str_eq(result.out, wanted);
    REQUIRE_OK(run(ARGV("tool"), WITH(.directory = "sub", .env = ARGV("PATH=."))));
    REQUIRE_OK(access("sub/tool", F_OK));
    leave_scratch();
}
END_TEST

START_TEST(the_search_takes_the_first_executable_file_in_the_right_path) {
    enter_scratch();
    const char *folders[] = {"folder", "folder/tool", "plain", "good", "later"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        REQUIRE_OK(mkdir(folders[i], 0700));
    write_file("plain/tool", "", 0600);
    REQUIRE_OK(symlink(PUPPET, "good/tool"));
    write_file("later/tool", "", 0700);

    REQUIRE_OK(setenv("PATH", "missing:folder:plain:good:later", 1));
    REQUIRE_OK(run(ARGV("tool", "say", "1", "found"), NULL));
    ck_assert_str_eq(result.out, "found");
    REQUIRE_OK(run(ARGV("tool"), WITH(.env = ARGV("NO_PATH=1"))));
    REQUIRE_ERROR(run(ARGV("tool"), WITH(.env = ARGV("PATH=folder"))), WEFT_ESYSTEM, "PATH");
    ck_assert_int_eq(last_errno(), ENOENT);
    REQUIRE_ERROR(run(ARGV("tool"), WITH(.env = ARGV("PATH=plain"))), WEFT_ESYSTEM, "'tool'");
    ck_assert_int_eq(last_errno(), EACCES);
    REQUIRE_OK(run(ARGV("tool"), WITH(.directory = "good", .env = ARGV("PATH=missing:"))));

    REQUIRE_OK(unsetenv("PATH"));
    REQUIRE_OK(run(ARGV("true"), NULL));
    leave_scratch();
}
END_TEST

START_TEST(a_failure_to_start_names_its_cause) {
    enter_scratch();
    write_file("no-header", "echo a shell ran this\n", 0700);
    write_file("orphan", "#!/no/such/interpreter\n", 0700);
    write_file("plain", "", 0600);
    const struct {
        const char *program, *directory, *text;
        int errno_value;
    } cases[] = {
        {"no-such-tool", NULL, "cannot run 'no-such-tool': no such executable in PATH", ENOENT},
        {"./no-such-tool", ".", "cannot run './no-such-tool': No such file", ENOENT},
        {"./plain", NULL, "cannot run './plain'", EACCES},
        {"./no-header", NULL, "cannot run './no-header'", ENOEXEC},
        {"no-header", NULL, "cannot run 'no-header'", ENOEXEC},
        {"./orphan", NULL, "cannot run './orphan': its interpreter", ENOENT},
        {PUPPET, "nowhere", "cannot enter the directory 'nowhere'", ENOENT},
        {PUPPET, "plain", "cannot enter the directory 'plain'", ENOTDIR},
    };
    unsigned descriptors = open_descriptors();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        weft_process_config config = {
            .directory = cases[i].directory, .env = ARGV("PATH=."), .input = "x", .input_size = 1};
        REQUIRE_ERROR(run(ARGV(cases[i].program), &config), WEFT_ESYSTEM, cases[i].text);
        ck_assert_int_eq(last_errno(), cases[i].errno_value);
        ck_assert(result.exit_code == -1 && result.out[0] == '\0' && result.err[0] == '\0');
    }
    ck_assert(has_no_child());
    ck_assert_uint_eq(open_descriptors(), descriptors);
    leave_scratch();
}
END_TEST

START_TEST(a_bad_exit_tells_the_program_the_code_and_stderr) {
    const char **argv = DOES("say", "1", "half", "say", "2", "bad page\n", "exit", "3");
    ck_assert_int_eq(run(argv, NULL), WEFT_EPROCESS);
    ck_assert_str_eq(last_message(), "'" PUPPET "' exited with code 3: bad page");
    ck_assert(result.exit_code == 3 && result.signal == 0);
    ck_assert_str_eq(result.out, "half");
    REQUIRE_ERROR(weft_process_run(argv, NULL, NULL), WEFT_EPROCESS, "code 3: bad page");
}
END_TEST

START_TEST(a_fatal_signal_is_named) {
    ck_assert_int_eq(run(DOES("raise", "9"), NULL), WEFT_EPROCESS);
    ck_assert_str_eq(last_message(), "'" PUPPET "' was killed by signal 9 (SIGKILL)");
    ck_assert(result.exit_code == -1 && result.signal == SIGKILL);
    REQUIRE_ERROR(run(DOES("say", "2", "odd", "raise", "40"), NULL), WEFT_EPROCESS,
                  "signal 40: odd");
}
END_TEST

START_TEST(only_the_listed_codes_are_success) {
    weft_process_config config = {.success_codes = (int[]){1, 9}, .success_code_count = 2};
    REQUIRE_OK(run(DOES("exit", "1"), &config));
    REQUIRE_OK(run(DOES("exit", "9"), &config));
    ck_assert_int_eq(result.exit_code, 9);
    REQUIRE_ERROR(run(DOES("exit", "0"), &config), WEFT_EPROCESS, "code 0");
    REQUIRE_ERROR(run(DOES("raise", "9"), &config), WEFT_EPROCESS, "SIGKILL");
}
END_TEST

static int ignore_output(const char *data, size_t size, void *unused) {
    (void)data, (void)size;
    return do_nothing(unused);
}

START_TEST(bad_arguments_are_named_and_the_result_can_still_be_freed) {
    weft_process_result junk;
    memset(&junk, 0xa5, sizeof junk);
    REQUIRE_INVALID(weft_process_run(NULL, NULL, &junk), "argv");
    ck_assert_str_eq(junk.out, "");
    weft_process_result_free(&junk);

    const char **argv = ARGV(PUPPET);
    int read_only = open("/dev/null", O_RDONLY);
    REQUIRE_INVALID(run((const char *[]){NULL}, NULL), "argv[0]");
    REQUIRE_INVALID(run(ARGV(""), NULL), "argv[0]");
    REQUIRE_INVALID(run(argv, WITH(.timeout = -1)), "timeout");
    REQUIRE_INVALID(run(argv, WITH(.grace = -1)), "grace");
    REQUIRE_INVALID(run(argv, WITH(.env = ARGV("A=1", "B"))), "env[1]");
    REQUIRE_INVALID(run(argv, WITH(.input_size = 1)), "input");
    REQUIRE_INVALID(run(argv, WITH(.success_code_count = 1)), "success_codes");
    REQUIRE_INVALID(run(argv, WITH(.success_codes = (int[]){1})), "success_code_count");
    REQUIRE_INVALID(run(argv, WITH(.success_codes = (int[]){-1}, .success_code_count = 1)), "-1");
    REQUIRE_INVALID(run(argv, WITH(.success_codes = (int[]){256}, .success_code_count = 1)), "256");
    REQUIRE_INVALID(run(argv, WITH(.out.fd = 1)), "out.to_fd");
    REQUIRE_INVALID(run(argv, WITH(.err = {.fn = ignore_output, .to_fd = true})), "err has both");
    REQUIRE_INVALID(run(argv, WITH(.out = {.to_fd = true, .fd = -1})), "out.fd");
    REQUIRE_INVALID(run(argv, WITH(.err = {.to_fd = true, .fd = read_only})), "err.fd");
}
END_TEST

START_TEST(structs_of_other_versions_are_used_as_far_as_they_go) {
    size_t config_size = offsetof(weft_process_config, directory);
    size_t result_size = offsetof(weft_process_result, out_size);
    weft_process_result older = {.out_size = 77};
    REQUIRE_OK(weft_process_run_sized(DOES("say", "1", "x"), WITH(.directory = "/no/such"),
                                      config_size, &older, result_size));
    ck_assert_str_eq(older.out, "x");
    weft_process_result_free_sized(&older, result_size);
    ck_assert(!older.out && older.out_size == 77);

    struct {
        weft_process_result known;
        int added;
    } newer = {.added = 77};
    REQUIRE_OK(weft_process_run_sized(ARGV(PUPPET), NULL, 0, &newer.known, sizeof newer));
    ck_assert_int_eq(newer.added, 0);
}
END_TEST

START_TEST(a_success_leaves_the_last_error_alone) {
    fail_plainly(NULL);
    REQUIRE_OK(run(DOES("say", "1", "x"), WITH(.out.fn = ignore_output)));
    ck_assert_str_eq(last_message(), TASK_MESSAGE);
}
END_TEST

Suite *test_suite(void) {
    return SUITE("process", a_run_gives_both_outputs_and_leaves_nothing,
                 arguments_arrive_as_they_are, the_environment_is_inherited_or_replaced,
                 the_directory_is_the_childs_alone_and_relative_paths_start_there,
                 the_search_takes_the_first_executable_file_in_the_right_path,
                 a_failure_to_start_names_its_cause,
                 a_bad_exit_tells_the_program_the_code_and_stderr, a_fatal_signal_is_named,
                 only_the_listed_codes_are_success,
                 bad_arguments_are_named_and_the_result_can_still_be_freed,
                 structs_of_other_versions_are_used_as_far_as_they_go,
                 a_success_leaves_the_last_error_alone);
}
