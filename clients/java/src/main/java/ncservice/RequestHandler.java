package ncservice;

import com.google.protobuf.Message;

/** Answers the requests of one subscription, one at a time, on its consumer's thread. */
@FunctionalInterface
public interface RequestHandler<M> {
    /**
     * Gives the reply. Null leaves the answer to the calls of the event; with none of those the
     * reply is empty, unless the consumer acknowledges explicitly. If it throws, the caller gets an
     * error, and there is no further try.
     */
    Message handle(M request, Event event) throws Exception;
}
