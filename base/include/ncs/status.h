/* Results, log levels and the conventions that the whole API shares. */
#ifndef NCS_STATUS_H
#define NCS_STATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define NCS_API extern "C" __attribute__((visibility("default")))
#else
#define NCS_API __attribute__((visibility("default")))
#endif

/* The numbers also travel on the wire. Later releases may add to them. */
typedef enum ncs_status {
    NCS_OK = 0,
    NCS_INVALID = 1,      /* a bad argument, name, filter, file or input */
    NCS_NO_MEMORY = 2,    /* an allocation failed */
    NCS_SYSTEM = 3,       /* the operating system refused: descriptors, threads, ports, files */
    NCS_UNREACHABLE = 4,  /* no naming daemon or service answers */
    NCS_TIMEOUT = 5,      /* the wait ran out */
    NCS_INTERRUPTED = 6,  /* ncs_client_interrupt ended the wait */
    NCS_NOT_FOUND = 7,    /* no such channel, type, subscription or client */
    NCS_CONFLICT = 8,     /* a schema or a name clashes with one in use */
    NCS_LIMIT = 9,        /* MaxConsumers, MaxSuppliers or a limit of the service is reached */
    NCS_TOO_LARGE = 10,   /* the input is past a size or depth limit */
    NCS_FULL = 11,        /* the channel takes no more events for now */
    NCS_CLOSED = 12,      /* closed, kicked, destroyed, or lost with reconnection off */
    NCS_UNSUPPORTED = 13, /* the channel or the peer does not offer this */
    NCS_PROTOCOL = 14,    /* the peer sent something malformed */
    NCS_BUSY = 15,        /* the answer is not known yet; ask again */
    NCS_DENIED = 16,      /* a key is missing or wrong, or access.yaml does not grant this */
    /* Only the calls of <ncs/request.h> give these three. */
    NCS_REQUEST_FAILED = 17, /* the responder answered with an error */
    NCS_NOT_BEGUN = 18,      /* no responder has begun the request, and none ever will */
    NCS_MAYBE_BEGUN = 19,    /* no answer came, and a responder may have begun the request */
} ncs_status;

/* Timeouts are milliseconds. As an argument, 0 does not wait. In options, where 0 means the
 * default, NCS_NO_WAIT says so. */
#define NCS_FOREVER (-1)
#define NCS_NO_WAIT (-2)

/* The most bytes in an event: its body, name, header and filterable data together. A channel's
 * limit is usually lower; see ncs_supplier_max_event_size. */
#define NCS_MAX_EVENT_SIZE ((size_t)256 * 1024 * 1024)

typedef enum ncs_log_level {
    NCS_LOG_DEBUG = 1,
    NCS_LOG_INFO = 2,
    NCS_LOG_WARNING = 3,
    NCS_LOG_ERROR = 4,
} ncs_log_level;

/* Takes one line of UTF-8 with no control characters, borrowed for the call. It may be called from
 * several threads at once. */
typedef void ncs_log_fn(ncs_log_level level, const char *message, void *user);

/* The cause and remedy of the last call that failed on this thread. Valid until its next call. */
NCS_API const char *ncs_last_error(void);

/* The constant's name, such as "NCS_TIMEOUT". */
NCS_API const char *ncs_status_name(ncs_status status);

/* The library's release, such as "0.1.0". */
NCS_API const char *ncs_version(void);

/* Frees text or bytes that a call handed over. NULL is allowed. */
NCS_API void ncs_free(void *memory);

#endif
