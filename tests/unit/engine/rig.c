/* The engine's host in tests: its clock, its configuration tree, and the wire to its clients. */
#include "tests/unit/engine/rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "ncservice/engine/engine.h"

#define SERVICE "default"
#define PING_INTERVAL (RIG_CLIENT_TIMEOUT / 4 * MILLISECOND)

/* More jobs than these in one run of the rig, with no time passing, would never end. */
enum { MAX_JOBS_AT_ONCE = 20000, MAX_TRIES_FOR_ANSWER = 1000 };

/* On its way to a client. The engine must not be called from its own callback. */
typedef struct message {
    peer *to;
    blob *head, *tail;
} message;

static struct rig {
    engine *engine;
    rig_options options;
    sim_disk durable, scratch;
    uint8_t crashes;
    uint64_t saved; /* the token of the scratch disk, between two engines */
    cdb *tree;
    moment now;
    int64_t next_call;
    buffer wire; /* of messages */
    size_t wire_read;
    peer *newest, *admin;
    uint32_t peers, events;
    json_t *report;
    uint64_t report_count;
    Ncs__Purge purge;
    uint64_t next_id, until_id;
    uint32_t *listed; /* see rig_dead */
} rig;

/* The host */

static void on_send(void *to, blob *head, blob *tail) {
    assert_true(head || rig.options.fallible);
    message sent = {to, head ? blob_retain(head) : NULL, tail ? blob_retain(tail) : NULL};
    buffer_append(sent.to->frozen ? &sent.to->unread : &rig.wire, &sent, sizeof sent);
}

static void on_dismiss(void *to, ncs_status status) {
    peer *client = to;
    client->link = NULL;
    client->ended = status;
    snprintf(client->error, sizeof client->error, "%s", ncs_last_error());
}

static bool had_channel(void *user, const char *channel) {
    (void)user;
    (void)channel;
    return rig.crashes;
}

static void ignore_line(ncs_log_level level, const char *line, void *user) {
    (void)level;
    (void)line;
    (void)user;
}

static cdb *load_tree(const char *yaml) {
    const char *temporary = getenv("TMPDIR");
    char root[256], folder[300], path[340];
    snprintf(root, sizeof root, "%s/engine-XXXXXX", temporary ? temporary : "/tmp");
    assert_non_null(mkdtemp(root));
    snprintf(folder, sizeof folder, "%s/channels", root);
    snprintf(path, sizeof path, "%s/" RIG_CHANNEL ".yaml", folder);
    assert_int_equal(mkdir(folder, 0700), 0);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(yaml, file);
    assert_int_equal(fclose(file), 0);
    cdb *tree = NULL;
    ncs_status status = cdb_load(root, NULL, NULL, &tree);
    assert_false(remove(path) || remove(folder) || remove(root));
    if (status) fail_msg("%s", ncs_last_error());
    return tree;
}

ncs_status rig_reload(const char *yaml) {
    cdb *tree = load_tree(yaml);
    ncs_status status = engine_configure(rig.engine, tree, rig.now);
    cdb_free(status ? &tree : &rig.tree);
    if (!status) rig.tree = tree;
    rig_run();
    return status;
}

static void start_engine(void) {
    static const logger log = {ignore_line, NULL, NCS_LOG_DEBUG};
    rig_options options = rig.options;
    engine_options chosen = {.name = SERVICE,
                             .instance = {{1, 2, 3, 4, rig.crashes}},
                             .memory = options.memory ? options.memory : 256 * MIB,
                             .grace = (options.grace ? options.grace : RIG_GRACE) * MILLISECOND,
                             .client_timeout = RIG_CLIENT_TIMEOUT * MILLISECOND,
                             .max_connections = MAX_CONNECTIONS,
                             .disk = options.disk ? options.disk : UINT64_MAX,
                             .saved = rig.saved};
    engine_host host = {.send = on_send,
                        .dismiss = on_dismiss,
                        .had_channel = had_channel,
                        .log = &log,
                        .durable = options.disks ? &rig.durable.storage : NULL};
    rig.engine = engine_new(&chosen, &host);
    assert_non_null(rig.engine);
}

void rig_start_with(rig_options options, const char *yaml) {
    rig_teardown(NULL);
    rig.now = (moment){.steady = 1000 * SECOND, .utc = 1800000000 * SECOND};
    rig.options = options;
    /* The wire must not be what runs out of memory. */
    if (options.fallible && buffer_extend(&rig.wire, 64 * KIB)) rig.wire.size = 0;
    disk_init(&rig.durable);
    disk_init(&rig.scratch);
    start_engine();
    if (options.disks) engine_set_scratch(rig.engine, &rig.scratch.storage, 0);
    assert_int_equal(rig_reload(yaml), NCS_OK);
}

void rig_start(const char *yaml, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, yaml);
    vsnprintf(text, sizeof text, yaml, arguments);
    va_end(arguments);
    rig_start_with((rig_options){0}, text);
}

static bool next_message(message *out) {
    if (rig.wire_read == rig.wire.size) {
        rig.wire_read = rig.wire.size = 0;
        return false;
    }
    memcpy(out, rig.wire.data + rig.wire_read, sizeof *out);
    rig.wire_read += sizeof *out;
    return true;
}

static bool finish_job(sim_disk *disk) {
    storage_job *job = disk_work(disk);
    if (job) engine_finish_job(rig.engine, job, rig.now);
    return job;
}

static void abandon_jobs(sim_disk *disk, bool lands) {
    do {
        disk->failing = 1;
        disk->applied = lands;
    } while (finish_job(disk));
    disk->failing = 0;
}

static void return_unread(peer *self) {
    if (self->unread.size) buffer_append(&rig.wire, self->unread.data, self->unread.size);
    buffer_free(&self->unread);
    self->frozen = false;
}

void peer_thaw(peer *self) {
    return_unread(self);
    rig_run();
}

void peer_drop_unread(peer *self) {
    peer_drop(self);
    const message *lost = (const message *)(void *)self->unread.data;
    for (size_t i = 0; i < self->unread.size / sizeof *lost; i++) {
        blob_release(lost[i].head);
        blob_release(lost[i].tail);
    }
    buffer_free(&self->unread);
    self->frozen = false;
}

static void end_engine(bool write_lands) {
    if (!rig.engine) return;
    abandon_jobs(&rig.durable, write_lands);
    abandon_jobs(&rig.scratch, false);
    engine_free(&rig.engine);
    if (!rig.saved) disk_clear(&rig.scratch);
    for (peer *each = rig.newest; each; each = each->older) return_unread(each);
    for (message left; next_message(&left);) {
        blob_release(left.head);
        blob_release(left.tail);
    }
}

void rig_stop(void) {
    engine_stop(rig.engine);
    rig_run();
}

void rig_set_findable(bool findable) {
    engine_set_findable(rig.engine, findable, rig.now);
    rig_run();
}

void rig_crash(bool lands) {
    end_engine(lands);
    for (peer *each = rig.newest; each; each = each->older) each->link = NULL;
    rig.crashes++;
    start_engine();
    assert_int_equal(engine_configure(rig.engine, rig.tree, rig.now), NCS_OK);
    const storage_row *row;
    for (size_t i = 0; (row = disk_row(&rig.durable, i)); i++) {
        if (rig.durable.on_safe) rig.durable.on_safe(row);
        if (row->key.kind != STORAGE_BATCH)
            assert_int_equal(engine_restore(rig.engine, row, rig.now), NCS_OK);
    }
    if (!engine_wants_saved(rig.engine)) disk_clear(&rig.scratch);
    rig.saved = 0;
    if (rig.options.disks)
        engine_set_scratch(rig.engine, &rig.scratch.storage, disk_used(&rig.scratch));
    for (size_t i = 0; (row = disk_row(&rig.scratch, i)); i++)
        if (row->key.kind != STORAGE_BATCH) engine_restore_saved(rig.engine, row);
    engine_restored(rig.engine, disk_used(&rig.durable));
    rig_run();
}

static void finish_writing(void) {
    do rig_stop();
    while (rig_finish_job(&rig.durable) || rig_finish_job(&rig.scratch));
    rig_stop();
}

bool rig_restart(void) {
    engine_begin_stop(rig.engine, false);
    finish_writing();
    uint64_t token = engine_save(rig.engine);
    finish_writing();
    bool kept = !token || engine_is_saved(rig.engine);
    rig.saved = kept ? token : 0;
    rig_crash(false);
    return kept;
}

int rig_teardown(void **state) {
    (void)state;
    end_engine(false);
    disk_clear(&rig.durable);
    cdb_free(&rig.tree);
    for (peer *old; (old = rig.newest);) {
        rig.newest = old->older;
        if (old->role->destroy) old->role->destroy(old);
        free(old);
    }
    buffer_free(&rig.wire);
    json_decref(rig.report);
    rig = (struct rig){0};
    return 0;
}

/* Running */

static void hand_over(const message *sent) {
    peer *to = sent->to;
    if (!sent->head && to->link) engine_disconnect(rig.engine, to->link, rig.now);
    if (!sent->head) to->link = NULL;
    if (!to->link && rig.options.fallible) return;
    delivery_header header;
    if (delivery_read_header(sent->head, &header)) {
        assert_int_equal(header.handle, RIG_HANDLE);
        to->role->on_delivery(to, &header, sent->tail);
        return;
    }
    Ncs__Response *response = frame_to_response(sent->head);
    assert_non_null(response);
    if (response->status) snprintf(to->error, sizeof to->error, "%s", response->error);
    if (response->id) {
        to->last_answered = response->id;
        to->status = (ncs_status)response->status;
    } else if (response->status) {
        to->ended = (ncs_status)response->status;
    }
    if (response->body_case == NCS__RESPONSE__BODY_CHALLENGE && to->link && !to->silent) {
        Ncs__Request ping = request_empty(NCS__REQUEST__BODY_PING);
        peer_tell(to, &ping);
    }
    if (to->role->on_response) to->role->on_response(to, response);
    if (response->body_case == NCS__RESPONSE__BODY_ATTACHED) {
        to->session = response->attached->session;
        to->generation = response->attached->generation;
    }
    ncs__response__free_unpacked(response, NULL);
}

void rig_run(void) {
    bool was_due = false;
    size_t jobs = 0;
    for (bool busy = true; busy;) {
        rig.next_call = engine_advance(rig.engine, rig.now);
        assert_false(rig.wire.failed);
        busy = rig.next_call <= rig.now.steady;
        if (busy && was_due && !rig.wire.size) fail_msg("the engine would keep its host spinning");
        /* Clients may answer these messages, and new work may rightly be due at once. */
        was_due = busy && !rig.wire.size;
        for (message sent; next_message(&sent); busy = true) {
            hand_over(&sent);
            blob_release(sent.head);
            blob_release(sent.tail);
        }
        if (busy) continue;
        busy = (!rig.durable.slow && finish_job(&rig.durable)) ||
               (!rig.scratch.slow && finish_job(&rig.scratch));
        if (busy && ++jobs > MAX_JOBS_AT_ONCE) fail_msg("the engine would keep its disk spinning");
    }
}

sim_disk *rig_durable(void) {
    return &rig.durable;
}

sim_disk *rig_scratch(void) {
    return &rig.scratch;
}

bool rig_finish_job(sim_disk *disk) {
    bool had_one = finish_job(disk);
    if (had_one) rig_run();
    return had_one;
}

void rig_wait(int64_t milliseconds) {
    for (int64_t end = rig.now.steady + milliseconds * MILLISECOND; rig.now.steady < end;) {
        int64_t step = MIN(MIN(end, rig.next_call) - rig.now.steady, PING_INTERVAL);
        rig.now.steady += step;
        rig.now.utc += step;
        bool due = rig.now.steady >= rig.next_call;
        for (peer *each = rig.newest; each; each = each->older) {
            if (!each->link || each->silent || each->frozen ||
                rig.now.steady - each->last_spoke < PING_INTERVAL)
                continue;
            Ncs__Request ping = request_empty(NCS__REQUEST__BODY_PING);
            peer_tell(each, &ping);
            due = true;
        }
        /* Calling it unasked would hide a deadline that the engine forgot to name. */
        if (due) rig_run();
    }
}

void rig_step_utc(int64_t milliseconds) {
    rig.now.utc += milliseconds * MILLISECOND;
    rig_run();
}

int64_t rig_steady(void) {
    return rig.now.steady;
}

int64_t rig_utc(void) {
    return rig.now.utc;
}

uint32_t rig_next_event(void) {
    return ++rig.events;
}

/* Peers */

void *peer_new(size_t size, const peer_role *role, const char *name) {
    peer *self = calloc(1, size);
    assert_non_null(self);
    *self = (peer){.role = role, .older = rig.newest, .name = name};
    put32(self->identity.bytes, ++rig.peers);
    return rig.newest = self;
}

void peer_connect(peer *self) {
    Ncs__Hello hello = NCS__HELLO__INIT;
    hello.version = PROTOCOL_VERSION;
    hello.service = WIRE_TEXT(SERVICE);
    hello.host = WIRE_TEXT("console");
    hello.pid = 4121;
    Ncs__Request request = NCS__REQUEST__INIT;
    request.id = ++self->last_request;
    SET_REQUEST(request, hello, HELLO, &hello);
    blob *frame = frame_from_request(&request);
    self->ended = NCS_OK;
    self->last_spoke = rig.now.steady;
    self->link = engine_receive(rig.engine, self, NULL, frame, rig.now);
    blob_release(frame);
    assert_true(self->link || rig.options.fallible);
}

void peer_drop(peer *self) {
    if (!self->link) return;
    engine_disconnect(rig.engine, self->link, rig.now);
    self->link = NULL;
    rig_run();
}

void peer_send(peer *self, blob *frame) {
    assert_true(self->link || rig.options.fallible);
    self->last_spoke = rig.now.steady;
    if (self->link) engine_receive(rig.engine, self, self->link, frame, rig.now);
    blob_release(frame);
    if (!self->link && !rig.options.fallible)
        fail_msg("%s was dismissed: %s", self->name, self->error);
}

void peer_tell(peer *self, Ncs__Request *request) {
    request->handle = RIG_HANDLE;
    peer_send(self, frame_from_request(request));
}

ncs_status peer_ask(peer *self, Ncs__Request *request) {
    request->id = ++self->last_request;
    peer_tell(self, request);
    rig_run();
    int tries = rig.options.disks ? MAX_TRIES_FOR_ANSWER : 0;
    while (self->link && self->last_answered != request->id && tries--)
        if (!rig_finish_job(&rig.durable)) rig_wait(10);
    if (!self->link && rig.options.fallible) return NCS_UNREACHABLE;
    assert_int_equal(self->last_answered, request->id);
    return self->status;
}

ncs_status peer_attach(peer *self, Ncs__Attach *attach) {
    peer_drop(self);
    peer_connect(self);
    attach->channel = WIRE_TEXT(RIG_CHANNEL);
    attach->identity = WIRE_IDENTITY(self->identity);
    attach->name = WIRE_TEXT(self->name);
    attach->session = self->session;
    attach->generation = self->generation;
    attach->attempt = ++self->attempt;
    Ncs__Request request = NCS__REQUEST__INIT;
    SET_REQUEST(request, attach, ATTACH, attach);
    return peer_ask(self, &request);
}

void peer_detach(peer *self) {
    Ncs__Request request = request_empty(NCS__REQUEST__BODY_DETACH);
    assert_int_equal(peer_ask(self, &request), NCS_OK);
    peer_drop(self);
}

/* The operator */

static void note_listed(const Ncs__DeadLetters *letters) {
    static batch_map map;
    blob *batch = blob_copy(letters->batch.data, letters->batch.len);
    assert_int_equal(batch_scan(batch, &map), NCS_OK);
    for (uint32_t i = 0; i < map.header.count; i++) {
        const uint8_t *body = batch_record(batch, &map, i).body;
        if (!body) abort();
        uint32_t number = get32(body);
        if (rig.listed[number]) fail_msg("event %u is listed twice", number);
        rig.listed[number] = letters->deliveries;
    }
    blob_release(batch);
}

static void on_report(peer *self, const Ncs__Response *response) {
    (void)self;
    if (response->body_case != NCS__RESPONSE__BODY_REPORT) return;
    rig.report_count = response->report->count;
    rig.next_id = response->report->next_id;
    rig.until_id = response->report->until_id;
    for (size_t i = 0; response->report->dead && i < response->report->dead->n_letters; i++)
        note_listed(response->report->dead->letters[i]);
    if (response->report->purge) rig.purge = *response->report->purge;
    if (!*response->report->json) return;
    json_decref(rig.report);
    rig.report = json_loads(response->report->json, 0, NULL);
}

static ncs_status ask_as_operator(Ncs__Admin *admin) {
    static const peer_role role = {.on_response = on_report};
    if (!rig.admin) rig.admin = peer_new(sizeof(peer), &role, "operator");
    if (!rig.admin->link) peer_connect(rig.admin);
    admin->channel = WIRE_TEXT(RIG_CHANNEL);
    Ncs__Request request = NCS__REQUEST__INIT;
    SET_REQUEST(request, admin, ADMIN, admin);
    return peer_ask(rig.admin, &request);
}

ncs_status rig_admin(Ncs__Admin__Action action, const char *consumer_name) {
    Ncs__Admin admin = NCS__ADMIN__INIT;
    admin.action = action;
    admin.consumer = WIRE_TEXT(consumer_name);
    return ask_as_operator(&admin);
}

uint64_t rig_dead(Ncs__Admin__Action action, const char *consumer_name, const char *filter,
                  uint32_t *listed) {
    Ncs__Admin admin = NCS__ADMIN__INIT;
    admin.action = action;
    admin.consumer = WIRE_TEXT(consumer_name);
    admin.filter = WIRE_TEXT(filter);
    rig.listed = listed;
    uint64_t count = 0;
    do {
        ncs_status status = ask_as_operator(&admin);
        bool starved = rig.options.fallible && (status == NCS_NO_MEMORY || !rig.admin->link);
        if (status == NCS_BUSY || starved) break;
        if (status) fail_msg("%s", rig.admin->error);
        count += rig.report_count;
        admin.next_id = rig.next_id;
        admin.until_id = rig.until_id;
    } while (admin.next_id);
    return count;
}

ncs_status rig_purge_type(const char *type, const char *schema) {
    Ncs__Admin admin = NCS__ADMIN__INIT;
    admin.action = NCS__ADMIN__ACTION__PURGE_TYPE;
    admin.type = WIRE_TEXT(type);
    admin.schema = WIRE_TEXT(schema);
    return ask_as_operator(&admin);
}

const Ncs__Purge *rig_last_purge(void) {
    return &rig.purge;
}

uint64_t rig_purge(void) {
    assert_int_equal(rig_admin(NCS__ADMIN__ACTION__PURGE, ""), NCS_OK);
    return rig.report_count;
}

const json_t *rig_info(void) {
    assert_int_equal(rig_admin(NCS__ADMIN__ACTION__INFO, ""), NCS_OK);
    assert_non_null(rig.report);
    return rig.report;
}

const json_t *rig_service(void) {
    Ncs__Admin admin = NCS__ADMIN__INIT;
    admin.action = NCS__ADMIN__ACTION__CHANNELS;
    assert_int_equal(ask_as_operator(&admin), NCS_OK);
    return json_object_get(rig.report, "service");
}

const json_t *info_member(const json_t *report, const char *role, const char *name) {
    const json_t *all = json_object_get(report, role);
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *each = json_array_get(all, i);
        if (strcmp(json_string_value(json_object_get(each, "name")), name) == 0) return each;
    }
    return NULL;
}

uint64_t info_count(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    if (!json_is_integer(value)) fail_msg("the report has no \"%s\"", key);
    return (uint64_t)json_integer_value(value);
}
