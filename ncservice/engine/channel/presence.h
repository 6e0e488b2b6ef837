/* Presence: which suppliers a channel has, as its consumers are told. A supplier is present from
 * its attach until it closes or is lost. It is lost long before its place lapses, and joins again
 * if it returns after that. */
#ifndef ENGINE_PRESENCE_H
#define ENGINE_PRESENCE_H

#include "ncservice/engine/backlog/source.h"
#include "schemas/supplier_notice.h"

/* A broken connection is mended well within this. */
#define LOST_AFTER (2 * SECOND)

typedef struct presence_listener {
    list in_presence;
    /* It borrows the notice. A RESUMED also follows a first event, so no SILENT need precede it. */
    void (*notify)(struct presence_listener *self, const Ncs__SupplierNotice *notice);
} presence_listener;

typedef struct presence {
    backlog *backlog;
    const char *channel_name;
    const timer *grace; /* the channel's, which is set while clients return from a restart */
    int64_t created;    /* steady */
    list suppliers;     /* that are present */
    size_t count;
    list listeners;
    buffer
        closed; /* identities of the last suppliers to close, where a consumer may be returning */
} presence;

/* Who a supplier is. The strings are borrowed. */
typedef struct supplier_facts {
    identity identity;
    uint64_t number;
    const char *name, *host;
    uint32_t pid;
} supplier_facts;

/* One supplier's part. Start from {0}. */
typedef struct supplier_presence {
    list in_presence;
    presence *home; /* NULL until it has first attached */
    supplier_facts facts;
    int64_t joined, went_away; /* UTC */
    timer lost;
} supplier_presence;

void presence_init(presence *self, backlog *events, const char *channel_name, const timer *grace);
void presence_free(presence *self);

/* A supplier has attached; its connection has broken; it is being removed. */
void presence_attach(presence *self, supplier_presence *one, const supplier_facts *facts);
void presence_disconnect(supplier_presence *one);
void presence_remove(supplier_presence *one, bool closed, bool consumers_may_return);

/* Whether suppliers from before a start of the service may still be on their way. */
bool presence_is_unsure(const presence *self);
/* Whether that supplier is known to have closed in good order. */
bool presence_saw_close(const presence *self, const identity *who);

/* A notice that borrows from `facts`, which may be NULL for none. */
Ncs__SupplierNotice presence_notice(Ncs__SupplierNotice__Kind kind, const supplier_facts *facts,
                                    int64_t time);
/* Gives the notice a message, which says `what` of its supplier, or of the channel if it has none.
 * The message borrows `text`. */
void presence_describe(const presence *self, Ncs__SupplierNotice *notice, const char *what,
                       char text[ERROR_SIZE]);
/* Tells one listener, or with NULL all. */
void presence_tell(const presence *self, presence_listener *only,
                   const Ncs__SupplierNotice *notice);
/* Tells one listener of each supplier that is present, as PRESENT or as JOINED. For PRESENT it is
 * also told if there is none. */
void presence_list(const presence *self, presence_listener *to, Ncs__SupplierNotice__Kind kind);

#endif
