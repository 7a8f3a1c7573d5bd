package dev.slotrun.relay.spi;

import dev.slotrun.Json;
import dev.slotrun.relay.Records;
import dev.slotrun.relay.RunState;
import dev.slotrun.relay.RunSummary;
import dev.slotrun.relay.Runs;
import dev.slotrun.relay.engine.AttemptId;
import java.util.List;
import java.util.Optional;

/** Starts and keeps the runs behind a {@link dev.slotrun.relay.RelayService}. */
public interface Driver extends Runs, AutoCloseable {

    /**
     * Starts a run that is durable once this returns, unless the key names one already. CONFLICT if that one has
     * another digest, UNAVAILABLE at capacity, and OVER_QUOTA if the user has too many runs, or theirs take too much disk.
     */
    Accepted trigger(Trigger trigger, Releases.Opened release);

    /** The run that {@link #trigger} would call a duplicate, for when no new one could start. CONFLICT as there. */
    Optional<RunSummary> earlier(Trigger trigger);

    Optional<RunState> find(String relayId, String runId);

    /** Newest first. INVALID for a cursor that it did not make. */
    Page list(Query query);

    /** A failed or stopped run is no longer terminal once this returns, and goes on. CONFLICT for any other. */
    void resume(RunSummary run);

    /** Ends a waiting attempt with this value, durably, and has its run go on. False if it has ended, or its time is up. */
    boolean answer(RunSummary run, AttemptId attempt, Json value);

    /** Removes an ended run, with its files and its key. CONFLICT for any other. */
    void delete(RunSummary run);

    Outbox outbox();

    Ticks ticks();

    States states();

    /** Ends, or asks to end, each unfinished run of a user who is being deleted. It is called again and again. */
    void dismiss(String user);

    /** The driver closes them. */
    Records records();

    /** What keeps the driver from working now, a sentence each. Must not block. */
    List<String> problems();

    /** For a chore. What is away is among the {@link #problems} already, and the next pass catches up. */
    default void unlessAway(Runnable work) {
        work.run();
    }

    /** The service has been asked to stop, and sends no more triggers. */
    default void startDraining() {}

    /** Unfinished runs go on, elsewhere or at the next start. */
    @Override
    void close();
}
