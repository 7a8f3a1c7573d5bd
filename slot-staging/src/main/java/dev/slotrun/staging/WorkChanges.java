package dev.slotrun.staging;

import static dev.slotrun.base.FileStatus.ENTER;
import static dev.slotrun.base.FileStatus.READ;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.Sha256;
import dev.slotrun.base.Tab;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.base.UntrustedTree.Entry;
import dev.slotrun.staging.ResultCollector.Writer;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Path;
import java.security.DigestOutputStream;
import java.security.MessageDigest;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** The files that a command made or changed in its {@link WorkTree}, as far as they fit in memory, and the rest by name. */
public final class WorkChanges {
    public static final int MAX_BYTES = 16 << 20;

    private static final int MAX_FILES = 1000;
    private static final int MAX_NAMED = 200;
    private static final UntrustedTree.Limits LIMITS = UntrustedTree.Limits.of(50_000, Long.MAX_VALUE);
    private static final String TOO_MUCH = "is past the limit of %d MiB in %d files; store it with collect_artifact"
            .formatted(MAX_BYTES >> 20, MAX_FILES);

    private final Map<String, Given> given;
    private final Map<String, byte[]> files = new LinkedHashMap<>();
    private final Map<String, String> leftOut = new LinkedHashMap<>();
    private long bytes;

    record Given(long size, String sha256) {}

    WorkChanges(Map<String, Given> given) {
        this.given = given;
    }

    public Map<String, byte[]> files() {
        return files;
    }

    /** Why each is not among the files. The path {@code .} stands for any number that have no entry. */
    public Map<String, String> leftOut() {
        return leftOut;
    }

    void addFrom(Path top, Set<String> passedOver, Writer writer, Reopener reopener) {
        try (Descriptor folder = Descriptor.openFolder(top)) {
            new UntrustedTree(folder, LIMITS, (tree, _) -> reopener.reopen(tree, writer.uid()))
                    .walk(entry -> !passedOver.contains(entry.path()) && visit(entry, writer));
        } catch (IOException tooLargeOrClosed) {
            leftOut.put(".", "may hold more files: " + IoErrors.describe(tooLargeOrClosed));
        }
    }

    private boolean visit(Entry entry, Writer writer) throws IOException {
        FileStatus status = entry.status();
        Optional<String> problem = PlainPaths.problem(entry.path());
        if (problem.isPresent() || !entry.hasTextName()) {
            leaveOut(entry, problem.orElse("has a name that is not UTF-8; rename it"));
        } else if (!status.isFile() && !status.isFolder()) {
            leaveOut(entry, "is " + status.kind() + "; write regular files");
        } else if (!status.allows(
                status.isFolder() ? READ | ENTER : READ,
                writer.asOwner() || status.uid() == writer.uid(),
                writer.gid())) {
            leaveOut(entry, "is closed to the script itself; give it a mode that reads");
        } else if (status.isFolder()) {
            return !entry.name().equals("__pycache__");
        } else if (!isAsGiven(entry)) {
            add(entry);
        }
        return false;
    }

    /** By content: a write soon after the upload may leave the same time. */
    private boolean isAsGiven(Entry entry) throws IOException {
        Given before = given.get(entry.path());
        if (before == null || before.size() != entry.status().size()) {
            return false;
        }
        MessageDigest digest = Sha256.newDigest();
        try (InputStream content = entry.open()) {
            content.transferTo(new DigestOutputStream(OutputStream.nullOutputStream(), digest));
        }
        return Sha256.hex(digest).equals(before.sha256());
    }

    private void add(Entry entry) throws IOException {
        long size = entry.status().size();
        if (files.containsKey(entry.path())) {
            leftOut.put("$STEP_OUTPUT_DIR/" + entry.path(), "has the name of a file in the working folder; rename one");
        } else if (size > MAX_BYTES - bytes || files.size() == MAX_FILES) {
            leaveOut(entry, "has %d bytes, and %s".formatted(size, TOO_MUCH));
        } else {
            Tab.addToFinish(size + 2L * entry.path().length());
            byte[] content = new byte[(int) size];
            try (InputStream in = entry.open()) {
                bytes += in.readNBytes(content, 0, content.length);
            }
            files.put(entry.path(), content);
        }
    }

    private void leaveOut(Entry entry, String why) {
        if (leftOut.size() < MAX_NAMED) {
            leftOut.put(entry.path(), why);
        } else {
            leftOut.put(".", "holds more that is left out, and not named; store it with collect_artifact");
        }
    }
}
