package dev.slotrun.internal.bases;

import dev.slotrun.BaseUse;
import org.jspecify.annotations.Nullable;

/** What one script of one user has imported so far. {@link Bases}' lock guards it. */
final class Habit {
    Recipe recipe;
    /** The recipe before, whose base serves until the new one is there. */
    @Nullable
    Recipe earlier;

    int revisions;
    int failures;
    long lastRun = System.nanoTime();
    long timeBetweenRuns = Shelf.LONG_IDLE;
    /** Of its last base, or 0. */
    long bytes;
    /** Why it has no base, and none is being made. */
    @Nullable
    BaseUse setback;

    long retryAt = lastRun;

    Habit(Recipe recipe) {
        this.recipe = recipe;
    }
}
