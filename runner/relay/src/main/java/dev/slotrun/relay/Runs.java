package dev.slotrun.relay;

import dev.slotrun.Cancellation;
import dev.slotrun.Json;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Follows, reads and stops runs. Thread-safe. Any method may block, or be UNAVAILABLE. */
public interface Runs {

    /** The run's state once it is terminal, the time is up or {@code caller} is cancelled. */
    RunState awaitEnd(RunSummary run, Duration limit, Cancellation caller);

    /**
     * The run's state after a pause of at most {@code limit}, which ends sooner if the driver can tell that the state
     * differs from {@code seen} or that a log has grown. Events are made from this and {@link #log}.
     */
    RunState awaitChange(RunState seen, Duration limit);

    /** Asks the run to end as stopped, durably, and need not wait for that. Does nothing to a terminal run. */
    void stop(RunSummary run);

    Value input(RunSummary run);

    /** The value of a node that has finished, if it left one that is still kept. */
    Optional<Value> output(RunSummary run, String nodeId);

    /** An agent's rendered {@code {"system", "messages"}}, masked. */
    Optional<Json> prompt(RunSummary run, String nodeId, int attempt);

    /**
     * At most {@code limit} bytes of a masked log from {@code offset}; none if there are no more yet. A log only
     * grows, and is whole once its attempt shows as ended.
     */
    byte[] log(RunSummary run, String nodeId, int attempt, long offset, int limit);

    record Accepted(RunSummary run, boolean duplicate) {}

    /**
     * Which of a Relay's runs to list.
     *
     * @param user null for every user's
     * @param cursor from the page before, or null
     */
    record Query(
            String relayId, @Nullable String user, @Nullable String cursor, int limit) {

        /** The cursor, if there is one. INVALID unless it has the form that the driver gives them. */
        public Optional<String> cursorLike(Pattern form) {
            if (cursor != null && !form.matcher(cursor).matches()) {
                throw new RelayException(
                        RelayException.Reason.INVALID,
                        "the cursor is not valid; pass the next_cursor of the page before");
            }
            return Optional.ofNullable(cursor);
        }
    }

    /** {@code next} is the cursor of the following page, or null after the last. */
    record Page(List<RunSummary> runs, @Nullable String next) {}
}
