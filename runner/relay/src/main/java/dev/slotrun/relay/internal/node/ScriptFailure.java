package dev.slotrun.relay.internal.node;

import static dev.slotrun.relay.Failure.Kind.FAILED;

import dev.slotrun.Exit;
import dev.slotrun.Outcome;
import dev.slotrun.Raised;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Words the failure of a script whose streams were joined. */
record ScriptFailure(Outcome outcome, Secrets secrets, Path codeRoot) {
    /** As Python's {@code faulthandler} prints them. The main thread comes last. */
    private static final Pattern STACK =
            Pattern.compile("(Current thread|Thread) 0x.*\\(most recent call first\\):\\n((?:  .*\\n)++)");

    private static final int SEARCHED_FOR_STACKS = 256 << 10;
    /** A text of {@link Raised} that has lost its middle has this much on each side of the mark. */
    private static final int KEPT_BESIDE_CUT = 32 << 10;

    private static final String CUT = " [...] ";

    AttemptFailed explain() {
        return switch (outcome.exit()) {
            case Exit.Code(int code)
            when code == 0 -> failed(outcome.outputError().orElseThrow());
            case Exit.Code exit ->
                failed(exited(exit) + outcome.advice().map("; "::concat).orElse(""));
            case Exit.TimedOut timeout ->
                Deadline.timedOut(
                        timeout.limit(),
                        place(false).orElse(""),
                        outcome.advice().orElse(Deadline.RAISE_IT));
            case Exit.LimitExceeded limit
            when limit.resource() == Exit.Resource.WRITE ->
                failed(outcome.outputError().orElse("reached its write limit"));
            case Exit.LimitExceeded limit ->
                failed("reached its %s limit and exited with code %d; raise it under \"limits\""
                        .formatted(limit.resource().name().toLowerCase(Locale.ROOT), limit.code()));
            case Exit.Cancelled _ -> AttemptFailed.interrupted();
        };
    }

    private static AttemptFailed failed(String message) {
        return new AttemptFailed(FAILED, message);
    }

    private String exited(Exit.Code exit) {
        String start = "exited with code " + exit.value()
                + exit.signal().map(" (%s)"::formatted).orElse("");
        Optional<String> crash = exit.signal().flatMap(_ -> place(true).or(() -> place(false)));
        if (crash.isPresent()) {
            return start + crash.get();
        }
        String words = outcome.outputError()
                .or(() -> outcome.raised().map(this::summaryOf))
                .orElseGet(this::lastWords);
        return words.isEmpty() ? start : start + ": " + words;
    }

    private String summaryOf(Raised raised) {
        String summary = raised.summary();
        return summary.length() > KEPT_BESIDE_CUT ? secrets.maskCut(summary, CUT) : summary;
    }

    /** The log's last line as a terminal shows it. A progress bar closes after the script's own last words. */
    private String lastWords() {
        String log = secrets.mask(outcome.stdout().text()).stripTrailing();
        int start = log.lastIndexOf('\n') + 1;
        if (start > 0 && log.startsWith("\r", start)) {
            log = log.substring(0, start).stripTrailing();
        }
        return log.substring(Math.max(log.lastIndexOf('\n'), log.lastIndexOf('\r')) + 1)
                .strip();
    }

    /** The innermost line of the Relay's own code, in the thread that crashed or else in the main one. */
    private Optional<String> place(boolean crashed) {
        String log = outcome.stdout().text();
        Matcher stack = STACK.matcher(log).region(Math.max(0, log.length() - SEARCHED_FOR_STACKS), log.length());
        Pattern own =
                Pattern.compile("  File \"" + Pattern.quote(escaped(codeRoot + "/")) + "(.*)\", line (\\d+) in (.*)");
        Optional<String> place = Optional.empty();
        while (stack.find()) {
            Matcher frame = own.matcher(stack.group(2));
            if ((!crashed || stack.group(1).startsWith("Current")) && frame.find()) {
                place = Optional.of(
                        " at code/%s, line %s, in %s".formatted(frame.group(1), frame.group(2), frame.group(3)));
            }
        }
        return place;
    }

    /** {@code faulthandler} prints only ASCII. */
    private static String escaped(String text) {
        return text.codePoints()
                .mapToObj(point -> point >= ' ' && point < 0x7F
                        ? Character.toString(point)
                        : (point <= 0xFF ? "\\x%02x" : point <= 0xFFFF ? "\\u%04x" : "\\U%08x").formatted(point))
                .collect(Collectors.joining());
    }
}
