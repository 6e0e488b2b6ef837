/* The names in an event's header that the service acts on. Handlers see them as integers. A
 * supplier may give a duration or a time as a string instead: "500ms", "2026-03-01T12:00:00Z". */
#ifndef NCS_HEADER_H
#define NCS_HEADER_H

#define NCS_HEADER_PRIORITY "Priority"    /* -32767 to 32767 */
#define NCS_HEADER_TIMEOUT "Timeout"      /* nanoseconds from acceptance to expiry; 0 for never */
#define NCS_HEADER_START_TIME "StartTime" /* not delivered before: nanoseconds since 1970 UTC */
#define NCS_HEADER_STOP_TIME "StopTime"   /* expires then */

#endif
