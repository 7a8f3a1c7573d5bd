package dev.slotrun.internal.launcher;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.staging.Scratch;
import java.io.IOException;
import java.net.JarURLConnection;
import java.net.URISyntaxException;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;

/** Puts the launcher's programs, and the helper that bases load, in a folder. */
@TrustedPaths(OWN)
final class LauncherCode {
    private static final String LANDMARK = "slotrun_launcher/__init__.py";

    private LauncherCode() {}

    /** The start script names a folder where both lie compiled. Otherwise they are copied out of the jars. */
    static Path installIn(Path area) throws IOException {
        String installed = System.getProperty("slotrun.launcher.dir");
        if (installed != null) {
            return Path.of(installed);
        }
        Path folder = area.resolve("launcher");
        Files.createDirectories(folder.resolve(Scratch.HELPER_FILE).getParent());
        Files.write(folder.resolve(Scratch.HELPER_FILE), Scratch.helperSource());
        for (String name : moduleFiles()) {
            try (var source = resource(name).openStream()) {
                Path copy = folder.resolve(name);
                Files.createDirectories(copy.getParent());
                Files.write(copy, source.readAllBytes());
            }
        }
        return folder;
    }

    private static List<String> moduleFiles() throws IOException {
        URL first = resource(LANDMARK);
        if (first.openConnection() instanceof JarURLConnection connection) {
            String prefix = connection.getEntryName().replace(LANDMARK, "");
            connection.setUseCaches(false);
            try (JarFile jar = connection.getJarFile()) {
                return Collections.list(jar.entries()).stream()
                        .map(JarEntry::getName)
                        .filter(name -> name.startsWith(prefix) && !name.endsWith("/"))
                        .map(name -> name.substring(prefix.length()))
                        .toList();
            }
        }
        try {
            return UntrustedTree.filesIn(Path.of(first.toURI()).resolve("../..").normalize());
        } catch (URISyntaxException error) {
            throw new IOException(error);
        }
    }

    private static URL resource(String name) {
        return Objects.requireNonNull(LauncherCode.class.getResource("/dev/slotrun/launcher/" + name), name);
    }
}
