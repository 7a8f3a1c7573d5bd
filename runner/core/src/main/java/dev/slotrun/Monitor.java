package dev.slotrun;

/** Hears of every command of a runner, on that command's thread. For metrics and logs. */
public interface Monitor {
    default void onOutcome(String user, Outcome outcome) {}

    default void onRefusal(String user, RunnerException refusal) {}
}
