package dev.slotrun.relay.internal.release;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.relay.internal.node.NodeRunner;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Who can read a release beside its owner. Its files are no command's to change. */
final class ReleaseAccess {

    private ReleaseAccess() {}

    /** Lets slots read the private files that scripts need: the code, and whatever requirements may name. */
    @TrustedPaths(OWN)
    static void openToScripts(Path copy, NodeRunner nodes) throws IOException {
        boolean needsAll = Files.exists(copy.resolve("requirements.txt"));
        try (Descriptor top = Descriptor.openFolder(copy)) {
            if (!isPublic(top.status())) {
                nodes.letRead(copy);
            }
            ReleaseFiles.walk(top, entry -> {
                boolean needed = needsAll || Path.of(entry.path()).startsWith("code");
                if (needed && !isPublic(entry.status())) {
                    nodes.letRead(copy.resolve(entry.path()));
                }
                return needed;
            });
        }
    }

    /** Leaves it to its owner alone. The top comes last, so that it shows whether this has been done. */
    static void close(Path copy) throws IOException {
        try (Descriptor top = Descriptor.openFolder(copy)) {
            ReleaseFiles.walk(top, entry -> {
                entry.descriptor().setMode(entry.status().mode() & 0700);
                return true;
            });
            top.setMode(0700);
        }
    }

    static Set<String> publicFiles(Path copy, List<String> files) throws IOException {
        Set<String> open = new HashSet<>();
        for (String name : files) {
            if (isPublic(FileStatus.of(copy.resolve(name), NOFOLLOW_LINKS))) {
                open.add(name);
            }
        }
        return open;
    }

    static boolean isPublic(FileStatus status) {
        return (status.mode() & 04) != 0;
    }
}
