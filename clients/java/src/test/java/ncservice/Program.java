package ncservice;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** A child process, with both of its outputs in one file. Closing kills it. */
final class Program implements AutoCloseable {
    final Process process;
    private final Path log;

    Program(Path folder, String naming, List<String> command) throws IOException {
        log = Files.createTempFile(folder, "output", ".log");
        ProcessBuilder builder = new ProcessBuilder(command).directory(folder.toFile())
                .redirectErrorStream(true).redirectOutput(log.toFile());
        builder.environment().keySet().removeIf(name -> name.startsWith("NCS_"));
        if (naming != null) builder.environment().put("NCS_NAMING", naming);
        process = builder.start();
    }

    String output() {
        try {
            return new String(Files.readAllBytes(log), UTF_8);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    void await(String text) {
        Support.until(() -> output().contains(text) || !process.isAlive(), this::output);
        assertTrue(output().contains(text), this::output);
    }

    /** Lets one that waits for a line of input go on. */
    void proceed() throws IOException {
        process.getOutputStream().write('\n');
        process.getOutputStream().flush();
    }

    int awaitExit() {
        Support.until(() -> !process.isAlive(), this::output);
        return process.exitValue();
    }

    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
    }
}
