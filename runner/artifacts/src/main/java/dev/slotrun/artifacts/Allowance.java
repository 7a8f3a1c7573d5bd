package dev.slotrun.artifacts;

/** How much each user may store, and who hears of what they add. Its methods may throw to refuse a put. */
public interface Allowance {
    /** No quota. */
    Allowance NONE = _ -> Long.MAX_VALUE;

    /** {@link Long#MAX_VALUE} for a user who has no quota. */
    long quotaOf(String user);

    /** What counts against that quota beside their artifacts. */
    default long takenElsewhereBy(String user) {
        return 0;
    }

    /** A new version was stored, whose files have this size. */
    default void added(String user, long bytes) {}
}
