package ncservice;

import com.sun.jna.Pointer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** A copy of a C struct, with its members by name. */
final class Struct {
    final byte[] bytes;
    private final Layout layout;
    private final ByteBuffer view;

    private Struct(Layout layout, byte[] bytes) {
        this.layout = layout;
        this.bytes = bytes;
        view = ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder());
    }

    static Struct empty(Layout layout) {
        return new Struct(layout, new byte[layout.size]);
    }

    /** For options and stats, which carry their own size. */
    static Struct sized(Layout layout) {
        return empty(layout).set("size", layout.size);
    }

    static Struct read(Layout layout, long address) {
        return new Struct(layout, new Pointer(address).getByteArray(0, layout.size));
    }

    Struct set(String name, long value) {
        Layout.Member member = layout.members.get(name);
        switch (member.width()) {
            case 1 -> view.put(member.offset(), (byte) value);
            case 4 -> view.putInt(member.offset(), (int) value);
            default -> view.putLong(member.offset(), value);
        }
        return this;
    }

    Struct set(String name, boolean value) {
        view.put(layout.offset(name), (byte) (value ? 1 : 0));
        return this;
    }

    long get(String name) {
        Layout.Member member = layout.members.get(name);
        return switch (member.width()) {
            case 1 -> view.get(member.offset());
            case 4 -> view.getInt(member.offset());
            default -> view.getLong(member.offset());
        };
    }

    boolean flag(String name) {
        return view.get(layout.offset(name)) != 0;
    }

    String text(String name) {
        return Text.read(get(name));
    }

    String textOrNull(String name) {
        return get(name) == 0 ? null : text(name);
    }
}
