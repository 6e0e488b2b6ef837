/* The host of an engine or a registry that is given a script: its clock, disks and configuration.
 */
#include "tests/fuzz/host.h"

#include "base/macros.h"
#include "naming/registry.h"
#include "ncservice/engine/engine.h"
#include "ncservice/engine/state.h"
#include "schemas/batch.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/patch.h"
#include "tests/unit/engine/sim_disk.h"

#define FULL_KEY "E/M:zst!eu[FRr565cxJ73nKy?&km/&AGlws(Z@Q"
#define LESSER_KEY "}yXU9Rl73F7vXGYJi7>:29w5^s[=]Wn(I0qP+uu1"
#define FULL_ACCESS                                                                                \
    "Keys:\n"                                                                                      \
    " full: {PublicKey: '" FULL_KEY                                                                \
    "', Publish: '*', Subscribe: '*', Admin: '*', Register: '*'}\n"

/* More than this with no time passing would never end. */
enum { MOST_ROUNDS = 20000, MOST_WAKINGS = 200 };

/* Each file in the first tree, and after a reload. */
static const char *const files[][3] = {
    {"channels/limited.yaml",
     "{MaxEventsPerConsumer: 4, DiscardPolicy: PriorityOrder, MaxConsumers: 2, MaxSuppliers: 1}",
     "{MaxEventsPerConsumer: 1, DiscardPolicy: LifoOrder}"},
    {"channels/queued.yaml", "{MaxQueueLength: 4}", "{MaxQueueLength: 2, RejectNewEvents: false}"},
    {"channels/ordered.yaml",
     "{OrderPolicy: DeadlineOrder, Timeout: 2s, StartTimeSupported: true, StopTimeSupported: true}",
     "{OrderPolicy: DeadlineOrder, MaxQueueLength: 3, RejectNewEvents: false}"},
    {"channels/paced.yaml", "{MaximumBatchSize: 3, PacingInterval: 100ms, KeepLast: true}", "{}"},
    {"channels/stored.yaml",
     "{EventReliability: Persistent, Retention: 5s, KeepLast: true, Groups: {crew: }}",
     "{EventReliability: Persistent, MaxEventsPerConsumer: 2}"},
    {"channels/kept.yaml", "{ConnectionReliability: Persistent, OrderPolicy: PriorityOrder}",
     "{ConnectionReliability: Persistent, OrderPolicy: PriorityOrder, KeepLast: true}"},
    {"channels/jobs.yaml", "{Groups: {crew: {MaxDeliveries: 2}, idle: {Lax: true}}}",
     "{Groups: {crew: {Lax: true}}}"},
    {"services.yaml", "{Channels: {'o*': other}, Domains: {DOMAIN: other}}", "{Default: other}"},
    {"access.yaml",
     FULL_ACCESS " lesser: {PublicKey: '" LESSER_KEY "', Subscribe: 'p*', Register: other}",
     FULL_ACCESS},
};

static struct host {
    const Fuzz__Script *script;
    engine *engine;
    registry *registry;
    sim_disk durable, scratch;
    peer peers[HOST_PEERS];
    moment now;
    int64_t next_call;
    bool reloaded, damaged, refused;
    uint8_t crashes;
} host;

static const cdb *tree(bool reloaded) {
    static cdb *trees[2];
    if (trees[reloaded]) return trees[reloaded];
    for (size_t i = 0; i < COUNT_OF(files); i++)
        scratch_write(files[i][0], files[i][1 + reloaded], strlen(files[i][1 + reloaded]));
    require(!cdb_load(scratch_path(""), NULL, NULL, &trees[reloaded]));
    return trees[reloaded];
}

/* What the daemon says */

static void on_log(ncs_log_level level, const char *line, void *user) {
    (void)level;
    (void)user;
    require_inert(line);
}

static const logger checked_log = {on_log, NULL, NCS_LOG_DEBUG};

static void on_response(void *to, const Ncs__Response *response) {
    peer *client = to;
    require(response->status != NCS_NO_MEMORY);
    if (response->status) require_inert(response->error);
    if (response->id) {
        client->answered = response->id;
        client->status = (ncs_status)response->status;
    }
    if (response->body_case != NCS__RESPONSE__BODY_REPORT || !*response->report->json) return;
    json_t *report = json_loads(response->report->json, JSON_REJECT_DUPLICATES, NULL);
    require(report);
    json_decref(report);
}

static void on_send(void *to, blob *head, blob *tail) {
    require(head && head->size <= FRAME_MAX_SIZE);
    delivery_header header;
    if (delivery_read_header(head, &header)) {
        static batch_map map;
        require(header.handle && tail && !batch_scan(tail, &map));
        return;
    }
    Ncs__Response *response = frame_to_response(head);
    require(response && !tail);
    on_response(to, response);
    ncs__response__free_unpacked(response, NULL);
}

static void on_dismiss(void *to, ncs_status status) {
    require(refused(status));
    ((peer *)to)->link = NULL;
}

static const char *peer_key(void *of) {
    if (!host.script->keys) return NULL;
    return ((peer *)of - host.peers) % 2 ? LESSER_KEY : FULL_KEY;
}

static bool had_channel(void *user, const char *name) {
    (void)user;
    (void)name;
    return host.crashes;
}

/* Its life */

static void start_engine(void) {
    const Fuzz__Script *script = host.script;
    /* Sessions are numbered from the instance, and small ones are easy to guess. */
    engine_options options = {.name = "default",
                              .instance = {{(uint8_t)(16 * host.crashes)}},
                              .memory = script->memory ? script->memory * KIB : 256 * MIB,
                              .disk = script->disk ? script->disk * KIB : UINT64_MAX,
                              .grace = 10 * SECOND,
                              .client_timeout = 60 * SECOND,
                              .max_connections = HOST_PEERS - 1};
    engine_host calls = {.send = on_send,
                         .dismiss = on_dismiss,
                         .had_channel = had_channel,
                         .peer_key = peer_key,
                         .log = &checked_log,
                         .durable = script->diskless ? NULL : &host.durable.storage};
    host.engine = engine_new(&options, &calls);
    require(host.engine && !engine_configure(host.engine, tree(host.reloaded), host.now));
    const storage_row *row;
    for (size_t i = 0; (row = disk_row(&host.durable, i)); i++) {
        if (row->key.kind == STORAGE_BATCH || !refused(engine_restore(host.engine, row, host.now)))
            continue;
        require(host.damaged);
        host.refused = true;
        return;
    }
    if (!script->diskless) engine_set_scratch(host.engine, &host.scratch.storage, 0);
    if (!script->diskless) engine_restored(host.engine, disk_used(&host.durable));
}

static bool finish_job(sim_disk *disk) {
    storage_job *job = disk_work(disk);
    if (job) engine_finish_job(host.engine, job, host.now);
    return job;
}

static void abandon_jobs(sim_disk *disk, bool write_lands) {
    do {
        disk->failing = 1;
        disk->applied = write_lands;
    } while (finish_job(disk));
    disk->failing = 0;
}

static void end_engine(bool write_lands) {
    abandon_jobs(&host.durable, write_lands);
    abandon_jobs(&host.scratch, false);
    engine_free(&host.engine);
    disk_clear(&host.scratch);
    for (size_t i = 0; i < HOST_PEERS; i++) host.peers[i].link = NULL;
}

void host_start(const Fuzz__Script *script) {
    host = (struct host){.script = script, .now = {1000 * SECOND, 1800000000 * SECOND}};
    disk_init(&host.durable);
    disk_init(&host.scratch);
    if (script->naming) {
        host.registry = registry_new(&(registry_host){on_response, on_dismiss, &checked_log,
                                                      HOST_PEERS - 1, peer_key, NULL});
        require(host.registry);
        registry_configure(host.registry, tree(false), host.now.steady);
    } else {
        start_engine();
    }
}

void host_stop(void) {
    end_engine(false);
    disk_clear(&host.durable);
    registry_free(&host.registry);
}

void host_crash(bool write_lands) {
    if (!host.engine) return;
    end_engine(write_lands);
    host.crashes++;
    start_engine();
}

void host_damage(const Fuzz__Damage *damage) {
    size_t count = host.durable.rows.size / sizeof(storage_row);
    if (!count) return;
    storage_row *row = (storage_row *)(void *)host.durable.rows.data + damage->row % count;
    blob **hit = damage->payload && row->payload ? &row->payload : &row->value, *old = *hit;
    /* Each row of this disk has a value, so an empty one stands for one that is lost. */
    *hit = damage->patch        ? patch_apply(damage->patch, old)
           : hit == &row->value ? blob_new(0)
                                : NULL;
    blob_release(old);
    row->damaged |= !damage->patch;
    host.damaged = true;
    host_crash(false);
}

bool host_is_running(void) {
    return !host.refused;
}

void host_reload(void) {
    host.reloaded = !host.reloaded;
    if (host.engine)
        require(!engine_configure(host.engine, tree(host.reloaded), host.now));
    else
        registry_configure(host.registry, tree(host.reloaded), host.now.steady);
}

void host_fail_jobs(uint32_t pattern) {
    host.durable.failing = host.scratch.failing = pattern;
}

void host_list_channels(buffer *bindings) {
    if (host.engine) engine_list_channels(host.engine, bindings);
}

bool host_is_empty(void) {
    if (!host.engine) return true;
    const directory *all = &host.engine->directory;
    const memory_budget *memory = &all->service->memory;
    return !table_count(&all->channels) && !memory->used && !memory->reserved && !memory->kept &&
           !memory->pinned && !all->backlogs.spilling &&
           !disk_row(&host.durable, disk_count(&host.durable, STORAGE_TOMBSTONE) +
                                        disk_count(&host.durable, STORAGE_PATTERN) +
                                        disk_count(&host.durable, STORAGE_HISTORY)) &&
           !disk_row(&host.scratch, 0);
}

/* Running */

peer *host_peer(uint32_t number) {
    return &host.peers[number % HOST_PEERS];
}

void host_receive(peer *from, blob *frame) {
    require(frame);
    void *added =
        host.engine
            ? (void *)engine_receive(host.engine, from, from->link, frame, host.now)
            : (void *)registry_receive(host.registry, from, from->link, frame, host.now.steady);
    if (added) from->link = added;
    blob_release(frame);
}

void host_disconnect(peer *gone) {
    if (gone->link && host.engine) engine_disconnect(host.engine, gone->link, host.now);
    if (gone->link && host.registry)
        registry_disconnect(host.registry, gone->link, host.now.steady);
    gone->link = NULL;
}

void host_settle(void) {
    size_t rounds = 0;
    do {
        require(rounds++ < MOST_ROUNDS);
        host.next_call = host.engine ? engine_advance(host.engine, host.now)
                                     : registry_advance(host.registry, host.now.steady);
    } while (host.next_call <= host.now.steady || finish_job(&host.durable) ||
             finish_job(&host.scratch));
}

void host_wait(int64_t nanoseconds) {
    int64_t end = host.now.steady + nanoseconds;
    host_settle();
    for (size_t wakings = 0; host.now.steady < end; wakings++) {
        int64_t step = (wakings < MOST_WAKINGS ? MIN(end, host.next_call) : end) - host.now.steady;
        host.now.steady += step;
        host.now.utc += step;
        host_settle();
    }
}
