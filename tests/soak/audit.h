/* The end of a round. */
#ifndef TESTS_SOAK_AUDIT_H
#define TESTS_SOAK_AUDIT_H

#include <stdbool.h>
#include <stdint.h>

/* A service that has restarted tells of no lost supplier before its grace period is over. */
void audit_note_grace(int service, int64_t over_at);

/* With all faults healed: waits until nothing is pending, calling `wait` meanwhile, and audits
 * every consumer. `lapse_at` is when one can first have been away for the grace period, and `calm`
 * says that the round had no faults. Returns false, having ended the peers, if they never settle.
 */
bool audit_round(void (*wait)(void), int64_t lapse_at, bool calm);

#endif
