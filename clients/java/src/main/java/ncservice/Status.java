package ncservice;

/** The kinds of failure, as in libncs. */
public enum Status {
    /** A kind that only a later release of libncs knows. */
    OTHER,
    /** A bad argument, name, filter, file or input. */
    INVALID,
    /** An allocation failed. */
    NO_MEMORY,
    /** The operating system refused: libraries, descriptors, threads, ports, files. */
    SYSTEM,
    /** No naming daemon or service answers. */
    UNREACHABLE,
    /** The wait ran out. */
    TIMEOUT,
    /** {@link Thread#interrupt} ended the wait. */
    INTERRUPTED,
    /** No such channel, type, subscription or client. */
    NOT_FOUND,
    /** A schema or a name clashes with one in use. */
    CONFLICT,
    /** MaxConsumers, MaxSuppliers or a limit of the service is reached. */
    LIMIT,
    /** The input is past a size or depth limit. */
    TOO_LARGE,
    /** The channel takes no more events for now. */
    FULL,
    /** Closed, kicked, destroyed, or lost with reconnection off. */
    CLOSED,
    /** The channel or the peer does not offer this. */
    UNSUPPORTED,
    /** The peer sent something malformed. */
    PROTOCOL,
    /** The answer is not known yet; ask again. */
    BUSY,
    /** A key is missing or wrong, or access.yaml does not grant this. */
    DENIED,
    /** A responder answered a request with an error. */
    REQUEST_FAILED,
    /** No responder has begun the request, and none ever will. */
    NOT_BEGUN,
    /** No answer came, and a responder may have begun the request. */
    MAYBE_BEGUN;

    static Status of(int number) {
        return number > 0 && number < values().length ? values()[number] : OTHER;
    }
}
