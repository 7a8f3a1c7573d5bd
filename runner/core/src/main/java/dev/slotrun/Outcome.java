package dev.slotrun;

import dev.slotrun.internal.command.Report;
import dev.slotrun.staging.Collected;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** What came of a command that ran. Immutable. */
public final class Outcome {
    private static final int STDERR_IN_MESSAGE = 2000;

    private final Report report;
    private final @Nullable Json output;
    private final @Nullable String outputError;

    Outcome(Report report) {
        this.report = report;
        output = report.left() instanceof Collected.Value(byte[] json) ? new Json(json) : null;
        outputError = report.left() instanceof Collected.Refused(String reason) ? reason : report.folderRefusal();
    }

    /** How it ended: by itself, at its deadline, at a limit, or by cancellation. */
    public Exit exit() {
        return report.exit();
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

    /**
     * The value of a command that succeeded, for callers to whom anything else is a fault.
     *
     * @throws IllegalStateException if it failed or set no value; the message holds the reason and the end of stderr
     */
    public Json requireOutput() {
        if (output != null && succeeded()) {
            return output;
        }
        String log = stderr().text();
        throw new IllegalStateException("the command %s\n%s"
                .formatted(summary(), log.substring(Math.max(0, log.length() - STDERR_IN_MESSAGE)))
                .strip());
    }

    /** Why the command's {@code result.json}, or the folder that it was to leave, was refused. */
    public Optional<String> outputError() {
        return Optional.ofNullable(outputError);
    }

    /**
     * The exception that ended it, if its own process was a Python that did not catch one. That takes an output folder,
     * and no shell in between.
     */
    public Optional<Raised> raised() {
        return Optional.ofNullable(report.raised());
    }

    /** What to do about its failure, where the runner knows: a package to declare, or a folder to write in. */
    public Optional<String> advice() {
        return Optional.ofNullable(report.advice());
    }

    /** What it printed. Stdout is only a log, and never the value. */
    public Log stdout() {
        return report.stdout();
    }

    /** What it wrote to stderr, a traceback included. */
    public Log stderr() {
        return report.stderr();
    }

    /** The file that {@link Command.Builder#logFile} or {@link Command.Builder#logFolder} asked for, if there is one. */
    public Optional<LogFile> logFile() {
        return Optional.ofNullable(report.logFile());
    }

    /** The engine that ran it: {@code warm}, {@code cold} or {@code graalpy}. */
    public String engine() {
        return report.ended().engine();
    }

    /** Whether it started from a base that held its imports, and if not, why. */
    public BaseUse base() {
        return report.ended().base();
    }

    /** Blocked paths inside a grant that did not exist, and so could not be covered. */
    public List<String> unenforcedBlocks() {
        return List.copyOf(report.unenforcedBlocks());
    }

    /** How long one part of its life took. */
    public Duration time(Phase phase) {
        return report.timings().getOrDefault(phase, Duration.ZERO);
    }

    /** What its processes used, the kernel's work for them included. Zero on {@link Engine#GRAALPY}. */
    public Duration processorTime() {
        return report.ended().processorTime();
    }

    /** One line for a log. It holds neither the value nor the streams. */
    @Override
    public String toString() {
        return "Outcome[%s on %s]".formatted(summary(), engine());
    }

    private String summary() {
        return switch (exit()) {
            case Exit.Code exit
            when exit.value() != 0 ->
                "exited with code " + exit.value()
                        + exit.signal().map(" (%s)"::formatted).orElse("");
            case Exit.Code _ when outputError != null -> "left an invalid result: " + outputError;
            case Exit.Code _ -> output == null ? "set no value" : "succeeded";
            case Exit.TimedOut(Duration limit) -> "timed out after " + limit.toMillis() + " ms";
            case Exit.LimitExceeded(Exit.Resource resource, int _) -> "went over its limit on " + resource;
            case Exit.Cancelled _ -> "was cancelled";
        };
    }

    /**
     * One of the two streams. A long one is cut to its first and last 4 MiB.
     *
     * @param text the stream, with U+FFFD for bytes that are not UTF-8
     * @param totalBytes how much the command wrote
     * @param cut whether the middle is missing
     */
    public record Log(String text, long totalBytes, boolean cut) {}

    /** Both streams in one file. {@code error} says why it lacks their end, if it does. */
    public record LogFile(Path path, Optional<String> error) {}

    /** The parts of a command's life, in order. */
    public enum Phase {
        /** Waiting for its turn. */
        QUEUE,
        /** Checking it, and resolving its paths. */
        PLAN,
        /** Writing the helper, the input and any artifacts. */
        STAGE,
        /** Running, until nothing of it is left. */
        RUN,
        /** Reading and checking what it left. */
        COLLECT,
        /** Removing what was staged. */
        CLEAN
    }
}
