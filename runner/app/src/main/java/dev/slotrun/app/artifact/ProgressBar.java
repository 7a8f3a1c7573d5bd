package dev.slotrun.app.artifact;

import dev.slotrun.app.cli.Terminal;
import dev.slotrun.artifacts.Progress;
import java.time.Duration;
import java.util.Locale;

/** Shows work that takes a while on stderr: one line that is redrawn on a terminal, and a new line now and then in a log. */
final class ProgressBar implements Progress, AutoCloseable {
    private static final int WIDTH = 24;
    private static final String CLEAR_LINE = "\r\033[K";

    private final boolean terminal;
    private final Thread painter;
    private String task = "";
    private long total = -1;
    private long done;
    private long began = System.nanoTime();
    private boolean drawn;
    private boolean closed;

    private ProgressBar(boolean terminal) {
        this.terminal = terminal;
        this.painter = Thread.ofPlatform().daemon().unstarted(this::paintUntilClosed);
    }

    static ProgressBar onStderr() {
        ProgressBar bar = new ProgressBar(Terminal.isOnStderr());
        bar.painter.start();
        return bar;
    }

    @Override
    public synchronized void begin(String next, long totalBytes) {
        task = next;
        total = totalBytes;
        done = 0;
        began = System.nanoTime();
    }

    @Override
    public synchronized void advance(long bytes) {
        done += bytes;
    }

    @Override
    public synchronized void close() {
        closed = true;
        painter.interrupt();
        if (drawn && terminal) {
            System.err.print(CLEAR_LINE);
        }
    }

    private void paintUntilClosed() {
        try {
            Thread.sleep(Duration.ofMillis(terminal ? 300 : 2000));
            while (true) {
                paint();
                Thread.sleep(Duration.ofMillis(terminal ? 100 : 5000));
            }
        } catch (InterruptedException over) {
            // The work has ended.
        }
    }

    private synchronized void paint() {
        if (!closed && !task.isEmpty()) {
            System.err.print(terminal ? CLEAR_LINE + line() : line() + "\n");
            drawn = true;
        }
    }

    private String line() {
        long seconds = Duration.ofNanos(System.nanoTime() - began).toSeconds();
        if (total <= 0) {
            return "%s... %s%d s".formatted(task, done == 0 ? "" : mebibytes(done) + " MiB, ", seconds);
        }
        double share = Math.min(1, (double) done / total);
        int filled = (int) (share * WIDTH);
        return "%s [%s%s] %3d%% %s/%s MiB, %d s"
                .formatted(
                        task,
                        "#".repeat(filled),
                        "-".repeat(WIDTH - filled),
                        (int) (share * 100),
                        mebibytes(done),
                        mebibytes(total),
                        seconds);
    }

    private static String mebibytes(long bytes) {
        return String.format(Locale.ROOT, "%.1f", bytes / (double) (1 << 20));
    }
}
