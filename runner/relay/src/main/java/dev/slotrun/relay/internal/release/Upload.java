package dev.slotrun.relay.internal.release;

import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactLimits;
import dev.slotrun.artifacts.Tar;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.Growth;
import dev.slotrun.base.Lease;
import dev.slotrun.base.Mutex;
import dev.slotrun.base.OwnFolders;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.relay.InvalidRelayException;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.Release;
import dev.slotrun.relay.internal.node.NodeRunner;
import dev.slotrun.relay.spi.Relay;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;
import java.util.zip.GZIPOutputStream;

/** A Relay's folder that arrives as an untrusted archive. It is checked beside the releases, where no command writes, before it replaces anything. */
@TrustedPaths({TrustedPaths.Reason.OWN, TrustedPaths.Reason.LOOKS})
public final class Upload {
    /** In a folder that uploads may replace. Any other is someone's own work. */
    private static final String MARK = ".uploaded";

    private static final String MANIFEST = "workflow.json";
    private static final ArtifactLimits LIMITS = new ArtifactLimits((int) Draft.LIMITS.entries(), Draft.LIMITS.bytes());

    private final String relayId;
    private final Versions versions;
    private final NodeRunner nodes;
    private final Path arrived;

    Upload(String relayId, Versions versions, NodeRunner nodes) {
        this.relayId = relayId;
        this.versions = versions;
        this.nodes = nodes;
        this.arrived = versions.folder.resolve(".upload");
    }

    /** The author's side: writes what a release would hold as a tar.gz, and returns the Relay's id. */
    @TrustedPaths(TrustedPaths.Reason.CALLERS)
    public static String pack(Path folder, Path scratch, OutputStream out) throws IOException {
        Relay relay = Relay.load(folder);
        Path copy = scratch.toRealPath().resolve("files");
        var draft = new Draft(copy);
        draft.copy(relay.folder());
        if (!draft.problems().isEmpty()) {
            throw new InvalidRelayException(folder, draft.problems());
        }
        try (var packed = new GZIPOutputStream(out, 1 << 16)) {
            Tar.pack(copy, packed);
        }
        return relay.manifest().id();
    }

    /** {@code publish} is asked once the folder has the archive's files, and before another upload changes them. */
    public Release.Publication receive(InputStream archive, String user, Supplier<Release.Publication> publish) {
        try {
            requireReplaceable();
            try (Lease _ = Mutex.lock(OwnFolders.makeReadable(versions.folder).resolve(".upload.lock"))) {
                try {
                    UntrustedTree.remove(arrived, Reopener.NONE);
                    unpack(archive);
                    check(user);
                    install();
                } finally {
                    UntrustedTree.remove(arrived, Reopener.NONE);
                }
                return publish.get();
            }
        } catch (IOException error) {
            throw Publisher.failure(versions, error);
        }
    }

    private void requireReplaceable() {
        if (Files.isSymbolicLink(versions.source)
                || (Files.exists(versions.source) && !Files.exists(versions.source.resolve(MARK)))) {
            throw new RelayException(
                    RelayException.Reason.CONFLICT,
                    "the id '%.200s' belongs to the service's own folder %s; give this Relay another id, or make an empty file %s there to let uploads replace its files"
                            .formatted(relayId, versions.workspace, MARK));
        }
    }

    private void unpack(InputStream archive) throws IOException {
        try {
            Tar.unpack(archive, OwnFolders.makeReadable(arrived), LIMITS, new Growth(versions.folder));
        } catch (ArtifactException refusal) {
            throw refusal.reason() == ArtifactException.Reason.TOO_LARGE
                    ? new RelayException(
                            RelayException.Reason.TOO_LARGE,
                            "the archive is past a release's limit of 1 GiB in %d files and folders; put large data in an artifact"
                                    .formatted(LIMITS.files()),
                            refusal)
                    : new RelayException(
                            RelayException.Reason.INVALID, "the archive is refused: " + refusal.getMessage(), refusal);
        }
    }

    private void check(String user) throws IOException {
        if (!Files.exists(arrived.resolve(MANIFEST))) {
            throw new RelayException(
                    RelayException.Reason.INVALID,
                    "the archive has no workflow.json at its top; pack it with `tar -C DIR -cz .`");
        }
        ReleaseAccess.openToScripts(arrived, nodes);
        String id;
        try {
            id = nodes.check(arrived, user).manifest().id();
        } catch (InvalidRelayException invalid) {
            throw new InvalidRelayException(Path.of(versions.workspace), invalid.problems());
        }
        if (!id.equals(relayId)) {
            throw new RelayException(
                    RelayException.Reason.INVALID,
                    "the archive's workflow.json has the id '%.200s', not '%.200s'; send it to its own id"
                            .formatted(id, relayId));
        }
    }

    /** The folder and its manifest are never missing, so callers find the Relay throughout. What no release holds stays. */
    private void install() throws IOException {
        // A publication must not copy half of each.
        try (Lease _ = Mutex.lock(versions.folder.resolve(".lock"));
                Descriptor from = Descriptor.openFolder(arrived);
                Descriptor workflows = Descriptor.openFolder(Objects.requireNonNull(versions.source.getParent()));
                Descriptor to =
                        workflows.makeFolder(versions.source.getFileName().toString(), 0755)) {
            if (!Files.exists(to.path().resolve(MARK), LinkOption.NOFOLLOW_LINKS)) {
                to.create(MARK, 0644).close();
            }
            for (String name : releasedIn(to)) {
                if (!name.equals(MANIFEST)) {
                    UntrustedTree.remove(to, name, nodes.reopener());
                }
            }
            for (String name : releasedIn(from)) {
                from.rename(name, to, name);
            }
            to.sync();
            workflows.sync();
        }
    }

    private static List<String> releasedIn(Descriptor folder) throws IOException {
        return folder.names(Integer.MAX_VALUE).stream()
                .filter(name -> Draft.isWanted(name, name))
                .toList();
    }
}
