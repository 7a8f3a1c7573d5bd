package dev.slotrun.app.relay;

import dev.slotrun.app.cli.CommonOptions;
import dev.slotrun.relay.PastRuns;
import dev.slotrun.relay.RunSummary;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** What {@code relay runs} and {@code relay show} share. */
final class PastRunOptions {
    private static final int LONGEST_CELL = 70;

    @Parameters(paramLabel = "DIR", description = "The Relay's folder.")
    Path folder;

    @Option(names = "--json", description = "Print JSON, with every value whole.")
    boolean json;

    @Mixin
    CommonOptions common;

    PastRuns open() throws IOException {
        return new PastRuns(folder, common.stateDir());
    }

    /** As the runs API has it. */
    static Map<String, Object> fields(PastRuns.Listed run) {
        Map<String, Object> json = RunJson.summary(run.summary());
        json.values().removeIf(""::equals);
        RunJson.putIfSet(json, "mocked", run.mocked().isEmpty() ? null : run.mocked());
        RunJson.putIfSet(json, "only", run.only());
        RunJson.putIfSet(json, "from_run", run.fromRun());
        return json;
    }

    /** What sets the run apart from a plain one of the command line. */
    static String origin(PastRuns.Listed run) {
        RunSummary summary = run.summary();
        return Stream.of(
                        summary.version().isEmpty()
                                ? ""
                                : "served %s for %s".formatted(summary.version(), summary.user()),
                        run.only() == null ? "" : "only " + run.only(),
                        run.mocked().isEmpty() ? "" : "mocked " + String.join(", ", run.mocked()))
                .filter(part -> !part.isEmpty())
                .collect(Collectors.joining("; "));
    }

    /** In this machine's time zone. */
    static String when(Instant time) {
        return DateTimeFormatter.ofPattern("yyyy-MM-dd HH:mm:ss").format(time.atZone(ZoneId.systemDefault()));
    }

    static String took(Instant start, @Nullable Instant end) {
        return end == null ? "" : Progress.time(Duration.between(start, end));
    }

    /** One short line, which cannot steer a terminal. */
    static String cell(String text) {
        String line = Progress.printable(text).replaceAll("\\s+", " ");
        return line.codePointCount(0, line.length()) <= LONGEST_CELL
                ? line
                : line.substring(0, line.offsetByCodePoints(0, LONGEST_CELL - 3)) + "...";
    }
}
