package dev.slotrun;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** What came of a command that ran. Immutable. */
public final class Outcome {
    private final Ending ending;
    private final @Nullable Json output;
    private final @Nullable String outputError;
    private final List<String> unenforcedBlocks;
    private final Map<Phase, Duration> timings;

    /** What is known once the process tree is dead. */
    record Ending(Exit exit, String engine, Log stdout, Log stderr) {}

    Outcome(
            Ending ending,
            @Nullable Json output,
            @Nullable String outputError,
            List<String> unenforcedBlocks,
            Map<Phase, Duration> timings) {
        this.ending = ending;
        this.output = output;
        this.outputError = outputError;
        this.unenforcedBlocks = List.copyOf(unenforcedBlocks);
        this.timings = Map.copyOf(timings);
    }

    public Exit exit() {
        return ending.exit();
    }

    /** Whether it exited with 0 and left no invalid result. */
    public boolean succeeded() {
        return exit() instanceof Exit.Code(int value) && value == 0 && outputError == null;
    }

    /**
     * The value that this command wrote, if any. A command that failed afterwards still has it, so check
     * {@link #succeeded()} before passing it on.
     */
    public Optional<Json> output() {
        return Optional.ofNullable(output);
    }

    /** Why the command's {@code result.json}, or the folder that it was to leave, was refused. */
    public Optional<String> outputError() {
        return Optional.ofNullable(outputError);
    }

    public Log stdout() {
        return ending.stdout();
    }

    public Log stderr() {
        return ending.stderr();
    }

    /** The engine that ran it: {@code warm}, {@code cold} or {@code graalpy}. */
    public String engine() {
        return ending.engine();
    }

    /** Blocked paths inside a grant that did not exist, and so could not be covered. */
    public List<String> unenforcedBlocks() {
        return unenforcedBlocks;
    }

    public Duration time(Phase phase) {
        return timings.getOrDefault(phase, Duration.ZERO);
    }

    /**
     * One of the two streams. A long one is cut to its first and last 4 MiB.
     *
     * @param text the stream, with U+FFFD for bytes that are not UTF-8
     * @param totalBytes how much the command wrote
     * @param cut whether the middle is missing
     */
    public record Log(String text, long totalBytes, boolean cut) {}

    /** The parts of a command's life, in order. */
    public enum Phase {
        QUEUE,
        PLAN,
        STAGE,
        RUN,
        COLLECT,
        CLEAN
    }
}
