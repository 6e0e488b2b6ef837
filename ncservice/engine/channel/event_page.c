/* Choosing the events of a page, and keeping their sources until it is sent. */
#include "ncservice/engine/channel/event_page.h"

#include <stdlib.h>

#include "ncservice/engine/channel/subscribe.h"

enum { MAX_SCHEMA_BYTES = 1024 * 1024 };

/* The filter points into the source, which must so outlast its last event. */
typedef struct page_source {
    table_node in_table;
    source *source;
    uint32_t revision; /* up to which the page describes it */
} page_source;

ncs_status event_page_open(event_page *self, const Ncs__Subscription *wanted) {
    subscriptions compiled;
    ncs_status status = subscribe_read_one(wanted, &compiled);
    if (!status) selector_set(&self->selector, &compiled);
    return status;
}

void event_page_free(event_page *self) {
    selector_free(&self->selector);
    TABLE_EACH (each, &self->sources, page_source, in_table) {
        table_remove(&self->sources, &each->in_table);
        source_release(each->source);
        free(each);
    }
    const Ncs__Source *described = (const Ncs__Source *)(const void *)self->described.data;
    for (size_t i = 0; i < self->described.size / sizeof *described; i++) free(described[i].offers);
    buffer_free(&self->described);
    announce_reset(&self->told);
    free(self->listed);
}

static page_source *find_source(const event_page *self, const source *from) {
    return table_find(&self->sources, &from->id, sizeof from->id);
}

const type_match *event_page_types(event_page *self, source *from) {
    if (!find_source(self, from)) {
        page_source *added = calloc(1, sizeof *added);
        if (!added ||
            !table_add(&self->sources, &added->in_table, added, &from->id, sizeof from->id)) {
            free(added);
            return NULL;
        }
        added->source = source_retain(from);
    }
    return selector_matches(&self->selector, from);
}

static void note_filter_failure(void *user, subscription_filter *failed, const bound_filter *bound,
                                const filter_fault *fault) {
    (void)failed;
    event_page *self = user;
    if (!*self->filter_error)
        filter_explain(bound, fault, self->filter_error, sizeof self->filter_error);
}

bool event_page_wants(event_page *self, const type_match *types, const event_record *event,
                      int64_t accepted) {
    return type_match_wants(&types[event->offer], event, accepted, note_filter_failure, self);
}

ncs_status event_page_describe(event_page *self, const source *from) {
    page_source *known = find_source(self, from);
    if (known->revision == from->revision) return NCS_OK;
    Ncs__Source added;
    if (!announce_describe(&self->told, from, known->revision, true, &added)) return fail_memory();
    known->revision = from->revision;
    buffer_append(&self->described, &added, sizeof added);
    if (self->described.failed) free(added.offers);
    return self->described.failed ? fail_memory() : NCS_OK;
}

bool event_page_is_full(const event_page *self) {
    return self->told.schema_bytes >= MAX_SCHEMA_BYTES;
}

Ncs__Source **event_page_sources(event_page *self, size_t *count) {
    Ncs__Source *described = (Ncs__Source *)(void *)self->described.data;
    *count = self->described.size / sizeof *described;
    self->listed = calloc(*count + 1, sizeof(void *));
    for (size_t i = 0; self->listed && i < *count; i++) self->listed[i] = &described[i];
    return self->listed;
}
