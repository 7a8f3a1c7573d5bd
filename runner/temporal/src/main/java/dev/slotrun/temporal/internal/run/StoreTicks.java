package dev.slotrun.temporal.internal.run;

import dev.slotrun.relay.spi.Ticks;
import dev.slotrun.temporal.internal.store.Documents;
import java.util.Optional;

/** How far the schedules have come. A service that is late may set a mark back, and the ticks' keys still keep them to one run each. */
public record StoreTicks(Documents documents) implements Ticks {
    static final String FOLDER = "ticks";

    @Override
    public Optional<Mark> read(String relayId, String scheduleId) {
        return documents.readAnew(keyOf(relayId, scheduleId), Mark.class);
    }

    @Override
    public void write(String relayId, String scheduleId, Mark mark) {
        documents.replace(keyOf(relayId, scheduleId), mark);
    }

    private static String keyOf(String relayId, String scheduleId) {
        return FOLDER + "/" + Documents.nameOf(relayId, scheduleId);
    }
}
