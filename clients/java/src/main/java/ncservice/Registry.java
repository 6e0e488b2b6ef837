package ncservice;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/** Objects that libncs knows by an id, which is never 0 and never used again. */
final class Registry<T> {
    private final Map<Long, T> entries = new ConcurrentHashMap<>();
    private final AtomicLong last = new AtomicLong();

    long add(T entry) {
        long id = last.incrementAndGet();
        entries.put(id, entry);
        return id;
    }

    T get(long id) {
        return entries.get(id);
    }

    T remove(long id) {
        return entries.remove(id);
    }
}
