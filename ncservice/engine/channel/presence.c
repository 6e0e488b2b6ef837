/* Noticing that suppliers come and go, and telling the listeners. */
#include "ncservice/engine/channel/presence.h"

#include <stdio.h>

enum { MAX_CLOSED = 1024 };

void presence_init(presence *self, backlog *events, const char *channel_name, const timer *grace) {
    *self = (presence){.backlog = events,
                       .channel_name = channel_name,
                       .grace = grace,
                       .created = events->service->now.steady};
    list_init(&self->suppliers);
    list_init(&self->listeners);
}

void presence_free(presence *self) {
    buffer_free(&self->closed);
}

/* Telling */

Ncs__SupplierNotice presence_notice(Ncs__SupplierNotice__Kind kind, const supplier_facts *facts,
                                    int64_t time) {
    Ncs__SupplierNotice notice = NCS__SUPPLIER_NOTICE__INIT;
    notice.kind = kind;
    notice.time = time;
    if (!facts) return notice;
    notice.identity = WIRE_IDENTITY(facts->identity);
    notice.name = WIRE_TEXT(facts->name);
    notice.host = WIRE_TEXT(facts->host);
    notice.pid = facts->pid;
    return notice;
}

void presence_describe(const presence *self, Ncs__SupplierNotice *notice, const char *what,
                       char text[ERROR_SIZE]) {
    if (supplier_notice_is_about(notice, (identity){0}))
        snprintf(text, ERROR_SIZE, "channel \"%s\" %s", self->channel_name, what);
    else
        snprintf(text, ERROR_SIZE, "supplier \"%s\" (%s, pid %u) of channel \"%s\" %s",
                 notice->name, notice->host, notice->pid, self->channel_name, what);
    notice->message = text;
}

void presence_tell(const presence *self, presence_listener *only,
                   const Ncs__SupplierNotice *notice) {
    if (only)
        only->notify(only, notice);
    else if (!self->backlog->closing)
        LIST_EACH (each, &self->listeners, presence_listener, in_presence)
            each->notify(each, notice);
}

static void tell(const presence *self, presence_listener *only, Ncs__SupplierNotice__Kind kind,
                 const supplier_facts *facts, int64_t time) {
    static const char *const words[] = {
        [NOTICE_KIND(PRESENT)] = "is present",
        [NOTICE_KIND(JOINED)] = "has joined",
        [NOTICE_KIND(CLOSED)] = "has closed",
        [NOTICE_KIND(LOST)] = "is lost: it left without closing",
    };
    if (!only && list_is_empty(&self->listeners)) return;
    char text[ERROR_SIZE];
    Ncs__SupplierNotice notice = presence_notice(kind, facts, time);
    notice.present = self->count;
    presence_describe(self, &notice, facts ? words[kind] : "has no supplier", text);
    presence_tell(self, only, &notice);
}

void presence_list(const presence *self, presence_listener *to, Ncs__SupplierNotice__Kind kind) {
    LIST_EACH (each, &self->suppliers, supplier_presence, in_presence)
        tell(self, to, kind, &each->facts, each->joined);
    if (!self->count && kind == NOTICE_KIND(PRESENT))
        tell(self, to, kind, NULL, self->backlog->service->now.utc);
}

/* Coming and going */

static void leave(supplier_presence *one, Ncs__SupplierNotice__Kind kind, int64_t time) {
    timer_cancel(&one->home->backlog->service->timers, &one->lost);
    if (!list_is_linked(&one->in_presence)) return;
    list_remove(&one->in_presence);
    one->home->count--;
    tell(one->home, NULL, kind, &one->facts, time);
}

static void on_lost(timer *fired) {
    supplier_presence *one = OWNER_OF(fired, supplier_presence, lost);
    runtime *service = one->home->backlog->service;
    if (timer_overslept(fired, service->now.steady) || service->stopping)
        runtime_set_timer(service, fired, LOST_AFTER);
    else
        leave(one, NOTICE_KIND(LOST), one->went_away);
}

void presence_attach(presence *self, supplier_presence *one, const supplier_facts *facts) {
    runtime *service = self->backlog->service;
    one->home = self;
    one->facts = *facts;
    one->lost.fire = on_lost;
    timer_cancel(&service->timers, &one->lost);
    if (list_is_linked(&one->in_presence)) return;
    list_append(&self->suppliers, &one->in_presence);
    self->count++;
    one->joined = service->now.utc;
    tell(self, NULL, NOTICE_KIND(JOINED), facts, one->joined);
}

void presence_disconnect(supplier_presence *one) {
    /* A return that is refused does not put the verdict off. */
    if (!list_is_linked(&one->in_presence) || timer_is_set(&one->lost)) return;
    runtime *service = one->home->backlog->service;
    one->went_away = service->now.utc;
    runtime_set_timer(service, &one->lost, LOST_AFTER);
}

static void remember_close(buffer *closed, const identity *who) {
    if (closed->size == MAX_CLOSED * sizeof *who) {
        closed->size /= 2;
        memcpy(closed->data, closed->data + closed->size, closed->size);
    }
    buffer_append(closed, who, sizeof *who);
    closed->failed = false;
}

void presence_remove(supplier_presence *one, bool closed, bool consumers_may_return) {
    if (!one->home) return;
    if (closed && consumers_may_return) remember_close(&one->home->closed, &one->facts.identity);
    leave(one, closed ? NOTICE_KIND(CLOSED) : NOTICE_KIND(LOST), one->went_away);
}

bool presence_saw_close(const presence *self, const identity *who) {
    for (size_t at = 0; at < self->closed.size; at += sizeof *who)
        if (memcmp(self->closed.data + at, who, sizeof *who) == 0) return true;
    return false;
}

bool presence_is_unsure(const presence *self) {
    return timer_is_set(self->grace) ||
           self->backlog->service->now.steady - self->created < LOST_AFTER;
}
