package dev.slotrun.app.cli;

import dev.slotrun.RunnerException;
import dev.slotrun.relay.RelayException;

/** The exit codes that are Slotrun's own, and not a script's. */
public final class ExitCodes {
    public static final int WRONG_CALL = 2;
    public static final int TIMED_OUT = 124;
    public static final int RUNNER_FAILED = 125;
    public static final int CANCELLED = 130;

    private ExitCodes() {}

    public static int of(RelayException refusal) {
        return refusal.reason() == RelayException.Reason.STORAGE ? RUNNER_FAILED : WRONG_CALL;
    }

    public static int of(RunnerException refusal) {
        return switch (refusal.reason()) {
            case INVALID, WORKING_DIRECTORY_OUTSIDE, WORKING_DIRECTORY_MISSING, WRITE_PATH -> WRONG_CALL;
            default -> RUNNER_FAILED;
        };
    }
}
