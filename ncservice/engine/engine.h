/* The engine: all that a service does, with no I/O and no clock of its own. Its host feeds it
 * frames and the time, and it answers through the host's callbacks. One thread uses it at a time.
 *
 * After any of the other calls the host calls engine_advance, which sends what has become due. It
 * may feed several frames first, so that they share the answers.
 *
 * Each folder uses only those before it: core/, backlog/, channel/, roles/, and then the files
 * here. */
#ifndef ENGINE_ENGINE_H
#define ENGINE_ENGINE_H

#include "base/buffer.h"
#include "cdb/cdb.h"
#include "ncservice/engine/core/host.h"
#include "schemas/frame.h"

typedef struct engine engine;

/* One client that has said hello. */
typedef struct connection connection;

/* NULL when out of memory. */
engine *engine_new(const engine_options *options, const engine_host *host);

/* Every job of the storages must have been finished. */
void engine_free(engine **self);

/* Borrows the configuration tree until it is given another. If this fails it keeps the old one.
 * Clients lose at once what the new one does not grant them. */
ncs_status engine_configure(engine *self, const cdb *tree, moment now);

/* `from` is NULL for a peer's first frame, and then its new connection is returned, or NULL if it
 * was dismissed. For later frames the result is NULL. The engine takes references of its own to the
 * frame. */
connection *engine_receive(engine *self, void *peer, connection *from, blob *frame, moment now);

/* The bytes of events that the connection's consumers have been sent and not acknowledged. */
uint64_t engine_in_flight(const connection *to);
/* The most bytes that one of its suppliers was ever allowed to send at once. */
size_t engine_largest_credit(const connection *from);

/* The connection broke. Its suppliers and consumers keep their places for the grace period. */
void engine_disconnect(engine *self, connection *gone, moment now);

/* A large message is on its way to or from the client, which is therefore alive. */
void engine_note_progress(engine *self, connection *from, moment now);

/* Ends every connection with `status` and the last error. */
void engine_dismiss_all(engine *self, ncs_status status);

/* Starting. These come after engine_configure and before any frame, in this order. */

/* Each row of the durable storage that is not a batch, in key order. NCS_CONFLICT if the
 * configuration would have the service forget a stored channel. */
ncs_status engine_restore(engine *self, const storage_row *row, moment now);
/* Whether the scratch storage that goes with the option `saved` is of use. If not, give an empty
 * one. */
bool engine_wants_saved(const engine *self);
/* Optional: the storage for the backlogs of best-effort channels, and then each of its rows
 * likewise. */
void engine_set_scratch(engine *self, storage *scratch, uint64_t used);
void engine_restore_saved(engine *self, const storage_row *row);
/* `used` is the bytes that the durable storage uses. */
void engine_restored(engine *self, uint64_t used);
/* After that: opens a channel of an earlier run if it has an ExpectedInterval, so that it is found
 * silent even if no client returns. */
void engine_reopen_if_expected(engine *self, const char *name);

/* Right after that, if the host knows that the storage has gone back in time. `evidence` says how,
 * for the log. The next write records that the consumers have a gap. */
void engine_went_back(engine *self, const char *evidence);
/* Whether a row of the durable storage is the record of a channel that is configured as persistent.
 */
bool engine_is_persistent_channel(const storage_row *row);

/* Running */

/* Says whether clients can find the service. No grace period ends until they have been able to for
 * a whole one. A host that never calls this is taken to be always findable. */
void engine_set_findable(engine *self, bool findable, moment now);

/* Takes back a job that a storage has done. */
void engine_finish_job(engine *self, storage_job *job, moment now);

/* Returns the steady time at which it must be called again. */
int64_t engine_advance(engine *self, moment now);

/* Appends one Ncs__Binding for each channel, borrowing its name. */
void engine_list_channels(const engine *self, buffer *bindings);

/* Stopping cleanly, in this order; stopping.h says what is kept. */

/* Best-effort channels take no more events. With `hands_over`, another instance may be the next. */
void engine_begin_stop(engine *self, bool hands_over);
/* The steady time until which the host should go on serving. Ask again after each engine_advance.
 */
int64_t engine_stop_due(engine *self);
/* From now on it sends no events, submits only what is still unwritten, and puts off neither that
 * nor any answer. Call it before each engine_advance, until no job is left. */
void engine_stop(engine *self);
/* Has the best-effort channels written too, in the same way. Returns their token, or 0 if there are
 * none. */
uint64_t engine_save(engine *self);
/* Whether that has succeeded. The host then says whether it has `kept` the scratch storage. */
bool engine_is_saved(const engine *self);
void engine_report_stop(const engine *self, bool kept);

#endif
