package dev.slotrun.relay;

import static dev.slotrun.relay.RelayException.Reason.UNAVAILABLE;

import dev.slotrun.tenants.Quota;
import java.util.function.LongSupplier;

/**
 * How many runs may be unfinished, on either driver. The last quarter of the places is for users who have few, so that
 * one user's backlog locks out no other.
 */
public record MaxRuns(int most) {
    public MaxRuns {
        if (most < 1) {
            throw new IllegalArgumentException("--max-runs is %d; use 1 or more".formatted(most));
        }
    }

    /** Refuses one more run of this user. {@code ofUser} counts theirs, and is asked only when few places are left. */
    public void requireRoom(int unfinished, String user, LongSupplier ofUser) {
        if (unfinished >= most) {
            throw new RelayException(
                    UNAVAILABLE, "%d runs are unfinished, the limit of --max-runs; try again later".formatted(most));
        }
        int spare = (int) ((most + 1L) / 4);
        long own = unfinished < most - spare ? 0 : ofUser.getAsLong();
        if (own > spare / 8) {
            throw new RelayException(
                    UNAVAILABLE,
                    "user '%s' has %d unfinished runs, and the rest of --max-runs is kept for others; try again later"
                            .formatted(user, own));
        }
    }

    /** As above, for the user's own quota. */
    public static void requireWithin(Quota quota, String user, LongSupplier ofUser) {
        if (quota.runs() != Quota.NONE.runs() && ofUser.getAsLong() >= quota.runs()) {
            throw new RelayException(
                    RelayException.Reason.OVER_QUOTA,
                    "user '%s' is at their quota of %d unfinished runs; wait for one to end, or stop one"
                            .formatted(user, quota.runs()));
        }
    }
}
