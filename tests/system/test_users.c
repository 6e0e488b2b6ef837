/* Which users of the host get in without keys.
 *
 * The test moves into a mount namespace with a user database of its own, and runs ncs as the users
 * in that. It needs to be root. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/system/cli.h"
#include "tests/system/http.h"

#define SHARED "/dev/shm"
#define ALICE "5001"
#define BOB "5002"
#define CAROL "5003" /* whose own group is "staff" */
#define NAMELESS "5009"
#define ACCOUNTS                                                                                   \
    "root:x:0:0::/:/bin/sh\nalice:x:" ALICE ":100::/:/bin/sh\nbob:x:" BOB ":100::/:/bin/sh\n"      \
    "carol:x:" CAROL ":600::/:/bin/sh\n"
#define GROUPS_WITH(members) "staff:x:600:\nncservice:x:500:" members "\n"
#define LET_ALICE_IN "run: sudo usermod -aG ncservice alice"

/* A command line that runs as that user, with no groups. */
#define AS(user, ...) ARGS(THIS_PROGRAM, "as", (user), __VA_ARGS__)
#define NCS_AS(user, ...) AS(user, ncs, __VA_ARGS__)
#define assert_let_in(s, user) check_exit(publish_as(s, user), 0, __FILE__, __LINE__)
#define assert_shut_out(s, user, text)                                                             \
    check_refusal(check_exit(publish_as(s, user), 1, __FILE__, __LINE__), (text), __FILE__,        \
                  __LINE__)

enum { SKIPPED = 77 }; /* for scripts/run-tests */

static const char ncs[] = SHARED "/ncs", ncnaming[] = SHARED "/ncnaming";

static bool write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "we");
    return file && fputs(text, file) >= 0 && fclose(file) == 0;
}

static bool replace_file(const char *path, const char *stand_in, const char *text) {
    return write_file(stand_in, text) && mount(stand_in, path, NULL, MS_BIND, NULL) == 0;
}

/* The last mount hides nscd, which would answer from the host's database. */
static bool isolate(void) {
    umask(022);
    return unshare(CLONE_NEWNS) == 0 && mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount("none", SHARED, "tmpfs", 0, NULL) == 0 &&
           replace_file("/etc/passwd", SHARED "/passwd", ACCOUNTS) &&
           replace_file("/etc/group", SHARED "/group", "") &&
           chown(SHARED "/group", (uid_t)strtoul(NAMELESS, NULL, 10), 0) == 0 &&
           (mount("none", "/run/nscd", "tmpfs", 0, NULL) == 0 || errno == ENOENT);
}

static void set_groups(const char *text) {
    require(write_file(SHARED "/group", text));
}

/* Other users may be unable to reach the build folder. */
static void prepare(site *s, const char *groups) {
    set_groups(groups);
    if (access(ncs, F_OK) != 0)
        require(!process_run(
                     s, NULL,
                     ARGS("install", built_program(s, "ncs"), built_program(s, "ncnaming"), SHARED))
                     .status);
}

static void start_with(site *s, const char *const *flags) {
    site_start_naming(s, flags);
    site_start_service(s, flags);
}

static outcome publish_as(site *s, const char *user) {
    return process_run(s, NULL, NCS_AS(user, "pub", "c", "Tick", "{}"));
}

/* A socket belongs to the user who opens it. */
static http_answer browse_as(site *s, const char *user, const char *url) {
    require(seteuid((uid_t)strtoul(user, NULL, 10)) == 0);
    http_answer answer = http_get(s, url);
    require(seteuid(0) == 0);
    return answer;
}

static void the_refusal_gives_the_command_which_works_at_once(site *s) {
    prepare(s, "");
    site_start(s);
    const char *page = http_url(s, site_start_browser(s, NULL), "api/overview");
    assert_shut_out(s, ALICE,
                    "sudo groupadd --system ncservice && sudo usermod -aG ncservice alice");
    set_groups(GROUPS_WITH("bob"));
    assert_shut_out(s, ALICE, LET_ALICE_IN);
    assert_shut_out(s, NAMELESS, "--allow-user " NAMELESS);
    assert_contains(process_err(s->naming), LET_ALICE_IN);
    http_answer refusal = browse_as(s, ALICE, page);
    assert_int_equal(refusal.status, 403);
    assert_contains(refusal.body, LET_ALICE_IN);
    assert_let_in(s, BOB);

    set_groups(GROUPS_WITH("alice"));
    assert_let_in(s, ALICE);
    assert_int_equal(browse_as(s, ALICE, page).status, 200);
    assert_shut_out(s, BOB, "usermod -aG ncservice bob");
}

static void a_daemon_lets_in_its_own_user_and_root_also_over_ipc(site *s) {
    prepare(s, GROUPS_WITH(""));
    const char *endpoint = "ipc://" SHARED "/naming";
    process *naming = once_ready(process_start(s, AS(BOB, ncnaming, "--listen", endpoint)));
    require(chmod(SHARED "/naming", 0777) == 0);
    assert_int_equal(process_run(s, NULL, NCS_AS(BOB, "names", "--naming", endpoint)).status, 0);
    run_ncs(s, 0, "names", "--naming", endpoint);
    assert_contains(process_run(s, NULL, NCS_AS(ALICE, "names", "--naming", endpoint)).err,
                    LET_ALICE_IN);
    assert_int_equal(process_stop(naming), 0);
}

static void the_service_checks_users_itself(site *s) {
    prepare(s, GROUPS_WITH(""));
    site_start_naming(s, ARGS("--insecure"));
    site_start_service(s, NULL);
    assert_shut_out(s, ALICE, "service \"default\" at");
    assert_contains(process_err(s->service), LET_ALICE_IN);
}

static void check_up_with(site *s, const char *const *flags, bool bob_too) {
    process *up = once_ready(
        process_start(s, ARGS("ncs", "up", "--data", s->data, "--browser-listen=127.0.0.1:0",
                              flags[0], flags[1], flags[2])));
    const char *url = strstr(process_err(up), "http://");
    require(url);
    url = site_format(s, "%.*s", (int)strcspn(url, "\n"), url);
    const char *const users[] = {ALICE, CAROL, NAMELESS, BOB};
    for (size_t i = 0; i < 4; i++) {
        bool allowed = i < 3 || bob_too;
        assert_int_equal(publish_as(s, users[i]).status, !allowed);
        assert_int_equal(browse_as(s, users[i], url).status, allowed ? 200 : 403);
    }
    assert_int_equal(process_stop(up), 0);
}

static void flags_let_more_users_in(site *s) {
    prepare(s, GROUPS_WITH(""));
    check_up_with(s, ARGS("--allow-user=alice", "--allow-group=staff", "--allow-user=5009"), false);
    check_up_with(s, ARGS("--insecure", NULL, NULL), true);
    site_start_naming(s, ARGS("--allow-group", "stuff"));
    assert_contains(process_err(s->naming), "there is no group \"stuff\"");
}

static void a_program_that_was_connected_keeps_its_events_through_the_refusal(site *s) {
    prepare(s, GROUPS_WITH(""));
    site_configure(s, "c", "EventReliability: Persistent\n");
    start_with(s, ARGS("--insecure"));
    process *sub =
        once_ready(process_start(s, NCS_AS(ALICE, "sub", "c", "--durable=d", "--count=2")));
    process *pub = process_start(s, NCS_AS(ALICE, "pub", "c", "Tick", "-"));
    process_write(pub, "{}\n");
    process_await_out(sub, "Tick");

    assert_int_equal(process_stop(s->service), 0);
    assert_int_equal(process_stop(s->naming), 0);
    start_with(s, NULL);
    process_write(pub, "{}\n");
    process_await_err(pub, LET_ALICE_IN);
    process_await_err(sub, LET_ALICE_IN);

    set_groups(GROUPS_WITH("alice"));
    process_close_input(pub);
    assert_int_equal(process_wait(pub), 0);
    assert_int_equal(process_wait(sub), 0);
    assert_int_equal(count_text(process_out(sub), "Tick"), 2);
}

static nlink_t thread_count(site *s, const process *p) {
    struct stat tasks;
    require(stat(site_format(s, "/proc/%d/task", (int)process_pid(p)), &tasks) == 0);
    return tasks.st_nlink;
}

/* Opening a pipe that has no writer blocks, as a directory service may. */
static void a_slow_directory_holds_up_only_the_user_who_is_looked_up(site *s) {
    prepare(s, GROUPS_WITH("alice"));
    site_start_naming(s, ARGS("--allow-user", "bob", "--allow-user", NAMELESS));
    site_start_service(s, ARGS("--insecure"));
    nlink_t threads = thread_count(s, s->naming);
    require(mkfifo(SHARED "/slow", 0644) == 0);
    require(mount(SHARED "/slow", "/etc/passwd", NULL, MS_BIND, NULL) == 0);
    process *waiting = process_start(s, NCS_AS(ALICE, "pub", "c", "Tick", "{}"));
    WAIT_UNTIL(thread_count(s, s->naming) > threads);
    assert_let_in(s, NAMELESS);
    assert_true(process_running(waiting));

    require(umount2("/etc/passwd", MNT_DETACH) == 0);
    close(open(SHARED "/slow", O_RDWR | O_CLOEXEC));
    assert_int_equal(process_wait(waiting), 0);
}

static void root_of_a_user_namespace_is_the_user_who_made_it(site *s) {
    prepare(s, GROUPS_WITH(""));
    if (process_run(s, NULL, AS(ALICE, "unshare", "--map-root-user", "true")).status) skip();
    site_start(s);
    assert_contains(process_run(s, NULL, AS(ALICE, "unshare", "--map-root-user", ncs, "names")).err,
                    LET_ALICE_IN);
}

/* The daemon's own user then has the id that the kernel gives to all who are outside. */
static void users_outside_the_daemons_user_namespace_are_unknown(site *s) {
    prepare(s, GROUPS_WITH(""));
    if (process_run(s, NULL, ARGS("unshare", "--map-user=65534", "true")).status) skip();
    once_ready(process_start(
        s, ARGS("unshare", "--map-user=65534", ncnaming, "--listen", s->naming_endpoint)));
    assert_shut_out(s, ALICE, "outside this user namespace");
}

static int run_as(uid_t user, char **command) {
    if (setgroups(0, NULL) == 0 && setgid(user) == 0 && setuid(user) == 0)
        execvp(*command, command);
    perror(*command);
    return EXIT_FAILURE;
}

int main(int argc, char **argv) {
    if (argc > 3) return run_as((uid_t)strtoul(argv[2], NULL, 10), argv + 3);
    if (!isolate()) {
        printf("skipped: this user may not make a mount namespace, and act as other users: %s\n",
               strerror(errno));
        return SKIPPED;
    }
    const struct CMUnitTest tests[] = {
        SITE_TEST(the_refusal_gives_the_command_which_works_at_once),
        SITE_TEST(a_daemon_lets_in_its_own_user_and_root_also_over_ipc),
        SITE_TEST(the_service_checks_users_itself),
        SITE_TEST(flags_let_more_users_in),
        SITE_TEST(a_program_that_was_connected_keeps_its_events_through_the_refusal),
        SITE_TEST(a_slow_directory_holds_up_only_the_user_who_is_looked_up),
        SITE_TEST(root_of_a_user_namespace_is_the_user_who_made_it),
        SITE_TEST(users_outside_the_daemons_user_namespace_are_unknown),
    };
    return RUN_TESTS(tests);
}
