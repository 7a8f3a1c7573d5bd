package dev.slotrun.relay.engine;

import java.util.BitSet;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The attempts of one run, as its driver stores them. An attempt ends once: whoever records its end first decides it. */
public interface Journal {
    /** Nothing if the attempt has not begun. */
    Optional<Entry> read(AttemptId id);

    /** Throws if another has begun it. */
    void begin(AttemptId id);

    /** Makes the result durable, with the step's files. Returns what then stands, which may be an earlier end. */
    Entry record(AttemptId id, AttemptResult result);

    /** Ends an attempt whose process is gone, so that it can record nothing later. It may just have done so. */
    Entry cutOff(AttemptId id);

    /** It may lack some, whose tasks are then answered one by one. */
    BitSet finishedItems(String node);

    /** Of an attempt that has finished an item. */
    Yield leftBy(AttemptId id);

    /**
     * How far an attempt has come.
     *
     * @param result null while it runs
     * @param counts false for one from before the run was last resumed, whose failure is forgiven
     */
    record Entry(@Nullable AttemptResult result, long at, boolean counts) {}
}
