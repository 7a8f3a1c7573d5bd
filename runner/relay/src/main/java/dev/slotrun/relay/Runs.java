package dev.slotrun.relay;

import dev.slotrun.Cancellation;
import dev.slotrun.Json;
import dev.slotrun.relay.spi.Releases;
import dev.slotrun.relay.spi.Trigger;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Starts, keeps and shows runs. The caller decides who may see a run; any method may be UNAVAILABLE. */
public interface Runs {

    /**
     * Starts a run that is durable once this returns, unless the key names one already. CONFLICT if that one has
     * another digest, UNAVAILABLE at capacity, and OVER_QUOTA if the user's runs take too much disk.
     */
    Accepted trigger(Trigger trigger, Releases.Opened release);

    /** The run that {@link #trigger} would call a duplicate, for when no new one could start. CONFLICT as there. */
    Optional<RunSummary> earlier(Trigger trigger);

    Optional<RunState> find(String relayId, String runId);

    /** The run's state once it is terminal, the time is up or {@code caller} is cancelled. */
    RunState awaitEnd(RunSummary run, Duration limit, Cancellation caller);

    /**
     * The run's state after a pause of at most {@code limit}, which ends sooner if the driver can tell that the state
     * differs from {@code seen} or that a log has grown. Events are made from this and {@link #log}.
     */
    RunState awaitChange(RunState seen, Duration limit);

    /** Newest first. INVALID for a cursor that it did not make. */
    Page list(Query query);

    /** Asks the run to end as stopped, durably, and need not wait for that. Does nothing to a terminal run. */
    void stop(RunSummary run);

    /** A failed or stopped run is no longer terminal once this returns, and goes on. CONFLICT for any other. */
    void resume(RunSummary run);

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

    /** What keeps the driver from working now, a sentence each. Must not block. */
    List<String> problems();

    /** The service has been asked to stop, and sends no more triggers. */
    default void startDraining() {}

    record Accepted(RunSummary run, boolean duplicate) {}

    /**
     * Which of a Relay's runs to list.
     *
     * @param user null for every user's
     * @param cursor from the page before, or null
     */
    record Query(
            String relayId, @Nullable String user, @Nullable String cursor, int limit) {}

    /** {@code next} is the cursor of the following page, or null after the last. */
    record Page(List<RunSummary> runs, @Nullable String next) {}
}
