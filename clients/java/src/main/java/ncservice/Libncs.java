package ncservice;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Platform;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * Loads libncs and declares its calls, which JNA maps directly. A pointer or a size_t is a long;
 * text and structs go as byte arrays, and results come back in arrays of one.
 */
final class Libncs {
    private static final int RTLD_NOW = 2;

    // Held, as JNA unloads a library that it collects.
    private static volatile NativeLibrary library;
    private static final List<NativeLibrary> BUNDLED = new ArrayList<>();

    private Libncs() {}

    /** No static initializer does this, as only its first failure would name the cause. */
    static void load() {
        if (library == null) loadOnce();
    }

    private static synchronized void loadOnce() {
        if (library != null) return;
        String chosen = System.getProperty("ncservice.library");
        try {
            NativeLibrary opened = chosen == null ? openFromJar() : open(new File(chosen));
            Native.register(Libncs.class, opened);
            library = opened;
        } catch (IOException | LinkageError cause) {
            NcsException failure = NcsException.of(Status.SYSTEM, explain(cause));
            failure.initCause(cause);
            throw failure;
        }
    }

    private static NativeLibrary open(File file) {
        return NativeLibrary.getInstance(
                file.getAbsolutePath(), Map.of(Library.OPTION_OPEN_FLAGS, RTLD_NOW));
    }

    /** A jar from `make jar` lists the libraries that libncs needs, in the order to load them. */
    private static NativeLibrary openFromJar() throws IOException {
        String platform = (Platform.isLinux() ? "linux" : System.getProperty("os.name")) + "-"
                + System.getProperty("os.arch");
        String folder = "/ncservice/" + platform + "/";
        if (!Platform.is64Bit() || Libncs.class.getResource(folder + "libncs.so.0") == null)
            throw NcsException.of(Status.UNSUPPORTED, "this jar has no libncs for " + platform
                    + "; build it on the 64-bit Linux system where it is to run");
        try (InputStream list = Libncs.class.getResourceAsStream(folder + "libraries")) {
            if (list != null)
                for (String name : new String(list.readAllBytes(), UTF_8).lines().toList())
                    BUNDLED.add(openResource(folder + name));
        }
        return openResource(folder + "libncs.so.0");
    }

    private static NativeLibrary openResource(String path) throws IOException {
        File file = Native.extractFromResourcePath(path, Libncs.class.getClassLoader());
        try {
            return open(file);
        } finally {
            if (file.getName().endsWith(".tmp")) file.delete();
        }
    }

    private static String explain(Throwable cause) {
        // JNA heads the loader's own message with a line that says nothing more.
        String reason = String.valueOf(cause.getMessage()).lines()
                .filter(line -> !line.startsWith("Unable to load library"))
                .findFirst().orElse(cause.toString());
        return "cannot load libncs: " + reason + ". Unless the jar is from `make jar`,"
                + " it needs the system's libzmq, libsodium,"
                + " libprotobuf-c, libyaml, libjansson and libunistring (on Debian 12:"
                + " apt-get install libzmq5 libsodium23 libprotobuf-c1 libyaml-0-2 libjansson4"
                + " libunistring2). Any jar needs a folder from which code may run"
                + " (-Djna.tmpdir=FOLDER)";
    }

    /** Throws this thread's last error unless the status is NCS_OK. */
    static void check(int status) {
        if (status != 0) throw NcsException.of(Status.of(status), Text.read(ncs_last_error()));
    }

    static native long ncs_last_error();
    static native long ncs_version();
    static native void ncs_free(long memory);
    static native void ncs_thread_set_interrupt_check(long check, long user);

    static native int ncs_type_from_descriptor_set(byte[] set, long size, byte[] name, long[] type);
    static native int ncs_type_opaque(byte[] name, long[] type);
    static native long ncs_type_retain(long type);
    static native void ncs_type_release(long[] type);
    static native long ncs_type_name(long type);
    static native byte ncs_type_has_schema(long type);
    static native int ncs_type_check_readable(long written, long reader);
    static native int ncs_type_to_proto(long type, long[] text);
    static native int ncs_body_to_json(long type, byte[] body, long size, long[] json);
    static native int ncs_body_from_json(
            long type, byte[] json, long length, long[] body, long[] size);

    static native int ncs_client_open(byte[] naming, byte[] options, long[] client);
    static native int ncs_client_close(long[] client);
    static native void ncs_client_retain(long client);
    static native void ncs_client_release(long client);

    static native int ncs_supplier_open(long client, byte[] channel, byte[] options, long[] opened);
    static native int ncs_publish_bytes(
            long supplier, long type, long body, long size, long options);
    static native int ncs_publish_many(long supplier, long type, byte[] bodies, int[] sizes,
            long count, long options, long[] published);
    static native int ncs_supplier_borrow(long supplier, long size, long[] borrowed);
    static native int ncs_publish_buffer(long supplier, long type, long filled, long options);
    static native long ncs_supplier_max_event_size(long supplier);
    static native int ncs_flush(long supplier, int timeout);
    static native int ncs_supplier_finish(long supplier, int timeout);
    static native int ncs_supplier_await_worker(long supplier, int timeout);
    static native int ncs_supplier_get_stats(long supplier, byte[] stats);
    static native int ncs_supplier_close(long[] supplier);
    static native void ncs_supplier_retain(long supplier);
    static native void ncs_supplier_release(long supplier);

    static native int ncs_request_bytes(long supplier, long type, long body, long size,
            long options, int timeout, long[] reply);
    static native int ncs_request_bytes_async(long supplier, long type, long body, long size,
            long options, int timeout, long onReply, long user);
    static native long ncs_event_type(long event);
    static native long ncs_event_supplier(long event);
    static native long ncs_event_bytes(long event, long[] size);
    static native void ncs_event_release(long[] event);

    static native long ncs_buffer_data(long buffer);
    static native long ncs_buffer_size(long buffer);
    static native void ncs_buffer_release(long[] buffer);

    static native int ncs_realtime_open(long client, byte[] channel, byte[] options, long[] opened);
    static native int ncs_realtime_declare_bytes(long supplier, long type, byte[] domain);
    static native int ncs_realtime_publish_bytes(
            long supplier, long type, long body, long size, long options);
    static native long ncs_realtime_queue_length(long supplier);
    static native int ncs_realtime_flush(long supplier, int timeout);
    static native int ncs_realtime_finish(long supplier, int timeout);
    static native int ncs_realtime_get_stats(long supplier, byte[] stats);
    static native int ncs_realtime_close(long[] supplier);
    static native void ncs_realtime_retain(long supplier);
    static native void ncs_realtime_release(long supplier);

    static native int ncs_consumer_open(long client, byte[] channel, byte[] options, long[] opened);
    static native int ncs_subscribe_bytes(
            long consumer, byte[] type, long handler, long user, byte[] options);
    static native int ncs_unsubscribe(long consumer, byte[] type, byte[] domain);
    static native int ncs_filter_add(
            long consumer, byte[] type, byte[] domain, byte[] expression, long[] id);
    static native int ncs_filter_remove(long consumer, long id);
    static native int ncs_filter_check(byte[] expression);
    static native int ncs_consumer_ready(long consumer);
    static native int ncs_consumer_suspend(long consumer);
    static native int ncs_consumer_resume(long consumer);
    static native int ncs_consumer_drain(long consumer, int timeout);
    static native int ncs_consumer_get_stats(long consumer, byte[] stats);
    static native int ncs_consumer_close(long[] consumer);
    static native void ncs_consumer_mark_unbegun(long consumer);
    static native void ncs_consumer_retain(long consumer);
    static native void ncs_consumer_release(long consumer);

    static native int ncs_bundle_take_up_to(long consumer, int most, int timeout, long[] lent);
    static native void ncs_bundle_describe(long lent, int index, byte[] kind);
    static native int ncs_bundle_max_batch(long lent, int index);
    static native long ncs_bundle_channel(long lent);
    static native byte ncs_bundle_begin(long lent);
    static native int ncs_bundle_reply(long lent, long type, byte[] body, long size);
    static native int ncs_bundle_keep_body(long lent, int index, long[] kept);
    static native void ncs_bundle_finish(long[] lent, byte[] unreadable);
    static native void ncs_bundle_finish_with(long[] lent, int outcome, byte[] reason, int delay);
    static native int ncs_bundle_hold(long lent, int count);
    static native void ncs_bundle_settle(
            long held, int first, int count, int outcome, byte[] reason, int delay);
    static native int ncs_envelope_open(byte[] bytes, long size, long[] opened);
    static native void ncs_envelope_close(long[] opened);

    static native int ncs_history_open(long client, byte[] channel, byte[] options, long[] opened);
    static native int ncs_history_take(long history, long[] taken);
    static native void ncs_history_close(long[] history);

    static native int ncs_admin_names(long client, long[] json);
    static native int ncs_admin_channels(long client, long[] json);
    static native int ncs_admin_overview(long client, long[] json);
    static native int ncs_admin_info(long client, byte[] channel, long[] json);
    static native int ncs_admin_types(long client, byte[] channel, long[] types, long[] count);
    static native int ncs_admin_suspend(long client, byte[] channel, byte[] consumer);
    static native int ncs_admin_resume(long client, byte[] channel, byte[] consumer);
    static native int ncs_admin_kick(long client, byte[] channel, byte[] consumer);
    static native int ncs_admin_release_name(long client, byte[] channel, byte[] consumer);
    static native int ncs_admin_purge(long client, byte[] channel, long[] count);
    static native int ncs_admin_purge_events(long client, byte[] channel, byte[] type,
            byte[] schema, int timeout, long[] json);
    static native int ncs_admin_dead_letters(long client, byte[] channel, byte[] consumer,
            byte[] filter, long[] cursor, long[] json);
    static native int ncs_admin_retry_dead(
            long client, byte[] channel, byte[] consumer, byte[] filter, long[] count);
    static native int ncs_admin_purge_dead(
            long client, byte[] channel, byte[] consumer, byte[] filter, long[] count);
    static native int ncs_admin_set_aside(
            long client, byte[] channel, byte[] consumer, long[] count);
    static native int ncs_admin_destroy(long client, byte[] channel);
    static native int ncs_run_start(long client, byte[] channel, int timeout);
    static native int ncs_run_stop(long client, byte[] channel, int timeout);
    static native int ncs_run_terminate(long client, byte[] channel, int timeout, long[] json);
}
