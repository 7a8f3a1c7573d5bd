package dev.slotrun.temporal.internal.worker;

import dev.slotrun.Cancellation;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.Disk;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.relay.Failure;
import dev.slotrun.relay.spi.Attempt;
import dev.slotrun.relay.spi.AttemptResult;
import dev.slotrun.relay.spi.DriverHost;
import dev.slotrun.relay.spi.Releases;
import dev.slotrun.relay.spi.RunFolder;
import dev.slotrun.spi.Pause;
import dev.slotrun.temporal.internal.run.AttemptId;
import dev.slotrun.temporal.internal.run.Entries.End;
import dev.slotrun.temporal.internal.run.Entries.Start;
import dev.slotrun.temporal.internal.run.Journal;
import dev.slotrun.temporal.internal.store.Blobs;
import dev.slotrun.temporal.internal.store.Content;
import dev.slotrun.temporal.internal.store.StoreException;
import dev.slotrun.temporal.internal.store.Tree;
import dev.slotrun.tenants.Meter;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashSet;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** One attempt on this machine: fetch the run's files, run the node, store what it left, commit. */
final class Execution {
    /** Every later node gets a copy. */
    private static final UntrustedTree.Limits NODE_LIMITS = UntrustedTree.Limits.of(20_000, 2L << 30);

    private final Journal journal;
    private final Blobs blobs;
    private final Start start;
    private final Workspaces.Lease workspace;
    private final RunFolder folder;
    private final Cancellation cancellation;
    private final LiveOutput live;

    Execution(Journal journal, Blobs blobs, Start start, Workspaces.Lease workspace, Cancellation cancellation) {
        this.journal = journal;
        this.blobs = blobs;
        this.start = start;
        this.workspace = workspace;
        this.folder = workspace.folder();
        this.cancellation = cancellation;
        this.live = new LiveOutput(journal, start.id(), folder);
    }

    /** Returns the attempt's end as the store has it, which is a loss if a newer attempt has begun meanwhile. */
    End run(DriverHost host, Releases.Opened release, Tries earlier) throws IOException {
        Set<String> finished = fetchFiles(earlier.artifacts());

        var run = new Attempt.Run(
                release.relay().forFunction(journal.run().function()),
                release.locks(),
                folder,
                journal.run().user(),
                null);
        var attempt = new Attempt(run, start.id().node(), start.id().number(), finished, earlier.lastFailure());
        AttemptResult result;
        try (var _ = new Ticker(live::tick)) {
            result = host.run(attempt, live, cancellation);
        }
        // A node that has done its work waits out a store that is away. A failure may be that very absence, and is
        // then not held against the node.
        while (true) {
            try {
                End end = commit(result);
                long bytes = (end.files() == null ? 0 : end.files().bytes())
                        + (end.log() == null ? 0 : end.log().size());
                host.tenants().usage().add(journal.run().user(), Meter.BYTES, bytes);
                return end;
            } catch (StoreException away) {
                if (result instanceof AttemptResult.Failed || !Pause.sleep(Duration.ofSeconds(1), cancellation)) {
                    throw away;
                }
            }
        }
    }

    /** Returns the ids of the finished nodes. */
    private Set<String> fetchFiles(@Nullable Content ownArtifacts) throws IOException {
        workspace.empty();
        folder.make().close();
        blobs.copy(journal.blobFolder(), journal.run().input(), folder.inputFile(), false);
        Set<String> finished = new HashSet<>();
        Content artifacts = ownArtifacts;
        for (AttemptId id = start.after(); id != null; ) {
            String what = "%s has lost the record of node '%s'".formatted(journal.url(), id.node());
            End end = journal.end(id).orElseThrow(() -> new IOException(what));
            Objects.requireNonNull(end.files(), what)
                    .restore(folder.nodeFolder(id.node()), blobs, journal.blobFolder());
            finished.add(id.node());
            artifacts = artifacts == null ? end.artifacts() : artifacts;
            id = journal.start(id).orElseThrow(() -> new IOException(what)).after();
        }
        if (artifacts != null) {
            blobs.copy(journal.blobFolder(), artifacts, folder.artifactsFile(), false);
        }
        return finished;
    }

    private End commit(AttemptResult result) throws IOException {
        AttemptId id = start.id();
        live.savePromptAndCalls();
        Content log = saveIfThere(folder.logFile(id.node(), id.number()));
        Content artifacts = saveIfThere(folder.artifactsFile());
        End end = switch (result) {
            case AttemptResult.Done(String route) -> {
                try {
                    Tree files = saveFiles(folder.nodeFolder(id.node()));
                    yield new End(System.currentTimeMillis(), route, files, null, log, artifacts);
                } catch (UntrustedTree.TooLarge refusal) {
                    var failure = new Failure(
                            Failure.Kind.PERMANENT,
                            "its folder cannot go to the store: %s, or collect an artifact"
                                    .formatted(refusal.getMessage()),
                            0);
                    yield new End(System.currentTimeMillis(), null, null, failure, log, artifacts);
                }
            }
            case AttemptResult.Failed(Failure failure) ->
                new End(System.currentTimeMillis(), null, null, failure, log, artifacts);
        };
        End settled = journal.commit(id, end);
        if (settled.log() != null) {
            live.discardPieces();
        }
        return settled;
    }

    private Tree saveFiles(Path nodeFolder) throws IOException {
        try {
            return Tree.save(nodeFolder, NODE_LIMITS, blobs, journal.blobFolder());
        } catch (AccessDeniedException closed) {
            workspace.reopen(nodeFolder, journal.run().user());
            return Tree.save(nodeFolder, NODE_LIMITS, blobs, journal.blobFolder());
        }
    }

    private @Nullable Content saveIfThere(Path file) throws IOException {
        try (Descriptor opened = Descriptor.open(file)) {
            return opened.status().isFile() ? blobs.put(journal.blobFolder(), opened.path()) : null;
        } catch (NoSuchFileException absent) {
            return null;
        }
    }

    /** Damage is for good. Any other fault may be this machine's alone. */
    static Failure failureOf(IOException error, Path runs) {
        if (!(error instanceof Blobs.Damaged) && Disk.isFull(runs)) {
            return new Failure(Failure.Kind.BUSY, Disk.full(runs), 0);
        }
        return new Failure(
                error instanceof Blobs.Damaged ? Failure.Kind.PERMANENT : Failure.Kind.LOST,
                "its worker cannot move the run's files (%s); check that disk and the store"
                        .formatted(IoErrors.describe(error)),
                0);
    }
}
