package dev.slotrun.relay.engine;

import dev.slotrun.relay.Failure;

/** How far an attempt came. Small and free of secrets: a step's value is in its folder, not here. */
public sealed interface AttemptResult {
    /** The step has finished, and took this route. */
    record Done(String route) implements AttemptResult {}

    record Failed(Failure failure) implements AttemptResult {}

    /** The attempt has not ended, and yet nothing runs it. So it outlasts any process. */
    sealed interface Open extends AttemptResult {}

    /** A loop has this many items. Its attempt ends once they have. */
    record Spread(int items) implements Open {}

    /** A wait takes an answer until then, in milliseconds since 1970, or until {@link Decision#NEVER}. */
    record Asked(long until) implements Open {}
}
