package dev.slotrun;

/** Hears of every command of a runner, on that command's thread. For metrics and logs. */
public interface Monitor {
    /** A command ended, in whatever way. */
    default void onOutcome(String user, Outcome outcome) {}

    /** A command was refused, or the runner failed it. The caller gets the same exception. */
    default void onRefusal(String user, RunnerException refusal) {}
}
