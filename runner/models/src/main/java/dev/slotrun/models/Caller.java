package dev.slotrun.models;

import dev.slotrun.Cancellation;
import java.time.Duration;

/** Whoever a {@link Chat} works for. It is called on the caller's own thread, and what it throws is passed on. */
public interface Caller {
    /** The time left. It throws when there is none, once cancelled, or if the thread is interrupted. */
    Duration remaining();

    void sleep(Duration time);

    Cancellation cancellation();

    /** A line for the log, which holds no key. */
    void note(String line);

    /** Told of each call that the provider counted, whether or not its reply was of use. */
    void spent(Tokens tokens);
}
