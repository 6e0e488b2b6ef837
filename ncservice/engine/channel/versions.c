/* Checking a schema against the other versions of its type. */
#include "ncservice/engine/channel/versions.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ncservice/engine/channel/subscriber.h"
#include "schemas/type.h"

version_id version_id_of(const ncs_type *type) {
    size_t size = 0;
    const uint8_t *schema = type_schema(type, &size);
    version_id id;
    snprintf(id.text, sizeof id.text, "%08x", table_hash(schema, size));
    return id;
}

/* The error names the field if they conflict. */
static ncs_status compare(const ncs_type *type, const ncs_type *other) {
    if (!other || other == type || strcmp(ncs_type_name(other), ncs_type_name(type)) != 0)
        return NCS_OK;
    return type_check_compatible(type, other);
}

/* Connected members */

static ncs_status check_user(const member *user, const ncs_type *in_use, const ncs_type *type) {
    ncs_status status = compare(type, in_use);
    if (status != NCS_CONFLICT) return status;
    return fail(status, "%s; %s has that other schema in use on channel \"%s\"", ncs_last_error(),
                member_describe(user).text, user->channel->name);
}

/* A consumer's own do not count, as it is about to replace them. */
static ncs_status check_connected(const channel *home, const member *from, const ncs_type *type) {
    ncs_status status = NCS_OK;
    LIST_EACH (each, &home->by_kind[KIND_SUPPLIER], member, in_channel) {
        const source *own =
            table_find(&home->backlog.sources, &each->identity, sizeof each->identity);
        for (size_t i = 0; each->connection && i < own->offer_count && !status; i++)
            if (own->offers[i].in_use) status = check_user(each, offer_type(&own->offers[i]), type);
    }
    LIST_EACH (each, &home->by_kind[KIND_CONSUMER], subscriber, member.in_channel) {
        if (!each->member.connection || &each->member == from) continue;
        const subscriptions *wanted = &each->own.subscriptions;
        for (size_t i = 0; i < wanted->count && !status; i++)
            status = check_user(&each->member, wanted->items[i].expected, type);
    }
    return status;
}

/* The versions that events have */

typedef struct held_version {
    const ncs_type *type;
    const char *keeper;       /* what holds its events, in words; or NULL */
    const subscriber *reader; /* who holds them otherwise */
} held_version;

typedef struct held_versions {
    const char *name;
    buffer items;
} held_versions;

static const held_version *items_of(const held_versions *self, size_t *count) {
    *count = self->items.size / sizeof(held_version);
    return (const held_version *)(const void *)self->items.data;
}

static bool is_new_version(const held_versions *self, const ncs_type *type) {
    if (!type || !ncs_type_has_schema(type) || strcmp(ncs_type_name(type), self->name) != 0)
        return false;
    size_t count = 0;
    const held_version *all = items_of(self, &count);
    for (size_t i = 0; i < count; i++)
        if (type_equal(all[i].type, type)) return false;
    return true;
}

static void note_last_event(const ncs_type *type, void *user) {
    held_versions *self = user;
    if (is_new_version(self, type))
        buffer_append(&self->items, &(held_version){type, "KeepLast holds an event", NULL},
                      sizeof(held_version));
}

/* In any domain. */
static bool subscribes_to(const subscriber *reader, const char *type) {
    LIST_EACH (each, &reader->selectors, selector, in_subscriber) {
        const subscription *all = each->subscriptions.items;
        for (size_t i = 0; i < each->subscriptions.count; i++)
            if (name_rank(all[i].domain, all[i].type, all[i].domain, type) >= 0) return true;
    }
    return false;
}

/* This reads no events, so it also says yes where the queue has only passed those by. */
static bool may_hold(const queue *owner, const type_version *version) {
    const subscriber *reader = subscriber_of_queue(owner);
    return queue_settled_position(owner) < version->end &&
           (owner->pending || (queue_first_range(owner) && owner->replay_until)) &&
           (!reader || subscribes_to(reader, ncs_type_name(version->type)));
}

static void note_version(held_versions *self, const type_version *version) {
    const backlog *home = version->backlog;
    if (version->end <= version->purged_until || !is_new_version(self, version->type)) return;
    held_version found = {.type = version->type};
    if (version->end > home->committed) found.keeper = "the service is storing events";
    if (retention_holds_events(&home->retention) && version->end > backlog_retained_from(home))
        found.keeper = "Retention holds events";
    LIST_EACH (each, &home->queues, queue, in_backlog) {
        if (found.keeper || found.reader || !may_hold(each, version)) continue;
        found.reader = subscriber_of_queue(each);
        if (!found.reader) found.keeper = "consumers that return after the restart are owed events";
    }
    if (found.keeper || found.reader) buffer_append(&self->items, &found, sizeof found);
}

static ncs_status find_held_versions(const channel *home, held_versions *self) {
    keep_last_visit(&home->last, note_last_event, self);
    TABLE_EACH (each, &home->backlog.versions, type_version, by_content) note_version(self, each);
    return self->items.failed ? fail_memory() : NCS_OK;
}

/* A store may hold events of versions that conflict with each other, and refusing both would lock
 * the channel. So a conflict does not count where the type agrees with a held version that has the
 * same conflict. The library keeps those events from the readers that would misread them. */
static ncs_status compare_unless_held(const held_versions *held, const ncs_type *type,
                                      const ncs_type *other) {
    ncs_status status = compare(type, other);
    if (status != NCS_CONFLICT) return status;
    size_t count = 0;
    const held_version *all = items_of(held, &count);
    for (size_t i = 0; i < count; i++)
        if (compare(all[i].type, other) == NCS_CONFLICT && !compare(type, all[i].type))
            return NCS_OK;
    return compare(type, other);
}

static ncs_status refuse_for_events(const channel *home, const held_version *held) {
    if (held->keeper)
        error_set("%s; %s", ncs_last_error(), held->keeper);
    else
        error_set("%s; %s has events pending", ncs_last_error(),
                  member_describe(&held->reader->member).text);
    error_set("%s with that other schema on channel \"%s\". Give the message a new name, or wait "
              "until they are gone, or drop them",
              ncs_last_error(), home->name);
    version_id id = version_id_of(held->type);
    if (home->service->options.local)
        return fail(NCS_CONFLICT, "%s with a purge of the schema %s", ncs_last_error(), id.text);
    return fail(NCS_CONFLICT, "%s with \"ncs purge %s --type %s --schema %s\"", ncs_last_error(),
                home->name, ncs_type_name(held->type), id.text);
}

static ncs_status check_events(const channel *home, const held_versions *held,
                               const ncs_type *type) {
    size_t count = 0;
    const held_version *all = items_of(held, &count);
    for (size_t i = 0; i < count; i++) {
        ncs_status status = compare_unless_held(held, type, all[i].type);
        if (status) return status == NCS_CONFLICT ? refuse_for_events(home, &all[i]) : status;
    }
    return NCS_OK;
}

/* What absent consumers expect */

static ncs_status check_selector(const held_versions *held, const ncs_type *type,
                                 const member *absent, const selector *wanted) {
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < wanted->subscriptions.count && !status; i++)
        status = compare_unless_held(held, type, wanted->subscriptions.items[i].expected);
    if (status != NCS_CONFLICT) return status;
    const channel *home = absent->channel;
    error_set("%s; %s is away from channel \"%s\", and expects that other schema. Give the message "
              "a new name, or run it with the new schema first, or remove it",
              ncs_last_error(), member_describe(absent).text, home->name);
    if (!home->service->options.local)
        error_set("%s with \"ncs kick %s %" PRIu64 "\"", ncs_last_error(), home->name,
                  wanted->number);
    return status;
}

static ncs_status check_absent(const channel *home, const held_versions *held,
                               const ncs_type *type) {
    ncs_status status = NCS_OK;
    LIST_EACH (each, &home->by_kind[KIND_CONSUMER], subscriber, member.in_channel) {
        if (each->member.connection || !each->member.durable) continue;
        LIST_EACH (one, &each->selectors, selector, in_subscriber)
            if (!status && !one->workers && !one->retired)
                status = check_selector(held, type, &each->member, one);
    }
    return status;
}

/* The whole check */

/* A consumer can always go on with the schema that its place has, and a worker with its group's. */
static bool is_expected_already(const subscriber *reader, const ncs_type *type) {
    LIST_EACH (each, &reader->supply->selectors, selector, in_subscriber) {
        const subscriptions *wanted = &each->subscriptions;
        for (size_t i = 0; i < wanted->count; i++)
            if (wanted->items[i].expected && type_equal(wanted->items[i].expected, type))
                return true;
    }
    return false;
}

/* `from` is NULL for a member that is only supposed. */
static ncs_status check(const channel *home, member_kind kind, const member *from,
                        const ncs_type *type) {
    if (home->service->restoring || !ncs_type_has_schema(type)) return NCS_OK;
    ncs_status status = check_connected(home, from, type);
    if (status || kind == KIND_WATCHER || kind == KIND_RESPONDER ||
        (kind == KIND_CONSUMER && from && is_expected_already(subscriber_of(from), type)))
        return status;

    held_versions held = {.name = ncs_type_name(type)};
    status = find_held_versions(home, &held);
    if (!status) status = check_events(home, &held, type);
    if (!status && kind == KIND_SUPPLIER) status = check_absent(home, &held, type);
    buffer_free(&held.items);
    return status;
}

static ncs_status admit(const channel *home, member_kind kind, const member *from, const char *name,
                        ProtobufCBinaryData schema, ncs_type **type) {
    const known_type *known = known_types_find(&home->types, name);
    ncs_status status = type_version_decode(&home->backlog, name, schema, type);
    /* Every type in use is known, so a new name spares the search. */
    if (status || !known || (known->newest->type == *type && !known->varied)) return status;
    status = check(home, kind, from, *type);
    if (status) ncs_type_release(type);
    return status;
}

ncs_status versions_admit(const member *from, const char *name, ProtobufCBinaryData schema,
                          ncs_type **type) {
    return admit(from->channel, from->role->kind, from, name, schema, type);
}

ncs_status versions_check(const channel *home, member_kind kind, const char *name,
                          ProtobufCBinaryData schema) {
    ncs_type *type = NULL;
    ncs_status status = admit(home, kind, NULL, name, schema, &type);
    ncs_type_release(&type);
    return status;
}
