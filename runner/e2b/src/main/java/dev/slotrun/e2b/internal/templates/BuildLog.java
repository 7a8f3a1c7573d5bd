package dev.slotrun.e2b.internal.templates;

import static dev.slotrun.database.Database.Durability.DEFERRED;

import dev.slotrun.database.Database;
import java.util.List;

/** The lines of one build, numbered from 0. Commands' output is bounded, and the build's own lines always get through. */
public final class BuildLog {
    private static final int MAX_LINE_CHARS = 4000;
    private static final int MAX_OUTPUT_CHARS = 4 << 20;
    private static final int CHARS_AROUND_A_LINE = 100;

    private final Database database;
    private final String build;
    private int next;
    private long outputLeft = MAX_OUTPUT_CHARS;
    private volatile String step = "base";

    public record Line(long time, String level, String step, String message) {}

    BuildLog(Database database, String build) {
        this.database = database;
        this.build = build;
    }

    static List<Line> read(Database database, String build, long offset, long limit) {
        return database.query(
                "SELECT time, level, step, message FROM build_logs WHERE build = ? AND number >= ? ORDER BY number LIMIT ?",
                row -> new Line(row.getLong(1), row.getString(2), row.getString(3), row.getString(4)),
                build,
                offset,
                limit);
    }

    String step() {
        return step;
    }

    void enter(String name) {
        step = name;
    }

    synchronized void output(String stream, String line) {
        if (outputLeft > 0) {
            outputLeft -= Math.min(line.length(), MAX_LINE_CHARS) + CHARS_AROUND_A_LINE;
            add("info", "[%s] [%s]: %s".formatted(step, stream, line));
            if (outputLeft <= 0) {
                add("warn", "The commands' further output is not logged, because there is over 4 MiB of it");
            }
        }
    }

    synchronized void add(String level, String message) {
        String shown = message.length() > MAX_LINE_CHARS ? message.substring(0, MAX_LINE_CHARS) + "..." : message;
        next += database.commit(
                DEFERRED,
                "INSERT INTO build_logs SELECT id, ?, ?, ?, ?, ? FROM builds WHERE id = ?",
                next,
                System.currentTimeMillis(),
                level,
                step,
                shown,
                build);
    }
}
