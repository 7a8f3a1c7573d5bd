package dev.slotrun.internal.plan;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.Engine;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.internal.command.CommandSpec;
import dev.slotrun.spi.LauncherInfo;
import dev.slotrun.staging.Scratch;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Stands in for a script's folder where that is closed to slots and no mount can lend it, as in a container. */
@TrustedPaths(CALLERS)
public final class ScriptCopy {
    private static final int MAX_FILES = 5000;
    private static final UntrustedTree.Limits LIMITS = UntrustedTree.Limits.of(20L * MAX_FILES, 64 << 20);

    private ScriptCopy() {}

    static boolean isNeeded(CommandSpec command, LauncherInfo host, @Nullable Path docs) {
        return host.slots()
                && !host.namespaces()
                && docs == null
                && command.engine() != Engine.GRAALPY
                && command.program() instanceof CommandSpec.Program.Script script
                && !isOpenToOthers(script.file());
    }

    /** Returns the copy of the script. Dot files and links are left out; so is all else, if the folder is large. */
    public static Path stage(Path script, Scratch scratch, List<Path> leftOut) throws IOException {
        Path real = script.toRealPath();
        Path folder = Objects.requireNonNull(real.getParent());
        Map<String, byte[]> files = new HashMap<>();
        try (Descriptor top = Descriptor.openFolder(folder)) {
            new UntrustedTree(top, LIMITS, Reopener.NONE).walk(entry -> {
                boolean wanted = files.size() <= MAX_FILES
                        && !entry.name().startsWith(".")
                        && !leftOut.contains(folder.resolve(entry.path()));
                if (wanted && entry.status().isFile()) {
                    try (InputStream content = entry.open()) {
                        files.put(entry.path(), content.readAllBytes());
                    }
                }
                return wanted;
            });
            if (files.size() > MAX_FILES) {
                files.clear();
            }
        } catch (UntrustedTree.TooLarge _) {
            files.clear();
        }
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
