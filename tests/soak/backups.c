/* Takes a backup, and reads it through a naming daemon and a service of its own. */
#include "tests/soak/backups.h"

#include "tests/soak/console.h"
#include "tests/soak/journal.h"
#include "tests/soak/retained.h"
#include "tests/soak/rights.h"
#include "tests/soak/tally.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>

#define ABSENT "absent"
enum { BACKLOG = 40 };

static child naming = {.name = "copy-naming"}, restored = {.name = "copy"};
static const char *copy, *endpoint, *cdb;

/* The events from `first` on that the copy must hold, and what it gave. */
typedef struct collection {
    uint32_t first, count, next;
    uint32_t gaps, wrong;
} collection;

void backups_create(site *s, const char *folder) {
    copy = site_format(s, "%s/backup", folder);
    endpoint = site_reserve_endpoint(s);
    cdb = s->cdb;
    naming.environment[0] = rights_key_setting("naming");
    restored.environment[0] = rights_key_setting("service");
    child_adopt(s, &naming);
    child_adopt(s, &restored);
}

static void on_event(const ncs_event *event, void *user) {
    collection *self = user;
    uint32_t number = retained_number(event);
    if (number - self->first >= self->count) return;
    self->wrong += number != self->first + self->next++;
}

static void on_loss(const ncs_loss *loss, void *user) {
    collection *self = user;
    self->gaps += loss->reason == NCS_LOSS_GAP;
    self->wrong += loss->reason != NCS_LOSS_GAP;
}

/* Opens the durable consumer, takes all that it is owed, and leaves. */
static void collect(const char *at_naming, const channel_history *channel, collection *into) {
    ncs_client *client = rights_open_client(at_naming, OPERATOR_KEY);
    ncs_consumer_options options = {sizeof options, .durable = ABSENT, .on_loss = on_loss,
                                    .user = into};
    ncs_consumer *consumer = NULL;
    if (ncs_consumer_open(client, channel->name, &options, &consumer) ||
        ncs_subscribe_all(consumer, on_event, into, NULL) || ncs_consumer_ready(consumer) ||
        ncs_consumer_drain(consumer, SOAK_PATIENCE_MS))
        journal_fault("promise 17", "%s gives no backlog: %s", channel->name, ncs_last_error());
    (void)ncs_client_close(&client);
}

static void read_copy(int service, const channel_history *channel, collection *into) {
    child_start(&naming, ARGS("bin/ncnaming", "--listen", endpoint, "--cdb", cdb));
    SOAK_AWAIT(console_wait, naming.ready);
    child_start(&restored, ARGS("bin/ncservice", "--name", service_names[service], "--naming",
                                endpoint, "--cdb", cdb, "--data", copy));
    SOAK_AWAIT(console_wait, restored.ready || child_died(&restored));
    if (restored.ready) collect(endpoint, channel, into);
    child_end(&restored, SIGKILL);
    child_end(&naming, SIGTERM);
    if (into->next != into->count || into->wrong || into->gaps != 1)
        journal_fault("promise 17",
                      "%s: a backup gave %u of %u events, %u of them wrong, and %u gaps",
                      channel->name, into->next, into->count, into->wrong, into->gaps);
    tally_add(RESTORED_EVENTS, into->next);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

void backups_act(int service) {
    channel_history *channel = channel_with(service, SCRIPTS);
    console_reserve(channel);
    console_flush(channel);
    collection before = {0}, backlog = {.count = BACKLOG};
    collect(NULL, channel, &before);
    SOAK_AWAIT(console_wait, console_publish(seats_of(channel), BACKLOG));
    backlog.first = channel->count - BACKLOG;
    console_flush(channel);
    console_release(channel);
    if (console_run(0, "backup", copy, "--service", service_names[service])) {
        tally_add(BACKUPS, 1);
        read_copy(service, channel, &backlog);
    }
    console_run(0, "kick", channel->name, ABSENT);
    nftw(copy, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
