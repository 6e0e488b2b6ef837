package ncservice;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** A naming daemon and a service on free loopback ports. */
final class Site implements AutoCloseable {
    static final Path BUILD = Path.of(System.getProperty("ncs.build"));

    final Path folder;
    final String naming;

    private final Program namingDaemon;
    private final List<String> serviceCommand;
    private Program service;

    Site(Path folder) throws IOException {
        this(folder, List.of(), List.of());
    }

    Site(Path folder, List<String> namingFlags, List<String> serviceFlags) throws IOException {
        this.folder = folder;
        String tree = Files.createDirectories(folder.resolve("cdb")).toString();
        namingDaemon = new Program(folder, null,
                command("ncnaming", namingFlags, "--listen", "tcp://127.0.0.1:*", "--cdb", tree));
        namingDaemon.await("ready\n");
        naming = namingDaemon.output().replaceFirst("(?s).*listening on (\\S+).*", "$1");
        serviceCommand = command("ncservice", serviceFlags, "--naming", naming, "--cdb", tree,
                "--data", folder.resolve("data").toString());
        if (!serviceFlags.contains("--grace")) serviceCommand.addAll(List.of("--grace", "60s"));
        startService();
    }

    /** Writes a file of the configuration tree, before the site is started. */
    static void configure(Path folder, String file, String text) throws IOException {
        Files.createDirectories(folder.resolve("cdb/channels"));
        Files.writeString(folder.resolve("cdb").resolve(file), text);
    }

    /** Makes a pair of keys, and gives its entry for access.yaml. */
    static String makeKeys(Path folder, String name) throws IOException {
        try (Program ncs = new Program(folder, null, command("ncs", List.of(), "keygen", name))) {
            assertEquals(0, ncs.awaitExit(), ncs::output);
            return ncs.output().replaceAll("(?m)^\\S.*\\n", "");
        }
    }

    private static List<String> command(String program, List<String> flags, String... arguments) {
        List<String> command = new ArrayList<>(List.of(BUILD.resolve("bin/" + program).toString()));
        command.addAll(List.of(arguments));
        command.addAll(flags);
        return command;
    }

    void startService() throws IOException {
        service = new Program(folder, null, serviceCommand);
        service.await("ready\n");
    }

    void killService() {
        service.close();
    }

    Client.Builder client() {
        return Client.builder().naming(naming).noKeys().timeout(Support.PATIENCE);
    }

    @Override
    public void close() {
        service.close();
        namingDaemon.close();
    }
}
