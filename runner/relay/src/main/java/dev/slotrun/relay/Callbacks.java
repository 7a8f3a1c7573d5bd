package dev.slotrun.relay;

import dev.slotrun.Cancellation;
import dev.slotrun.base.Chore;
import dev.slotrun.relay.spi.Driver;
import dev.slotrun.relay.spi.Outbox;
import dev.slotrun.relay.spi.Outbox.Letter;
import dev.slotrun.spi.Admission;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.System.Logger.Level;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Posts each ended run that asked for it, until its receiver takes it. */
public final class Callbacks implements AutoCloseable {
    private static final Duration LOOK_EVERY = Duration.ofMillis(500);
    /** Only to give up those that were accepted under other flags. */
    private static final Duration LOOK_IDLY_EVERY = Duration.ofMinutes(1);
    /** How long after a sender's death its callback goes again. */
    private static final Duration HELD_FOR = SignedPost.PATIENCE.plusSeconds(5);

    private static final Duration LONGEST_PAUSE = Duration.ofHours(1);
    /** With pauses that double from a second, some three days. */
    private static final int MOST_TRIES = 84;

    private static final int BATCH = 200;
    /** A lane is one user's callbacks to one host, so a receiver that hangs holds up no other. */
    private static final int AT_ONCE_IN_A_LANE = 4;

    private static final int WAITING_IN_A_LANE = 50;
    private static final int MOST_IN_HAND = 1000;

    private final Driver driver;
    private final Outbox outbox;
    private final SignedPost post;
    private final Body body;
    private final Admission senders = new Admission(64, Integer.MAX_VALUE);
    /** From the run of each callback that is being sent, or waits for that, to its lane. */
    private final Map<String, String> inHand = new ConcurrentHashMap<>();

    private final Cancellation closed = new Cancellation();
    private final Chore chore;

    /** Writes a run as its callers read it. */
    @FunctionalInterface
    public interface Body {
        void write(RunState run, OutputStream out) throws IOException;
    }

    Callbacks(Driver driver, CallbackHosts hosts, Body body, Path scratch) {
        this.driver = driver;
        this.outbox = driver.outbox();
        this.post = new SignedPost(hosts, scratch);
        this.body = body;
        this.chore = Chore.start(
                "callbacks",
                hosts.isEmpty() ? LOOK_IDLY_EVERY : LOOK_EVERY,
                () -> driver.unlessAway(this::takeUpThoseDue));
    }

    private void takeUpThoseDue() {
        for (Letter letter : outbox.due(BATCH + inHand.size())) {
            String lane =
                    letter.user() + " " + CallbackHosts.hostOf(letter.url()).orElse("");
            if (inHand.containsKey(letter.runId())) {
                continue;
            }
            if (Collections.frequency(inHand.values(), lane) >= WAITING_IN_A_LANE) {
                // To the back, where it hides nobody's.
                outbox.postpone(letter, Instant.now().plusSeconds(2), null);
            } else if (inHand.size() < MOST_IN_HAND) {
                inHand.put(letter.runId(), lane);
                Thread.startVirtualThread(() -> sendInTurn(letter, lane));
            }
        }
    }

    private void sendInTurn(Letter letter, String lane) {
        try {
            if (senders.enter(lane, () -> AT_ONCE_IN_A_LANE, true, closed)) {
                try {
                    outbox.take(letter, Instant.now().plus(HELD_FOR)).ifPresent(this::send);
                } finally {
                    senders.leave(lane);
                }
            }
        } catch (RelayException storeFailed) {
            // It is still due, or will be again.
        } finally {
            inHand.remove(letter.runId());
        }
    }

    private void send(Letter letter) {
        RunState run = driver.find(letter.relayId(), letter.runId()).orElse(null);
        Instant ended = run == null ? null : run.summary().finishedAt();
        if (run == null || ended == null) {
            // It has just been deleted or resumed, which takes its callback away.
            return;
        }
        String error = post.send(
                        letter.url(),
                        "msg_%s_%d".formatted(letter.runId(), ended.toEpochMilli()),
                        out -> body.write(run, out))
                .orElse(null);
        if (error == null) {
            outbox.settle(letter, null);
        } else if (letter.tries() >= MOST_TRIES || error.equals(SignedPost.GONE)) {
            System.getLogger("dev.slotrun")
                    .log(Level.WARNING, "the callback of run %s is given up: %s".formatted(letter.runId(), error));
            outbox.settle(letter, error);
        } else {
            Duration pause = Duration.ofSeconds(1L << Math.min(letter.tries() - 1, 30));
            outbox.postpone(letter, Instant.now().plus(Collections.min(List.of(pause, LONGEST_PAUSE))), error);
        }
    }

    @Override
    public void close() {
        closed.cancel();
        chore.close();
    }
}
