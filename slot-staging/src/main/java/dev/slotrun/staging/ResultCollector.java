package dev.slotrun.staging;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.Reopener;
import dev.slotrun.staging.internal.results.LinuxWatch;
import dev.slotrun.staging.internal.results.Overlaps;
import dev.slotrun.staging.internal.results.PortableWatch;
import dev.slotrun.staging.internal.results.WriteEvents;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.Set;

/** Collects {@code result.json}, trusting nothing about it. Thread-safe; a runner has one. */
public final class ResultCollector implements AutoCloseable {
    private final int maxBytes;
    private final WriteEvents writes = new WriteEvents();
    private final Overlaps overlaps = new Overlaps();
    private final Set<PortableWatch> portable = new HashSet<>();

    public ResultCollector(int maxBytes) {
        this.maxBytes = maxBytes;
    }

    /**
     * Who a command is.
     *
     * @param id its {@link Scratch#id()}
     * @param asOwner whether it sees the files of the output folder's owner as its own
     */
    public record Writer(String id, int uid, int gid, boolean asOwner) {}

    /** Notes what the folder holds before the command starts. The path has no link in it; it need not exist. */
    public Watch watch(Path folder, Writer writer, Reopener reopener, Remains remains) {
        return Descriptor.serves(folder)
                ? new LinuxWatch(folder, writer, maxBytes, reopener, remains, overlaps, writes)
                : PortableWatch.start(folder, writer, maxBytes, portable);
    }

    @Override
    public void close() {
        writes.close();
    }

    /** One command's output folder, from before its start until after its end. */
    public interface Watch extends AutoCloseable {
        /** Call once the command's whole process tree is dead. */
        Collected collect();

        /** Removes what the helper was writing when the command was killed. */
        void removeDrafts();

        @Override
        void close();
    }
}
