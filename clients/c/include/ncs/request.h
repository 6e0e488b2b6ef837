/* Commands. A request is an event that one responder gets, and answers. It is never begun twice,
 * and never after its timeout. Ordinary consumers see it as an event too.
 *
 * A request ends with one of these statuses, and ncs_last_error has the reason for a failure:
 *
 *     NCS_OK               the responder has replied
 *     NCS_REQUEST_FAILED   the responder has answered with an error
 *     NCS_MAYBE_BEGUN      no answer came, and a responder may have begun it
 *     NCS_NOT_BEGUN        no responder has begun it, and none ever will
 *
 * Any other status means that the call was refused, so that nothing was sent or begun. */
#ifndef NCS_REQUEST_H
#define NCS_REQUEST_H

#include <ncs/supplier.h>

/* Requesting */

/* Makes a request and waits for its outcome. `timeout_ms` must be above 0. The call outlasts that
 * by about 50 ms if a responder still has the request, and by 1 s if the service is silent. A
 * supplier has at most 256 requests open, and one more gives NCS_LIMIT.
 *
 * `reply` may be NULL. With NCS_OK it receives an event, whose supplier is the responder's name.
 * Read it with the calls of <ncs/event.h>, and free it with ncs_event_release. An empty reply has
 * the opaque type NCS_EMPTY_REPLY. */
NCS_API ncs_status ncs_request(ncs_supplier *supplier, const ProtobufCMessage *message,
                               const ncs_publish_options *options, int timeout_ms,
                               const ncs_event **reply);
NCS_API ncs_status ncs_request_bytes(ncs_supplier *supplier, const ncs_type *type, const void *body,
                                     size_t size, const ncs_publish_options *options,
                                     int timeout_ms, const ncs_event **reply);

#define NCS_EMPTY_REPLY "ncs.Empty"

/* Tells a request's outcome, on the client's callback thread. With NCS_OK the callback owns `reply`
 * and must release it, then or later; otherwise that is NULL, and ncs_last_error has the reason. */
typedef void ncs_reply_fn(ncs_status status, const ncs_event *reply, void *user);

/* The same without waiting for the outcome. If the call succeeds, `on_reply` is called once, at the
 * latest while the supplier closes. If it fails, nothing was sent and there is no callback. Like
 * ncs_publish, it waits for the check of a new type and for room in the supplier's buffer. */
NCS_API ncs_status ncs_request_async(ncs_supplier *supplier, const ProtobufCMessage *message,
                                     const ncs_publish_options *options, int timeout_ms,
                                     ncs_reply_fn *on_reply, void *user);
NCS_API ncs_status ncs_request_bytes_async(ncs_supplier *supplier, const ncs_type *type,
                                           const void *body, size_t size,
                                           const ncs_publish_options *options, int timeout_ms,
                                           ncs_reply_fn *on_reply, void *user);

/* Unpacks a reply, whose message ncs_event_body then gives. An empty reply gives the defaults.
 * NCS_CONFLICT if the reply has another type, or a schema that this one would misread. */
NCS_API ncs_status ncs_reply_unpack(const ncs_event *reply,
                                    const ProtobufCMessageDescriptor *descriptor);

/* Responding, for a consumer that was opened with `respond` */

/* Sets the reply, which is copied, and sent when the handler returns or the event is released. With
 * none, the reply is empty. ncs_event_retry and ncs_event_reject send an error instead, and the
 * last of all these calls counts. A reply has at most 8 MiB. If the call fails, the caller gets
 * that failure as the error. NCS_INVALID for an event that no responder was given. */
NCS_API ncs_status ncs_event_reply(const ncs_event *request, const ProtobufCMessage *message);
NCS_API ncs_status ncs_event_reply_bytes(const ncs_event *request, const ncs_type *type,
                                         const void *body, size_t size);

/* Whether the event was made as a request, also for an ordinary consumer, which cannot answer. */
NCS_API bool ncs_event_is_request(const ncs_event *event);

#endif
