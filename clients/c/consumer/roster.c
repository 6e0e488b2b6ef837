/* Keeping the last notice of each supplier and silence, and passing notices to the program. */
#include "clients/c/consumer/roster.h"

#include <stdio.h>

#include "clients/c/core/callbacks.h"
#include "schemas/supplier_notice.h"

/* The service sends 256 ahead. */
enum { CONFIRM_EVERY = 64 };

_Static_assert((int)NCS_SUPPLIER_PRESENT == (int)NOTICE_KIND(PRESENT) &&
                   (int)NCS_SUPPLIER_RESUMED == (int)NOTICE_KIND(RESUMED),
               "ncs_supplier_change and the kinds on the wire must be numbered alike");

typedef struct roster_entry {
    table_node in_table;
    Ncs__SupplierNotice *notice;
    size_t key_size;
    uint8_t key[]; /* the identity, and then the type */
} roster_entry;

const char *ncs_supplier_change_name(ncs_supplier_change kind) {
    static const char *const names[] = {"unknown", "present", "joined", "closed",
                                        "lost",    "silent",  "resumed"};
    return names[(unsigned)kind < COUNT_OF(names) ? kind : 0];
}

static roster_entry *new_entry(const Ncs__SupplierNotice *notice) {
    identity who = supplier_notice_subject(notice);
    size_t length = strlen(notice->type);
    roster_entry *made = calloc(1, sizeof *made + sizeof who + length);
    if (!made || !(made->notice = supplier_notice_copy(notice))) {
        free(made);
        return NULL;
    }
    *made->notice->message = '\0'; /* the service has no use for it */
    made->key_size = sizeof who + length;
    memcpy(made->key, &who, sizeof who);
    memcpy(made->key + sizeof who, notice->type, length);
    return made;
}

static void free_entry(table *from, roster_entry *old) {
    if (!old) return;
    table_remove(from, &old->in_table);
    free(old->notice);
    free(old);
}

void roster_free(roster *self) {
    TABLE_EACH (each, &self->suppliers, roster_entry, in_table) free_entry(&self->suppliers, each);
    TABLE_EACH (each, &self->silences, roster_entry, in_table) free_entry(&self->silences, each);
}

/* Attaching */

Ncs__Roster *roster_for_attach(const roster *self) {
    size_t count = table_count(&self->suppliers) + table_count(&self->silences);
    Ncs__Roster *out = malloc(sizeof *out + count * sizeof(void *));
    if (!out) return NULL;
    ncs__roster__init(out);
    out->received = self->received;
    out->known = (Ncs__SupplierNotice **)(out + 1);
    TABLE_EACH (each, &self->suppliers, roster_entry, in_table)
        out->known[out->n_known++] = each->notice;
    TABLE_EACH (each, &self->silences, roster_entry, in_table)
        out->known[out->n_known++] = each->notice;
    return out;
}

void roster_note_attached(roster *self, const Ncs__Attached *answer) {
    if (self->on_supplier && self->is_taken && !answer->takes_roster)
        client_log(self->base->client, NCS_LOG_ERROR,
                   "the service of channel \"%s\" is now too old to tell of suppliers; upgrade it",
                   self->base->channel);
    self->is_taken = answer->takes_roster;
}

/* Notices */

ncs_status roster_receive(roster *self, inbox *items, Ncs__Response **sent) {
    Ncs__SupplierNotice *notice = (*sent)->supplier_notice;
    identity who = supplier_notice_subject(notice);
    int kind = notice->kind;
    bool of_silence = kind == NOTICE_KIND(SILENT) || kind == NOTICE_KIND(RESUMED);
    table *entries = of_silence ? &self->silences : &self->suppliers;
    roster_entry *added = new_entry(notice);
    if (!added) return fail_memory();
    roster_entry *known = table_find(entries, added->key, added->key_size);
    if (kind == NOTICE_KIND(CLOSING)) {
        if (known) known->notice->kind = notice->kind;
        if (known) known->notice->time = notice->time;
        free_entry(entries, added);
        return NCS_OK;
    }

    bool begins = kind == NOTICE_KIND(SILENT) || kind == NOTICE_KIND(JOINED) ||
                  (kind == NOTICE_KIND(PRESENT) && notice->present);
    bool keeps = begins && !known;
    ncs_status status =
        keeps && !table_add(entries, &added->in_table, added, added->key, added->key_size)
            ? fail_memory()
            : inbox_add_notice(items, sent);
    if (status || !keeps) free_entry(entries, added);
    if (status) return status;
    if (kind == NOTICE_KIND(CLOSED) || kind == NOTICE_KIND(LOST) || kind == NOTICE_KIND(RESUMED))
        free_entry(entries, known);
    if (kind == NOTICE_KIND(CLOSED))
        TABLE_EACH (each, &self->silences, roster_entry, in_table)
            if (supplier_notice_is_about(each->notice, who)) free_entry(&self->silences, each);
    if (kind != NOTICE_KIND(PRESENT)) notice->present = table_count(&self->suppliers);
    self->received++;
    return NCS_OK;
}

void roster_report(roster *self, const Ncs__SupplierNotice *notice) {
    const attachment *base = self->base;
    identity who = supplier_notice_subject(notice);
    identity_text id = identity_format(&who);
    bool named = !identity_equal(&who, &(identity){0});
    ncs_supplier_notice told = {
        .kind = (ncs_supplier_change)notice->kind,
        .pid = notice->pid,
        .channel = base->channel,
        .supplier = named ? notice->name : NULL,
        .host = named ? notice->host : NULL,
        .id = named ? id.text : NULL,
        .type = *notice->type ? notice->type : NULL,
        .time = notice->time,
        .present = notice->present,
        .missed = notice->missed,
        .message = notice->message,
    };
    client_unlock(base->client);
    if (self->on_supplier) self->on_supplier(&told, base->user);
    client_lock(base->client);
    if (++self->told % CONFIRM_EVERY || base->phase != PHASE_ATTACHED) return;
    Ncs__Request request = NCS__REQUEST__INIT;
    request.handle = base->handle;
    SET_REQUEST(request, suppliers_told, SUPPLIERS_TOLD, self->told);
    connection_tell(base->connection, &request);
}
