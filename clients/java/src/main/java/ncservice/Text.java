package ncservice;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.jna.Pointer;
import java.util.Objects;

/** Text to and from libncs, which is UTF-8 whatever the platform's default. */
final class Text {
    private Text() {}

    /** With its closing NUL. Refuses what C would cut short, or the encoder would replace. */
    static byte[] encode(String what, String text) {
        Objects.requireNonNull(text, what);
        for (int i = 0; i < text.length(); ) {
            int point = text.codePointAt(i);
            if (point == 0 || Character.getType(point) == Character.SURROGATE)
                throw NcsException.invalid("the " + what + " has "
                        + (point == 0 ? "a NUL" : "half a surrogate pair") + " at index " + i);
            i += Character.charCount(point);
        }
        return (text + '\0').getBytes(UTF_8);
    }

    static String read(long address) {
        return address == 0 ? "" : new Pointer(address).getString(0, "UTF-8");
    }

    /** Reads text that a call has handed over, and frees it. */
    static String take(long address) {
        try {
            return read(address);
        } finally {
            Libncs.ncs_free(address);
        }
    }
}
