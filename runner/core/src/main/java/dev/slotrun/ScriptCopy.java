package dev.slotrun;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.base.FileStatus;
import dev.slotrun.spi.LauncherInfo;
import dev.slotrun.staging.Scratch;
import java.io.IOException;
import java.nio.file.FileVisitResult;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.SimpleFileVisitor;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Stands in for a script's folder where that is closed to slots and no mount can lend it, as in a container. */
final class ScriptCopy {
    private static final long MAX_BYTES = 64 << 20;
    private static final int MAX_FILES = 5000;

    private ScriptCopy() {}

    static boolean isNeeded(Command command, LauncherInfo host, @Nullable Path docs) {
        return host.slots()
                && !host.namespaces()
                && docs == null
                && command.engine != Engine.GRAALPY
                && command.program instanceof Command.Program.Script script
                && !isOpenToOthers(script.file());
    }

    /** Returns the copy of the script. Dot files and links are left out; so is all else, if the folder is large. */
    static Path stage(Path script, Scratch scratch, List<Path> leftOut) throws IOException {
        Path real = script.toRealPath();
        Path folder = Objects.requireNonNull(real.getParent());
        Map<String, byte[]> files = new HashMap<>();
        Files.walkFileTree(folder, new SimpleFileVisitor<>() {
            private long bytes;

            @Override
            public FileVisitResult preVisitDirectory(Path path, BasicFileAttributes attributes) {
                return path.equals(folder) || isWanted(path) ? FileVisitResult.CONTINUE : FileVisitResult.SKIP_SUBTREE;
            }

            @Override
            public FileVisitResult visitFile(Path path, BasicFileAttributes attributes) throws IOException {
                if (!attributes.isRegularFile() || !isWanted(path)) {
                    return FileVisitResult.CONTINUE;
                }
                bytes += attributes.size();
                if (bytes > MAX_BYTES || files.size() == MAX_FILES) {
                    files.clear();
                    return FileVisitResult.TERMINATE;
                }
                files.put(folder.relativize(path).toString(), Files.readAllBytes(path));
                return FileVisitResult.CONTINUE;
            }

            private boolean isWanted(Path path) {
                return !path.getFileName().toString().startsWith(".") && !leftOut.contains(path);
            }
        });
        files.put(real.getFileName().toString(), Files.readAllBytes(real));
        return scratch.stageFiles("source", files).resolve(real.getFileName());
    }

    private static boolean isOpenToOthers(Path script) {
        try {
            Path real = script.toRealPath();
            for (Path path = real; path != null; path = path.getParent()) {
                int needed = path.equals(real) ? 04 : path.equals(real.getParent()) ? 05 : 01;
                if ((FileStatus.of(path, NOFOLLOW_LINKS).mode() & needed) != needed) {
                    return false;
                }
            }
            return true;
        } catch (IOException gone) {
            return true;
        }
    }
}
