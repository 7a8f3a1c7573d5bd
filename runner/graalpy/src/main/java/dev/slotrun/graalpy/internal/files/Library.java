package dev.slotrun.graalpy.internal.files;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.staging.Scratch;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.FileSystem;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/**
 * Python's standard library, served from GraalPy's jar through memory, so that nothing is unpacked to disk. A folder's
 * entries appear when it is first visited, and a file's content when it is first opened. Thread-safe.
 */
@TrustedPaths(OWN)
public final class Library {
    public static final Path HOME = Memory.name("/slot/python");
    public static final Path CORE = HOME.resolve("lib/graalpy");
    public static final Path STDLIB = HOME.resolve(File.separatorChar == '/' ? "lib/python3.12" : "Lib");
    /** All bytecode is looked for here, so a step's own __pycache__ can never enter the engine's shared code cache. */
    public static final Path BYTECODE = HOME.resolve("bytecode");

    /** The property that names a folder of bytecode which was compiled ahead. */
    private static final String SAVED_BYTECODE = "slotrun.graalpy.bytecode";

    private static final String RESOURCES = "META-INF/resources/";
    private static final FileTime WRITTEN = FileTime.fromMillis(1_000_000_000_000L);

    private final FileSystem memory = Memory.create(Long.MAX_VALUE);
    private final Map<Path, Set<Path>> unvisited = new HashMap<>();
    private final Map<Path, Content> unread = new HashMap<>();
    private final List<String> uncompiled = new ArrayList<>();

    private interface Content {
        byte[] read() throws IOException;
    }

    public Library() throws IOException {
        Files.createDirectories(Memory.at(memory, BYTECODE));
        addListed(RESOURCES + "libpython", "libpython/", STDLIB);
        addListed(RESOURCES + "libgraalpy", "libgraalpy/", CORE);
        addListed(
                RESOURCES + platform() + "/native",
                "/" + HOME.relativize(STDLIB).toString().replace('\\', '/') + "/",
                STDLIB);
        for (String module : List.of("_slotrun_step.py", "_slotrun_unclosed.py")) {
            add(STDLIB.resolve(module), "dev/slotrun/graalpy/internal/" + module);
        }
        add(STDLIB.resolve("_slotrun_helper.py"), "dev/slotrun/staging/" + Scratch.HELPER_FILE);
        add(STDLIB.resolve("_slotrun_endings.py"), "dev/slotrun/launcher/slotrun_base/endings.py");
        String saved = System.getProperty(SAVED_BYTECODE);
        if (saved != null && Files.isReadable(Path.of(saved))) {
            addSaved(Path.of(saved));
        }
        provide(HOME);
    }

    public Path root() {
        return Memory.at(memory, HOME);
    }

    /** Call before looking at a path, and after doing so for its folder. */
    synchronized void provide(Path name) throws IOException {
        for (Path entry : unvisited.getOrDefault(name, Set.of())) {
            if (unvisited.containsKey(entry)) {
                Files.createDirectories(Memory.at(memory, entry));
            } else if (Files.notExists(Memory.at(memory, entry))) {
                Files.createFile(Memory.at(memory, entry));
            }
        }
        unvisited.remove(name);
        Content content = unread.get(name);
        if (content != null) {
            Files.setLastModifiedTime(Files.write(Memory.at(memory, name), content.read()), WRITTEN);
            unread.remove(name);
            if (!name.startsWith(BYTECODE)) {
                uncompiled.add(name.toString());
            }
        }
    }

    /** The sources that were opened since the last call. */
    public synchronized List<String> takeUncompiled() {
        List<String> taken = List.copyOf(uncompiled);
        uncompiled.clear();
        return taken;
    }

    /** Adds the Python sources that an index lists below {@code marker}. Its lines are like {@code PATH = MODE}. */
    private void addListed(String index, String marker, Path folder) throws IOException {
        if (Library.class.getClassLoader().getResource(index + ".files") == null && index.endsWith("/native")) {
            return; // Only sysconfig's data is missing on a platform that GraalPy was not built for.
        }
        for (String line : new String(read(index + ".files"), UTF_8).lines().toList()) {
            int end = line.indexOf(".py = ");
            int start = line.indexOf(marker);
            if (start >= 0 && end > start) {
                String resource = line.substring(0, end + ".py".length());
                add(folder.resolve(resource.substring(start + marker.length())), resource);
            }
        }
    }

    private void addSaved(Path folder) throws IOException {
        for (String file : UntrustedTree.filesIn(folder)) {
            add(BYTECODE.resolve(file), () -> Files.readAllBytes(folder.resolve(file)));
        }
    }

    private void add(Path name, String resource) {
        add(name, () -> read(resource));
    }

    private void add(Path name, Content content) {
        unread.put(name, content);
        for (Path entry = name; !entry.equals(HOME); entry = Objects.requireNonNull(entry.getParent())) {
            if (!unvisited
                    .computeIfAbsent(entry.getParent(), _ -> new HashSet<>())
                    .add(entry)) {
                return;
            }
        }
    }

    private static String platform() {
        String system = System.getProperty("os.name").toLowerCase(Locale.ROOT);
        String folder = system.contains("mac") ? "darwin" : system.contains("windows") ? "windows" : "linux";
        return folder + "/" + System.getProperty("os.arch").replace("x86_64", "amd64");
    }

    private static byte[] read(String resource) throws IOException {
        try (InputStream in = Library.class.getClassLoader().getResourceAsStream(resource)) {
            if (in == null) {
                throw new NoSuchFileException(resource + " on the class path");
            }
            return in.readAllBytes();
        }
    }
}
