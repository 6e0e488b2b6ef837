package ncservice;

import com.google.protobuf.ByteString;
import com.google.protobuf.DescriptorProtos.FileDescriptorSet;
import com.google.protobuf.Descriptors.Descriptor;
import com.google.protobuf.Descriptors.FileDescriptor;
import com.google.protobuf.Message;
import com.sun.jna.Pointer;
import java.lang.ref.Reference;
import java.lang.reflect.Method;
import java.util.Collections;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.function.LongToIntFunction;

/** A type's name with its schema. Programs with generated classes need none; tools do. */
public final class EventType {
    private static final Map<Descriptor, EventType> DESCRIBED =
            Collections.synchronizedMap(new WeakHashMap<>());

    final long address;
    private final String name;
    private final boolean hasSchema;

    /** Takes over a reference. */
    EventType(long address) {
        this.address = address;
        name = Text.read(Libncs.ncs_type_name(address));
        hasSchema = Libncs.ncs_type_has_schema(address) != 0;
        Handle.CLEANER.register(this, () -> Libncs.ncs_type_release(new long[] {address}));
    }

    /** The type of a generated class. */
    public static EventType of(Class<? extends Message> generated) {
        return of(prototype(generated).getDescriptorForType());
    }

    /** The type that a descriptor describes. */
    public static EventType of(Descriptor descriptor) {
        return DESCRIBED.computeIfAbsent(descriptor, EventType::describe);
    }

    /** A type with no schema, whose bodies are any bytes. */
    public static EventType opaque(String name) {
        Libncs.load();
        long[] type = {0};
        Libncs.check(Libncs.ncs_type_opaque(Text.encode("type's name", name), type));
        return new EventType(type[0]);
    }

    private static EventType describe(Descriptor descriptor) {
        Libncs.load();
        FileDescriptorSet.Builder files = FileDescriptorSet.newBuilder();
        collect(descriptor.getFile(), new HashSet<>(), files);
        byte[] set = files.build().toByteArray();
        long[] type = {0};
        Libncs.check(Libncs.ncs_type_from_descriptor_set(
                set, set.length, Text.encode("type's name", descriptor.getFullName()), type));
        return new EventType(type[0]);
    }

    private static void collect(
            FileDescriptor file, Set<String> seen, FileDescriptorSet.Builder files) {
        if (!seen.add(file.getName())) return;
        for (FileDescriptor imported : file.getDependencies()) collect(imported, seen, files);
        files.addFile(file.toProto());
    }

    static Message prototype(Class<? extends Message> generated) {
        try {
            Method getter = generated.getMethod("getDefaultInstance");
            getter.trySetAccessible();
            return generated.cast(getter.invoke(null));
        } catch (ReflectiveOperationException failure) {
            throw NcsException.invalid(
                    generated.getName() + " is not a class that protoc generated: " + failure);
        }
    }

    /** The full name, such as "fridge.TemperatureDataBlockEvent". */
    public String name() {
        return name;
    }

    /** False for an opaque type. */
    public boolean hasSchema() {
        return hasSchema;
    }

    /** The schema as .proto text, for people. */
    public String toProto() {
        long[] text = {0};
        call(type -> Libncs.ncs_type_to_proto(type, text));
        return Text.take(text[0]);
    }

    /** A body in protobuf's JSON mapping, on one line. An opaque one is a base64 string. */
    public String bodyToJson(ByteString body) {
        long[] json = {0};
        call(type -> Libncs.ncs_body_to_json(type, body.toByteArray(), body.size(), json));
        return Text.take(json[0]);
    }

    /** The reverse. A failure names the column of malformed JSON, or the wrong field. */
    public ByteString bodyFromJson(String json) {
        byte[] text = Text.encode("JSON", json);
        long[] body = {0};
        long[] size = {0};
        call(type -> Libncs.ncs_body_from_json(type, text, text.length - 1, body, size));
        try {
            if (size[0] == 0) return ByteString.EMPTY;
            return ByteString.copyFrom(new Pointer(body[0]).getByteBuffer(0, size[0]));
        } finally {
            Libncs.ncs_free(body[0]);
        }
    }

    /** Throws, naming the field, if that type would misread a body of this one. */
    void checkReadableAs(EventType reader) {
        call(type -> Libncs.ncs_type_check_readable(type, reader.address));
        Reference.reachabilityFence(reader);
    }

    private void call(LongToIntFunction function) {
        Libncs.check(function.applyAsInt(address));
        Reference.reachabilityFence(this);
    }

    @Override
    public String toString() {
        return name;
    }
}
