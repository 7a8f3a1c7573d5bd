package dev.slotrun.artifacts.internal.live;

import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.artifacts.LoadReport;
import dev.slotrun.artifacts.Progress;
import dev.slotrun.base.Parallel;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The life of a load: hand every file over, then reset and fill each service, several at once. Nothing is retried. */
public final class Loading {
    static final int AT_ONCE = 8;
    private static final String LEGACY_RESET = "/api/reset";

    private final Function<Progress, Handover> opener;
    private final Turns turns;
    private final @Nullable Duration timeout;
    private final Progress progress;

    /** Work on one item, which waits for a server. */
    interface Call<T, R> {
        R on(T item) throws IOException;
    }

    public Loading(Function<Progress, Handover> opener, Turns turns, @Nullable Duration timeout, Progress progress) {
        this.opener = opener;
        this.turns = turns;
        this.timeout = timeout;
        this.progress = progress;
    }

    public LoadReport run(ArtifactRef ref, List<Target> targets) throws IOException {
        List<LoadReport.Loaded> loaded = new ArrayList<>();
        List<LoadReport.Failure> failed = new ArrayList<>();
        try (Handover handover = opener.apply(progress)) {
            handover.prepare(targets);
            long bytes =
                    targets.stream().mapToLong(target -> target.seed().size()).sum();
            progress.begin("Loading", handover.servesBytes() ? bytes : -1);
            var failures = severalAtOnce(targets, target -> inTurn(target, handover));
            for (int at = 0; at < targets.size(); at++) {
                Seed seed = targets.get(at).seed();
                String url = targets.get(at).service().url().text();
                failures.get(at)
                        .ifPresentOrElse(
                                failed::add,
                                () -> loaded.add(new LoadReport.Loaded(
                                        seed.name(), url, seed.files().size(), seed.size())));
            }
        }
        return new LoadReport(ref, List.copyOf(loaded), List.copyOf(failed));
    }

    private Optional<LoadReport.Failure> inTurn(Target target, Handover handover) throws IOException {
        Duration each = timeoutOr(target.seed().timeout());
        if (!turns.take(target.service(), each)) {
            String why = "another load still had this service after " + Wire.seconds(each) + " s";
            return Optional.of(target.failure(new CallFailed(Service.RESET, "timeout", why), LoadReport.Reset.NO));
        }
        try {
            return load(target, handover, each);
        } finally {
            turns.giveBack(target.service());
        }
    }

    private Optional<LoadReport.Failure> load(Target target, Handover handover, Duration each) throws IOException {
        Service service = target.service();
        LoadReport.Reset reset = LoadReport.Reset.UNKNOWN;
        try {
            switch (service.legacy()) {
                case null -> {
                    var parameters = target.seed().parameters(handover.uris(target, each.multipliedBy(2)));
                    service.reset(each);
                    reset = LoadReport.Reset.YES;
                    service.add(parameters, each);
                }
                case MCP -> {
                    String path = handover.pathOfLoneFile(target.seed());
                    service.post(LEGACY_RESET, Map.of("mock_data_path", path), timeoutOr(Duration.ofSeconds(30)));
                }
                case WEBSITE -> {
                    String path = handover.pathOfLoneFile(target.seed());
                    service.post(LEGACY_RESET, Map.of(), timeoutOr(Duration.ofMinutes(1)));
                    reset = LoadReport.Reset.YES;
                    service.post("/api/add", Map.of("file_path", path), timeoutOr(Duration.ofMinutes(15)));
                }
            }
            return Optional.empty();
        } catch (CallFailed failure) {
            return Optional.of(target.failure(failure, reset));
        }
    }

    private Duration timeoutOr(Duration usual) {
        return Objects.requireNonNullElse(timeout, usual);
    }

    /** The answers are in the order of the items. */
    static <T, R> List<R> severalAtOnce(List<T> items, Call<T, R> call) throws IOException {
        Map<Integer, R> answers = new ConcurrentHashMap<>();
        List<Integer> places = IntStream.range(0, items.size()).boxed().toList();
        try {
            Parallel.forEach(places, AT_ONCE, place -> answers.put(place, call.on(items.get(place))));
        } catch (InterruptedIOException _) {
            throw interrupted();
        }
        return places.stream()
                .map(place -> Objects.requireNonNull(answers.get(place)))
                .toList();
    }

    static InterruptedIOException interrupted() {
        Thread.currentThread().interrupt();
        return new InterruptedIOException("it was stopped, and a server may be left reset");
    }
}
