/* ncs top: in a pseudo-terminal, whose screen an emulator keeps, and through a pipe. */
#include <fcntl.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <vterm.h>

#include "tests/system/cli.h"

#define DOWN "\x1bOB"
#define LEFT "\x1bOD"
#define END "\x1bOF"

enum { MOST_ROWS = 40, MOST_COLUMNS = 160 };

typedef struct terminal {
    int master, slave;
    struct termios modes; /* as they were at first */
    VTerm *emulator;
    VTermScreen *screen;
    process *top;
    char text[MOST_ROWS * (4 * MOST_COLUMNS + 1) + 1];
} terminal;

/* The role of this program that gives a command the terminal: DEVICE COMMAND... */
static int run_in_terminal(char **words) {
    /* The leader of a process group cannot begin a session. */
    if (setpgid(0, getpgid(getppid())) != 0 || setsid() < 0) return 126;
    int device = open(words[0], O_RDWR);
    if (device < 0 || dup2(device, STDIN_FILENO) < 0 || dup2(device, STDOUT_FILENO) < 0) return 126;
    execvp(words[1], words + 1);
    return 127;
}

static bool report_screen(void *object) {
    fprintf(stderr, "--- the screen\n%s", ((terminal *)object)->text);
    return true;
}

static bool close_terminal(void *object) {
    terminal *t = object;
    close(t->master);
    close(t->slave);
    vterm_free(t->emulator);
    return true;
}

static void resize(terminal *t, int rows, int columns) {
    vterm_set_size(t->emulator, rows, columns);
    const struct winsize size = {.ws_row = (uint16_t)rows, .ws_col = (uint16_t)columns};
    require(ioctl(t->master, TIOCSWINSZ, &size) == 0);
}

/* `kind` is the terminal's type, and `argument` may be NULL. */
static terminal *start_top_on(site *s, const char *kind, int rows, int columns,
                              const char *argument) {
    terminal *t = site_alloc(s, sizeof *t);
    t->master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    require(t->master >= 0 && unlockpt(t->master) == 0);
    t->slave = open(ptsname(t->master), O_RDWR | O_NOCTTY | O_CLOEXEC);
    require(t->slave >= 0 && tcgetattr(t->slave, &t->modes) == 0);
    t->emulator = vterm_new(MOST_ROWS, MOST_COLUMNS);
    vterm_set_utf8(t->emulator, true);
    t->screen = vterm_obtain_screen(t->emulator);
    vterm_screen_enable_altscreen(t->screen, true);
    vterm_screen_reset(t->screen, true);
    site_defer(s, STAGE_REPORT, report_screen, t);
    site_defer(s, STAGE_MEMORY, close_terminal, t);
    resize(t, rows, columns);
    vterm_input_write(t->emulator, "sh$", strlen("sh$"));
    t->top = process_start(s, ARGS(THIS_PROGRAM, ptsname(t->master), "env", "-uLINES", "-uCOLUMNS",
                                   "LC_ALL=C", site_format(s, "TERM=%s", kind),
                                   built_program(s, "ncs"), "top", argument));
    return t;
}

static terminal *start_top(site *s, int rows, int columns, const char *argument) {
    return start_top_on(s, "xterm", rows, columns, argument);
}

/* What the screen shows now, a line for each row. */
static const char *look(terminal *t) {
    char output[4096];
    for (ssize_t size = 0; (size = read(t->master, output, sizeof output)) > 0;)
        vterm_input_write(t->emulator, output, (size_t)size);
    int rows = 0, columns = 0;
    vterm_get_size(t->emulator, &rows, &columns);
    char *end = t->text;
    for (int row = 0; row < rows; row++) {
        const VTermRect line = {row, row + 1, 0, columns};
        end += vterm_screen_get_text(t->screen, end, (size_t)4 * MOST_COLUMNS, line);
        *end++ = '\n';
    }
    *end = '\0';
    return t->text;
}

static bool shows(terminal *t, const char *text) {
    return strstr(look(t), text) != NULL;
}

/* Whether the line that begins so is highlighted. */
static bool is_chosen(terminal *t, const char *beginning) {
    VTermPos place = {0};
    for (const char *line = look(t); *line; line = strchr(line, '\n') + 1, place.row++) {
        VTermScreenCell cell;
        vterm_screen_get_cell(t->screen, place, &cell);
        if (cell.attrs.reverse) return !strncmp(line, beginning, strlen(beginning));
    }
    return false;
}

static bool matches(const char *text, const char *pattern) {
    regex_t compiled;
    require(regcomp(&compiled, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB) == 0);
    bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

static void press(terminal *t, const char *keys) {
    require(write(t->master, keys, strlen(keys)) == (ssize_t)strlen(keys));
}

static void assert_ends_and_restores(terminal *t) {
    WAIT_UNTIL((look(t), !process_running(t->top)));
    assert_int_equal(process_wait(t->top), 0);
    assert_string_equal(process_err(t->top), "");
    WAIT_UNTIL(shows(t, "sh$") && !shows(t, "ncs top"));
    struct termios modes;
    require(tcgetattr(t->slave, &modes) == 0);
    assert_int_equal(modes.c_lflag, t->modes.c_lflag);
    assert_int_equal(modes.c_iflag, t->modes.c_iflag);
    assert_int_equal(modes.c_oflag, t->modes.c_oflag);
}

static void quit(terminal *t) {
    press(t, "q");
    assert_ends_and_restores(t);
}

/* "archive" has a healthy consumer, and "mount" a suspended one with seven events waiting. */
static void start_troubled_site(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    start_sub(s, "archive", "--as", "healthy");
    start_sub(s, "mount", "--as", "sleeper");
    assert_ok(ncs_admin_suspend(client, "mount", "sleeper"));
    send_samples(open_supplier(client, "mount", "encoder", NULL), 1, 7);
}

static void the_worst_consumer_leads_and_enter_opens_its_channel(site *s) {
    start_troubled_site(s);
    terminal *t = start_top(s, 24, 120, NULL);
    WAIT_UNTIL(matches(look(t), "^default +tcp:.* up *$"));
    WAIT_UNTIL(
        matches(look(t), "^CONSUMER .*\nsleeper +mount .* 7 .* suspended *\nhealthy .*active"));
    WAIT_UNTIL(matches(look(t), "^CHANNEL .*\nmount .* 7 .* suspended *\narchive .* ok"));

    press(t, "\r");
    WAIT_UNTIL(matches(look(t), "^encoder .* 7 .* active") && !shows(t, "healthy"));
    run_ncs(s, 0, "resume", "mount", "sleeper");
    WAIT_UNTIL(matches(look(t), " sleeper .* 7 .* 0 +0s .* active"));
    press(t, LEFT);
    WAIT_UNTIL(matches(look(t), "^CONSUMER .*\nhealthy .*\nsleeper "));
    press(t, DOWN "\r");
    WAIT_UNTIL(shows(t, "encoder"));
    quit(t);
}

static void the_cursor_stays_with_its_row_as_the_order_changes(site *s) {
    start_troubled_site(s);
    terminal *t = start_top(s, 24, 120, NULL);
    WAIT_UNTIL(matches(look(t), "^CHANNEL .*\nmount .*\narchive "));
    press(t, END);
    WAIT_UNTIL(is_chosen(t, "archive "));
    run_ncs(s, 0, "resume", "mount", "sleeper");
    WAIT_UNTIL(matches(look(t), "^CHANNEL .*\narchive .*\nmount ") && is_chosen(t, "archive "));
    quit(t);
}

static void it_fits_any_size_and_scrolls(site *s) {
    start_troubled_site(s);
    terminal *t = start_top(s, 24, 120, NULL);
    WAIT_UNTIL(shows(t, "ENDPOINT") && shows(t, "q quit"));
    resize(t, 24, 32);
    WAIT_UNTIL(matches(look(t), "^CONSUMER +PENDING +STATE *\nsleeper +7 +suspended"));
    resize(t, 2, 3);
    WAIT_UNTIL(matches(look(t), "^ncs\nsle$"));
    resize(t, 6, 120);
    WAIT_UNTIL(shows(t, "more)") && !shows(t, "ACCEPTED"));
    press(t, END);
    WAIT_UNTIL(is_chosen(t, "archive ") && shows(t, "ACCEPTED") && !shows(t, "more)"));
    quit(t);
}

static void names_stay_text_and_line_up(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    const char *const names[] = {"望遠鏡", "<b>\"%s\x1b[2J\n", "望遠鏡望遠鏡望遠鏡望遠鏡望遠鏡"};
    for (size_t i = 0; i < 3; i++) open_supplier(client, "c", names[i], NULL);
    const char *escaped = "\n<b>\"%s\\x1b[2J\\n ";
    terminal *t = start_top(s, 24, 33, "c");
    WAIT_UNTIL(shows(t, "\nSUPPLIER             RATE  STATE"));
    WAIT_UNTIL(shows(t, "\n望遠鏡              0.0/s  active"));
    WAIT_UNTIL(shows(t, "\n望遠鏡望遠鏡望遠…   0.0/s  active"));
    WAIT_UNTIL(shows(t, escaped));
    quit(t);
    assert_contains(run_ncs(s, 0, "top", "c", "--once").out, escaped);
}

static void it_tells_of_outages_and_outlasts_them(site *s) {
    terminal *t = start_top(s, 24, 100, NULL);
    WAIT_UNTIL(shows(t, "Disconnected"));
    site_start(s);
    WAIT_UNTIL(shows(t, "No service reports a channel.") && !shows(t, "Disconnected"));
    process_kill(s->service);
    WAIT_UNTIL(shows(t, "Service default is down"));
    process_kill(s->naming);
    WAIT_UNTIL(shows(t, "Disconnected"));
    press(t, "\x03");
    assert_ends_and_restores(t);
}

static void a_terminal_that_will_not_do_is_named(site *s) {
    for (const char *const *kind = ARGS("teleprinter", "dumb"); *kind; kind++) {
        terminal *t = start_top_on(s, *kind, 24, 80, NULL);
        assert_int_equal(process_wait(t->top), 2);
        assert_contains(process_err(t->top), site_format(s, "terminal of type \"%s\"", *kind));
    }
}

static void once_prints_one_snapshot_with_rates(site *s) {
    start_troubled_site(s);
    json_t *printed = json_lines(s, run_ncs(s, 0, "top", "--once", "--json").out);
    assert_int_equal(json_array_size(printed), 1);
    json_t *snapshot = json_array_get(printed, 0);
    assert_int_equal(report_length(snapshot, "channels"), 2);
    json_t *worst = json_array_get(json_object_get(snapshot, "consumers"), 0);
    assert_string_equal(report_text(worst, "name"), "sleeper");
    assert_int_equal(report_integer(worst, "pending"), 7);
    assert_json(s, json_object_get(worst, "trouble"), "[\"suspended\"]");
    assert_true(json_is_number(json_object_get(worst, "rate")));
}

static void a_group_in_trouble_is_among_the_worst(site *s) {
    site_start(s);
    start_sub(s, "idle", "--group=content");
    process_kill(start_sub(s, "c", "--group=reducers"));
    send_samples(open_supplier(site_client(s, NULL), "c", NULL, NULL), 1, 7);
    const char *shown = NULL;
    WAIT_UNTIL(matches(shown = run_ncs(s, 0, "top", "--once").out,
                       "^GROUP .*\nreducers +c .* 7 .* disconnected"));
    assert_null(strstr(shown, "content"));
    assert_null(strstr(run_ncs(s, 0, "top", "idle", "--once", "--json").out, "reducers"));
}

static void a_pipe_gets_snapshots_until_its_reader_leaves(site *s) {
    start_troubled_site(s);
    process *plain = process_start(s, ARGS("ncs", "top"));
    outcome two =
        process_run(s, NULL,
                    ARGS("bash", "-o", "pipefail", "-c", "\"$0\" top archive --json | head -n 2",
                         built_program(s, "ncs")));
    assert_int_equal(two.status, 0);
    json_t *second = json_array_get(json_lines(s, two.out), 1);
    assert_int_equal(report_length(second, "channels"), 1);
    assert_int_equal(report_length(second, "consumers"), 1);
    require(report_find(json_object_get(second, "consumers"), "name", "healthy"));

    process_await_out(plain, "\n\nncs top ");
    assert_int_equal(process_stop(plain), 0);
    assert_true(matches(process_out(plain), "^sleeper +mount .* 7 .* suspended$"));
    assert_null(strchr(process_out(plain), '\x1b'));
}

static void what_cannot_be_shown_or_written_is_a_failure(site *s) {
    assert_refused(s, 2, "a/b", "top", "a/b");
    assert_refused(s, 2, "nonsense", "top", "--naming", "nonsense");
    assert_refused(s, 1, "ncs up", "top", "--once");
    site_start(s);
    assert_refused(s, 1, "\"nowhere\"", "top", "nowhere", "--once");
    outcome full =
        process_run(s, NULL, ARGS("sh", "-c", "\"$0\" top >/dev/full", built_program(s, "ncs")));
    assert_int_equal(full.status, 1);
    assert_contains(full.err, "cannot write to standard output");
}

int main(int argc, char **argv) {
    if (argc > 1) return run_in_terminal(argv + 1);
    const struct CMUnitTest tests[] = {
        SITE_TEST(the_worst_consumer_leads_and_enter_opens_its_channel),
        SITE_TEST(the_cursor_stays_with_its_row_as_the_order_changes),
        SITE_TEST(it_fits_any_size_and_scrolls),
        SITE_TEST(names_stay_text_and_line_up),
        SITE_TEST(it_tells_of_outages_and_outlasts_them),
        SITE_TEST(a_terminal_that_will_not_do_is_named),
        SITE_TEST(once_prints_one_snapshot_with_rates),
        SITE_TEST(a_group_in_trouble_is_among_the_worst),
        SITE_TEST(a_pipe_gets_snapshots_until_its_reader_leaves),
        SITE_TEST(what_cannot_be_shown_or_written_is_a_failure),
    };
    return RUN_TESTS(tests);
}
