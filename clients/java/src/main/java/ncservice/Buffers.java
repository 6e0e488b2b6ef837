package ncservice;

import com.sun.jna.Native;
import com.sun.jna.Pointer;
import java.lang.ref.PhantomReference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.LongSupplier;

/**
 * The buffers of libncs that a program sees as ByteBuffers. Each is released when its ByteBuffer is
 * collected. Slices and duplicates of a direct buffer refer to it, so they keep the memory too.
 *
 * <p>The collector does not see that memory, so this asks for a collection when there is much.
 */
final class Buffers {
    private static final long COLLECT_FROM = 256L << 20;

    // The class's lock guards these four.
    private static final Set<Outstanding> OUTSTANDING = new HashSet<>();
    /** The buffers that suppliers have lent, by the address of their bytes. */
    private static final Map<Long, Outstanding> BORROWED = new HashMap<>();
    private static long bytes;
    /** What the last collection left, or less if {@link #bytes} has since been lower. */
    private static long bytesLeft;

    private static final class Outstanding extends PhantomReference<ByteBuffer> {
        final long buffer;
        final long address;
        final int size;

        Outstanding(long buffer, ByteBuffer view) {
            super(view, null);
            this.buffer = buffer;
            address = addressOf(view);
            size = view.capacity();
        }
    }

    private Buffers() {}

    static long addressOf(ByteBuffer direct) {
        return Pointer.nativeValue(Native.getDirectBufferPointer(direct));
    }

    /** Valid only until the caller releases the buffer. */
    static ByteBuffer bytesOf(long buffer) {
        return new Pointer(Libncs.ncs_buffer_data(buffer))
                .getByteBuffer(0, Libncs.ncs_buffer_size(buffer)).order(ByteOrder.BIG_ENDIAN);
    }

    /** The collection comes first, so that the lender can reuse what it frees. */
    static ByteBuffer borrow(LongSupplier lender) {
        collectIfDue();
        return adopt(lender.getAsLong(), true);
    }

    /** The body of a bundle's item, read-only. */
    static ByteBuffer keep(long bundle, int index) {
        collectIfDue();
        long[] kept = {0};
        Libncs.check(Libncs.ncs_bundle_keep_body(bundle, index, kept));
        return adopt(kept[0], false).asReadOnlyBuffer();
    }

    /** Its buffer in libncs, which is valid for as long as {@code filled} is reachable. */
    static synchronized long findBorrowed(ByteBuffer filled) {
        Outstanding found = filled.isDirect() ? BORROWED.get(addressOf(filled)) : null;
        if (found == null || found.size != filled.limit() || filled.isReadOnly())
            throw NcsException.invalid("the buffer was not borrowed from this supplier, or is only"
                    + " a part of one; publish takes any bytes");
        return found.buffer;
    }

    private static synchronized ByteBuffer adopt(long buffer, boolean borrowed) {
        ByteBuffer view = bytesOf(buffer);
        Outstanding added = new Outstanding(buffer, view);
        OUTSTANDING.add(added);
        if (borrowed) BORROWED.put(added.address, added);
        bytes += added.size;
        Handle.CLEANER.register(view, () -> release(added));
        return view;
    }

    private static synchronized void release(Outstanding old) {
        if (!OUTSTANDING.remove(old)) return;
        BORROWED.remove(old.address, old);
        bytes -= old.size;
        bytesLeft = Math.min(bytesLeft, bytes);
        Libncs.ncs_buffer_release(new long[] {old.buffer});
    }

    /** It releases what was collected at once, as the cleaner's thread may lag. */
    private static synchronized void collectIfDue() {
        if (bytes < Math.max(COLLECT_FROM, 2 * bytesLeft)) return;
        System.gc();
        for (Outstanding each : List.copyOf(OUTSTANDING))
            if (each.refersTo(null)) release(each);
        bytesLeft = bytes;
    }
}
