package dev.slotrun.artifacts.internal.intake;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.artifacts.Artifact;
import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactException.Reason;
import dev.slotrun.artifacts.Export;
import dev.slotrun.artifacts.Progress;
import dev.slotrun.artifacts.internal.catalog.Resolved;
import dev.slotrun.artifacts.internal.catalog.StoredFile;
import dev.slotrun.artifacts.internal.model.Blob;
import dev.slotrun.artifacts.internal.model.Bounds;
import dev.slotrun.artifacts.internal.model.Ids;
import dev.slotrun.artifacts.internal.store.Holdings;
import dev.slotrun.artifacts.internal.store.WorkFolder;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.staging.PlainPaths;
import dev.slotrun.staging.TreeWriter;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/** Proves an artifact by doing with it what its users do, one copy at a time. */
public final class Verification {
    /** What was put under larger limits must still verify. */
    private static final Bounds NO_LIMITS = new Bounds(Integer.MAX_VALUE, Long.MAX_VALUE);

    private final Artifact artifact;
    private final Resolved resolved;
    private final Holdings holdings;
    private final Progress progress;

    public Verification(Artifact artifact, Resolved resolved, Holdings holdings, Progress progress) {
        this.artifact = artifact;
        this.resolved = resolved;
        this.holdings = holdings;
        this.progress = progress;
    }

    /** Answers with the reason why export is refused, if it is. That is no damage. */
    public Optional<String> run() throws IOException {
        checkLoad();
        try {
            checkExport(artifact.export());
            return Optional.empty();
        } catch (ArtifactException refusal) {
            if (refusal.reason() != Reason.NOT_EXPORTABLE) {
                throw refusal;
            }
            return Optional.ofNullable(refusal.getMessage());
        }
    }

    @TrustedPaths(OWN)
    private void checkLoad() throws IOException {
        progress.begin("Loading", artifact.size());
        try (WorkFolder work = WorkFolder.create(holdings.workFolder)) {
            Path folder = Files.createDirectory(work.newPath());
            TreeWriter.write(resolved.tree(), folder, () -> false);
            Map<String, Blob> loaded = describe(folder);
            for (StoredFile file : resolved.files.values()) {
                if (!file.blob().equals(loaded.remove(file.path()))) {
                    throw differs("a load", PlainPaths.quote(file.path()) + " differs");
                }
            }
            if (!loaded.isEmpty()) {
                throw differs("a load", "it also holds " + loaded.keySet());
            }
        }
    }

    private void checkExport(Export export) throws IOException {
        try (Intake intake = new Intake(holdings, NO_LIMITS, progress)) {
            Path folder = intake.newPath();
            export.toFolder(folder, progress);
            String id = Ids.owner(artifact.ref().id());
            if (!new Importer(intake, NO_LIMITS, progress)
                    .folder(folder, id)
                    .layout()
                    .equals(resolved.layout)) {
                throw differs("an export", "it imports as something else");
            }
        }
    }

    private Map<String, Blob> describe(Path folder) throws IOException {
        Map<String, Blob> blobs = new HashMap<>();
        byte[] buffer = Blob.newBuffer();
        WorkFolder.forEachFile(folder, file -> {
            boolean executable = (file.status().mode() & 0100) != 0;
            try (InputStream in = file.open()) {
                blobs.put(
                        file.path(),
                        Blob.copy(in, OutputStream.nullOutputStream(), executable, buffer, progress::advance));
            }
        });
        return blobs;
    }

    private ArtifactException differs(String what, String how) {
        return new ArtifactException(
                Reason.DAMAGED,
                "%s of %s does not give back what was put: %s; check that the store's file system keeps names and modes"
                        .formatted(what, artifact.ref(), how));
    }
}
