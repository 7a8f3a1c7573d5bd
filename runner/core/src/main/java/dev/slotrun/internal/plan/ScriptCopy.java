package dev.slotrun.internal.plan;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.Engine;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.internal.site.PathResolver;
import dev.slotrun.internal.site.Site;
import dev.slotrun.staging.Scratch;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Stands in for a script's folder where that is closed to slots and no mount can lend it, as in a container. */
public final class ScriptCopy {
    private static final int MAX_FILES = 5000;
    private static final UntrustedTree.Limits LIMITS = UntrustedTree.Limits.of(20L * MAX_FILES, 64 << 20);

    private ScriptCopy() {}

    static boolean isNeeded(Path real, Engine engine, Site site) {
        return site.host().slots()
                && !site.host().namespaces()
                && site.docs() == null
                && engine != Engine.GRAALPY
                && !isOpenToOthers(real);
    }

    /**
     * Returns the copy of the script, whose path has no link in it. Dot files, links and what is hidden are left out; so
     * is all else, if the folder is large.
     */
    public static Path stage(Path real, Scratch scratch, List<Path> hidden) throws IOException {
        List<Path> leftOut = hidden.stream().map(PathResolver::real).toList();
        Path folder = Objects.requireNonNull(real.getParent());
        Map<String, byte[]> files = new HashMap<>();
        try (Descriptor top = Descriptor.openFolder(folder)) {
            new UntrustedTree(top, LIMITS, Reopener.NONE).walk(entry -> {
                boolean wanted = files.size() <= MAX_FILES
                        && !entry.name().startsWith(".")
                        && leftOut.stream().noneMatch(folder.resolve(entry.path())::startsWith);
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
        files.put(real.getFileName().toString(), Descriptor.read(real, Integer.MAX_VALUE));
        return scratch.stageFiles("source", files).resolve(real.getFileName());
    }

    private static boolean isOpenToOthers(Path real) {
        try {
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
