package dev.slotrun.temporal.internal;

import dev.slotrun.base.Chore;
import dev.slotrun.relay.RelayException;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Keeps asking whether the things that a process depends on answer, and tells of each change. */
public final class Watch implements AutoCloseable {
    private static final Duration PERIOD = Duration.ofSeconds(1);

    private final List<Probe> probes;

    /** {@code check} throws a {@link RelayException} that names the problem. */
    public record Subject(String name, Runnable check) {}

    /** Returns once each subject has been checked. */
    public Watch(List<Subject> subjects, Consumer<String> notices) {
        probes = subjects.stream().map(subject -> new Probe(subject, notices)).toList();
    }

    public List<String> problems() {
        return probes.stream()
                .map(probe -> probe.problem)
                .filter(Objects::nonNull)
                .toList();
    }

    @Override
    public void close() {
        probes.forEach(Probe::close);
    }

    private static final class Probe {
        private final Subject subject;
        private final Consumer<String> notices;
        private volatile @Nullable String problem;
        private volatile boolean closed;
        private final Chore chore;

        Probe(Subject subject, Consumer<String> notices) {
            this.subject = subject;
            this.notices = notices;
            check();
            chore = Chore.start("watching " + subject.name(), PERIOD, this::check);
        }

        private void check() {
            String found = null;
            try {
                subject.check().run();
            } catch (RelayException refusal) {
                found = String.valueOf(refusal.getMessage());
            } catch (RuntimeException fault) {
                found = "%s cannot be checked: %s".formatted(subject.name(), fault);
            }
            if (!closed && (found == null) != (problem == null)) {
                notices.accept(found == null ? subject.name() + " answers now" : found);
            }
            problem = found;
        }

        void close() {
            closed = true;
            chore.close();
        }
    }
}
