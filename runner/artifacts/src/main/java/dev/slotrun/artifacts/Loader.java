package dev.slotrun.artifacts;

import dev.slotrun.artifacts.internal.live.Loading;
import dev.slotrun.artifacts.internal.live.Matching;
import dev.slotrun.artifacts.internal.live.Turns;
import dev.slotrun.artifacts.internal.model.Refusals;
import dev.slotrun.artifacts.internal.validate.RoundTrip;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Loads artifacts into running agentenv environment servers. Thread-safe. Keep one: its loads into one service take
 * turns, so that they cannot mix.
 *
 * <p>A server's failure is part of the answer. A refusal is an {@link ArtifactException}, and comes before any reset.
 */
public final class Loader {
    /** URLs last twice as long, and S3 signs for a week at most. */
    private static final Duration LONGEST_TIMEOUT = Duration.ofDays(1);

    private final Delivery delivery;
    private final Turns turns = new Turns();

    /** The kinds of server that have no card, and take one file. */
    public enum Legacy {
        MCP,
        WEBSITE
    }

    public Loader(Delivery delivery) {
        this.delivery = delivery;
    }

    /**
     * Replaces the data of each environment's service.
     *
     * @param timeout for each call, or null for one that grows with the environment's size
     */
    public LoadReport load(Artifact artifact, Servers servers, @Nullable Duration timeout, Progress progress) {
        Loading loading = loading(timeout, progress);
        try {
            Matching matching = new Matching(artifact.resolved, servers, delivery.legacy, false, progress);
            return matching.failed.isEmpty()
                    ? loading.run(artifact.ref(), matching.targets)
                    : new LoadReport(artifact.ref(), List.of(), matching.failed);
        } catch (IOException failure) {
            throw Refusals.io("load " + artifact.ref(), failure);
        }
    }

    /**
     * Loads, exports, loads that export and exports again, and compares. It stores nothing, and leaves the first export
     * loaded. Nobody else should use the services meanwhile.
     *
     * @param bundle a new or empty folder for the judge's bundle, or null for none
     */
    public Validation validate(
            Artifact artifact, Servers servers, @Nullable Duration timeout, @Nullable Path bundle, Progress progress) {
        Loading loading = loading(timeout, progress);
        try {
            if (bundle != null) {
                Export.requireEmpty(bundle);
            }
            Matching matching = new Matching(artifact.resolved, servers, delivery.legacy, true, progress);
            try (RoundTrip trip = new RoundTrip(artifact.resolved, matching, loading, progress)) {
                Validation result = trip.run(timeout);
                if (bundle != null && matching.failed.isEmpty()) {
                    new Export(artifact.ref(), trip.bundle(), null).toFolder(bundle, progress);
                }
                return result;
            }
        } catch (IOException failure) {
            throw Refusals.io("validate " + artifact.ref(), failure);
        }
    }

    private Loading loading(@Nullable Duration timeout, Progress progress) {
        if (timeout != null && (!timeout.isPositive() || timeout.compareTo(LONGEST_TIMEOUT) > 0)) {
            throw Refusals.invalid(
                    "the timeout must be above 0 and at most %d seconds".formatted(LONGEST_TIMEOUT.toSeconds()));
        }
        return new Loading(delivery.opener, turns, timeout, progress);
    }
}
