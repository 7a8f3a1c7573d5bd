package dev.slotrun.app.cluster;

import dev.slotrun.relay.Release;
import dev.slotrun.relay.internal.node.NodeRunner;
import dev.slotrun.relay.internal.release.FolderReleases;
import dev.slotrun.relay.spi.Releases;
import dev.slotrun.temporal.SharedStore;
import java.nio.file.Path;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** {@code --store}. The start script adds its libraries to the class path only when it sees this flag. */
public final class StoreOption {
    @Option(
            names = "--store",
            paramLabel = "URL",
            description = "The store that machines share: s3://BUCKET/PREFIX or file:///FOLDER.")
    private @Nullable String url;

    public boolean isGiven() {
        return url != null;
    }

    /** For a process that runs nothing from the store, and so can keep its copies where no command sees them. */
    public SharedStore inStateFolder(Path stateFolder) {
        return open(stateFolder.resolve("store-cache"));
    }

    /** Passes on a release that was just made of {@code DOCS/Workflow/NAME}. */
    public Releases.Publication publish(Path relayFolder, Release made, NodeRunner nodes, Path stateFolder) {
        Path folder = relayFolder.toAbsolutePath().normalize();
        var local = new FolderReleases(folder.resolve("../..").normalize(), nodes);
        try (SharedStore store = inStateFolder(stateFolder)) {
            return store.publish(local.openByFolder(folder.getFileName().toString(), made.version()));
        }
    }

    SharedStore open(Path local) {
        return new SharedStore(Objects.requireNonNull(url), System.getenv(), local);
    }
}
