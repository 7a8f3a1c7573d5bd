package dev.slotrun.temporal.internal.run;

import dev.slotrun.base.Parallel;
import dev.slotrun.relay.Runs.Delivery;
import dev.slotrun.relay.spi.Outbox;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Pending callbacks, as empty entries in the order in which they are due: {@code callbacks/TIME-RUN.PASS.TRIES}. A new entry is written before the old one goes. */
public record StoreOutbox(Shared shared) implements Outbox {
    static final String FOLDER = "callbacks";

    private static final Pattern NAME = Pattern.compile("([0-9]{13})-([\\w-]+)\\.([0-9]{1,9})\\.([0-9]{1,9})");
    /** A sender moves its entry at once, so one that has not by then is dead. */
    private static final Duration SILENCE = Duration.ofSeconds(20);

    /** How the callback of one pass fares. Stored, and replaced after each try. */
    private record Fate(
            Delivery.State state, int tries, @Nullable String error) {}

    void add(RunRecord run, int pass) {
        shared.store()
                .mark(keyOf(new Letter(
                        run.relayId(),
                        run.id(),
                        run.user(),
                        "",
                        pass,
                        0,
                        Instant.ofEpochMilli(System.currentTimeMillis()))));
    }

    public Optional<Delivery> deliveryOf(Snapshot seen) {
        return seen.run().callbackUrl() == null || seen.pass().end() == null
                ? Optional.empty()
                : Optional.of(fateOf(seen.run().id(), seen.pass().number()))
                        .map(fate -> new Delivery(fate.state(), fate.tries(), fate.error()));
    }

    @Override
    public List<Letter> due(int limit) {
        List<Matcher> names = shared.store().list(FOLDER, "", limit).stream()
                .map(NAME::matcher)
                .filter(Matcher::matches)
                .takeWhile(name -> Long.parseLong(name.group(1)) <= System.currentTimeMillis())
                .toList();
        return Parallel.map(names, name -> unlessDamaged(FOLDER + "/" + name.group(), () -> letterOf(name))).stream()
                .flatMap(Optional::stream)
                .toList();
    }

    /** A damaged run's entry goes to the back, or enough of them would keep every other from being seen. */
    private Optional<Letter> unlessDamaged(String key, Supplier<Optional<Letter>> reading) {
        return Damage.unless(reading).orElseGet(() -> {
            shared.store()
                    .mark(key.replaceFirst(
                            "[0-9]{13}",
                            "%013d"
                                    .formatted(Instant.now()
                                            .plus(Duration.ofHours(1))
                                            .toEpochMilli())));
            shared.store().delete(key);
            return Optional.empty();
        });
    }

    private Optional<Letter> letterOf(Matcher name) {
        RunRecord run = shared.runs().find(name.group(2)).map(StoreJournal::run).orElse(null);
        if (run == null || run.callbackUrl() == null) {
            shared.store().delete(FOLDER + "/" + name.group());
            return Optional.empty();
        }
        return Optional.of(new Letter(
                run.relayId(),
                run.id(),
                run.user(),
                run.callbackUrl(),
                Long.parseLong(name.group(3)),
                Integer.parseInt(name.group(4)),
                Instant.ofEpochMilli(Long.parseLong(name.group(1)))));
    }

    @Override
    public Optional<Letter> take(Letter letter, Instant until) {
        return unlessDamaged(keyOf(letter), () -> claim(letter, until));
    }

    private Optional<Letter> claim(Letter letter, Instant until) {
        Snapshot seen = shared.runs()
                .find(letter.runId())
                .filter(StoreJournal::isStored)
                .map(Snapshot::of)
                .orElse(null);
        if (seen == null
                || seen.pass().number() != letter.ending()
                || fateOf(letter.runId(), letter.ending()).state() != Delivery.State.PENDING) {
            shared.store().delete(keyOf(letter));
            return Optional.empty();
        }
        if (seen.pass().end() == null) {
            // Its entry comes a moment before the end.
            return Optional.empty();
        }
        Letter taken = letter.movedTo(until, letter.tries() + 1);
        String claim = fateKey(letter.runId(), letter.ending()) + "." + taken.tries();
        if (shared.store().create(claim, new byte[0])) {
            move(letter, taken);
            return Optional.of(taken);
        }
        if (shared.store()
                        .status(claim)
                        .filter(other -> other.written().isBefore(Instant.now().minus(SILENCE)))
                        .isPresent()
                && shared.store().status(keyOf(letter)).isPresent()) {
            move(letter, letter.movedTo(letter.dueAt(), taken.tries()));
        }
        return Optional.empty();
    }

    @Override
    public void postpone(Letter letter, Instant until, @Nullable String error) {
        if (error != null) {
            note(letter, Delivery.State.PENDING, error);
        }
        move(letter, letter.movedTo(until, letter.tries()));
    }

    @Override
    public void settle(Letter letter, @Nullable String error) {
        note(letter, error == null ? Delivery.State.DELIVERED : Delivery.State.FAILED, error);
        shared.store().delete(keyOf(letter));
    }

    /** Not into the folder of a run that was deleted meanwhile, where nothing would remove it. */
    private void note(Letter letter, Delivery.State state, @Nullable String error) {
        if (shared.store().status(RunIndex.recordKey(letter.runId())).isPresent()) {
            shared.documents()
                    .replace(fateKey(letter.runId(), letter.ending()), new Fate(state, letter.tries(), error));
        }
    }

    private void move(Letter from, Letter to) {
        if (!keyOf(from).equals(keyOf(to))) {
            shared.store().mark(keyOf(to));
            shared.store().delete(keyOf(from));
        }
    }

    private Fate fateOf(String runId, long pass) {
        return shared.documents()
                .readAnew(fateKey(runId, pass), Fate.class)
                .orElse(new Fate(Delivery.State.PENDING, 0, null));
    }

    private static String fateKey(String runId, long pass) {
        return StoreJournal.folderOf(runId) + "/callbacks/" + pass;
    }

    private static String keyOf(Letter letter) {
        return "%s/%013d-%s.%d.%d"
                .formatted(FOLDER, letter.dueAt().toEpochMilli(), letter.runId(), letter.ending(), letter.tries());
    }
}
