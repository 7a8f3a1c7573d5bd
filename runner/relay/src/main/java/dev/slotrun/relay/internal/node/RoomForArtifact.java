package dev.slotrun.relay.internal.node;

import dev.slotrun.Cancellation;
import dev.slotrun.spi.Pause;
import java.time.Duration;
import java.util.function.BooleanSupplier;

/** Keeps a node that has done its work until its artifact fits. It holds a command's turn, so its timeout bounds that. */
final class RoomForArtifact implements BooleanSupplier {
    /** Each try copies as much as fits. */
    private static final Duration LONGEST_PAUSE = Duration.ofMinutes(1);

    private final Duration patience;
    private final AttemptLog log;
    private final Cancellation cancellation;
    private Duration waited = Duration.ZERO;

    RoomForArtifact(Duration patience, AttemptLog log, Cancellation cancellation) {
        this.patience = patience;
        this.log = log;
        this.cancellation = cancellation;
    }

    @Override
    public boolean getAsBoolean() {
        if (waited.isZero()) {
            log.line("waiting for room on the disk, to collect the artifact");
        }
        Duration longer = waited.dividedBy(2).plusMillis(250);
        Duration pause = longer.compareTo(LONGEST_PAUSE) < 0 ? longer : LONGEST_PAUSE;
        waited = waited.plus(pause);
        return waited.compareTo(patience) <= 0 && Pause.sleep(pause, cancellation);
    }
}
