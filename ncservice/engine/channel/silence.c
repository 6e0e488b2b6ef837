/* Timing expectations. An event only notes the time. The timer finds that out when it fires, and
 * sets itself again, so it costs one operation for each interval. */
#include "ncservice/engine/channel/silence.h"

#include <stdio.h>
#include <strings.h>

#include "base/units.h"

/* What is overdue gets this long, in which the service reads whatever has already arrived. */
#define LAST_CHANCE (50 * MILLISECOND)
#define RECHECK_INTERVAL (250 * MILLISECOND)

#define REPLACED "has been replaced by a namesake that publishes"

enum { MAX_ABSENT = 1024 };

typedef struct expectation {
    table_node in_supplier;
    list in_silence; /* among the unnamed or the absent */
    silence *home;
    supplier_silence *supplier; /* while that is connected */
    supplier_facts facts;       /* with its own strings; `name` is NULL if it names no supplier */
    struct expectation *of_type, *of_channel; /* the unnamed ones that it meets, or NULL */

    int64_t interval;   /* 0 if it is not judged */
    moment last;        /* of its last event, or of when it began */
    int64_t not_before; /* no verdict comes earlier */
    int64_t arrived;    /* at its first event, until it has replaced a namesake; otherwise 0 */
    bool heard;         /* it has had an event */
    bool overdue, silent;
    timer timer;
    char type[]; /* empty for the channel as a whole */
} expectation;

static runtime *service_of(const silence *self) {
    return self->presence->backlog->service;
}

/* Settings */

/* A full name counts before a short one, and both ignore case. NULL if the type has no entry. */
static const event_settings *entry_of(const settings *values, const char *type) {
    const char *dot = strrchr(type, '.');
    const event_settings *found = NULL;
    for (size_t i = 0; i < values->event_count; i++) {
        if (strcasecmp(values->events[i].type, type) == 0) return &values->events[i];
        if (dot && strcasecmp(values->events[i].type, dot + 1) == 0) found = &values->events[i];
    }
    return found;
}

static int64_t interval_of(const silence *self, const char *type, bool names_supplier) {
    const settings *values = self->presence->backlog->settings;
    const event_settings *own = entry_of(values, type);
    if (own) return own->expected_interval;
    return names_supplier || !*type ? values->expected_interval : 0;
}

bool silence_is_configured(const settings *values) {
    for (size_t i = 0; i < values->event_count; i++)
        if (values->events[i].expected_interval) return true;
    return values->expected_interval;
}

bool silence_is_judged(const silence *self, const Ncs__SupplierNotice *notice) {
    return interval_of(self, notice->type, !supplier_notice_is_about(notice, (identity){0}));
}

/* Telling */

static Ncs__SupplierNotice notice_of(const expectation *self, const char *what, char *text) {
    const silence *home = self->home;
    Ncs__SupplierNotice notice =
        presence_notice(self->silent ? NOTICE_KIND(SILENT) : NOTICE_KIND(RESUMED),
                        self->facts.name ? &self->facts : NULL,
                        self->silent ? self->last.utc : service_of(home)->now.utc);
    notice.type = WIRE_TEXT(self->type);
    const char *type = *self->type ? self->type : "events";
    char words[ERROR_SIZE];
    if (self->silent)
        snprintf(words, sizeof words, "is silent: %s %s since %s; its ExpectedInterval is %s",
                 self->facts.name ? "it has published no" : "no supplier has published", type,
                 format_time(self->last.utc).text, format_duration(self->interval).text);
    else
        snprintf(words, sizeof words, "%s %s", what, type);
    presence_describe(home->presence, &notice, words, text);
    return notice;
}

/* `what` says why it is no longer silent, and is followed by the type. */
static void tell(const expectation *self, presence_listener *only, const char *what) {
    if (!only && list_is_empty(&self->home->presence->listeners)) return;
    char text[ERROR_SIZE];
    Ncs__SupplierNotice notice = notice_of(self, what, text);
    presence_tell(self->home->presence, only, &notice);
}

static void end_silence(expectation *self, const char *what) {
    if (!self->silent) return;
    self->silent = false;
    tell(self, NULL, what);
}

static void visit(const silence *self, void (*action)(expectation *, void *), void *user) {
    LIST_EACH (each, &self->unnamed, expectation, in_silence) action(each, user);
    LIST_EACH (each, &self->absent, expectation, in_silence) action(each, user);
    LIST_EACH (one, &self->suppliers, supplier_silence, in_silence)
        TABLE_EACH (each, &one->expectations, expectation, in_supplier) action(each, user);
}

static void list_one(expectation *self, void *to) {
    if (self->silent || self->heard) tell(self, to, "has resumed with");
}

void silence_list(const silence *self, presence_listener *to) {
    visit(self, list_one, to);
}

static void report_one(expectation *self, void *user) {
    if (!self->silent) return;
    json_t **all = user;
    const supplier_facts *who = &self->facts;
    json_t *report = json_pack(
        "{so ss? ss? so ss? ss sf}", "id",
        who->name ? json_integer((json_int_t)who->number) : json_null(), "supplier", who->name,
        "host", who->host, "pid", who->name ? json_integer(who->pid) : json_null(), "type",
        *self->type ? self->type : NULL, "since", format_time(self->last.utc).text, "interval",
        (double)self->interval / SECOND);
    if (json_array_append_new(*all, report) == 0) return;
    json_decref(*all);
    *all = NULL;
}

json_t *silence_report(const silence *self) {
    json_t *all = json_array();
    visit(self, report_one, &all);
    return all;
}

/* Judging */

static void unlink_expectation(expectation *self) {
    if (self->supplier) table_remove(&self->supplier->expectations, &self->in_supplier);
    self->home->absent_count -= self->facts.name && list_is_linked(&self->in_silence);
    list_remove(&self->in_silence);
    self->supplier = NULL;
}

static void free_expectation(expectation *self) {
    unlink_expectation(self);
    timer_cancel(&service_of(self->home)->timers, &self->timer);
    free(self);
}

static void forget(expectation *self, const char *what) {
    end_silence(self, what);
    free_expectation(self);
}

static void arm(expectation *self) {
    if (!self || self->silent) return;
    self->overdue = false;
    int64_t due = MAX(clock_after(self->last.steady, self->interval), self->not_before);
    const runtime *service = service_of(self->home);
    timer_set(&service_of(self->home)->timers, &self->timer,
              self->interval ? MAX(due, service->now.steady) : NEVER);
}

static bool has_supplier(const expectation *unnamed) {
    LIST_EACH (one, &unnamed->home->suppliers, supplier_silence, in_silence)
        TABLE_EACH (each, &one->expectations, expectation, in_supplier)
            if (each->of_type == unnamed || each->of_channel == unnamed) return true;
    return false;
}

/* When its interval began: at its last event, or when its excuse ended. NEVER while one lasts. */
static int64_t interval_start(const expectation *self) {
    int64_t start = self->last.steady;
    if (self->supplier) return MAX(start, self->supplier->held_until);
    if (self->facts.name) return start;
    if (presence_is_unsure(self->home->presence)) return NEVER;
    LIST_EACH (one, &self->home->suppliers, supplier_silence, in_silence)
        start = MAX(start, one->held_until);
    return start;
}

static void on_due(timer *fired) {
    expectation *self = OWNER_OF(fired, expectation, timer);
    silence *home = self->home;
    runtime *service = service_of(home);
    int64_t now = service->now.steady;
    if (self->silent) {
        forget(self, "is no longer expected to publish");
        return;
    }
    /* The supplier's leaving sets the timer again. */
    if (!self->facts.name && has_supplier(self)) return;
    if (timer_overslept(fired, now)) home->calm_until = now + LOST_AFTER;
    int64_t start = service->stopping ? NEVER : interval_start(self);
    int64_t due = start == NEVER ? now + RECHECK_INTERVAL : clock_after(start, self->interval);
    due = MAX(due, MAX(self->not_before, home->calm_until));
    bool had_chance = self->overdue && now - fired->at < RECHECK_INTERVAL;
    self->overdue = due <= now;
    if (!self->overdue || !had_chance) {
        timer_set(&service->timers, fired, self->overdue ? now + LAST_CHANCE : due);
        return;
    }
    self->silent = true;
    if (self->facts.name && !self->supplier) runtime_set_timer(service, fired, ABSENT_MEMORY);
    tell(self, NULL, NULL);
}

static void hear(expectation *self) {
    if (!self) return;
    self->last = service_of(self->home)->now;
    self->overdue = false;
    if (self->heard && !self->silent) return;
    self->heard = true;
    self->silent = false;
    arm(self);
    if (self->interval) tell(self, NULL, "has resumed with");
}

/* Making expectations. One that finds no memory is made at the next event or reload. */

static expectation *new_expectation(silence *home, const char *type, const supplier_facts *facts) {
    size_t size = strlen(type) + 1 + (facts ? strlen(facts->name) + strlen(facts->host) + 2 : 0);
    expectation *self = malloc(sizeof *self + size);
    if (!self) return NULL;
    *self = (expectation){.home = home, .last = service_of(home)->now, .timer.fire = on_due};
    char *name = stpcpy(self->type, type) + 1;
    if (!facts) return self;
    char *host = stpcpy(name, facts->name) + 1;
    stpcpy(host, facts->host);
    self->facts = (supplier_facts){facts->identity, facts->number, name, host, facts->pid};
    return self;
}

static expectation *find_unnamed(const silence *self, const char *type) {
    LIST_EACH (each, &self->unnamed, expectation, in_silence)
        if (strcasecmp(each->type, type) == 0) return each;
    return NULL;
}

static void link_to_unnamed(expectation *self) {
    const event_settings *own = entry_of(self->home->presence->backlog->settings, self->type);
    self->of_type = own && self->interval ? find_unnamed(self->home, own->type) : NULL;
    self->of_channel = self->interval ? find_unnamed(self->home, "") : NULL;
}

/* What that supplier left behind; or else, with `by_name`, what a namesake did. */
static expectation *find_absent(const supplier_silence *one, const char *type, bool by_name) {
    expectation *namesake = NULL;
    LIST_EACH (each, &one->home->absent, expectation, in_silence) {
        if (strcmp(each->type, type) != 0) continue;
        if (identity_equal(&each->facts.identity, &one->facts->identity)) return each;
        if (!by_name || strcmp(each->facts.name, one->facts->name) != 0) continue;
        if (!namesake || strcmp(each->facts.host, one->facts->host) == 0) namesake = each;
    }
    return namesake;
}

static expectation *open_expectation(supplier_silence *one, uint32_t offer_id, bool has_event) {
    const char *type = ncs_type_name(offer_type(&one->source->offers[offer_id]));
    expectation *self = table_find_text(&one->expectations, type);
    if (self) return self;
    self = new_expectation(one->home, type, one->facts);
    if (!self ||
        !table_add(&one->expectations, &self->in_supplier, self, self->type, strlen(type))) {
        free(self);
        return NULL;
    }
    self->supplier = one;
    self->interval = interval_of(one->home, type, true);
    link_to_unnamed(self);
    expectation *old = find_absent(one, type, has_event);
    if (old && identity_equal(&old->facts.identity, &self->facts.identity)) {
        self->not_before = clock_after(self->last.steady, MIN(self->interval, LOST_AFTER));
        self->last = old->last;
        self->heard = old->heard;
        self->silent = old->silent;
        free_expectation(old);
    } else if (old) {
        forget(old, REPLACED);
    } else if (has_event) {
        self->arrived = self->last.steady;
    }
    arm(self);
    return self;
}

static void expect_published(supplier_silence *one) {
    if (list_is_empty(&one->home->unnamed)) return;
    for (uint32_t i = 0; i < one->source->offer_count; i++)
        if (one->source->offers[i].published) open_expectation(one, i, false);
}

/* Suppliers */

void silence_attach(silence *self, supplier_silence *one, const supplier_facts *facts,
                    source *from) {
    one->home = self;
    one->facts = facts;
    one->source = from;
    list_append(&self->suppliers, &one->in_silence);
    expect_published(one);
}

void silence_note_batch(supplier_silence *one, const batch_map *map) {
    for (uint32_t i = 0; i < (map->one_offer ? 1 : map->header.count); i++) {
        one->source->offers[map->offers[i]].published = true;
        if (list_is_empty(&one->home->unnamed) || (i && map->offers[i] == map->offers[i - 1]))
            continue;
        expectation *met = open_expectation(one, map->offers[i], true);
        if (!met) continue;
        hear(met);
        hear(met->of_type);
        hear(met->of_channel);
    }
}

/* A namesake that began to publish the type after that one had stopped, as when a frozen program is
 * started again before it is killed. */
static expectation *find_successor(const expectation *old) {
    LIST_EACH (one, &old->home->suppliers, supplier_silence, in_silence) {
        if (strcmp(one->facts->name, old->facts.name) != 0) continue;
        expectation *candidate = table_find_text(&one->expectations, old->type);
        if (candidate && candidate->arrived > old->last.steady) return candidate;
    }
    return NULL;
}

/* A supplier that may return at once draws no verdict until it is lost. */
void silence_disconnect(supplier_silence *one, bool closed) {
    silence *home = one->home;
    if (!list_is_linked(&one->in_silence)) return;
    list_remove(&one->in_silence);
    runtime *service = service_of(home);
    TABLE_EACH (each, &one->expectations, expectation, in_supplier) {
        expectation *affected[] = {each, each->of_type, each->of_channel};
        for (size_t i = 0; i < COUNT_OF(affected); i++) {
            if (affected[i] && !closed) affected[i]->not_before = service->now.steady + LOST_AFTER;
            arm(affected[i]);
        }
        if (closed || !each->interval) {
            free_expectation(each);
            continue;
        }
        expectation *successor = find_successor(each);
        if (successor) {
            successor->arrived = 0;
            forget(each, REPLACED);
            continue;
        }
        unlink_expectation(each);
        list_append(&home->absent, &each->in_silence);
        home->absent_count++;
        if (each->silent) runtime_set_timer(service, &each->timer, ABSENT_MEMORY);
    }
    LIST_EACH (oldest, &home->absent, expectation, in_silence) {
        if (home->absent_count <= MAX_ABSENT) break;
        forget(oldest, "is no longer expected to publish");
    }
}

/* Life */

void silence_init(silence *self, presence *suppliers) {
    *self = (silence){.presence = suppliers};
    list_init(&self->unnamed);
    list_init(&self->absent);
    list_init(&self->suppliers);
    silence_configure(self);
}

static void free_one(expectation *self, void *user) {
    (void)user;
    free_expectation(self);
}

void silence_free(silence *self) {
    visit(self, free_one, NULL);
}

static void add_unnamed(silence *self, const char *type) {
    if (!interval_of(self, type, false) || find_unnamed(self, type)) return;
    expectation *added = new_expectation(self, type, NULL);
    if (added) list_insert_before(&self->unnamed, &added->in_silence);
}

/* The unnamed come first, so the others link to those that stay. */
static void reconfigure_one(expectation *self, void *user) {
    (void)user;
    int64_t interval = interval_of(self->home, self->type, self->facts.name);
    int64_t now = service_of(self->home)->now.steady;
    if (!interval) {
        forget(self, "no longer has an ExpectedInterval for");
        return;
    }
    if (interval < self->interval) self->not_before = MAX(self->not_before, now + interval);
    self->interval = interval;
    if (now - self->last.steady < interval)
        end_silence(self, "is within its new ExpectedInterval for");
    if (self->facts.name) link_to_unnamed(self);
    arm(self);
}

void silence_configure(silence *self) {
    const settings *values = self->presence->backlog->settings;
    add_unnamed(self, "");
    for (size_t i = 0; i < values->event_count; i++) add_unnamed(self, values->events[i].type);
    visit(self, reconfigure_one, NULL);
    LIST_EACH (each, &self->suppliers, supplier_silence, in_silence) expect_published(each);
}
