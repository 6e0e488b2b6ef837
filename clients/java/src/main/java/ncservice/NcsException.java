package ncservice;

/** A failure, with the library's message. The kinds that programs catch apart have subclasses. */
public class NcsException extends RuntimeException {
    private static final long serialVersionUID = 1;

    private final Status status;
    private long published;

    private NcsException(Status status, String message) {
        super(message);
        this.status = status;
    }

    static NcsException of(Status status, String message) {
        return switch (status) {
            case INVALID -> new Invalid(message);
            case UNREACHABLE -> new Unreachable(message);
            case TIMEOUT -> new Timeout(message);
            case INTERRUPTED -> new Interrupted(message);
            case NOT_FOUND -> new NotFound(message);
            case CONFLICT -> new Conflict(message);
            case LIMIT -> new Limit(message);
            case TOO_LARGE -> new TooLarge(message);
            case FULL -> new Full(message);
            case CLOSED -> new Closed(message);
            case UNSUPPORTED -> new Unsupported(message);
            case DENIED -> new Denied(message);
            case REQUEST_FAILED -> new RequestFailed(message);
            case NOT_BEGUN -> new NotBegun(message);
            case MAYBE_BEGUN -> new MaybeBegun(message);
            default -> new NcsException(status, message);
        };
    }

    static NcsException invalid(String message) {
        return new Invalid(message);
    }

    /** The kind of failure. */
    public Status status() {
        return status;
    }

    /** How many events {@link Supplier#publishAll} published before it failed; otherwise 0. */
    public long published() {
        return published;
    }

    NcsException afterPublishing(long count) {
        published = count;
        return this;
    }

    /** An argument, a name or a filter is bad. */
    public static final class Invalid extends NcsException {
        private static final long serialVersionUID = 1;

        private Invalid(String message) {
            super(Status.INVALID, message);
        }
    }

    /** No naming daemon or service answers. */
    public static final class Unreachable extends NcsException {
        private static final long serialVersionUID = 1;

        private Unreachable(String message) {
            super(Status.UNREACHABLE, message);
        }
    }

    /** The wait ran out. */
    public static final class Timeout extends NcsException {
        private static final long serialVersionUID = 1;

        private Timeout(String message) {
            super(Status.TIMEOUT, message);
        }
    }

    /** The thread was interrupted while it waited. Its interrupt status stays set. */
    public static final class Interrupted extends NcsException {
        private static final long serialVersionUID = 1;

        private Interrupted(String message) {
            super(Status.INTERRUPTED, message);
        }
    }

    /** There is no such channel, type, subscription or client. */
    public static final class NotFound extends NcsException {
        private static final long serialVersionUID = 1;

        private NotFound(String message) {
            super(Status.NOT_FOUND, message);
        }
    }

    /** A schema or a name clashes with one in use. */
    public static final class Conflict extends NcsException {
        private static final long serialVersionUID = 1;

        private Conflict(String message) {
            super(Status.CONFLICT, message);
        }
    }

    /** MaxConsumers, MaxSuppliers or a limit of the service is reached. */
    public static final class Limit extends NcsException {
        private static final long serialVersionUID = 1;

        private Limit(String message) {
            super(Status.LIMIT, message);
        }
    }

    /** The input is past a limit of size or depth. */
    public static final class TooLarge extends NcsException {
        private static final long serialVersionUID = 1;

        private TooLarge(String message) {
            super(Status.TOO_LARGE, message);
        }
    }

    /** The channel, or a real-time supplier's ring, takes no more events for now. */
    public static final class Full extends NcsException {
        private static final long serialVersionUID = 1;

        private Full(String message) {
            super(Status.FULL, message);
        }
    }

    /** It was closed, kicked or destroyed, or was lost with reconnection off. */
    public static final class Closed extends NcsException {
        private static final long serialVersionUID = 1;

        private Closed(String message) {
            super(Status.CLOSED, message);
        }
    }

    /** The channel does not offer this. */
    public static final class Unsupported extends NcsException {
        private static final long serialVersionUID = 1;

        private Unsupported(String message) {
            super(Status.UNSUPPORTED, message);
        }
    }

    /** A key is missing or wrong, or lacks the right. */
    public static final class Denied extends NcsException {
        private static final long serialVersionUID = 1;

        private Denied(String message) {
            super(Status.DENIED, message);
        }
    }

    /** The responder answered the request with an error. */
    public static final class RequestFailed extends NcsException {
        private static final long serialVersionUID = 1;

        private RequestFailed(String message) {
            super(Status.REQUEST_FAILED, message);
        }
    }

    /** No responder has begun the request, and none ever will. It is safe to ask again. */
    public static final class NotBegun extends NcsException {
        private static final long serialVersionUID = 1;

        private NotBegun(String message) {
            super(Status.NOT_BEGUN, message);
        }
    }

    /** No answer came that could be read, and a responder may have begun the request. */
    public static final class MaybeBegun extends NcsException {
        private static final long serialVersionUID = 1;

        private MaybeBegun(String message) {
            super(Status.MAYBE_BEGUN, message);
        }
    }
}
