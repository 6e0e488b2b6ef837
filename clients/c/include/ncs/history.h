/* A history query reads the events that channels retain, merged by their times of acceptance, and
 * then ends. It is owed nothing and holds no backlog, and it needs the right Read or Subscribe.
 * One thread at a time may use a query. */
#ifndef NCS_HISTORY_H
#define NCS_HISTORY_H

#include <ncs/consumer.h>

typedef struct ncs_history ncs_history;

typedef struct ncs_history_options {
    size_t size;
    /* The events accepted at `from_time` or later, and before `until_time`. Both are nanoseconds
     * since 1970 UTC by the service's clock, as in ncs_event_accepted, or 0 for no bound. */
    int64_t from_time, until_time;
    const char *type;   /* may hold * wildcards; "*" */
    const char *domain; /* likewise */
    const char *filter; /* only events that it matches leave the service */
    /* In place of `type`: only this type, with its bodies unpacked for ncs_event_body. Those that
     * it cannot read, or would misread, are told as NCS_LOSS_UNREADABLE. */
    const ProtobufCMessageDescriptor *descriptor;
    /* Only the newest this many of the events that match, still the oldest first; 0 for all. */
    uint64_t last;
    /* For one channel: only the events after and before these positions (see ncs_event_position),
     * or 0 for no bound. Many events can share a time, so use these to read a page at a time. */
    uint64_t after, before;
    /* Reads the events that KeepLast holds in place of the retained ones. */
    bool kept;
    /* Tells what the answer lacks: with NCS_LOSS_GAP that the window reaches beyond what a channel
     * retains, that a channel retains nothing or that a pattern may match on a service that is
     * down, and with NCS_LOSS_DAMAGED of events that the service cannot read. It is called from
     * within ncs_history_open and ncs_history_next. Without it, each is logged as a warning. */
    ncs_loss_fn *on_loss;
    void *user;
} ncs_history_options;

/* `channels` is a name, a pattern or a list of those, as for ncs_consumer_open. A pattern covers
 * the channels that exist now and that the key may read. Events that are accepted after this call
 * are left out. NCS_NOT_FOUND if a named channel does not exist or nothing matches, and
 * NCS_UNSUPPORTED if none of the channels keeps such events. */
NCS_API ncs_status ncs_history_open(ncs_client *client, const char *channels,
                                    const ncs_history_options *options, ncs_history **history);

/* Gives the next event, which is borrowed until the next call, or NULL after the last. A wait for
 * a service lasts up to the client's timeout. After a failure, such as NCS_UNREACHABLE during a
 * restart, calling it again goes on from the same event. */
NCS_API ncs_status ncs_history_next(ncs_history *history, const ncs_event **event);

/* Frees it, and sets *history to NULL, which it may already be. It never waits. */
NCS_API void ncs_history_close(ncs_history **history);

#endif
