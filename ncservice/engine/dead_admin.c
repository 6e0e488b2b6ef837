/* Choosing the dead letters that a request is about, and acting on each page of them. */
#include "ncservice/engine/dead_admin.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "ncservice/engine/backlog/row.h"
#include "ncservice/engine/channel/acceptance.h"
#include "ncservice/engine/channel/dead_scan.h"
#include "ncservice/engine/channel/event_page.h"
#include "ncservice/engine/core/stored_message.h"

typedef struct dead_request {
    dead_scan scan;
    runtime *service;
    uint64_t connection; /* its serial number, as it may be gone when the page comes */
    uint32_t id;
    Ncs__Admin__Action action;
    char *consumer; /* as the request names it, or "" */
    event_page page;

    /* While a page is worked through. */
    dead_letters *letters;
    uint64_t count, room;
    buffer listed; /* pointers to DeadLetters */
    buffer copies; /* source_copy */
} dead_request;

/* A source of the page, and the one under which its events are retried. */
typedef struct source_copy {
    const source *original;
    source *copy; /* with a reference, or NULL */
} source_copy;

/* One row, with the events of it that the request is about. */
typedef struct row_choice {
    dead_request *request;
    Ncs__DeadLetters *row;
    source *from;
    blob *frame;
    batch_map *map;
    bool chosen[BATCH_MAX_EVENTS];
    uint32_t count;
} row_choice;

/* Choosing */

static bool is_named(const dead_letters *letters, const char *wanted) {
    return !*wanted || member_has_name_or_id(&letters->owner->member, wanted);
}

/* The first consumer with dead letters from that id on. */
static dead_letters *find_next(const channel *home, const char *wanted, uint64_t id) {
    LIST_EACH (each, &home->dead_letters, dead_letters, in_channel)
        if (id < each->next_id && dead_letters_count(each) && is_named(each, wanted)) return each;
    return NULL;
}

static ncs_status check_named(const channel *home, const char *wanted) {
    spelling nearest = {.word = wanted};
    LIST_EACH (each, &home->by_kind[KIND_CONSUMER], member, in_channel) {
        if (!each->durable) continue;
        if (member_has_name_or_id(each, wanted)) return NCS_OK;
        spelling_offer(&nearest, each->durable);
    }
    error_set("channel \"%s\" has no durable consumer or group \"%s\"", home->name, wanted);
    if (nearest.best) error_set("%s; did you mean \"%s\"?", ncs_last_error(), nearest.best);
    return NCS_NOT_FOUND;
}

/* NCS_INVALID if the row is damaged. It chooses no more events than there is room for, and then
 * sets `*more` if others match too. */
static ncs_status choose(row_choice *self, bool *more) {
    dead_request *request = self->request;
    const Ncs__DeadLetters *row = self->row;
    self->frame = blob_copy(row->batch.data, row->batch.len);
    if (!self->frame) return fail_memory();
    if (!row->supplier) return fail(NCS_INVALID, "it is malformed");
    ncs_status status =
        source_from_row(request->letters->owner->queue.backlog, row->supplier, &self->from);
    if (!status) status = row_check(self->from, self->frame, row->n_positions, self->map);
    if (status) return status;
    const type_match *types = event_page_types(&request->page, self->from);
    if (!types) return fail_memory();
    for (uint32_t i = 0; i < row->n_positions; i++) {
        event_record event = batch_record(self->frame, self->map, i);
        bool wanted = event_page_wants(&request->page, types, &event, row->accepted);
        self->chosen[i] = wanted && self->count < request->room;
        self->count += self->chosen[i];
        *more |= wanted && !self->chosen[i];
    }
    return NCS_OK;
}

/* The row with only the chosen events, or only the others. NULL when out of memory. */
static blob *pack_part(const row_choice *self, bool chosen) {
    bool keep[BATCH_MAX_EVENTS];
    uint64_t positions[BATCH_MAX_EVENTS];
    size_t count = 0;
    for (size_t i = 0; i < self->row->n_positions; i++) {
        keep[i] = self->chosen[i] == chosen;
        if (keep[i]) positions[count++] = self->row->positions[i];
    }
    blob *events = batch_select(self->frame, self->map, keep);
    blob *packed = dead_letters_pack(*self->row, events, positions, count);
    blob_release(events);
    return packed;
}

/* Acting */

static ncs_status list_chosen(const row_choice *self) {
    dead_request *request = self->request;
    blob *part = pack_part(self, true);
    Ncs__DeadLetters *listed =
        part ? ncs__dead_letters__unpack(NULL, part->size, part->data) : NULL;
    blob_release(part);
    if (listed) {
        ncs__source__free_unpacked(listed->supplier, NULL);
        listed->supplier = NULL;
        listed->source = self->from->id;
        buffer_append(&request->listed, (void *)&listed, sizeof(void *));
    }
    if (listed && !request->listed.failed) return event_page_describe(&request->page, self->from);
    if (listed) ncs__dead_letters__free_unpacked(listed, NULL);
    return fail_memory();
}

static ncs_status purge_chosen(void *user) {
    const row_choice *self = user;
    queue_record_unqueued(&self->request->letters->owner->queue, DISCARD_PURGED, self->count);
    return NCS_OK;
}

/* NULL when out of memory. */
static source_copy *open_copy(dead_request *self, const source *original) {
    source_copy *all = (source_copy *)(void *)self->copies.data;
    for (size_t i = 0; i < self->copies.size / sizeof *all; i++)
        if (all[i].original == original) return &all[i];
    source_copy *added = (source_copy *)(void *)buffer_extend(&self->copies, sizeof *added);
    if (added) *added = (source_copy){.original = original};
    return added;
}

/* The events come back as if from a new supplier with the same name. Under their own numbers, a
 * client that has seen them would skip them as repeats. */
static ncs_status retry_chosen(void *user) {
    const row_choice *self = user;
    dead_request *request = self->request;
    source_copy *known = open_copy(request, self->from);
    if (!known) return fail_memory();
    identity who = known->copy ? known->copy->identity : self->from->identity;
    if (!known->copy) put64(who.bytes, runtime_new_session(request->service));
    Ncs__Source described = *self->row->supplier;
    described.identity = WIRE_IDENTITY(who);
    source *copy = NULL;
    ncs_status status = source_from_row(self->from->backlog, &described, &copy);
    if (status) return status;
    if (known->copy) source_release(known->copy);
    known->copy = copy;
    blob *frame = batch_select(self->frame, self->map, self->chosen);
    if (!frame) return fail_memory();
    batch_write_header(frame->data,
                       &(batch_header){.count = self->count, .base = known->copy->taken + 1});
    status = acceptance_give(request->letters->owner, known->copy, frame);
    blob_release(frame);
    if (!status) dead_letters_note_revived(request->letters);
    return status;
}

static ncs_status remove_chosen(row_choice *self, uint64_t id) {
    dead_request *request = self->request;
    bool all = self->count == self->row->n_positions;
    blob *rest = all ? NULL : pack_part(self, false);
    if (!all && !rest) return fail_memory();
    ncs_status status = dead_letters_remove(
        request->letters, id, rest, self->count,
        request->action == NCS__ADMIN__ACTION__DEAD_RETRY ? retry_chosen : purge_chosen, self);
    blob_release(rest);
    return status;
}

static ncs_status act_on_row(dead_request *self, const struct dead_row *stored, bool *more) {
    if (!stored->value) return fail(NCS_INVALID, "its checksum is wrong");
    batch_map map;
    row_choice choice = {.request = self, .map = &map};
    ncs_status status = NCS_OK;
    choice.row = stored_message_unpack(&ncs__dead_letters__descriptor, stored->value->data,
                                       stored->value->size, &status);
    if (!status) status = choose(&choice, more);
    if (!status && choice.count)
        status = self->action == NCS__ADMIN__ACTION__DEAD_LIST ? list_chosen(&choice)
                                                               : remove_chosen(&choice, stored->id);
    if (!status) self->count += choice.count;
    if (!status) self->room -= choice.count;
    if (choice.row) ncs__dead_letters__free_unpacked(choice.row, NULL);
    blob_release(choice.frame);
    if (choice.from) source_release(choice.from);
    return status;
}

/* How many events can become pending with none discarded at a limit. */
static uint64_t room_to_retry(const dead_request *self) {
    const queue *own = &self->letters->owner->queue;
    const backlog *home = own->backlog;
    uint64_t storing = home->position - home->committed, room = UINT64_MAX;
    if (self->action != NCS__ADMIN__ACTION__DEAD_RETRY) return room;
    if (self->scan.from_disk && !memory_takes_batch(&home->memory)) return 0;
    if (own->limit) room = own->limit - MIN(own->limit, own->pending + storing);
    if (home->tallies.limit)
        room = MIN(room,
                   home->tallies.limit - MIN(home->tallies.limit, home->tallies.length + storing));
    return room;
}

/* Lowers the scan's `next` if it stops early. */
static ncs_status act_on_page(dead_request *self) {
    const member *owner = &self->letters->owner->member;
    dead_scan *page = &self->scan;
    self->room = room_to_retry(self);
    for (size_t i = 0; i < page->count; i++) {
        bool more = event_page_is_full(&self->page);
        ncs_status status = more ? NCS_OK : act_on_row(self, &page->rows[i], &more);
        if (status == NCS_INVALID)
            log_write(owner->channel->service->host.log, NCS_LOG_ERROR,
                      "stored dead letters of %s in channel \"%s\" are damaged: %s",
                      member_describe(owner).text, owner->channel->name, ncs_last_error());
        else if (status || more)
            page->next = page->rows[i].id;
        if (status && status != NCS_INVALID)
            return self->count && self->action != NCS__ADMIN__ACTION__DEAD_LIST ? NCS_OK : status;
        if (more && !self->count && !self->room)
            return fail(NCS_BUSY, "%s of channel \"%s\" has no room for more pending events",
                        member_describe(owner).text, owner->channel->name);
        if (more) break;
    }
    return NCS_OK;
}

/* Answering */

/* A change is answered once it is stored, as no crash may undo what an operator was told. */
static void respond(connection *client, const channel *changed, const Ncs__Response *response) {
    if (!client) return;
    store_writer *durable = changed ? &changed->directory->backlogs.durable : NULL;
    if (durable && changed->backlog.keeps_members)
        store_writer_defer_reply(durable, store_writer_hurry(durable), client, response);
    else
        connection_respond(client, response);
}

static connection *client_of(const dead_request *self) {
    return connection_find(self->service, self->connection);
}

static ncs_status describe_page(dead_request *self, Ncs__DeadPage *page) {
    page->consumer = self->letters->owner->member.durable;
    page->letters = (Ncs__DeadLetters **)(void *)self->listed.data;
    page->n_letters = self->listed.size / sizeof(void *);
    page->sources = event_page_sources(&self->page, &page->n_sources);
    return page->sources ? NCS_OK : fail_memory();
}

static ncs_status answer_page(dead_request *self) {
    channel *home = self->letters->owner->member.channel;
    const dead_scan *scan = &self->scan;
    Ncs__Report report = NCS__REPORT__INIT;
    report.count = self->count;
    report.filter_error = self->page.filter_error;
    if (scan->next < scan->until) {
        report.next_id = scan->next;
        report.until_id = scan->until;
    } else {
        const dead_letters *next = find_next(home, self->consumer, self->letters->next_id);
        report.next_id = next ? next->first_id : 0;
    }
    bool lists = self->action == NCS__ADMIN__ACTION__DEAD_LIST;
    Ncs__DeadPage page = NCS__DEAD_PAGE__INIT;
    ncs_status status = lists ? describe_page(self, &page) : NCS_OK;
    if (lists) report.dead = &page;
    Ncs__Response response = response_with(self->id, 0, NCS_OK);
    SET_RESPONSE(response, report, REPORT, &report);
    if (!status) respond(client_of(self), !lists && self->count ? home : NULL, &response);
    return status;
}

static void free_request(dead_request *self) {
    Ncs__DeadLetters **listed = (Ncs__DeadLetters **)(void *)self->listed.data;
    for (size_t i = 0; i < self->listed.size / sizeof(void *); i++)
        ncs__dead_letters__free_unpacked(listed[i], NULL);
    const source_copy *all = (const source_copy *)(const void *)self->copies.data;
    for (size_t i = 0; i < self->copies.size / sizeof *all; i++)
        if (all[i].copy) source_release(all[i].copy);
    event_page_free(&self->page);
    buffer_free(&self->listed);
    buffer_free(&self->copies);
    free(self->consumer);
    free(self);
}

static void on_page(dead_scan *scan, dead_letters *letters, ncs_status status) {
    dead_request *self = OWNER_OF(scan, dead_request, scan);
    self->letters = letters;
    if (!letters)
        status = fail(NCS_BUSY, "the consumer was removed while its dead letters were read");
    if (!status) status = act_on_page(self);
    if (!status) status = answer_page(self);
    Ncs__Response refusal = response_with(self->id, 0, status);
    if (status) respond(client_of(self), NULL, &refusal);
    free_request(self);
}

/* Requests */

static ncs_status read_filter(dead_request *self, char *text) {
    Ncs__Subscription all = NCS__SUBSCRIPTION__INIT;
    all.domain = all.type = WIRE_TEXT("*");
    all.filters = &text;
    all.n_filters = *text != '\0';
    return event_page_open(&self->page, &all);
}

static ncs_status start_page(dead_letters *letters, connection *client,
                             const Ncs__Request *request) {
    const Ncs__Admin *asked = request->admin;
    dead_request *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->service = client->service;
    self->connection = client->serial;
    self->id = request->id;
    self->action = asked->action;
    self->consumer = strdup(asked->consumer);
    ncs_status status = self->consumer ? read_filter(self, asked->filter) : fail_memory();
    if (status) {
        free_request(self);
        return status;
    }
    dead_scan *scan = &self->scan;
    scan->from = MAX(asked->next_id, letters->first_id);
    bool goes_on = asked->until_id / DEAD_IDS_EACH == scan->from / DEAD_IDS_EACH;
    scan->until = goes_on ? MIN(asked->until_id, letters->next_id) : letters->next_id;
    scan->revives = asked->action == NCS__ADMIN__ACTION__DEAD_RETRY;
    scan->done = on_page;
    scan->next = scan->until;
    if (scan->from < scan->until)
        dead_scan_start(scan, letters);
    else
        on_page(scan, letters, NCS_OK);
    return NCS_OK;
}

/* With no filter nothing has to be read. */
static ncs_status purge_all(const channel *home, const char *wanted, uint64_t *count) {
    LIST_EACH (each, &home->dead_letters, dead_letters, in_channel)
        if (is_named(each, wanted) && (each->read || each->reviving))
            return fail(NCS_BUSY, "another request is working on these dead letters");
    LIST_EACH (each, &home->dead_letters, dead_letters, in_channel)
        if (is_named(each, wanted)) *count += dead_letters_discard(each, DISCARD_PURGED);
    return NCS_OK;
}

ncs_status dead_admin_serve(channel *home, connection *client, const Ncs__Request *request) {
    const Ncs__Admin *asked = request->admin;
    ncs_status status = *asked->consumer ? check_named(home, asked->consumer) : NCS_OK;
    if (status) return status;
    dead_letters *letters = find_next(home, asked->consumer, asked->next_id);
    bool purges_all = asked->action == NCS__ADMIN__ACTION__DEAD_PURGE && !*asked->filter;
    if (letters && !purges_all) return start_page(letters, client, request);

    Ncs__Report report = NCS__REPORT__INIT;
    status = letters ? purge_all(home, asked->consumer, &report.count) : NCS_OK;
    if (status) return status;
    Ncs__Response response = response_with(request->id, 0, NCS_OK);
    SET_RESPONSE(response, report, REPORT, &report);
    respond(client, report.count ? home : NULL, &response);
    return NCS_OK;
}
