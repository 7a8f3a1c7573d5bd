package dev.slotrun.relay.internal.release;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.Growth;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.relay.Problem;
import dev.slotrun.relay.Release;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.channels.Channels;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;

/** Copies a Relay's folder, which commands may be rearranging meanwhile. No account can read more of the copy than of it. */
final class Draft {
    static final UntrustedTree.Limits LIMITS = UntrustedTree.Limits.of(20_000, 1L << 30);

    /** What AgentWorks keeps of its own work on a Relay, and of its runs. */
    private static final Set<String> LEFT_OUT = Set.of(
            "schedule-runs.json",
            "runs",
            "logs",
            "webhooks",
            "db",
            "costs",
            "config",
            "builder",
            "chat",
            "chats",
            "chat_history",
            "session",
            "sessions",
            "backup",
            "publish",
            "planning/revisions",
            "planning/changelog",
            "variables/changelog",
            "knowledgebase/notes");

    private final Path folder;
    private final Growth growth;
    private final List<String> files = new ArrayList<>();
    private final List<Problem> problems = new ArrayList<>();

    /** The source's folders that every account can enter. The top is the empty path. */
    private final Set<String> openFolders = new HashSet<>();

    private boolean allOpen = true;

    /** {@code folder} does not exist yet. It lies beside the Relay's releases. */
    Draft(Path folder) {
        this.folder = folder;
        this.growth = new Growth(Objects.requireNonNull(folder.getParent()));
    }

    /** In the order of the hash. */
    List<String> files() {
        return files.stream().sorted(ReleaseFiles.BYTE_ORDER).toList();
    }

    List<Problem> problems() {
        return problems;
    }

    void copy(Path source) throws IOException {
        try (Descriptor top = Descriptor.openFolder(source)) {
            make("", top.status(), true);
            var tree = new UntrustedTree(top, LIMITS, Reopener.NONE);
            // Opening counts a file's size, so one that is too large is refused before anything is copied.
            long[] bytes = {0};
            tree.walk(entry -> {
                if (isWanted(entry) && entry.status().isFile()) {
                    entry.open().close();
                    bytes[0] += entry.status().size();
                }
                return isWanted(entry);
            });
            growth.expect(bytes[0]);
            tree.walk(entry -> isWanted(entry) && copy(entry));
        } catch (UntrustedTree.TooLarge refusal) {
            refuse(".", "the Relay is too large for a release", String.valueOf(refusal.getMessage()));
        }
    }

    /** It names every file, and its locks repeat what requirements say. */
    void writeRecord(Release release) throws IOException {
        try (Descriptor top = Descriptor.openFolder(folder);
                OutputStream out = Channels.newOutputStream(top.create(ReleaseFiles.RECORD, allOpen ? 0444 : 0400))) {
            growth.watch(out).write(ReleaseFiles.toJson(release));
        }
    }

    private static boolean isWanted(UntrustedTree.Entry entry) {
        return isWanted(entry.name(), entry.path());
    }

    static boolean isWanted(String name, String path) {
        return !name.startsWith(".") && !name.equals("__pycache__") && !LEFT_OUT.contains(path);
    }

    /** Returns whether it is a folder to go into. */
    private boolean copy(UntrustedTree.Entry entry) throws IOException {
        String path = entry.path();
        FileStatus status = entry.status();
        growth.add(Growth.ENTRY_BYTES);
        boolean inOpenFolder = openFolders.contains(path.substring(0, Math.max(0, path.lastIndexOf('/'))));
        if (path.equals(ReleaseFiles.RECORD)) {
            refuse(path, "a release keeps its own record under this name", "rename it");
        } else if (!entry.hasTextName()) {
            refuse(path, "its name is not UTF-8", "rename it");
        } else if (status.isFolder()) {
            make(path, status, inOpenFolder);
            return true;
        } else if (status.isFile()) {
            boolean open = inOpenFolder && (status.mode() & 04) != 0;
            allOpen &= open;
            // A script's copy of a file keeps its mode. No grant lets a command write a release.
            int mode = (status.mode() & 0111) == 0 ? 0644 : 0755;
            try (InputStream in = entry.open();
                    Descriptor above = above(path);
                    OutputStream out =
                            Channels.newOutputStream(above.create(entry.name(), open ? mode : mode & 0700))) {
                in.transferTo(growth.watch(out));
            }
            files.add(path);
        } else {
            // Following a link would hand the scripts whatever the service can read.
            refuse(path, "a release holds no links or special files", "put the file itself there");
        }
        return false;
    }

    private void make(String path, FileStatus source, boolean inOpenFolder) throws IOException {
        boolean open = inOpenFolder && (source.mode() & 05) == 05;
        if (open) {
            openFolders.add(path);
        }
        try (Descriptor above = above(path)) {
            above.makeFolder(folder.resolve(path).getFileName().toString(), open ? 0755 : 0700)
                    .close();
        }
    }

    private Descriptor above(String path) throws IOException {
        return Descriptor.openFolder(Objects.requireNonNull(folder.resolve(path).getParent()));
    }

    private void refuse(String name, String message, String fix) {
        problems.add(new Problem(name, 0, 0, "", message, fix));
    }
}
