package dev.slotrun.app.relay;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.Cancellation;
import dev.slotrun.base.JsonText;
import dev.slotrun.http.EventStream;
import dev.slotrun.relay.RunState;
import dev.slotrun.relay.RunState.NodeAttempt;
import dev.slotrun.relay.RunSummary;
import dev.slotrun.relay.Runs;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** One run as server-sent events, from its beginning. Attempts are told one after another, a loop's items in their order, so one place in one log is enough. */
final class RunEvents {
    /** Its buffer, a chunk of a log, and an ordinary line. */
    static final int HELD_BYTES = 64 << 10;

    private static final Duration LONGEST_PAUSE = Duration.ofMillis(500);
    private static final Duration KEEP_ALIVE = Duration.ofSeconds(10);
    private static final int CHUNK_BYTES = 32 << 10;
    private static final int BATCH_BYTES = 16 << 10;
    private static final int ITEMS_A_READ = 64;
    private static final int LONGEST_LINE = 64 << 10;

    private final Runs runs;
    private final EventStream out;
    private ByteArrayOutputStream pending = new ByteArrayOutputStream();
    private final ByteArrayOutputStream line = new ByteArrayOutputStream();
    private RunSummary.@Nullable Status told;
    private int current;
    private int item;
    private int attemptsOfItem;
    private boolean isAnnounced;
    private boolean isItemAnnounced;
    private boolean hasAsked;
    private long offset;
    private int shownBytes;

    RunEvents(Runs runs, EventStream out) {
        this.runs = runs;
        this.out = out;
    }

    /** The last event is the run's terminal state, unless the service closes first. */
    void follow(RunState first, Cancellation closed) throws IOException {
        out.keepAlive(KEEP_ALIVE, ":\n\n".getBytes(UTF_8));
        for (RunState state = first; !closed.isCancelled(); state = runs.awaitChange(state, LONGEST_PAUSE)) {
            RunSummary run = state.summary();
            if (run.status().isTerminal()) {
                catchUp(state);
                send("run", RunJson.summary(run));
                break;
            }
            if (run.status().isAtRest()) {
                catchUp(state);
            }
            if (run.status() != told) {
                told = run.status();
                send("run", RunJson.summary(run));
            }
            if (!run.status().isAtRest()) {
                catchUp(state);
            }
            flush();
        }
        flush();
    }

    private void catchUp(RunState state) throws IOException {
        for (; current < state.attempts().size(); current++) {
            NodeAttempt attempt = state.attempts().get(current);
            if (!isAnnounced) {
                isAnnounced = true;
                announce(attempt);
            }
            if (attempt.isWaiting() && !hasAsked) {
                hasAsked = true;
                send("step", RunJson.attempt(attempt));
            }
            RunState.Items items = attempt.items();
            boolean hasItemsToTell = items != null
                    && state.attempts().stream()
                            .skip(current + 1L)
                            .noneMatch(later ->
                                    later.items() != null && later.step().equals(attempt.step()));
            if ((items != null && hasItemsToTell && !catchUpItems(state.summary(), attempt, items.total()))
                    || !tellRest(state.summary(), attempt)) {
                return;
            }
            isAnnounced = false;
            hasAsked = false;
            if (attempt.route() != null) {
                item = 0;
            }
        }
    }

    /** Returns whether that was all. While the loop goes on, it stops at the first item that has not finished. */
    private boolean catchUpItems(RunSummary run, NodeAttempt loop, int total) throws IOException {
        while (item < total) {
            int to = Math.min(total, item + ITEMS_A_READ);
            var byItem = runs.items(run, loop.id().node(), item, to).stream()
                    .collect(Collectors.groupingBy(attempt -> attempt.step().item()));
            for (; item < to; item++, attemptsOfItem = 0) {
                List<NodeAttempt> made = byItem.getOrDefault(item, List.of());
                for (; attemptsOfItem < made.size(); attemptsOfItem++) {
                    if (!isItemAnnounced) {
                        isItemAnnounced = true;
                        announce(made.get(attemptsOfItem));
                    }
                    if (!tellRest(run, made.get(attemptsOfItem))) {
                        return false;
                    }
                    isItemAnnounced = false;
                }
                if (loop.finishedAt() == null
                        && (made.isEmpty() || made.getLast().route() == null)) {
                    return false;
                }
            }
        }
        return true;
    }

    private void announce(NodeAttempt attempt) throws IOException {
        send(
                "step",
                RunJson.attempt(
                        new NodeAttempt(attempt.id(), attempt.startedAt(), null, null, null, List.of(), null, null)));
    }

    /** Its log, and its end if it has one. Returns whether it has. */
    private boolean tellRest(RunSummary run, NodeAttempt attempt) throws IOException {
        sendLog(run, attempt);
        if (attempt.finishedAt() == null) {
            sendUnfinishedLine(attempt);
            return false;
        }
        if (line.size() > 0) {
            sendLine(attempt);
        }
        send("step", RunJson.attempt(attempt));
        offset = 0;
        return true;
    }

    private void sendLog(RunSummary run, NodeAttempt attempt) throws IOException {
        while (true) {
            byte[] chunk = runs.log(run, attempt.id(), offset, CHUNK_BYTES);
            if (chunk.length == 0) {
                return;
            }
            offset += chunk.length;
            for (byte next : chunk) {
                boolean startsCharacter = (next & 0xC0) != 0x80;
                if (next == '\n' || line.size() >= LONGEST_LINE + (startsCharacter ? 0 : 4)) {
                    sendLine(attempt);
                }
                if (next != '\n') {
                    line.write(next);
                }
            }
        }
    }

    private void sendLine(NodeAttempt attempt) throws IOException {
        sendText("log", attempt, line.toString(UTF_8));
        line.reset();
        shownBytes = 0;
    }

    /** As a terminal shows it, so a progress bar is its latest state. */
    private void sendUnfinishedLine(NodeAttempt attempt) throws IOException {
        if (line.size() > shownBytes) {
            shownBytes = line.size();
            String text = line.toString(UTF_8).replaceFirst("(?<!\r)\r++\\z", "");
            sendText("progress", attempt, text.substring(text.lastIndexOf('\r') + 1));
        }
    }

    private void sendText(String event, NodeAttempt attempt, String text) throws IOException {
        send(
                event,
                JsonText.object(
                        "step_id", attempt.id().node(), "attempt", attempt.id().number(), "line", text));
    }

    private void send(String event, Map<String, Object> data) throws IOException {
        pending.writeBytes(("event: " + event + "\ndata: ").getBytes(UTF_8));
        JsonText.write(data, pending);
        pending.writeBytes("\n\n".getBytes(UTF_8));
        if (pending.size() >= BATCH_BYTES) {
            flush();
        }
    }

    private void flush() throws IOException {
        byte[] events = pending.toByteArray();
        // A new one, or the longest line would stay in memory.
        pending = new ByteArrayOutputStream();
        out.send(events);
    }
}
