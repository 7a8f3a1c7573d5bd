package dev.slotrun.relay.spi;

import java.util.Optional;

/** How far each schedule has come. Without this, a tick whose run has been deleted would start another. */
public interface Ticks {
    /** No tick of that rule up to {@code at} is still to be run. Stored. */
    record Mark(String rule, long at) {}

    Optional<Mark> read(String relayId, String scheduleId);

    void write(String relayId, String scheduleId, Mark mark);
}
