package dev.slotrun.relay.internal.load;

import dev.slotrun.relay.Problem;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;

/** The problems, or the warnings, of one reading. Past a number that nobody would read, it keeps no more. */
final class Findings {
    private static final int MOST = 200;

    private final Set<Problem> found = new LinkedHashSet<>();

    void add(Supplier<Problem> problem) {
        if (found.size() < MOST) {
            found.add(problem.get());
        }
    }

    /** Reads something, and forgets what was wrong with it. Nothing if anything was. */
    <T> Optional<T> ifFaultless(Supplier<T> reading) {
        Set<Problem> before = Set.copyOf(found);
        T read = reading.get();
        return found.retainAll(before) ? Optional.empty() : Optional.of(read);
    }

    List<Problem> sorted() {
        return found.stream()
                .sorted(Comparator.comparing(Problem::file)
                        .thenComparingInt(Problem::line)
                        .thenComparingInt(Problem::column))
                .toList();
    }
}
