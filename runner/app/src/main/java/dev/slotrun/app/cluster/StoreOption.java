package dev.slotrun.app.cluster;

import dev.slotrun.relay.Relays;
import dev.slotrun.relay.Release;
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
    public Release.Publication publish(Relays relays, Path folder, Release made, Path stateFolder) {
        try (SharedStore store = inStateFolder(stateFolder)) {
            return store.publish(relays, folder, made.version());
        }
    }

    SharedStore open(Path local) {
        return new SharedStore(Objects.requireNonNull(url), System.getenv(), local);
    }
}
