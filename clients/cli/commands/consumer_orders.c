/* ncs suspend, resume, kick and release: an operator's orders to one consumer. */
#include <stdio.h>

#include "base/macros.h"
#include "base/text.h"
#include "cdb/channel_list.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/output/report.h"

#define WHICH_CONSUMER "\n\nCONSUMER is a name, or the id that \"ncs info\" shows."
#define WHICH_CHANNELS                                                                             \
    "\nCHANNELS is a channel, or the pattern or list that the consumer was opened on, as\n\"ncs "  \
    "ls --patterns\" shows it."

typedef struct order {
    const char *program, *operands, *about, *example;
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

static int give(const order *given, ncs_client *client, const char *channel, const char *consumer,
                bool json) {
    ncs_status status = given->give(client, channel, consumer);
    return command_result(status ? status : print_result(given, channel, consumer, json));
}

/* An order for a list's patterns leaves alone the channels that it names. Those come first, since a
 * consumer whose patterns are kicked leaves them by itself. */
static int give_to_each(const order *given, ncs_client *client, const char *channels,
                        const char *consumer, bool json) {
    int worst = EXIT_SUCCESS;
    channel_item item;
    for (const char *rest = channels; channel_list_next(&rest, &item);) {
        int result =
            item.is_pattern ? EXIT_SUCCESS : give(given, client, item.text, consumer, json);
        worst = MAX(worst, result);
    }
    int result =
        strchr(channels, '*') ? give(given, client, channels, consumer, json) : EXIT_SUCCESS;
    return MAX(worst, result);
}

static int run(const order *given, int argc, char **argv) {
    const char *naming = NULL;
    bool json = false;
    const flag flags[] = {JSON_FLAG(&json), NAMING_FLAG(&naming), {0}};
    const usage syntax = {given->program, given->operands, given->about, given->example, flags};
    operands rest;
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, &rest, &exit_status)) return exit_status;

    const char *channels = rest.items[0], *consumer = rest.items[1];
    ncs_client *client = NULL;
    ncs_status status = name_check_label("consumer name", consumer);
    if (!status) status = command_connect(naming, 0, &client);
    exit_status =
        status ? command_result(status) : give_to_each(given, client, channels, consumer, json);
    ncs_client_close(&client);
    return exit_status;
}

int command_suspend(int argc, char **argv) {
    static const order suspend = {
        "ncs suspend",
        "CHANNEL CONSUMER",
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
        "CHANNEL CONSUMER",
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
        "CHANNELS CONSUMER",
        "Removes a consumer from a channel, with its pending events. It is told, and does\n"
        "not reconnect. A durable consumer loses its place, whether or not it is\n"
        "connected. It also removes a group with its workers and jobs, or by their id the\n"
        "subscriptions of a group's absent workers." WHICH_CONSUMER WHICH_CHANNELS,
        "ncs kick fridge display\nncs kick fridge 12\nncs kick 'ANT_*' archiver",
        "kicked",
        ncs_admin_kick,
    };
    return run(&kick, argc, argv);
}

int command_release(int argc, char **argv) {
    static const order release = {
        "ncs release",
        "CHANNELS CONSUMER",
        "Frees a durable name from the key that last had it. The next key that opens the\n"
        "name gets it, with its pending events." WHICH_CONSUMER WHICH_CHANNELS,
        "ncs release archive logger",
        "released",
        ncs_admin_release_name,
    };
    return run(&release, argc, argv);
}
