/* Reloading a daemon's configuration, on SIGHUP or for `ncs reload`.
 *
 * The tree is loaded again and offered to `apply`. If either step fails, the old tree stays. A
 * daemon with a key then still takes a valid access.yaml: `apply` gets the old tree again, with the
 * new keys and rights in it. The log says what took effect. */
#ifndef DAEMON_RELOAD_H
#define DAEMON_RELOAD_H

#include "daemon/process.h"

/* Makes the daemon use a tree, which it borrows until it takes another. A failure changes nothing.
 */
typedef ncs_status reload_apply_fn(void *user, const cdb *tree);

/* Does nothing unless a SIGHUP has come. */
void reload_if_signalled(process *self, reload_apply_fn *apply, void *user);

/* Give it each frame first. True if that came from `ncs reload`, and it has then been answered.
 * `instance` is the run of a service, or NULL for naming. */
bool reload_if_asked(process *self, const identity *instance, peer *from, const blob *frame,
                     reload_apply_fn *apply, void *user);

#endif
