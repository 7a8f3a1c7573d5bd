package dev.slotrun.relay.spi;

import java.time.Instant;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The callbacks that are still to be delivered. One is stored with the end of its run, and goes with a resume or a deletion. */
public interface Outbox {
    /**
     * A callback as it was when it was read.
     *
     * @param ending tells one end of the run from another
     */
    record Letter(String relayId, String runId, String user, String url, long ending, int tries, Instant dueAt) {
        public Letter movedTo(Instant time, int triesThen) {
            return new Letter(relayId, runId, user, url, ending, triesThen, time);
        }
    }

    /** Those that have been due for longest. */
    List<Letter> due(int limit);

    /** Counts one more try, and keeps it from other senders until then. Nothing if one of them was first. */
    Optional<Letter> take(Letter letter, Instant until);

    /** {@code error} is why the latest try failed, or null if none was made now. */
    void postpone(Letter letter, Instant until, @Nullable String error);

    /** It was delivered, or with an error given up. */
    void settle(Letter letter, @Nullable String error);
}
