/* ncs suspend, resume, kick and release: an operator's orders to one consumer. */
#include <stdio.h>

#include "base/text.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/output/report.h"

#define WHICH_CONSUMER "\n\nCONSUMER is a name, or the id that \"ncs info\" shows."

typedef struct order {
    const char *program, *about, *example;
    const char *done; /* the word for it in the result */
    ncs_status (*give)(ncs_client *client, const char *channel, const char *consumer);
} order;

static ncs_status print_result(const order *given, const char *channel, const char *consumer,
                               bool json) {
    if (!json) {
        char shown[4 * NAME_MAX_WORD + 1];
        text_escape(shown, sizeof shown, consumer);
        printf("%s %s on %s\n", given->done, shown, channel);
        return NCS_OK;
    }
    return report_new(
        json_pack("{ss ss sb}", "channel", channel, "consumer", consumer, given->done, true));
}

static int run(const order *given, int argc, char **argv) {
    const char *naming = NULL;
    bool json = false;
    const flag flags[] = {JSON_FLAG(&json), NAMING_FLAG(&naming), {0}};
    const usage syntax = {given->program, "CHANNEL CONSUMER", given->about, given->example, flags};
    operands rest;
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, &rest, &exit_status)) return exit_status;

    const char *channel = rest.items[0], *consumer = rest.items[1];
    ncs_client *client = NULL;
    ncs_status status = name_check_label("consumer name", consumer);
    if (!status) status = command_connect(naming, 0, &client);
    if (!status) status = given->give(client, channel, consumer);
    if (!status) status = print_result(given, channel, consumer, json);
    exit_status = command_result(status);
    ncs_client_close(&client);
    return exit_status;
}

int command_suspend(int argc, char **argv) {
    static const order suspend = {
        "ncs suspend",
        "Stops deliveries to a consumer. Its events stay owed, and wait for \"ncs resume\"\n"
        "within the channel's limits." WHICH_CONSUMER,
        "ncs suspend fridge display",
        "suspended",
        ncs_admin_suspend,
    };
    return run(&suspend, argc, argv);
}

int command_resume(int argc, char **argv) {
    static const order resume = {
        "ncs resume",
        "Lets a suspended consumer go on, starting with the events that waited." WHICH_CONSUMER,
        "ncs resume fridge display",
        "resumed",
        ncs_admin_resume,
    };
    return run(&resume, argc, argv);
}

int command_kick(int argc, char **argv) {
    static const order kick = {
        "ncs kick",
        "Removes a consumer from a channel, with its pending events. It is told, and does\n"
        "not reconnect. A durable consumer loses its place, whether or not it is\n"
        "connected. It also removes a group with its workers and jobs, or by their id the\n"
        "subscriptions of a group's absent workers." WHICH_CONSUMER,
        "ncs kick fridge display\nncs kick fridge 12",
        "kicked",
        ncs_admin_kick,
    };
    return run(&kick, argc, argv);
}

int command_release(int argc, char **argv) {
    static const order release = {
        "ncs release",
        "Frees a durable name from the key that last had it. The next key that opens the\n"
        "name gets it, with its pending events." WHICH_CONSUMER,
        "ncs release archive logger",
        "released",
        ncs_admin_release_name,
    };
    return run(&release, argc, argv);
}
