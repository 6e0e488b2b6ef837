package ncservice;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;

/** An event's name, header and filterable data, from and to the structs of libncs. */
record Envelope(String name, Map<String, Object> header, Map<String, Object> data,
        boolean isRequest) {
    static final Envelope EMPTY = new Envelope("", Map.of(), Map.of(), false);

    static final int BOOLEAN = 1;
    static final int INTEGER = 2;
    static final int REAL = 3;
    static final int STRING = 4;

    static Envelope read(byte[] bytes, int size) {
        if (size == 0) return EMPTY;
        long[] opened = {0};
        Libncs.check(Libncs.ncs_envelope_open(Arrays.copyOf(bytes, size), size, opened));
        try {
            Struct envelope = Struct.read(Layout.ENVELOPE, opened[0]);
            return new Envelope(envelope.text("name"),
                    readProperties(envelope.get("header"), envelope.get("header_count")),
                    readProperties(envelope.get("data"), envelope.get("data_count")),
                    envelope.get("request") != 0);
        } finally {
            Libncs.ncs_envelope_close(opened);
        }
    }

    private static Map<String, Object> readProperties(long address, long count) {
        Map<String, Object> properties = new LinkedHashMap<>();
        for (long i = 0; i < count; i++) {
            Struct property = Struct.read(Layout.PROPERTY, address + i * Layout.PROPERTY.size);
            properties.put(property.text("name"), switch ((int) property.get("kind")) {
                case BOOLEAN -> property.flag("value");
                case INTEGER -> property.get("value");
                case REAL -> Double.longBitsToDouble(property.get("value"));
                default -> property.text("value");
            });
        }
        return Collections.unmodifiableMap(properties);
    }

    /** Fills in those members of an ncs_publish_options. */
    void write(Struct options, Arena arena) {
        if (!name.isEmpty()) options.set("name", arena.copy(Text.encode("event's name", name)));
        options.set("header", writeProperties(header, arena)).set("header_count", header.size())
                .set("data", writeProperties(data, arena)).set("data_count", data.size());
    }

    private static long writeProperties(Map<String, Object> properties, Arena arena) {
        ByteBuffer array = ByteBuffer.allocate(properties.size() * Layout.PROPERTY.size);
        properties.forEach((name, value) -> {
            Struct property = Struct.empty(Layout.PROPERTY)
                    .set("name", arena.copy(Text.encode("property's name", name)));
            if (value instanceof Boolean flag)
                property.set("kind", BOOLEAN).set("value", flag);
            else if (value instanceof Long integer)
                property.set("kind", INTEGER).set("value", integer);
            else if (value instanceof Double real)
                property.set("kind", REAL).set("value", Double.doubleToRawLongBits(real));
            else
                property.set("kind", STRING)
                        .set("value", arena.copy(Text.encode("value of " + name, (String) value)));
            array.put(property.bytes);
        });
        return arena.copy(array.array());
    }
}
