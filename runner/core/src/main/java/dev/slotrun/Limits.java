package dev.slotrun;

import org.jspecify.annotations.Nullable;

/**
 * Bounds on what one command may use. A null leaves the choice to the runner. A limit that a command sets is capped by
 * the runner's own, and is refused where the host cannot enforce it.
 *
 * @param memoryMb memory of the whole process tree, in MiB, temp files included
 * @param processes processes and threads alive at once
 * @param cpus processor time, in cores; a command over it is slowed and not ended
 * @param tmpMb the size of the home folder, the temp folder and shared memory together, in MiB
 * @param writeMb what it may add to the disks of its write paths, in MiB. It is also ended once it has taken more of a
 *     disk than it has left
 */
public record Limits(
        @Nullable Integer memoryMb,
        @Nullable Integer processes,
        @Nullable Double cpus,
        @Nullable Integer tmpMb,
        @Nullable Integer writeMb) {

    /** Leaves every limit to the runner. */
    public static final Limits UNSET = new Limits(null, null, null, null, null);

    /** Throws {@link IllegalArgumentException} for a limit too small to run anything. */
    public Limits {
        requireAtLeast("memory_mb", memoryMb, 16);
        requireAtLeast("processes", processes, 1);
        requireAtLeast("cpus", cpus, 0.01);
        requireAtLeast("tmp_mb", tmpMb, 1);
        requireAtLeast("write_mb", writeMb, 1);
    }

    /** A copy with this limit on memory. */
    public Limits withMemoryMb(int value) {
        return new Limits(value, processes, cpus, tmpMb, writeMb);
    }

    /** A copy with this limit on processes and threads. */
    public Limits withProcesses(int value) {
        return new Limits(memoryMb, value, cpus, tmpMb, writeMb);
    }

    /** A copy with this limit on processor time. */
    public Limits withCpus(double value) {
        return new Limits(memoryMb, processes, value, tmpMb, writeMb);
    }

    /** A copy with this limit on temp space. */
    public Limits withTmpMb(int value) {
        return new Limits(memoryMb, processes, cpus, value, writeMb);
    }

    /** A copy with this limit on what it adds to the disks. */
    public Limits withWriteMb(int value) {
        return new Limits(memoryMb, processes, cpus, tmpMb, value);
    }

    private static void requireAtLeast(String name, @Nullable Number value, Number least) {
        if (value != null && !(value.doubleValue() >= least.doubleValue())) {
            throw new IllegalArgumentException("the limit %s is %s; use %s or more".formatted(name, value, least));
        }
    }
}
