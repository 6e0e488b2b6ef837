/* ncs up: the naming daemon, one service and the browser, started and stopped together. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/units.h"
#include "clients/browser/browser.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/support/child_daemon.h"
#include "ncservice/flags.h"
#include "transport/endpoint.h"

/* In the order of starting, which stopping reverses. */
enum { NAMING, SERVICE, BROWSER, DAEMON_COUNT };

typedef struct request {
    const char *listen, *service_listen, *browser_listen, *advertise, *cdb, *data;
    const char *key, *browser_key;
    bool no_browser, browser_placed, insecure;
    allowed_users allowed;
    engine_options service;
} request;

typedef struct supervisor {
    request asked;
    endpoint_list listed; /* where naming listens, and then the site's other naming daemons */
    char naming[MAX_NAMING_DAEMONS * ENDPOINT_SIZE]; /* the same, once the first is known */
    child_daemon daemons[DAEMON_COUNT];
    int signals;
    bool stopping; /* at the user's wish */
} supervisor;

typedef struct passed_flag {
    const char *flag;
    const char *value; /* NULL leaves the flag out */
} passed_flag;

enum { MAX_SETTINGS = 16 };

static size_t pass_each(const char *name, const flag_list *values, const char **arguments) {
    for (size_t i = 0; i < values->count; i++) {
        arguments[2 * i] = name;
        arguments[2 * i + 1] = values->items[i];
    }
    return 2 * values->count;
}

static ncs_status start_with(supervisor *self, size_t which, const passed_flag *passed,
                             size_t count) {
    child_daemon *child = &self->daemons[which];
    const char *arguments[2 * (MAX_SETTINGS + 2 * FLAG_MAX_REPEATS) + 4] = {child->program,
                                                                            child->command};
    size_t used = child->command ? 2 : 1;
    for (size_t i = 0; i < MIN(count, MAX_SETTINGS); i++) {
        if (!passed[i].value) continue;
        arguments[used++] = passed[i].flag;
        arguments[used++] = passed[i].value;
    }
    if (which == BROWSER || !self->asked.key) {
        used += pass_each("--allow-user", &self->asked.allowed.users, arguments + used);
        used += pass_each("--allow-group", &self->asked.allowed.groups, arguments + used);
    }
    if (self->asked.insecure) arguments[used] = "--insecure";
    return daemon_start(child, arguments);
}

static ncs_status start_naming(supervisor *self) {
    const passed_flag passed[] = {
        {"--listen", self->listed.items[0].text},
        {"--cdb", self->asked.cdb},
        {"--key", self->asked.key},
    };
    return start_with(self, NAMING, passed, COUNT_OF(passed));
}

static void list_naming(supervisor *self) {
    size_t used = 0;
    for (size_t i = 0; i < self->listed.count; i++)
        used += (size_t)snprintf(self->naming + used, sizeof self->naming - used, "%s%.*s",
                                 i ? "," : "", ENDPOINT_SIZE - 1,
                                 i ? self->listed.items[i].text : self->daemons[NAMING].endpoint);
}

static ncs_status start_service(supervisor *self) {
    const request *asked = &self->asked;
    char memory[32], disk[32];
    snprintf(memory, sizeof memory, "%" PRIu64, asked->service.memory);
    snprintf(disk, sizeof disk, "%" PRIu64, asked->service.disk);
    unit_text grace = format_duration(asked->service.grace);
    unit_text client_timeout = format_duration(asked->service.client_timeout);
    const passed_flag passed[] = {
        {"--naming", self->naming},
        {"--name", asked->service.name},
        {"--listen", asked->service_listen},
        {"--advertise", asked->advertise},
        {"--cdb", asked->cdb},
        {"--data", asked->data},
        {"--memory", memory},
        {"--disk", disk},
        {"--grace", grace.text},
        {"--client-timeout", client_timeout.text},
        {"--key", asked->key},
        {"--server-key", asked->key}, /* a secret key's file holds the public one too */
    };
    return start_with(self, SERVICE, passed, COUNT_OF(passed));
}

static ncs_status start_browser(supervisor *self) {
    const passed_flag passed[] = {
        {"--naming", self->naming},
        {"--listen", self->asked.browser_listen},
        {"--key", self->asked.browser_key ? self->asked.browser_key : self->asked.key},
        {"--server-key", self->asked.key},
    };
    return start_with(self, BROWSER, passed, COUNT_OF(passed));
}

static ncs_status watch_signals(supervisor *self) {
    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGINT);
    sigaddset(&watched, SIGTERM);
    sigaddset(&watched, SIGHUP);
    sigprocmask(SIG_BLOCK, &watched, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* if our parent ignored it, waitpid would learn nothing */
    self->signals = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
    if (self->signals >= 0) return NCS_OK;
    return fail(NCS_SYSTEM, "cannot watch for signals: %s", strerror(errno));
}

static void take_signals(supervisor *self) {
    struct signalfd_siginfo caught;
    while (read(self->signals, &caught, sizeof caught) == sizeof caught) {
        if (caught.ssi_signo != SIGHUP) self->stopping = true;
        /* One that is not ready has no handler yet, and would die of it. Nor has the browser. */
        for (size_t i = 0; i < BROWSER && !self->stopping; i++) {
            if (self->daemons[i].pid && self->daemons[i].ready) kill(self->daemons[i].pid, SIGHUP);
        }
    }
}

/* Says how a daemon ended, unless that was as asked, and returns our exit status for it. */
static int judge(const child_daemon *child, bool asked_to_stop) {
    int outcome = child->outcome;
    /* Until it is ready it may have no handler for the signal that asks it to stop. */
    if (asked_to_stop && (outcome == 0 || !child->ready)) return EXIT_SUCCESS;
    if (WIFSIGNALED(outcome))
        command_say("%s died: %s", child->name, strsignal(WTERMSIG(outcome)));
    else if (child->ready)
        command_say("%s ended with status %d", child->name, WEXITSTATUS(outcome));
    else
        command_say("%s could not start", child->name);
    return WIFEXITED(outcome) && WEXITSTATUS(outcome) == EXIT_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}

/* Events matter more than the view of them, so the site goes on without a browser that has ended,
 * unless that could not start at an address given on the command line. */
static void tolerate_browser_exit(supervisor *self) {
    child_daemon *child = &self->daemons[BROWSER];
    if (!child->started || child->pid || (!child->ready && self->asked.browser_placed)) return;
    judge(child, false);
    command_say("going on without it; see --browser-listen and --no-browser");
    child->started = false;
}

/* Passes on output and signals until `awaited`, if given, is ready, or is a browser whose end is
 * tolerated. NCS_CLOSED when it is time to stop, because the user says so or a daemon has ended. */
static ncs_status supervise(supervisor *self, const child_daemon *awaited) {
    while (!awaited || (awaited->started && !awaited->ready)) {
        struct pollfd items[DAEMON_COUNT + 1];
        for (size_t i = 0; i < DAEMON_COUNT; i++) {
            const child_daemon *child = &self->daemons[i];
            items[i] = (struct pollfd){child->pid ? child->output.descriptor : -1, POLLIN, 0};
        }
        items[DAEMON_COUNT] = (struct pollfd){self->signals, POLLIN, 0};
        if (poll(items, COUNT_OF(items), -1) < 0 && errno != EINTR)
            return fail(NCS_SYSTEM, "poll: %s", strerror(errno));
        for (size_t i = 0; i < DAEMON_COUNT; i++)
            if (items[i].revents) daemon_relay(&self->daemons[i]);
        /* Last, because Ctrl-C reaches the daemons too, and their ending is then no failure. */
        take_signals(self);
        if (self->stopping) return NCS_CLOSED;
        tolerate_browser_exit(self);
        for (size_t i = 0; i < DAEMON_COUNT; i++)
            if (self->daemons[i].started && !self->daemons[i].pid) return NCS_CLOSED;
    }
    return NCS_OK;
}

static void announce(const supervisor *self) {
    const char *endpoint = self->naming, *inherited = getenv("NCS_NAMING");
    if (strcmp(endpoint, inherited && *inherited ? inherited : DEFAULT_NAMING) != 0)
        command_say("for clients: export NCS_NAMING=%s", endpoint);
    fputs("ready\n", stderr);
}

static int stop_all(supervisor *self) {
    int exit_status = EXIT_SUCCESS;
    for (size_t i = DAEMON_COUNT; i-- > 0;) {
        child_daemon *child = &self->daemons[i];
        if (!child->started) continue;
        bool asked_to_stop = child->pid || self->stopping;
        daemon_stop(child);
        int verdict = judge(child, asked_to_stop);
        exit_status = MAX(exit_status, verdict);
    }
    return exit_status;
}

static bool parse_request(request *asked, int argc, char **argv, int *exit_status) {
    const flag flags[] = {
        {"listen", FLAG_STRING, &asked->listen, "EP,...",
         "where naming listens, then any other naming daemons", "NCS_NAMING",
         .fallback = DEFAULT_NAMING},
        {"service-listen", FLAG_STRING, &asked->service_listen, "EP,...",
         .help = "where the service listens (default: a free loopback port)"},
        {"browser-listen", FLAG_STRING, &asked->browser_listen, "HOST:PORT",
         "where the browser listens", "NCS_BROWSER_LISTEN", .fallback = BROWSER_DEFAULT_ADDRESS,
         .given = &asked->browser_placed},
        {"no-browser", FLAG_BOOL, &asked->no_browser, .help = "leave the browser out"},
        CDB_FLAG(&asked->cdb),
        {"key", FLAG_STRING, &asked->key, "FILE",
         "the daemons' secret key, which turns on encryption and access.yaml",
         .variable = "NCS_KEY"},
        {"browser-key", FLAG_STRING, &asked->browser_key, "FILE",
         .help = "the secret key with whose rights the browser looks (default: --key)"},
        ALLOWED_USERS_FLAGS(&asked->allowed),
        {"insecure", FLAG_BOOL, &asked->insecure,
         .help = "let anyone into the browser, and into daemons with no key, even beyond loopback"},
        SERVICE_FLAGS(&asked->service, &asked->advertise, &asked->data),
        {0},
    };
    const usage syntax = {
        "ncs up",
        .about =
            "Runs ncnaming, ncservice and ncs browse, and prints \"ready\" on standard error once\n"
            "all are. Ctrl-C or SIGTERM stops them, and SIGHUP reloads the configuration.\n\n"
            "If a daemon dies, it stops the other and exits with 1. It goes on without a\n"
            "browser that ends or finds its default port in use. To restart one daemon while\n"
            "the other runs, start them separately.",
        .example = "ncs up\n"
                   "ncs up --cdb cdb --listen tcp://127.0.0.1:7400 --memory 1G",
        .flags = flags,
    };
    return command_parse(&syntax, argc, argv, NULL, exit_status);
}

int command_up(int argc, char **argv) {
    supervisor self = {
        .daemons[NAMING] = {.name = "ncnaming", .program = "ncnaming"},
        .daemons[SERVICE] = {.name = "ncservice", .program = "ncservice"},
        .daemons[BROWSER] = {.name = "ncs browse", .program = "ncs", .command = "browse"},
    };
    int exit_status = 0;
    if (!parse_request(&self.asked, argc, argv, &exit_status)) return exit_status;

    ncs_status status = endpoint_list_read(self.asked.listen, true, &self.listed);
    if (!status) status = watch_signals(&self);
    if (status) return command_result(status);
    status = start_naming(&self);
    if (!status) status = supervise(&self, &self.daemons[NAMING]);
    if (!status) list_naming(&self);
    if (!status) status = start_service(&self);
    if (!status) status = supervise(&self, &self.daemons[SERVICE]);
    if (!status && !self.asked.no_browser) status = start_browser(&self);
    if (!status) status = supervise(&self, &self.daemons[BROWSER]);
    if (!status) {
        announce(&self);
        status = supervise(&self, NULL);
    }
    if (status != NCS_CLOSED) exit_status = command_result(status);
    int verdict = stop_all(&self);
    close(self.signals);
    return exit_status ? exit_status : verdict;
}
