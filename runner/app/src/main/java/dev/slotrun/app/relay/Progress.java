package dev.slotrun.app.relay;

import dev.slotrun.app.cli.Terminal;
import dev.slotrun.relay.Failure;
import dev.slotrun.relay.RunListener;
import dev.slotrun.relay.engine.AttemptId;
import dev.slotrun.relay.engine.StepId;
import java.io.PrintStream;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A line for each attempt: its node, state and time. A loop's items are counted, and only their failures have lines. On a terminal the line of the running node is redrawn in place
 * until it ends. Only that one line is ever redrawn, so a plan taller than the window scrolls as any output does.
 */
final class Progress implements RunListener, AutoCloseable {
    private static final Duration TICK = Duration.ofMillis(100);
    private static final String ERASE_LINE = "\r\033[K";
    private static final String NO_WRAP = "\033[?7l";
    private static final String WRAP = "\033[?7h";
    private static final int GREEN = 32;
    private static final int RED = 31;
    private static final int YELLOW = 33;
    private static final int DIM = 2;

    private final PrintStream out = System.err;
    private final boolean terminal;
    private final boolean colour;
    private final int idWidth;
    private final Set<String> mocked;
    private final @Nullable Thread ticker;
    private @Nullable String running;
    private String items = "";
    private int attempt;
    private long startedAt;

    Progress(List<String> nodeIds, Set<String> mocked) {
        this.mocked = mocked;
        this.terminal = Terminal.isOnStderr();
        this.colour = terminal && System.getenv().getOrDefault("NO_COLOR", "").isEmpty();
        this.idWidth = nodeIds.stream().mapToInt(String::length).max().orElse(0);
        this.ticker = terminal ? Thread.ofVirtual().start(this::tick) : null;
    }

    @Override
    public synchronized void kept(String node) {
        out.println(line(node, "kept", DIM) + "from before");
    }

    @Override
    public synchronized void started(AttemptId id) {
        if (id.step().isItem() || mocked.contains(id.node())) {
            return;
        }
        String node = id.node();
        running = node;
        items = "";
        attempt = id.number();
        startedAt = System.nanoTime();
        if (terminal) {
            redraw();
        } else {
            out.println((line(node, "running", YELLOW) + attemptNote()).stripTrailing());
        }
    }

    @Override
    public synchronized void finished(StepId step, String route) {
        if (mocked.contains(step.node())) {
            settle(line(step.node(), "mocked", DIM).stripTrailing());
        } else if (!step.isItem()) {
            settle(line(step.node(), "done", GREEN)
                    + elapsed()
                    + items
                    + (route.isEmpty() ? "" : "  route " + printable(route)));
        }
    }

    @Override
    public synchronized void looped(int finished, int total) {
        items = "  %d of %d items".formatted(finished, total);
    }

    @Override
    public synchronized void asked(String node) {
        settle(line(node, "waiting", YELLOW).stripTrailing());
    }

    @Override
    public synchronized void failed(StepId step, Failure failure, @Nullable Duration retryIn) {
        String state = failure.kind() == Failure.Kind.INTERRUPTED ? "stopped" : "failed";
        String next = retryIn == null
                ? ""
                : "  %s; next attempt in %s".formatted(printable(failure.message()), time(retryIn));
        if (step.isItem()) {
            out.println((terminal ? ERASE_LINE : "")
                    + (line(step.toString(), state, RED) + next.stripLeading()).stripTrailing());
        } else {
            settle(line(step.node(), state, RED) + elapsed() + next);
        }
    }

    @Override
    public void close() {
        if (ticker != null) {
            ticker.interrupt();
        }
        synchronized (this) {
            // A loop that ends with its run has no attempt of its own to tell of.
            if (running != null && !items.isEmpty()) {
                settle(line(running, "ended", DIM) + elapsed() + items);
            }
        }
    }

    /** Without what could move a terminal's cursor or change its state. */
    static String printable(String text) {
        return text.replaceAll("\033\\[[0-9;?]*[a-zA-Z]|[\\p{Cc}&&[^\\n\\t]]", "");
    }

    static String time(Duration time) {
        return time.toMillis() < 1000
                ? time.toMillis() + " ms"
                : String.format(Locale.ROOT, "%.1f s", time.toMillis() / 1000.0);
    }

    private void tick() {
        try {
            while (true) {
                Thread.sleep(TICK);
                redraw();
            }
        } catch (InterruptedException closed) {
            // The run has ended.
        }
    }

    private synchronized void redraw() {
        if (running != null) {
            out.print(ERASE_LINE + NO_WRAP + line(running, "running", YELLOW) + elapsed() + items + "  " + attemptNote()
                    + WRAP);
            out.flush();
        }
    }

    private void settle(String line) {
        running = null;
        out.println(terminal ? ERASE_LINE + line : line);
    }

    private String line(String node, String state, int style) {
        String shown = colour ? "\033[" + style + "m" + state + "\033[0m" : state;
        return node + " ".repeat(Math.max(0, idWidth - node.length()) + 2) + shown + " ".repeat(9 - state.length());
    }

    private String elapsed() {
        return time(Duration.ofNanos(System.nanoTime() - startedAt));
    }

    private String attemptNote() {
        return attempt == 1 ? "" : "attempt " + attempt;
    }
}
