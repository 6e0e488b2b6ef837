/* Telling a consumer what it must know besides events. Each notice states a total or a standing
 * fact, so one that is lost with its connection is made good by sending it again. */
#ifndef ENGINE_NEWS_H
#define ENGINE_NEWS_H

#include "ncservice/engine/channel/subscriptions.h"
#include "ncservice/engine/roles/group/group.h"

void news_init(consumer *reader);

/* Sends what is new. Losses are told at most ten times a second, unless it is `urgent`. */
void news_send(consumer *reader, bool urgent);

/* `totals` are by kind of loss. */
Ncs__Losses news_losses(const uint64_t *totals);
/* How many losses of that kind it is still to be told of. */
uint64_t news_untold(const consumer *reader, int kind);
/* It has lost events, and nobody knows how many. */
void news_add_gap(consumer *reader, const char *cause);

/* A group's losses are each told to one of its workers. These start a new worker's totals where its
 * client has them, give out what is new, and take back what a worker leaves untold. */
void news_join_group(consumer *worker, const Ncs__Ack *ack);
void news_share_out(group *team);
void news_leave_group(consumer *worker);

/* A loss counts as told only once the consumer says so, as a notice may never arrive. */
void news_take_ack(consumer *reader, const Ncs__Ack *ack);

/* The connection is gone, so the next is told everything afresh. */
void news_reset(consumer *reader);

/* Tells a consumer or a watcher that one of its filters has failed. */
void news_warn(const member *reader, condition *failed, const char *cause);

#endif
