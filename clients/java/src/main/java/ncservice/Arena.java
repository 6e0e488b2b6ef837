package ncservice;

import com.sun.jna.Native;
import com.sun.jna.Pointer;
import java.util.ArrayList;
import java.util.List;

/** Native memory for what a struct points to, for the length of one call. */
final class Arena implements AutoCloseable {
    private final List<Long> blocks = new ArrayList<>();

    /** Gives NULL for null, and for no bytes. */
    long copy(byte[] bytes) {
        if (bytes == null || bytes.length == 0) return 0;
        long block = allocate(bytes.length);
        new Pointer(block).write(0, bytes, 0, bytes.length);
        return block;
    }

    long allocate(int size) {
        long block = Native.malloc(size);
        if (block == 0) throw NcsException.of(Status.NO_MEMORY, "out of memory");
        blocks.add(block);
        return block;
    }

    @Override
    public void close() {
        blocks.forEach(Native::free);
        blocks.clear();
    }
}
