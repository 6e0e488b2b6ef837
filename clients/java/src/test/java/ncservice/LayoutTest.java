package ncservice;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.io.IOException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The package's idea of the structs, constants and calls of libncs is that of its headers. */
class LayoutTest {
    private final StringBuilder source =
            new StringBuilder("#include <ncs.h>\n#include <ncs/binding.h>\n");

    private void claim(String expression, long value) {
        source.append("_Static_assert(%s == %s, \"\");\n".formatted(expression, value));
    }

    private void claim(String prefix, Enum<?>[] constants, int first) {
        for (Enum<?> each : constants)
            if (!each.name().equals("OTHER")) claim(prefix + each.name(), first + each.ordinal());
    }

    @Test
    void structsAndConstantsMatch(@TempDir Path folder) throws IOException {
        for (Layout layout : Layout.values()) {
            String type = layout.typeName();
            claim("sizeof(" + type + ")", layout.size);
            layout.members.forEach((name, member) -> {
                claim("offsetof(" + type + ", " + name + ")", member.offset());
                claim("sizeof(((" + type + " *)0)->" + name + ")", member.width());
            });
        }
        claim("NCS_", Status.values(), 0);
        claim("NCS_LOSS_", Loss.Reason.values(), 0);
        claim("NCS_SUPPLIER_", SupplierChange.values(), 0);
        claim("NCS_OUTCOME_", Outcome.Kind.values(), 0);
        claim("NCS_STATE_", State.values(), 1);
        claim("NCS_FATE_", Fate.values(), 1);
        claim("NCS_RUN_", Run.values(), 1);
        claim("NCS_DISCARD_", Discard.values(), 1);
        claim("NCS_OVERFLOW_", Overflow.values(), 1);
        claim("NCS_FROM_START", Consumer.Builder.FROM_START);
        claim("NCS_FROM_TIME", Consumer.Builder.FROM_TIME);
        claim("NCS_FROM_LAST", Consumer.Builder.FROM_LAST);
        claim("NCS_BOOLEAN", Envelope.BOOLEAN);
        claim("NCS_INTEGER", Envelope.INTEGER);
        claim("NCS_REAL", Envelope.REAL);
        claim("NCS_STRING", Envelope.STRING);
        claim("NCS_FOREVER", Units.FOREVER);
        claim("NCS_NO_WAIT", Units.NO_WAIT);
        Files.writeString(folder.resolve("claims.c"), source);
        try (Program compiler = new Program(folder, null, List.of("cc", "-std=c11",
                "-fsyntax-only", "-I" + Site.BUILD.resolve("include"), "claims.c"))) {
            assertEquals(0, compiler.awaitExit(), compiler::output);
        }
    }

    private static int widthInC(String declaration) {
        if (declaration.matches("(?s).*(\\*|size_t|int64_t|_fn).*")) return 8;
        if (declaration.strip().startsWith("void")) return 0;
        return declaration.strip().startsWith("bool") ? 1 : 4;
    }

    private static int widthInJava(Class<?> type) {
        return Map.<Class<?>, Integer>of(void.class, 0, byte.class, 1, int.class, 4)
                .getOrDefault(type, 8);
    }

    @Test
    void callsHaveTheDeclaredWidths() throws IOException {
        Map<String, List<Integer>> declared = new HashMap<>();
        Pattern call = Pattern.compile("NCS_API ([\\w *]+?)(ncs_\\w+)\\(([^;]*)\\);");
        try (Stream<Path> headers = Files.list(Site.BUILD.resolve("include/ncs"))) {
            for (Path header : headers.toList())
                call.matcher(Files.readString(header)).results().forEach(found ->
                        declared.put(found.group(2), Stream.concat(Stream.of(found.group(1)),
                                Arrays.stream(found.group(3).split(","))
                                        .filter(parameter -> !parameter.equals("void")))
                                .map(LayoutTest::widthInC).toList()));
        }
        List<Method> calls = Arrays.stream(Libncs.class.getDeclaredMethods())
                .filter(method -> Modifier.isNative(method.getModifiers())).toList();
        assertFalse(calls.isEmpty());
        for (Method method : calls)
            assertEquals(declared.get(method.getName()), Stream.concat(
                    Stream.of(method.getReturnType()), Arrays.stream(method.getParameterTypes()))
                    .map(LayoutTest::widthInJava).toList(), method.getName());
    }

    @Test
    void theJarAndItsLibraryAreOneRelease() {
        assertEquals(System.getProperty("ncs.version"), Client.version());
    }
}
