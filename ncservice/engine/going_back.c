/* Giving every stored consumer a gap, once for each time that the store went back. */
#include "ncservice/engine/going_back.h"

#include "ncservice/engine/channel/mark.h"
#include "ncservice/engine/roles/consumer/consumer.h"

#define CAUSE "the service's store has gone back in time, by a restore or by damage"

void going_back_tell(directory *all, const char *evidence) {
    log_write(all->service->host.log, NCS_LOG_WARNING,
              "the store has gone back in time: %s; its consumers are told of a gap", evidence);
    history_note_told(&all->history);
    TABLE_EACH (home, &all->channels, channel, in_directory) {
        /* On any other channel, the restart itself was a gap. */
        if (!home->backlog.keeps_events) continue;
        LIST_EACH (each, &home->by_kind[KIND_CONSUMER], consumer, base.member.in_channel) {
            if (!each->resumption.restored) continue;
            home->lost.gaps++;
            notices_add_gap(&each->notices, CAUSE);
        }
    }
}

void going_back_check(channel *home, const connection *client, const Ncs__Attach *attach) {
    if (!mark_is_beyond(home, attach->mark) ||
        history_told_since(&home->directory->history, attach->mark->run))
        return;
    failure evidence = failure_keep(
        fail(NCS_CONFLICT, "a client of channel \"%s\" (%s, pid %u) has seen a later state of it",
             home->name, client->host, client->pid));
    going_back_tell(home->directory, evidence.text);
}
