/* Starts, harms and heals the soak's daemons. */
#include "tests/soak/servers.h"

#include "base/units.h"
#include "tests/soak/audit.h"
#include "tests/soak/gauge.h"
#include "tests/soak/journal.h"
#include "tests/soak/rights.h"
#include "tests/soak/tally.h"
#include "tests/system/etcd_nodes.h"
#include "tests/system/relay.h"
#include "tests/system/shimmed_disk.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define GRACE "20s" /* also the client timeout */
#define MEMORY "2M"
/* The budget, and the program with its SQLite caches and connections. */
enum { MOST_SERVICE_MEMORY = (2 + 46) << 20 };

typedef struct server {
    child process;                    /* first, as its callback is given this */
    const char *endpoints[2], *front; /* naming has none of these */
    const char *data, *files;
    relay *relay;
    int64_t heal_at, mend_at; /* for the process, and for the relay if that is not 0 */
    bool active;              /* of an instance, by its log */
} server;

static server servers[SERVERS] = {{.process.name = "steady"},
                                  {.process.name = "mortal"},
                                  {.process.name = "instance1"},
                                  {.process.name = "instance2"},
                                  {.process.name = "naming"}};
static site *home;
static etcd_nodes *etcd;
static const char *etcd_files;
static int last_active = REPLICATED;
static uint32_t terms;
static disk_control *disk;
static int64_t disk_mends_at;

static int service_of(int index) {
    return index == SECOND_INSTANCE ? REPLICATED : index;
}

static void note_restart(int service, bool died) {
    audit_note_grace(service, now_ms() + 2 * LONGEST_FAULT_MS + GRACE_MS);
    for (size_t i = 0; i < KINDS; i++)
        history_service_restarted(&channels[(size_t)service * KINDS + i], died);
}

/* A term may also end unasked, on a loaded machine, so the log is what tells. */
static void take_instance_log(child *running, const char *line) {
    server *self = (server *)running;
    if (strstr(line, "no longer active")) self->active = false;
    if (!strstr(line, "active, for term")) return;
    self->active = true;
    tally_add(FAIL_OVERS, terms && self != &servers[last_active]);
    last_active = (int)(self - servers);
    if (terms++) note_restart(REPLICATED, true);
}

static void start(int index) {
    server *self = &servers[index];
    if (index == NAMING) {
        child_start(&self->process,
                    ARGS("bin/ncnaming", "--listen", home->naming_endpoint, "--cdb", home->cdb));
        return;
    }
    /* Now and then it comes back where its clients have to ask naming for it. */
    bool moves = index == MORTAL && pick(3) == 0;
    int service = service_of(index);
    child_start(&self->process,
                ARGS("bin/ncservice", "--name", service_names[service], "--listen",
                     self->endpoints[moves], "--advertise",
                     moves ? self->endpoints[1] : self->front, "--naming", home->naming_endpoint,
                     "--cdb", home->cdb, "--data", self->data, "--memory", MEMORY, "--disk", "512M",
                     "--grace", GRACE, "--client-timeout", GRACE,
                     service == REPLICATED ? "--etcd" : NULL, etcd->urls));
}

static void end(int index, int signal_number) {
    /* The shim leaves no room at all, where a real disk has the service's reserve. */
    if (index == MORTAL) mend_disk(disk);
    child_end(&servers[index].process, signal_number);
    servers[index].active = false;
    if (index < REPLICATED) note_restart(index, signal_number != SIGTERM);
}

void servers_create(site *s, const char *folder) {
    static const char *const etcd_flags[] = {"--snapshot-count=1000", "--max-wals=2", NULL};
    home = s;
    etcd = etcd_nodes_start(1, etcd_flags);
    site_defer(s, STAGE_MEMORY, etcd_nodes_end, etcd);
    etcd_files = site_format(s, "%s/0/member/snap", etcd->folder);
    disk = shimmed_disk_begin(s);
    const char *shim = site_format(s, "LD_PRELOAD=%s", getenv("LD_PRELOAD"));
    shimmed_disk_end();
    for (int i = 0; i < SERVERS; i++) {
        server *self = &servers[i];
        child_adopt(s, &self->process);
        self->process.environment[0] = rights_key_setting(i == NAMING ? "naming" : "service");
        if (i == NAMING) continue;
        if (service_of(i) == REPLICATED)
            self->process.on_log = take_instance_log;
        else
            self->process.environment[1] = shim;
        self->data = site_format(s, "%s/%s", folder, self->process.name);
        self->files = site_format(s, "%s/%s", self->data, service_names[service_of(i)]);
        for (size_t each = 0; each < 2; each++) self->endpoints[each] = site_reserve_endpoint(s);
        self->front = site_reserve_endpoint(s);
        self->relay = relay_start(s, self->front, self->endpoints[0]);
    }
}

void servers_stop(void) {
    for (int i = 0; i < SERVERS; i++) end(i, servers[i].process.ready ? SIGTERM : SIGKILL);
}

void servers_heal(int64_t now, bool may_kill) {
    if (now >= disk_mends_at) mend_disk(disk);
    for (int i = 0; i < SERVERS; i++) {
        server *self = &servers[i];
        if (child_died(&self->process)) end(i, SIGKILL);
        if (self->mend_at && now >= self->mend_at) {
            /* With what was dropped unanswered, which a kill alone would seldom catch. */
            if (i == MORTAL && may_kill && pick(2)) servers_kill(i, pick(2) ? SIGTERM : SIGKILL, 0);
            journal_note("CUT %s", self->process.name);
            relay_cut(self->relay, RELAY_PASS);
            self->mend_at = 0;
        }
        if (now >= self->heal_at) child_freeze(&self->process, false);
        if (now >= self->heal_at && !self->process.pid) start(i);
    }
}

bool servers_are_up(void) {
    for (int i = 0; i < SERVERS; i++)
        if (!servers[i].process.ready) return false;
    return servers[REPLICATED].active != servers[SECOND_INSTANCE].active;
}

int servers_active_instance(void) {
    return last_active;
}

uint32_t servers_terms(void) {
    return terms;
}

void servers_reload_standby(void) {
    const child *standby =
        &servers[last_active == REPLICATED ? SECOND_INSTANCE : REPLICATED].process;
    if (standby->ready) kill(standby->pid, SIGHUP);
}

void servers_kill(int index, int signal_number, int64_t until) {
    /* Until it is ready, it may not have its signal handlers. */
    if (!servers[index].process.pid || (signal_number != SIGKILL && !servers[index].process.ready))
        return;
    end(index, signal_number);
    servers[index].heal_at = until;
    tally_add(signal_number == SIGKILL ? KILLS : CLEAN_STOPS, 1);
}

void servers_freeze(int index, int64_t until) {
    server *self = &servers[index];
    if (self->heal_at < until) self->heal_at = until;
    tally_add(FREEZES, !self->process.frozen);
    child_freeze(&self->process, true);
}

void servers_break_connections(int index, int64_t until) {
    static const char *const modes[] = {"CUT", "DROP TO", "DROP FROM", "REFUSE"};
    static const relay_mode of_relay[] = {RELAY_PASS, RELAY_DROP_TO_SERVICE, RELAY_DROP_TO_CLIENTS,
                                          RELAY_REFUSE};
    server *self = &servers[index];
    if (self->mend_at) return;
    uint32_t chosen = pick(4);
    relay_mode mode = of_relay[chosen];
    journal_note("%s %s", modes[chosen], self->process.name);
    if (mode == RELAY_PASS || mode == RELAY_REFUSE)
        relay_cut(self->relay, mode);
    else
        relay_set(self->relay, mode);
    if (mode != RELAY_PASS) self->mend_at = until;
    tally_add(CUTS, 1);
}

void servers_fill_disk(void (*wait)(void), int64_t lasting_ms) {
    journal_note("FULL DISK");
    int failed = disk->failed;
    disk_mends_at = INT64_MAX;
    disk->write_error = ENOSPC;
    SOAK_AWAIT(wait, disk->failed > failed);
    disk_mends_at = now_ms() + lasting_ms;
    tally_add(FULL_DISKS, 1);
}

void servers_shape_links(void) {
    for (server *self = servers; self < servers + NAMING; self++) {
        bool slow = pick(2);
        int delay_ms = slow ? (int)pick(30) : 0, rate = slow ? 200000 << pick(5) : 0;
        journal_note("LINK %s %d ms %d B/s", self->process.name, delay_ms, rate);
        relay_shape(self->relay, delay_ms, rate);
    }
}

void servers_leave_half_open(int index) {
    journal_note("HALF-OPEN %s", servers[index].process.name);
    relay_forget(servers[index].relay);
    tally_add(HALF_OPENS, 1);
}

void servers_close_half_open(void) {
    for (int i = 0; i < NAMING; i++) relay_close_forgotten(servers[i].relay);
}

void servers_read_gauges(void) {
    for (int i = 0; i < SERVERS; i++) {
        const child *running = &servers[i].process;
        if (!running->ready) continue;
        gauge_descriptors(running);
        uint64_t memory = gauge_memory(running);
        if (i == NAMING) continue;
        gauge_disk(running->name, servers[i].files);
        if (memory > MOST_SERVICE_MEMORY)
            journal_fault("promise 4", "%s takes %s", running->name, format_size(memory).text);
    }
    /* These two show what the instances leave behind: connections, keys and history. */
    gauge_descriptors(&(child){"etcd", .pid = etcd->nodes[0].pid});
    gauge_disk("etcd", etcd_files);
}
