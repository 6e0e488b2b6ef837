/* ncs: the table of commands, and the code that runs the one that the user named.
 *
 * To add a command, write its function in a new file under commands/, declare it in
 * commands/commands.h, and give it a row in the table below. commands/destroy.c is a short example
 * of an admin command. The help, the man pages and the bash completion follow from the table.
 * If the service has to do something new for it, start at ncservice/engine/admin.h. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/text.h"
#include "clients/cli/commands/commands.h"

typedef struct command {
    const char *name; /* one word, or a family and a word */
    command_fn *run;
    const char *summary;
} command;

static const command commands[] = {
    {"up", command_up, "run the naming daemon, a service and the browser together"},
    {"pub", command_pub, "publish events written as JSON"},
    {"sub", command_sub, "print the events of one or many channels as they arrive"},
    {"history", command_history, "print the retained events of a window of time"},
    {"record", command_record, "write the events of channels to an MCAP file"},
    {"request", command_request, "send a command to a responder, and print its reply"},
    {"play", command_play, "publish the events of MCAP files again, at the recorded pace"},
    {"ls", command_ls, "list the channels"},
    {"names", command_names, "list the naming daemon's entries"},
    {"info", command_info, "show a channel's suppliers, consumers and groups"},
    {"schema", command_schema, "show the types that a channel has seen, or write their files"},
    {"schema check", command_schema_check, "say whether a new version of a type would be accepted"},
    {"generate", command_generate, "write C code for .proto files and their imports"},
    {"top", command_top, "watch the channels and their slowest consumers, live"},
    {"browse", command_browse, "serve the web event browser, a JSON API and metrics"},
    {"suspend", command_suspend, "stop deliveries to a consumer, keeping its events"},
    {"resume", command_resume, "let a suspended consumer go on"},
    {"kick", command_kick, "remove a consumer from a channel"},
    {"release", command_release, "let another key have a durable name"},
    {"purge", command_purge, "discard a channel's pending events"},
    {"dead", command_dead, "list, retry or purge the events that could not be handled"},
    {"destroy", command_destroy, "remove a channel with its events"},
    {"reload", command_reload, "have the daemons load their configuration again"},
    {"backup", command_backup, "copy the stores of running services into a folder"},
    {"run start", command_run_start, "let a channel's groups take events again"},
    {"run stop", command_run_stop, "let the groups finish their events, and dismiss new ones"},
    {"run terminate", command_run_terminate, "stop, end the workers, and show what each handled"},
    {"cdb check", command_cdb_check, "check a configuration tree"},
    {"cdb show", command_cdb_show, "show the settings that a channel would get"},
    {"cdb import", command_cdb_import, "turn an ACS configuration tree into one of ours"},
    {"idl import", command_idl_import, "turn IDL files into .proto files"},
    {"keygen", command_keygen, "make a key pair for a daemon or a client"},
    {"bench", command_bench, "measure the running service's throughput and latency"},
};

static bool in_family(const command *entry, const char *family) {
    size_t length = strlen(family);
    return !strncmp(entry->name, family, length) && entry->name[length] == ' ';
}

static bool is_family(const char *word) {
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (in_family(&commands[i], word)) return true;
    }
    return false;
}

static bool asks_help(const char *word) {
    return !strcmp(word, "help") || !strcmp(word, "--help") || !strcmp(word, "-h");
}

/* Lists one family's commands, or with NULL all of them. */
static void print_help(FILE *out, const char *family) {
    fputs("Usage: ncs COMMAND [ARGUMENTS]\n\n"
          "Runs, uses and inspects ncservice, which carries typed events between programs.\n\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (!family || in_family(&commands[i], family))
            fprintf(out, "  %-15s%s\n", commands[i].name, commands[i].summary);
    }
    if (!family)
        fputs("\nExample, each line in a terminal of its own:\n"
              "  ncs up\n"
              "  ncs sub fridge\n"
              "  ncs pub fridge DoorOpened '{}' --data door=left\n",
              out);
    fputs("\n\"ncs COMMAND --help\" explains a command, and \"ncs --version\" shows the version.\n",
          out);
}

static const command *find_command(const char *name) {
    spelling search = {.word = name};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (!strcmp(commands[i].name, name)) return &commands[i];
        spelling_offer(&search, commands[i].name);
    }
    /* "publish" is far from "pub" by spelling, yet plainly means it. */
    for (size_t i = 0; i < COUNT_OF(commands) && !search.best; i++) {
        if (!strncmp(commands[i].name, name, strlen(commands[i].name)))
            search.best = commands[i].name;
    }
    if (*name == '-')
        error_set("the command comes first, before flags such as \"%s\"", name);
    else if (search.best)
        error_set("unknown command \"%s\"; did you mean \"%s\"?", name, search.best);
    else
        error_set("unknown command \"%s\"", name);
    return NULL;
}

/* `words` are the arguments after the program's name. */
static int dispatch(int count, char **words) {
    if (count > 0 && (!strcmp(words[0], "--version") || !strcmp(words[0], "version"))) {
        printf("ncs %s\n", ncs_version());
        return EXIT_SUCCESS;
    }
    bool help = count > 0 && asks_help(words[0]);
    int at = help ? 1 : 0;
    /* "schema" is a command as well as a family. */
    bool is_whole = at < count && !strcmp(words[at], "schema") &&
                    !(help ? at + 1 < count && !strcmp(words[at + 1], "check")
                           : command_is_schema_check(count - 1, words + 1));
    const char *family = at < count && !is_whole && is_family(words[at]) ? words[at++] : NULL;
    if (at >= count || asks_help(words[at])) {
        help = help || at < count;
        print_help(help ? stdout : stderr, family);
        return help ? EXIT_SUCCESS : EXIT_USAGE;
    }

    char name[128];
    snprintf(name, sizeof name, "%s%s%s", family ? family : "", family ? " " : "", words[at]);
    const command *chosen = find_command(name);
    if (!chosen) return flags_complain("ncs");
    if (help) return chosen->run(2, (char *[]){words[at], "--help", NULL});
    return chosen->run(count - at, words + at);
}

/* The number of a closed standard stream would go to the next socket, and our output with it. The
 * stand-in is open the wrong way, so that using the stream still fails. */
static bool reserve_standard_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        int mode = stream == STDIN_FILENO ? O_WRONLY : O_RDONLY;
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", mode) != stream) return false;
    }
    return true;
}

int main(int argc, char **argv) {
    if (!reserve_standard_streams()) return EXIT_FAILURE;
    int exit_status = dispatch(argc - 1, argv + 1);
    /* A report that a full disk cut short must not pass for a whole one. */
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE) {
        command_say("cannot write to standard output: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return exit_status;
}
