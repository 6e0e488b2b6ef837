package ncservice;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedOutputStream;
import com.google.protobuf.Message;
import com.sun.jna.Pointer;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * Native memory that a thread uses again for each event that it publishes: default options, the
 * place for the event's number, and room for a body. A usual event so passes JNA only numbers.
 */
final class Stage implements AutoCloseable {
    private static final int ROOM = 4096;
    private static final int NUMBER = Layout.PUBLISH_OPTIONS.size;
    private static final int BODY = NUMBER + Long.BYTES;

    private static final ThreadLocal<Stage> CURRENT = ThreadLocal.withInitial(Stage::new);

    private final ByteBuffer memory =
            ByteBuffer.allocateDirect(BODY + ROOM).order(ByteOrder.nativeOrder());
    private final long address = Buffers.addressOf(memory);
    private final byte[] encoded = new byte[ROOM];
    /** For larger bodies, and other options. */
    private final Arena arena = new Arena();
    private boolean busy;

    private Stage() {
        memory.put(Struct.sized(Layout.PUBLISH_OPTIONS).set("number", address + NUMBER).bytes);
    }

    static Stage take() {
        Stage stage = CURRENT.get();
        // Publishing may log, and the logger may publish.
        if (stage.busy) stage = new Stage();
        stage.busy = true;
        return stage;
    }

    /** Each of these gives the address of what it has put. */
    long put(Message message) {
        int size = message.getSerializedSize();
        if (size > ROOM) return arena.copy(message.toByteArray());
        try {
            message.writeTo(CodedOutputStream.newInstance(encoded, 0, size));
        } catch (IOException wrongSize) {
            throw new UncheckedIOException(wrongSize);
        }
        memory.put(BODY, encoded, 0, size);
        return address + BODY;
    }

    long put(ByteString body) {
        if (body.size() <= ROOM) {
            body.copyTo(memory.position(BODY));
            return address + BODY;
        }
        long block = arena.allocate(body.size());
        body.copyTo(new Pointer(block).getByteBuffer(0, body.size()));
        return block;
    }

    long put(PublishOptions options) {
        return options == PublishOptions.DEFAULT ? address : options.write(arena, address + NUMBER);
    }

    long number() {
        return memory.getLong(NUMBER);
    }

    @Override
    public void close() {
        arena.close();
        busy = false;
    }
}
