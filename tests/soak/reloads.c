/* Changes the configuration tree, reloads it, and looks at what the services then do. */
#include "tests/soak/reloads.h"

#include "tests/soak/console.h"
#include "tests/soak/counters.h"
#include "tests/soak/journal.h"
#include "tests/soak/rights.h"
#include "tests/soak/servers.h"
#include "tests/soak/tally.h"

#include <stdatomic.h>
#include <stdio.h>

enum { LIMIT = 5 };

static void configure(site *s, int limit, const char *more) {
    const char *settings =
        site_format(s, "EventReliability: Persistent\nMaxEventsPerConsumer: %d\n%s", limit, more);
    for (int i = 0; i < SERVICES; i++) site_configure(s, channel_with(i, TUNED)->name, settings);
}

static void expect_limit(int limit) {
    ncs_client *client = rights_open_client(NULL, OPERATOR_KEY);
    for (int i = 0; i < SERVICES; i++) {
        const channel_history *channel = channel_with(i, TUNED);
        json_t *info = counters_read(client, channel);
        json_t *found = json_object_get(json_object_get(info, "settings"), "MaxEventsPerConsumer");
        if (!json_is_integer(found) || json_integer_value(found) != limit)
            journal_fault("promise 16", "%s does not have the limit %d", channel->name, limit);
        json_decref(info);
    }
    (void)ncs_client_close(&client);
}

static void expect_denied(ncs_status status, const char *what) {
    tally_add(DENIALS, status == NCS_DENIED);
    if (status != NCS_DENIED)
        journal_fault("promise 16", "%s gives %s", what, ncs_status_name(status));
}

typedef struct guest {
    ncs_client *client;
    char channel[32];
    atomic_bool cut_off;
} guest;

static void on_state(ncs_state state, const char *channel, const char *reason, void *user) {
    (void)channel, (void)reason;
    if (state == NCS_STATE_CLOSED) ((guest *)user)->cut_off = true;
}

static ncs_status supply(guest *self, const char *channel) {
    ncs_supplier_options options = {sizeof options, .on_state = on_state, .user = self};
    ncs_supplier *supplier = NULL; /* it closes with its client */
    return ncs_supplier_open(self->client, channel, &options, &supplier);
}

static void let_in(guest *self) {
    ncs_client *stranger = NULL;
    expect_denied(rights_try_client(NULL, UNLISTED_KEY, &stranger), "a key that is not listed");
    (void)ncs_client_close(&stranger);
    self->client = rights_open_client(NULL, GUEST_KEY);
    snprintf(self->channel, sizeof self->channel, "%s_guests", service_names[pick(SERVICES)]);
    expect_denied(supply(self, channels[pick(CHANNELS)].name), "publishing with no right");
    assert_ok(supply(self, self->channel));
}

static void see_out(guest *self) {
    SOAK_AWAIT(console_wait, self->cut_off);
    expect_denied(supply(self, self->channel), "publishing with a revoked right");
    (void)ncs_client_close(&self->client);
    tally_add(REVOCATIONS, 1);
}

void reloads_act(site *s) {
    static guest visitor;
    int old = channel_with(STEADY, TUNED)->traits & DISCARDS ? LIMIT : 0, wanted = LIMIT - old;
    visitor.cut_off = false;

    /* A live channel's order cannot change. The new rights hold all the same. */
    configure(s, wanted, "OrderPolicy: PriorityOrder\n");
    rights_write(true);
    tally_add(REFUSED_RELOADS, console_run(1, "reload", "--wait=50s"));
    expect_limit(old);
    if (rights_in_use()) let_in(&visitor);

    configure(s, wanted, "");
    rights_write(false);
    for (int i = 0; i < SERVICES; i++) {
        channel_history *channel = channel_with(i, TUNED);
        channel->traits ^= DISCARDS;
        channel->may_discard = 1;
    }
    servers_reload_standby();
    tally_add(RELOADS, console_run(0, "reload", "--wait=50s"));
    expect_limit(wanted);
    if (rights_in_use()) see_out(&visitor);
}
